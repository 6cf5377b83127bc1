"""Each operator as a user of PyTorch, JAX and MLX would write it."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import mlx.core as mx
import mlx.nn
import torch
import torch.nn.functional as F
from families.op import Fn, Inputs
from jax import lax

EPS = 1e-5


@dataclass(frozen=True)
class Operator:
    name: str
    inputs: Callable[[Fn, Fn, int], Inputs]  # from the data under test, weights, and the length of its sums
    fn: Fn
    jax: Callable
    mlx: Callable
    exports: bool = True  # whether Inductor and ONNX Runtime can be given `fn`


def rows(data: Fn, weights: Fn, k: int) -> Inputs:
    return (data(12, k),)


def image(data: Fn, weights: Fn, k: int) -> Inputs:
    return (data(2, 5, 18, 22),)


def pair(data: Fn, weights: Fn, k: int) -> Inputs:
    return data(12, k), weights(12, k)


def product(data: Fn, weights: Fn, k: int) -> Inputs:
    return data(9, k), weights(20, k) / k**0.5, weights(20)


def affine(data: Fn, weights: Fn, k: int) -> Inputs:
    return data(12, k), 1 + weights(k) / 4, weights(k) / 4


def heads(data: Fn, weights: Fn, k: int) -> Inputs:
    return weights(1, 2, 7, 16), weights(1, 2, k, 16), data(1, 2, k, 16)


def square_heads(data: Fn, weights: Fn, k: int) -> Inputs:
    return weights(1, 4, 45, 16), weights(1, 4, 45, 16), data(1, 4, 45, 16)


def filters(*kernel: int, transposed: bool = False) -> Callable[[Fn, Fn, int], Inputs]:
    def inputs(data: Fn, weights: Fn, k: int) -> Inputs:
        channels = k // torch.Size(kernel).numel()
        shape = (channels, 6) if transposed else (6, channels)
        return data(1, channels, *[7] * len(kernel)), weights(*shape, *kernel) / k**0.5

    return inputs


def channels_last(function: Callable) -> Callable:
    """MLX's layout, for a function of images and weights."""
    return lambda *inputs: mx.moveaxis(function(*(mx.moveaxis(x, 1, -1) for x in inputs)), -1, 1)


def jax_attention(q, k, v, causal=False):
    # jax.nn.dot_product_attention has no float16 kernel for the CPU.
    scores = q @ k.mT / 4
    return (
        jax.nn.softmax(jnp.where(jnp.tri(q.shape[2], dtype=bool), scores, -jnp.inf) if causal else scores) @ v
    )


def jax_rms_norm(x, gain):
    return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + EPS) * gain


def jax_pool(x, start, fold):
    return lax.reduce_window(x, start, fold, (1, 1, 3, 3), (1, 1, 2, 2), "VALID")


def pointwise(name: str, fn: Fn, in_jax: Callable, in_mlx: Callable) -> Operator:
    return Operator(f"pointwise/{name}", lambda data, weights, k: (data(33, 127),), fn, in_jax, in_mlx)


def backward(forward: Operator) -> Operator:
    """The gradient of the first input, for a given one of the output."""

    def inputs(data: Fn, weights: Fn, k: int) -> Inputs:
        given = forward.inputs(data, weights, k)
        return *given, weights(*forward.fn(*given).shape)

    def fn(x, *rest):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(forward.fn(x, *rest[:-1]), x, rest[-1])[0]

    return Operator(
        f"backward/{forward.name.partition('/')[2]}",
        inputs,
        fn,
        lambda x, *rest: jax.vjp(lambda x: forward.jax(x, *rest[:-1]), x)[1](rest[-1])[0],
        lambda x, *rest: mx.vjp(lambda x: forward.mlx(x, *rest[:-1]), [x], [rest[-1]])[1][0],
        exports=False,
    )


