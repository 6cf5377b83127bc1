"""ATen's operators as MLX writes them. Parameters have ATen's names, and only those that MLX can honour."""

from collections.abc import Callable
from typing import Any

import mlx.core as mx
import mlx.nn as nn

from roundoff._core import Unsupported

Operator = Callable[..., Any]


def dtype_of(name: str) -> Any:
    return getattr(mx, "bool_" if name == "bool" else name)


def _unary(function: Operator) -> Operator:
    return lambda self: function(self)


def _binary(function: Operator) -> Operator:
    return lambda self, other: function(self, other)


def _reduction(function: Operator) -> Operator:
    return lambda self, dim=None, keepdim=False: function(self, axis=dim, keepdims=keepdim)


def _moment(function: Operator) -> Operator:
    return lambda self, dim=None, correction=1, keepdim=False: function(self, dim, keepdim, int(correction))


def _last_axis(normalized_shape: list[int] | None) -> None:
    if normalized_shape and len(normalized_shape) > 1:
        raise Unsupported("MLX normalises the last axis only")


def _layer_norm(
    input: Any, normalized_shape: Any = None, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    _last_axis(normalized_shape)
    return mx.fast.layer_norm(input, weight, bias, eps)


def _rms_norm(input: Any, eps: float, normalized_shape: Any = None, weight: Any = None) -> Any:
    _last_axis(normalized_shape)
    return mx.fast.rms_norm(input, weight, eps)


def _convolution(function: Operator, is_transposed: bool) -> Operator:
    """MLX has channels last, and output channels first in a transposed convolution's weight too."""

    def convolve(input: Any, weight: Any, bias: Any = None, groups: int = 1, **sizes: Any) -> Any:
        if isinstance(sizes.get("padding"), str) or (groups > 1 and (is_transposed or input.ndim > 4)):
            raise Unsupported("MLX has no such padding or groups here")
        sizes = {
            name: size if isinstance(size, int) else tuple(size) if len(size) > 1 else size[0]
            for name, size in sizes.items()
        }
        weight = mx.moveaxis(weight, 0 if is_transposed else 1, -1)
        y = function(mx.moveaxis(input, 1, -1), weight, groups=groups, **sizes)
        return mx.moveaxis(y if bias is None else y + bias, -1, 1)

    return convolve


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    rows, keys = query.shape[-2], key.shape[-2]
    if is_causal:  # MLX aligns its causal mask to the last key, and ATen to the first
        attn_mask = "causal" if rows == keys else mx.tri(rows, keys, 0, mx.bool_)
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    return mx.fast.scaled_dot_product_attention(query, key, value, scale=scale, mask=attn_mask)


def _int4_linear(input: Any, codes: Any, scales: Any, zeros: Any) -> Any:
    if codes.size == 0:
        raise Unsupported("MLX cannot quantise an empty weight")
    nibbles = codes.astype(mx.uint32).reshape(len(codes), -1, 8) << mx.arange(0, 32, 4, mx.uint32)
    group = codes.shape[1] // scales.shape[1]
    return mx.quantized_matmul(input, nibbles.sum(-1), scales, zeros - 8 * scales, group_size=group, bits=4)


def _split(self: Any, split_sizes: list[int], dim: int = 0) -> Any:
    return mx.split(self, [sum(split_sizes[:end]) for end in range(1, len(split_sizes))], dim)


_UNARY = "abs sign floor ceil round square reciprocal exp expm1 log log2 log10 log1p sqrt rsqrt sigmoid erf sin cos tan sinh cosh tanh isnan isinf logical_not"
_BINARY = "maximum minimum remainder logical_and logical_or bitwise_and bitwise_or bitwise_xor matmul"
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}

