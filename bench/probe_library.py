"""PyTorch's own CPU kernels, with named sizes. For 16-bit inputs they run in float32 and round once."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from families.op import DTYPES, cast
from probe_case import Subject
from torch import Tensor, rand, randn


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def quantised(x: Tensor) -> Tensor:
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-6) / 127
    return ((x.float() / scale).round().clamp(-127, 127) * scale).to(x.dtype)


def masked_mean(x: Tensor, lengths: Tensor) -> Tensor:
    return (x * (torch.arange(x.shape[1]) < lengths[:, None])).sum(1) / lengths.to(x.dtype)


def table() -> dict[str, tuple[Callable[..., Tensor], str, tuple[Tensor, ...]]]:
    x, y, row, image = randn(6, 20), randn(6, 20), randn(20), randn(2, 4, 7, 9)
    heads = tuple(randn(1, 2, 7, 16) for _ in range(3))
    index = torch.randint(6, (9,))
    pointwise = (
        F.gelu,
        F.silu,
        F.mish,
        F.elu,
        F.hardswish,
        F.softplus,
        F.logsigmoid,
        torch.erf,
        torch.expm1,
        torch.tan,
    )
    by_row = (
        torch.sum,
        torch.mean,
        torch.var,
        torch.logsumexp,
        torch.cumsum,
        torch.log_softmax,
        torch.argmax,
        torch.prod,
    )
    return {
        **{fn.__name__: (fn, "m n", (x,)) for fn in pointwise},
        **{fn.__name__: (lambda x, fn=fn: fn(x, -1), "m n", (x,)) for fn in by_row},
        **{
            fn.__name__: (fn, "m n; m n", (x, y))
            for fn in (torch.div, torch.atan2, torch.logaddexp, F.mse_loss)
        },
        "rsqrt": (torch.rsqrt, "m n", (rand(6, 20),)),
        "pow": (torch.pow, "m n; m n", (rand(6, 20), y)),
        "lerp": (torch.lerp, "m n; m n; n", (x, y, rand(20))),
        "swiglu": (lambda a, b: F.silu(a) * b, "m n; m n", (x, y)),
        "normalize": (F.normalize, "m n", (x,)),
        "cosine": (F.cosine_similarity, "m n; m n", (x, y)),
        "topk": (lambda x: x.topk(3).values, "m n", (x,)),
        "addmm": (torch.addmm, "n; m k; k n", (row, randn(6, 8), randn(8, 20))),
        "bmm": (torch.bmm, "b m k; b k n", (randn(2, 5, 8), randn(2, 8, 3))),
        "rms_norm": (lambda x, g: F.rms_norm(x, g.shape, g, 1e-6), "m n; n", (x, row)),
        "layer_norm": (lambda x, g: F.layer_norm(x, g.shape, g), "m n; n", (x, row)),
        "group_norm": (lambda x: F.group_norm(x.contiguous(), 2), "b c h w", (image,)),
        "batch_norm": (F.batch_norm, "b c h w; c; c", (image, randn(4), rand(4) + 0.5)),
        "conv1d": (
            lambda x, w: F.conv1d(x, w, dilation=2),
            "b c w; o c t",
            (randn(2, 3, 11), randn(4, 3, 3)),
        ),
        "conv_transpose": (
            lambda x, w: F.conv_transpose2d(x, w, stride=2),
            "b c h w; c o 3 3",
            (image, randn(4, 2, 3, 3)),
        ),
        "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), "b c h w", (image,)),
        "avg_pool": (lambda x: F.avg_pool2d(x, 2, ceil_mode=True), "b c h w", (image,)),
        "bilinear": (lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"), "b c h w", (image,)),
        "attention": (
            F.scaled_dot_product_attention,
            "b h l d; b h s d; b h s d; l s",
            (*heads, randn(7, 7)),
        ),
        "rope": (rope, "l 2*d; l d; l d", (x, randn(6, 10).cos(), randn(6, 10).sin())),
        "cross_entropy": (F.cross_entropy, "m n; m", (x, torch.randint(20, (6,)))),
        "kl_div": (
            lambda x, p: F.kl_div(x, p, reduction="sum"),
            "m n; m n",
            (x.log_softmax(-1), y.softmax(-1)),
        ),
        "index_add": (lambda x, i, z: x.index_add(0, i, z), "m n; k; k n", (x, index, randn(9, 20))),
        "scatter": (
            lambda x, i, z: x.scatter(1, i, z),
            "m n; m k; m k",
            (x, y.argsort(-1)[:, :5], randn(6, 5)),
        ),
        "masked_mean": (masked_mean, "m n; m", (x, torch.tensor([20, 3, 7, 1, 12, 5]))),
        "quantised": (quantised, "m n", (x,)),
    }


def widened(fn: Callable[..., Tensor], dtype: torch.dtype) -> Callable[..., Tensor]:
    return lambda *inputs: cast((fn(*cast(inputs, torch.float32)),), dtype)[0]


def library(seed: int, text: str) -> Iterator[Subject]:
    torch.manual_seed(seed)
    for name, (fn, shapes, examples) in table().items():
        for dtype in DTYPES:
            stem = f"{name}/{str(dtype).removeprefix('torch.')}"
            yield Subject(
                stem, "right", widened(fn, dtype), fn, cast(examples, dtype), tuple(shapes.split("; "))
            )
    # Its path for channels-last takes the variance in one pass: at a mean of 3000 it gives 386 for 1.4.
    by_layout = partial(F.group_norm, num_groups=2)
    yield Subject(
        "group_norm/float32/any-layout", "faulty", by_layout, by_layout, (randn(2, 4, 7, 9),), ("b c h w",)
    )
