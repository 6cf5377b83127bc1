"""Several operators in one kernel, where errors compound."""

import torch
import torch.nn.functional as F
from corpus import weight
from torch import Tensor

from families.attention import attention
from families.norms import EPS, affine, layer_norm, rms_norm
from families.op import Fn, Inputs, Op
from families.pointwise import silu, tanh_gelu
from families.style import Tuned

HEADS = 2
PER_LAYER = 7  # parameters of one transformer layer


def linear(s: Tuned, x: Tensor, w: Tensor) -> Tensor:
    return s.step(s.dot(x, w.T))


def relu_mlp(s: Tuned, x: Tensor, up: Tensor, bias: Tensor, down: Tensor) -> Tensor:
    h = linear(s, x, up)
    h = h.relu() + bias if s.fault == "bias-after-relu" else s.step(h + bias)
    return linear(s, F.leaky_relu(h) if s.fault == "leaky" else h.relu(), down)


def swiglu_fn(x: Tensor, gain: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    h = F.rms_norm(x, gain.shape, gain, EPS)
    return F.linear(F.silu(F.linear(h, gate)) * F.linear(h, up), down)


def swiglu(s: Tuned, x: Tensor, gain: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    if s.fault == "gate-and-up-swapped":
        gate, up = up, gate
    h = s.step(rms_norm(s, x, gain))
    return linear(s, s.step(s.step(silu(s, linear(s, h, gate))) * linear(s, h, up)), down)


def split_heads(qkv: Tensor) -> Inputs:
    return qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()


def layers(parameters: Inputs) -> list[Inputs]:
    return [parameters[i : i + PER_LAYER] for i in range(0, len(parameters), PER_LAYER)]


def transformer_fn(x: Tensor, *parameters: Tensor) -> Tensor:
    for gain, bias, qkv, out, mlp_gain, up, down in layers(parameters):
        heads = split_heads(F.linear(F.layer_norm(x, gain.shape, gain, bias, EPS), qkv))
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + F.linear(mixed.transpose(1, 2).flatten(2), out)
        h = F.linear(F.rms_norm(x, mlp_gain.shape, mlp_gain, EPS), up)
        x = x + F.linear(F.gelu(h, approximate="tanh"), down)
    return x


def transformer(s: Tuned, x: Tensor, *parameters: Tensor) -> Tensor:
    for gain, bias, qkv, out, mlp_gain, up, down in layers(parameters):
        normal = s.step(layer_norm(s, x, gain, bias))
        mixed = s.step(attention(s, *split_heads(linear(s, normal, qkv)), causal=True))
        skip = normal if s.fault == "residual-after-norm" else x
        x = s.step(skip + linear(s, mixed.transpose(1, 2).flatten(2), out))
        h = linear(s, s.step(rms_norm(s, x, mlp_gain)), up)
        x = s.step(x + linear(s, s.step(tanh_gelu(s, h)), down))
    return x


def transformer_op(depth: int, tokens: int, d: int, *faults: str) -> Op:
    def layer() -> Inputs:
        return *affine(d), weight(3 * d, d), weight(d, d), affine(d)[0], weight(2 * d, d), weight(d, 2 * d)

    def inputs(data: Fn) -> Inputs:
        return data(1, tokens, d), *(parameter for _ in range(depth) for parameter in layer())

    name, forms = f"transformer/depth-{depth}", ("flash", "pre-scaled", "welford")
    return Op(name, transformer_fn, transformer, inputs, faults, adds="products", forms=forms)


OPS = [
    Op(
        "mlp/relu",
        lambda x, up, bias, down: F.linear(F.linear(x, up, bias).relu(), down),
        relu_mlp,
        lambda data: (data(11, 75), weight(203, 75), torch.randn(203) / 4, weight(10, 203)),
        ("bias-after-relu", "leaky"),
        adds="products",
    ),
    Op(
        "mlp/swiglu-one-token",
        swiglu_fn,
        swiglu,
        lambda data: (data(1, 190), affine(190)[0], weight(341, 190), weight(341, 190), weight(190, 341)),
        ("gate-and-up-swapped", "padded-count", "hard-form"),
        adds="products",
        forms=("exp2", "reciprocal"),
    ),
    transformer_op(1, 37, 48, "diagonal-tile-unmasked", "padded-head-scale", "output-not-rescaled"),
    transformer_op(3, 11, 40, "residual-after-norm", "next-key-visible", "wrong-correction"),
]