OPERATORS: dict[str, Operator] = {
    **{name: _unary(getattr(mx, name)) for name in _UNARY.split()},
    **{
        f"a{name}": _unary(getattr(mx, f"arc{name}"))
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{
        name: _unary(getattr(nn, name))
        for name in (
            "relu",
            "relu6",
            "silu",
            "selu",
            "mish",
            "softplus",
            "log_sigmoid",
            "hardswish",
            "elu",
            "leaky_relu",
        )
    },
    **{name: _binary(getattr(mx, name)) for name in _BINARY.split()},
    **{name: _binary(getattr(mx, theirs)) for name, theirs in _COMPARISONS.items()},
    **{name: _reduction(getattr(mx, name)) for name in ("sum", "mean", "prod", "any", "all", "logsumexp")},
    **{f"conv{n}d": _convolution(getattr(mx, f"conv{n}d"), False) for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": _convolution(getattr(mx, f"conv_transpose{n}d"), True) for n in (1, 2, 3)},
    "neg": _unary(mx.negative),
    "add": _binary(mx.add),
    "sub": _binary(mx.subtract),
    "mul": _binary(mx.multiply),
    "div": _binary(mx.divide),
    "atan2": _binary(mx.arctan2),
    "pow": lambda self, exponent: mx.power(self, exponent),
    "clamp": lambda self, min=None, max=None: mx.clip(self, min, max),
    "where": lambda condition, self, other: mx.where(condition, self, other),
    "to": lambda self, dtype: self.astype(dtype_of(dtype)),
    "gelu": lambda self, approximate="none": nn.gelu_approx(self) if approximate == "tanh" else nn.gelu(self),
    "glu": lambda self, dim=-1: nn.glu(self, dim),
    "amax": _reduction(mx.max),
    "amin": _reduction(mx.min),
    "argmax": lambda self, dim=None, keepdim=False: mx.argmax(self, dim, keepdim).astype(mx.int64),
    "argmin": lambda self, dim=None, keepdim=False: mx.argmin(self, dim, keepdim).astype(mx.int64),
    "var": _moment(mx.var),
    "std": _moment(mx.std),
    "cumsum": lambda self, dim: mx.cumsum(self, dim),
    "cumprod": lambda self, dim: mx.cumprod(self, dim),
    "softmax": lambda self, dim: mx.softmax(self, dim, precise=True),
    "log_softmax": lambda self, dim: nn.log_softmax(self, dim),
    "sort": lambda self, dim=-1: (mx.sort(self, dim), mx.argsort(self, dim).astype(mx.int64)),
    "mm": lambda self, mat2: self @ mat2,
    "bmm": lambda self, mat2: self @ mat2,
    "mv": lambda self, vec: self @ vec,
    "dot": lambda self, tensor: self @ tensor,
    "addmm": lambda self, mat1, mat2, beta=1, alpha=1: mx.addmm(self, mat1, mat2, alpha, beta),
    "linear": lambda input, weight, bias=None: (
        input @ weight.T if bias is None else mx.addmm(bias, input, weight.T)
    ),
    "int4_linear": _int4_linear,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "sdpa": _attention,
    "scaled_dot_product_attention": _attention,
    "embedding": lambda weight, indices: weight[indices],
    "index_select": lambda self, dim, index: mx.take(self, index, dim),
    "gather": lambda self, dim, index: mx.take_along_axis(self, index, dim),
    "reshape": lambda self, shape: self.reshape(shape),
    "permute": lambda self, dims: self.transpose(dims),
    "transpose": lambda self, dim0, dim1: self.swapaxes(dim0, dim1),
    "cat": lambda tensors, dim=0: mx.concatenate(tensors, dim),
    "stack": lambda tensors, dim=0: mx.stack(tensors, dim),
    "split": lambda self, split_size, dim=0: mx.split(
        self, list(range(split_size, self.shape[dim], max(split_size, 1))), dim
    ),
    "split_with_sizes": _split,
    "unbind": lambda self, dim=0: list(mx.moveaxis(self, dim, 0)),
    "tril": lambda self, diagonal=0: mx.tril(self, diagonal),
    "triu": lambda self, diagonal=0: mx.triu(self, diagonal),
}
