"""Backward passes: autograd states the gradient, and each kernel computes it by formula."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from corpus import weight
from torch import Tensor

from families.attention import scores
from families.convolutions import Conv
from families.indexing import index_add
from families.norms import EPS, affine, rescale, standardise
from families.op import Fn, Inputs, Op
from families.pointwise import sigmoid
from families.reductions import moments, softmax
from families.style import Tuned


def gradient(forward: Fn, argument: int = 0) -> Fn:
    """`fn(dy, *inputs)`: the gradient of `forward(*inputs)` with respect to one input."""

    def fn(dy: Tensor, *inputs: Tensor) -> Tensor:
        leaves = [x.detach().requires_grad_(i == argument) for i, x in enumerate(inputs)]
        with torch.enable_grad():
            return torch.autograd.grad(forward(*leaves), leaves[argument], dy)[0]

    return fn


def linear_input(s: Tuned, dy: Tensor, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return s.dot(dy, w.reshape(w.shape[::-1]).T if s.fault == "layout-transposed" else w)


def linear_weight(s: Tuned, dy: Tensor, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    first = len(x) // 4 if s.fault == "first-split-overwritten" else 0
    return s.dot(dy[first:].T, x[first:])


def linear_bias(s: Tuned, dy: Tensor, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return s.sum(dy.T)[:, 0]


def conv_input(s: Tuned, dy: Tensor, x: Tensor, w: Tensor) -> Tensor:
    return Conv(padding=1).transposed(s, dy, w, torch.zeros(w.shape[1]))


def conv_weight(s: Tuned, dy: Tensor, x: Tensor, w: Tensor) -> Tensor:
    patches = Conv(padding=1).patches(s, x, w.shape[2:]).movedim(1, -2).reshape(-1, w[0].numel())
    return s.dot(dy.transpose(0, 1).flatten(1), patches).reshape(w.shape)


def through_softmax(s: Tuned, dp: Tensor, p: Tensor) -> Tensor:
    row = s.step(s.mean(dp) if s.fault == "row-term-unweighted" else s.sum(s.step(dp * p)))
    return s.step(p * dp) - s.step(p * row) if s.form == "distributed" else p * s.step(dp - row)


def softmax_input(s: Tuned, dy: Tensor, x: Tensor) -> Tensor:
    return through_softmax(s, dy, s.step(softmax(s, x)))


def cross_entropy_input(s: Tuned, dy: Tensor, x: Tensor, target: Tensor) -> Tensor:
    rows = len(x) - (s.fault == "n-minus-one")
    return s.step(s.step(softmax(s, x)) - F.one_hot(target, x.shape[1])) * s.step(dy / rows)


def layer_norm_input(s: Tuned, dy: Tensor, x: Tensor, gain: Tensor) -> Tensor:
    normal, g = standardise(s, x), s.step(dy * gain)
    shift = 0 if s.fault == "mean-term-missing" else s.step(s.mean(g))
    slope = s.step(s.mean(s.step((dy if s.fault == "gain-missing-in-slope" else g) * normal)))
    return rescale(s, s.step(s.step(g - shift) - s.step(normal * slope)), moments(s, x)[1])


def layer_norm_gain(s: Tuned, dy: Tensor, x: Tensor, gain: Tensor) -> Tensor:
    return s.sum(s.step(dy * standardise(s, x)).T)[:, 0]


def gelu_input(s: Tuned, dy: Tensor, x: Tensor) -> Tensor:
    if s.fault == "tanh-form":
        return torch.ops.aten.gelu_backward(dy, x, approximate="tanh")
    peak = 0.4 if s.fault == "short-constant" else 1 / math.sqrt(2 * math.pi)
    cdf = s.step(0.5 + 0.5 * s.step(torch.erf(s.step(x * math.sqrt(0.5)))))
    return dy * s.step(cdf + s.step(x * s.step(peak * torch.exp(-0.5 * x * x))))


def silu_input(s: Tuned, dy: Tensor, x: Tensor) -> Tensor:
    gate = s.step(sigmoid(s, x))
    slope = 0 if s.fault == "product-rule-missing" else s.step(x * s.step(1 - gate))
    return s.step(dy * gate) * s.step(1 + slope)


def relu_input(s: Tuned, dy: Tensor, x: Tensor) -> Tensor:
    return dy * {"open-at-zero": x >= 0, "masked-by-gradient": dy > 0}.get(s.fault, x > 0)


def embedding_table(s: Tuned, dy: Tensor, index: Tensor, table: Tensor) -> Tensor:
    return index_add(s, torch.zeros_like(table), index, dy)


def attention_input(s: Tuned, dy: Tensor, q: Tensor, k: Tensor, v: Tensor, *, argument: int) -> Tensor:
    p = s.step(softmax(s, scores(s, q, k, None, causal=True)))
    if argument == 2:
        return s.dot(p.mT, dy)
    dp = s.step(s.dot(dy, v.mT))
    if s.form == "flash":  # the row term comes from the stored output
        ds = s.round(p * (dp - s.sum(dy * s.round(s.dot(s.round(p), v)))))
    else:
        ds = s.step(through_softmax(s, dp, p))
    scale = 1 if s.fault == "scale-missing" else q.shape[-1] ** -0.5
    return s.step(s.dot(ds, k) if argument == 0 else s.dot(ds.mT, q)) * scale


def attention_op(argument: int, *faults: str) -> Op:
    return Op(
        f"attention_backward/{'qkv'[argument]}",
        gradient(partial(F.scaled_dot_product_attention, is_causal=True), argument),
        partial(attention_input, argument=argument),
        lambda data: (data(1, 2, 41, 24), *torch.randn(3, 1, 2, 41, 24).unbind()),
        ("next-key-visible", "padded-head-scale", *faults),
        adds="products",
        forms=("flash", "pre-scaled") if argument < 2 else ("pre-scaled",),
    )


def noise_then_data(*shape: int) -> Callable[[Fn], Inputs]:
    return lambda data: (torch.randn(shape), data(*shape))


def linear_inputs(data: Fn) -> Inputs:
    return data(301, 45), data(301, 14), weight(45, 14), torch.randn(45)


def conv_inputs(data: Fn) -> Inputs:
    return data(3, 10, 9, 11), data(3, 4, 9, 11), weight(10, 4, 3, 3)


def layer_norm_inputs(data: Fn) -> Inputs:
    return torch.randn(70, 99), data(70, 99), affine(99)[0]


def layer_norm_fn(x: Tensor, gain: Tensor) -> Tensor:
    return F.layer_norm(x, gain.shape, gain, eps=EPS)


def product_op(name: str, fn: Fn, kernel: Fn, inputs: Callable[[Fn], Inputs], *faults: str) -> Op:
    return Op(name, fn, kernel, inputs, faults, adds="products")


CONV = partial(F.conv2d, padding=1)

OPS = [
    product_op("linear_backward/input", gradient(F.linear), linear_input, linear_inputs, "layout-transposed"),
    product_op(
        "linear_backward/weight",
        gradient(F.linear, 1),
        linear_weight,
        linear_inputs,
        "first-split-overwritten",
    ),
    Op("linear_backward/bias", gradient(F.linear, 2), linear_bias, linear_inputs, adds="terms"),
    # PyTorch adds overlapping taps, and the images of a batch, in float16.
    Op(
        "conv2d_backward/input",
        gradient(CONV),
        conv_input,
        conv_inputs,
        ("taps-reversed", "border-clamped"),
        adds="products",
        eager=False,
    ),
    Op(
        "conv2d_backward/weight",
        gradient(CONV, 1),
        conv_weight,
        conv_inputs,
        ("padding-off-by-one", "border-clamped"),
        adds="products",
        eager=False,
    ),
    Op(
        "softmax_backward/rows",
        gradient(lambda x: x.softmax(-1)),
        softmax_input,
        noise_then_data(17, 213),
        ("row-term-unweighted", "padding-lanes-zero"),
        adds="terms",
        forms=("distributed", "online"),
    ),
    Op(
        "cross_entropy_backward/mean",
        gradient(F.cross_entropy),
        cross_entropy_input,
        lambda data: (torch.ones(()), data(23, 157), torch.randint(157, (23,))),
        ("n-minus-one", "sum-not-rescaled"),
        adds="terms",
        forms=("online", "exp2"),
    ),
    Op(
        "layer_norm_backward/input",
        gradient(layer_norm_fn),
        layer_norm_input,
        layer_norm_inputs,
        ("mean-term-missing", "gain-missing-in-slope", "wrong-correction"),
        adds="terms",
        forms=("welford", "reciprocal"),
        unstable=("one-pass",),
    ),
    Op(
        "layer_norm_backward/gain",
        gradient(layer_norm_fn, 1),
        layer_norm_gain,
        layer_norm_inputs,
        ("wrong-eps", "wrong-correction"),
        adds="terms",
        eager=False,  # PyTorch sums the rows in the dtype
    ),
    Op(
        "gelu_backward/erf",
        gradient(F.gelu),
        gelu_input,
        noise_then_data(31, 65),
        ("tanh-form", "short-constant"),
    ),
    Op(
        "silu_backward/matrix",
        gradient(F.silu),
        silu_input,
        noise_then_data(31, 65),
        ("product-rule-missing", "short-log2e"),
        forms=("exp2",),
    ),
    Op(
        "relu_backward/vector",
        gradient(F.relu),
        relu_input,
        noise_then_data(999),
        ("open-at-zero", "masked-by-gradient"),
    ),
    Op(
        "embedding_backward/crowded",
        gradient(F.embedding, 1),
        embedding_table,
        lambda data: (data(350, 13), torch.randint(12, (350,)), torch.randn(12, 13)),
        ("neighbours-race", "last-index-stale"),
        adds="terms",
        eager=False,  # PyTorch adds each row straight into the 16-bit table
    ),
    attention_op(0, "row-term-unweighted", "scale-missing"),
    attention_op(1, "row-term-unweighted"),
    attention_op(2, "diagonal-tile-unmasked"),
]
