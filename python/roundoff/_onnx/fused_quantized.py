"""ONNX Runtime's quantised operators."""

from collections.abc import Callable
from typing import Any

from roundoff._builder import Tensor, call
from roundoff._core import Unsupported
from roundoff._onnx.converters import CONVERTERS, Node, converts
from roundoff._onnx.fused import plus
from roundoff._onnx.products import transposed
from roundoff._onnx.quantized import integer_product, quantize
from roundoff._onnx.reductions import pooled_globally, softmax
from roundoff._onnx.windows import pool

CONVERTERS.update({f"com.microsoft.{op}": CONVERTERS[op] for op in ("QuantizeLinear", "DequantizeLinear")})


def _dequantized(operands: tuple[Any, ...]) -> list[Tensor]:
    """Operands come as codes, scale and zero point."""
    return [operands[i].dequantize(*operands[i + 1 : i + 3]) for i in range(0, len(operands), 3)]


def _requantizing(op: str, arity: int, function: Callable[..., Any]) -> None:
    def converter(*operands: Any, node: Node, channels_last: int = 0, **attributes: Any) -> Tensor:
        if channels_last:
            raise Unsupported("channels_last has no error rule: use the model as it was before optimisation")
        y = function(*_dequantized(operands[: 3 * arity]), node=node._replace(op=op), **attributes)
        return y.quantize(*operands[3 * arity :], format=operands[0].dtype)  # type: ignore[no-any-return]

    CONVERTERS[f"com.microsoft.QLinear{op}"] = converter


_requantizing("Add", 2, lambda a, b, node: a + b)
_requantizing("Mul", 2, lambda a, b, node: a * b)
_requantizing("Sigmoid", 1, lambda x, node: x.sigmoid())
_requantizing("LeakyRelu", 1, lambda x, node, alpha=0.01: x.leaky_relu(alpha))
_requantizing(
    "Softmax", 1, lambda x, node, opset, axis=-1: softmax(x, axis=axis, node=node._replace(opset=opset))
)
_requantizing("GlobalAveragePool", 1, pooled_globally)
_requantizing("AveragePool", 1, pool)


@converts("com.microsoft.QLinearConcat")
def concatenated(scale: Tensor, zero_point: Tensor, *operands: Tensor, axis: int) -> Tensor:
    return quantize(call("cat", _dequantized(operands), axis), scale, zero_point)


@converts("com.microsoft.QGemm")
def quantized_gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    sums = plus(integer_product(transposed(a, transA), transposed(b, transB), a_zero, b_zero), bias)
    y = sums * (a_scale * b_scale * alpha)
    return y if scale is None else quantize(y, scale, zero)


@converts("com.microsoft.MatMulIntegerToFloat")
def scaled_integer_product(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Any = None,
    b_zero: Any = None,
    bias: Any = None,
) -> Tensor:
    sums = integer_product(a, b, a_zero, b_zero)
    return plus(sums.dequantize(a_scale * b_scale), bias)


@converts("com.microsoft.DynamicQuantizeMatMul")
def dynamic_product(x: Tensor, b: Tensor, b_scale: Tensor, b_zero: Any = None, bias: Any = None) -> Tensor:
    lowest = x.amin().clamp(max=0)
    scale = (x.amax().clamp(min=0) - lowest) / 255
    zero = (-lowest).quantize(scale, format="uint8")
    return scaled_integer_product(quantize(x, scale, zero), b, scale, b_scale, zero, b_zero, bias)


def _zero_points(packed: Tensor | None, scales: Tensor, bits: int) -> Tensor | int:
    if packed is None:
        return 1 << (bits - 1)
    rows = packed.reshape(*scales.shape[:-1], -1)
    return rows if rows.is_floating else rows.unpack(f"uint{bits}")[..., : scales.shape[-1]]


@converts("com.microsoft.MatMulNBits")
def packed_product(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    group_index: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Tensor:
    codes, scales = packed.reshape(N, -1).unpack(f"uint{bits}")[:, :K], scales.reshape(N, -1)
    parameters = [scales, _zero_points(zero_points, scales, bits)]
    if group_index is not None:
        parameters = [p.index_select(1, group_index[:K]) if isinstance(p, Tensor) else p for p in parameters]
    return call("quantized_linear", x, codes, *parameters, bias=bias, block_size=block_size)


@converts("com.microsoft.GatherBlockQuantized")
def packed_embedding(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Any:
    if gather_axis != 0 or quantize_axis % table.ndim == 0:
        return NotImplemented
    codes, zeros = table[indices], None if zero_points is None else zero_points[indices]
    if table.format != "uint8":
        return codes.dequantize(scales[indices], zeros, block_size=block_size)
    zero = _zero_points(zeros, scales[indices], bits)
    return codes.unpack(f"uint{bits}").dequantize(scales[indices], zero, block_size=block_size)
