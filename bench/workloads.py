"""What the speed benchmarks judge: a few computations of each operator family, at odd sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from corpus import gated_block, int4_linear, weight
from torch import Tensor, rand, randint, randn

BF16, F16, F32, FP8 = torch.bfloat16, torch.float16, torch.float32, torch.float8_e4m3fn


@dataclass(frozen=True)
class Workload:
    family: str
    name: str
    dtype: torch.dtype
    fn: Callable[..., Tensor]
    draw: Callable[[], tuple[Tensor, ...]]
    stepwise: bool = False  # the output has rounded steps; otherwise it is that of a fused float32 kernel

    def inputs(self) -> tuple[Tensor, ...]:
        return cast(self.draw(), self.dtype)

    def output(self, inputs: tuple[Tensor, ...]) -> Tensor:
        if self.stepwise:
            return self.fn(*inputs)
        wide = self.fn(*cast(inputs, F32))
        return wide.to(self.dtype) if wide.is_floating_point() else wide


def cast(inputs: tuple[Tensor, ...], dtype: torch.dtype) -> tuple[Tensor, ...]:
    return tuple(x.to(dtype) if x.is_floating_point() and x.itemsize > 1 else x for x in inputs)


def gradient(fn: Callable[..., Tensor], of: int = 0) -> Callable[..., Tensor]:
    """Its first argument is the gradient of the result."""

    def backward(seed: Tensor, *inputs: Tensor) -> Tensor:
        leaves = [x.detach().requires_grad_(i == of) for i, x in enumerate(inputs)]
        return torch.autograd.grad(fn(*leaves), leaves[of], seed)[0]

    return backward


def fp8_linear(x: Tensor, w: Tensor, scale: Tensor) -> Tensor:
    return F.linear(x.to(scale.dtype), w.to(scale.dtype)) * scale


def layer_norm(x: Tensor, *affine: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], *affine)


def conv3x3(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(x, w, padding=1, groups=x.shape[1] // w.shape[1])


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def transformer_layer(x: Tensor, qkv: Tensor, out: Tensor, up: Tensor, down: Tensor) -> Tensor:
    q, k, v = F.linear(layer_norm(x), qkv).unflatten(-1, (3, 6, -1)).permute(2, 0, 3, 1, 4)
    x = x + F.linear(causal_attention(q, k, v).transpose(1, 2).flatten(2), out)
    return x + F.linear(F.gelu(F.linear(layer_norm(x), up)), down)


def residual_block(x: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return F.relu(x + conv3x3(F.relu(F.group_norm(conv3x3(x, first), 8)), second))


def workloads(scale: float) -> Iterator[Workload]:
    """`scale` multiplies one axis of each."""

    def n(size: int) -> int:
        return max(round(size * scale), 1) | 1

    def rows() -> Tensor:
        return randn(n(1500), 2003)

    def images(channels: int = 48, height: int = 600) -> Tensor:
        return randn(2, channels, n(height), 53)

    def heads(count: int, length: int = 900) -> tuple[Tensor, ...]:
        return tuple(randn(1, 6, n(length), 64) for _ in range(count))

    def linear() -> tuple[Tensor, ...]:
        return randn(n(500), 1531), weight(1201, 1531)

    def int4() -> tuple[Tensor, ...]:
        codes = randint(0, 16, (600, 2048), dtype=torch.int8)
        return randn(n(500), 2048), codes, rand(600, 16), rand(600, 16)

    def conv() -> tuple[Tensor, ...]:
        return images(height=300), weight(48, 48, 3, 3)

    table = {
        "elementwise": [
            ("add", BF16, torch.add, lambda: (rows(), rows())),
            ("gelu", F16, F.gelu, lambda: (rows(),)),
            ("silu(x) * y", BF16, lambda x, y: F.silu(x) * y, lambda: (rows(), rows()), True),
            ("log(x) + sqrt(x)", F32, lambda x: x.log() + x.sqrt(), lambda: (rows().abs() + 0.01,)),
        ],
        "reductions": [
            ("sum of rows", BF16, lambda x: x.sum(-1), lambda: (rows(),)),
            ("mean of columns", F16, lambda x: x.mean(0), lambda: (rows(),)),
            ("var", F32, lambda x: x.var(-1), lambda: (rows(),)),
            ("cumsum", F16, lambda x: x.cumsum(-1), lambda: (rows(),)),
        ],
        "softmax": [
            ("softmax", BF16, lambda x: x.softmax(-1), lambda: (rows(),)),
            ("log_softmax", F32, lambda x: x.log_softmax(-1), lambda: (rows(),)),
            ("cross_entropy", F16, F.cross_entropy, lambda: (rows(), randint(2003, (n(1500),)))),
        ],
        "norms": [
            ("layer_norm", F16, layer_norm, lambda: (rows(), randn(2003), randn(2003))),
            ("rms_norm", BF16, lambda x: F.rms_norm(x, (2003,)), lambda: (rows(),)),
            ("group_norm", BF16, lambda x: F.group_norm(x, 8), lambda: (images(),)),
            ("batch_norm", F16, lambda x: F.batch_norm(x, None, None, training=True), lambda: (images(),)),
        ],
        "products": [
            ("linear", BF16, F.linear, linear),
            ("linear", F32, F.linear, linear),
            ("bmm", F16, torch.bmm, lambda: (randn(n(48), 197, 65), randn(n(48), 65, 197))),
            ("matrix by vector", BF16, F.linear, lambda: (randn(1, 2003), rows())),
        ],
        "quantised": [
            ("int4 linear", BF16, int4_linear, int4, True),
            ("fp8 linear", BF16, fp8_linear, lambda: (*(x.to(FP8) for x in linear()), rand(1201))),
        ],
        "convolutions": [
            ("conv1d", BF16, F.conv1d, lambda: (randn(2, 80, n(3000)), weight(384, 80, 3))),
            ("conv2d", F16, conv3x3, conv),
            ("depthwise", BF16, conv3x3, lambda: (images(), weight(48, 1, 3, 3))),
            (
                "transposed 3d",
                F16,
                F.conv_transpose3d,
                lambda: (randn(1, 16, n(40), 17, 17), weight(16, 16, 3, 3, 3)),
            ),
        ],
        "attention": [
            ("full", BF16, F.scaled_dot_product_attention, lambda: heads(3), True),
            ("causal", F16, causal_attention, lambda: heads(3), True),
            (
                "one query",
                BF16,
                F.scaled_dot_product_attention,
                lambda: (randn(1, 6, 1, 64), *heads(2, 8000)),
                True,
            ),
        ],
        "pooling, resampling": [
            ("max_pool2d", BF16, lambda x: F.max_pool2d(x, 3, 2, 1), lambda: (images(),)),
            ("avg_pool2d", F16, lambda x: F.avg_pool2d(x, 2), lambda: (images(),)),
            (
                "bilinear",
                BF16,
                lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
                lambda: (images(12),),
            ),
        ],
        "indexing": [
            ("embedding", BF16, F.embedding, lambda: (randint(5000, (n(4000),)), randn(5000, 771))),
            ("gather", F16, lambda x, i: x.gather(1, i), lambda: (rows(), randint(2003, (n(1500), 501)))),
            (
                "index_add",
                F32,
                lambda x, i, y: x.index_add(0, i, y),
                lambda: (randn(301, 2003), randint(301, (n(1500),)), rows()),
            ),
            ("topk", F32, lambda x: x.topk(8).values, lambda: (rows(),)),
        ],
        "strided": [
            ("add, transposed", BF16, torch.add, lambda: (rows(), rows().T.contiguous().T)),
            ("tanh, every other", F16, lambda x: x[:, ::2].tanh(), lambda: (rows(),)),
            ("softmax of columns", BF16, lambda x: x.softmax(0), lambda: (rows(),)),
            (
                "conv2d, channels last",
                BF16,
                conv3x3,
                lambda: tuple(x.contiguous(memory_format=torch.channels_last) for x in conv()),
            ),
        ],
        "backward": [
            ("linear's weight", BF16, gradient(F.linear, 1), lambda: (randn(n(500), 1201), *linear())),
            ("layer_norm", F16, gradient(layer_norm), lambda: (rows(), rows())),
            ("conv2d's input", BF16, gradient(conv3x3), lambda: (images(height=300), *conv())),
            ("attention's query", BF16, gradient(causal_attention), lambda: heads(4, 600)),
        ],
        "models": [
            (
                "gated block",
                BF16,
                gated_block,
                lambda: (randn(n(500), 512), weight(1100, 512), weight(1100, 512), weight(512, 1100)),
                True,
            ),
            (
                "transformer layer",
                BF16,
                transformer_layer,
                lambda: (
                    randn(1, n(600), 384),
                    weight(1152, 384),
                    weight(384, 384),
                    weight(1536, 384),
                    weight(384, 1536),
                ),
                True,
            ),
            ("residual block", BF16, residual_block, lambda: (*conv(), weight(48, 48, 3, 3))),
        ],
    }
    for family, entries in table.items():
        for entry in entries:
            yield Workload(family, *entry)