FORWARD = [
    pointwise("exp", lambda x: (-x.abs()).exp(), lambda x: jnp.exp(-abs(x)), lambda x: mx.exp(-x.abs())),
    pointwise("log1p", lambda x: x.abs().log1p(), lambda x: jnp.log1p(abs(x)), lambda x: x.abs().log1p()),
    pointwise("sin", torch.sin, jnp.sin, mx.sin),
    pointwise("erf", torch.erf, lax.erf, mx.erf),
    pointwise("tanh", torch.tanh, jnp.tanh, mx.tanh),
    pointwise("sigmoid", torch.sigmoid, jax.nn.sigmoid, mx.sigmoid),
    pointwise("silu", F.silu, jax.nn.silu, mlx.nn.silu),
    pointwise("gelu", F.gelu, lambda x: jax.nn.gelu(x, approximate=False), mlx.nn.gelu),
    pointwise("tanh_gelu", lambda x: F.gelu(x, approximate="tanh"), jax.nn.gelu, mlx.nn.gelu_approx),
    pointwise("softplus", F.softplus, jax.nn.softplus, mlx.nn.softplus),
    pointwise("elu", F.elu, jax.nn.elu, mlx.nn.elu),
    pointwise("chain", *[lambda x: (x - 0.3) * (x + 0.7) / (abs(x) + 0.5)] * 3),
    Operator("reduction/sum", rows, *[lambda x: x.sum(-1)] * 3),
    Operator("reduction/column_mean", lambda data, _, k: (data(k, 24),), *[lambda x: x.mean(0)] * 3),
    Operator("reduction/var", rows, lambda x: x.var(-1), *[lambda x: x.var(-1, ddof=1)] * 2),
    Operator("reduction/cumsum", rows, *[lambda x: x.cumsum(-1)] * 3),
    Operator(
        "reduction/logsumexp",
        rows,
        lambda x: x.logsumexp(-1),
        lambda x: jax.nn.logsumexp(x, -1),
        lambda x: x.logsumexp(-1),
    ),
    Operator("softmax/softmax", rows, lambda x: x.softmax(-1), jax.nn.softmax, lambda x: mx.softmax(x, -1)),
    Operator(
        "softmax/log_softmax", rows, lambda x: x.log_softmax(-1), jax.nn.log_softmax, mlx.nn.log_softmax
    ),
    Operator(
        "product/linear", product, F.linear, lambda x, w, b: x @ w.T + b, lambda x, w, b: mx.addmm(b, x, w.T)
    ),
    Operator(
        "product/batched",
        lambda data, weights, k: (data(3, 5, k), weights(3, k, 7) / k**0.5),
        *[lambda a, b: a @ b] * 3,
    ),
    Operator(
        "convolution/conv1d",
        filters(3),
        lambda x, w: F.conv1d(x, w, stride=2),
        lambda x, w: lax.conv(x, w, (2,), "VALID"),
        channels_last(lambda x, w: mx.conv1d(x, w, stride=2)),
    ),
    Operator(
        "convolution/conv2d",
        filters(3, 3),
        lambda x, w: F.conv2d(x, w, padding=1),
        lambda x, w: lax.conv(x, w, (1, 1), "SAME"),
        channels_last(lambda x, w: mx.conv2d(x, w, padding=1)),
    ),
    Operator(
        "convolution/conv_transpose2d",
        filters(2, 2, transposed=True),
        lambda x, w: F.conv_transpose2d(x, w, stride=2),
        lambda x, w: lax.conv_transpose(x, w, (2, 2), "VALID", None, ("NCHW", "OIHW", "NCHW"), True),
        lambda x, w: channels_last(lambda x, w: mx.conv_transpose2d(x, w, stride=2))(x, w.swapaxes(0, 1)),
    ),
    Operator(
        "norm/layer_norm",
        affine,
        lambda x, gain, bias: F.layer_norm(x, (int(x.shape[-1]),), gain, bias, EPS),
        lambda x, gain, bias: jax.nn.standardize(x, epsilon=EPS) * gain + bias,
        lambda x, gain, bias: mx.fast.layer_norm(x, gain, bias, EPS),
    ),
    Operator(
        "norm/rms_norm",
        lambda *how: affine(*how)[:2],
        lambda x, gain: x * (x * x).mean(-1, keepdim=True).add(EPS).rsqrt() * gain,
        jax_rms_norm,
        lambda x, gain: mx.fast.rms_norm(x, gain, EPS),
    ),
    Operator(
        "norm/group_norm",
        lambda data, _, k: (data(3, 8, k // 4),),
        lambda x: F.group_norm(x, 2, eps=EPS),
        lambda x: jax.nn.standardize(x.reshape(3, 2, -1), epsilon=EPS).reshape(x.shape),
        channels_last(mlx.nn.GroupNorm(2, 8, EPS, affine=False, pytorch_compatible=True)),
    ),
    Operator(
        "attention/cross",
        heads,
        F.scaled_dot_product_attention,
        jax_attention,
        lambda *qkv: mx.fast.scaled_dot_product_attention(*qkv, scale=0.25),
    ),
    Operator(
        "attention/causal",
        square_heads,
        lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True),
        lambda *qkv: jax_attention(*qkv, causal=True),
        lambda *qkv: mx.fast.scaled_dot_product_attention(*qkv, scale=0.25, mask="causal"),
    ),
    Operator(
        "pooling/max",
        image,
        lambda x: F.max_pool2d(x, 3, 2),
        lambda x: jax_pool(x, -jnp.inf, lax.max),
        channels_last(mlx.nn.MaxPool2d(3, 2)),
    ),
    Operator(
        "pooling/average",
        lambda data, _, k: (data(2, 5, 2 * k),),
        lambda x: F.avg_pool1d(x, int(x.shape[-1]) // 2, int(x.shape[-1]) // 8),
        lambda x: (
            lax.reduce_window(x, 0.0, lax.add, (1, 1, n := x.shape[-1] // 2), (1, 1, n // 4), "VALID") / n
        ),
        channels_last(lambda x: mlx.nn.AvgPool1d(x.shape[1] // 2, x.shape[1] // 8)(x)),
    ),
    Operator(
        "resampling/bilinear",
        image,
        lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
        lambda x: jax.image.resize(x, (2, 5, 36, 44), "bilinear"),
        channels_last(lambda x: mlx.nn.Upsample(2, "linear")(x).astype(x.dtype)),
    ),
    Operator(
        "indexing/scatter_add",
        lambda data, _, k: (data(4 * k, 6), torch.randint(0, 4, (4 * k,))),
        lambda x, index: x.new_zeros(4, 6).scatter_add(0, index[:, None].expand_as(x), x),
        lambda x, index: jax.ops.segment_sum(x, index, 4),
        lambda x, index: mx.zeros((4, 6), x.dtype).at[index].add(x),
    ),
    Operator(
        "indexing/top_k",
        rows,
        lambda x: x.topk(8).values.softmax(-1),
        lambda x: jax.nn.softmax(lax.top_k(x, 8)[0]),
        lambda x: mx.softmax(mx.sort(x, -1)[:, :-9:-1], -1, precise=True),
    ),
    Operator(
        "loss/cross_entropy",
        lambda data, _, k: (data(24, k), torch.randint(0, k, (24,))),
        lambda x, target: F.cross_entropy(x, target, reduction="none"),
        lambda x, target: -jnp.take_along_axis(jax.nn.log_softmax(x), target[:, None], 1)[:, 0],
        mlx.nn.losses.cross_entropy,
    ),
    Operator("loss/squared_error", pair, *[lambda x, y: ((x - y) ** 2).mean(-1)] * 3),
    Operator(
        "block/gated",
        lambda data, weights, k: (data(5, k), *(weights(2, 48, k) / k**0.5), weights(16, 48) / 48),
        lambda x, gate, up, down: F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down),
        lambda x, gate, up, down: (jax.nn.silu(x @ gate.T) * (x @ up.T)) @ down.T,
        lambda x, gate, up, down: (mlx.nn.silu(x @ gate.T) * (x @ up.T)) @ down.T,
    ),
]
DIFFERENTIATED = "tanh", "gelu", "softmax", "layer_norm", "rms_norm"
OPERATORS = FORWARD + [backward(op) for op in FORWARD if op.name.partition("/")[2] in DIFFERENTIATED]
