"""Casts and quantised operators."""

from typing import Any

from roundoff._arrays import HOLDERS
from roundoff._builder import Tensor
from roundoff._core import Unsupported
from roundoff._onnx.converters import CONVERTERS, by_channel, converts, format_of
from roundoff._onnx.windows import convolution


def _cast(x: Tensor, format: str, saturate: int, round_mode: str) -> Tensor:
    if format == "float8_e8m0fnu" and round_mode != "nearest":
        raise Unsupported(f"round_mode '{round_mode}' has no error rule")
    if format.startswith(("float8_", "float6_", "float4_")):
        return Tensor(x.quantize(format=format, saturate=saturate).value, format)
    if format in HOLDERS:  # integers keep their low bits
        return Tensor(x.to("uint8")[..., None].unpack(format)[..., 0].value, format)
    return x.to(format)


CONVERTERS.update(
    Cast=lambda x, *, to, saturate=1, round_mode="up": _cast(x, format_of(to), saturate, round_mode),
    CastLike=lambda x, like, *, saturate=1, round_mode="up": _cast(x, like.format, saturate, round_mode),
    BitCast=lambda x, *, to: x.bitcast(format_of(to)),
)


@converts("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    format = format_of(output_dtype) if output_dtype else "uint8" if zero_point is None else zero_point.format
    if precision:
        x, scale = x.to(format_of(precision)), scale.to(format_of(precision))
    codes = x.quantize(
        scale, zero_point, format=format, axis=axis, block_size=block_size or None, saturate=saturate
    )
    return Tensor(codes.value, format)


@converts("DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = format_of(output_dtype) if output_dtype else None
    return x.dequantize(scale, zero_point, axis=axis, block_size=block_size or None, dtype=dtype)


def _centred(codes: Tensor, zero_point: Tensor | None, axis: int) -> Tensor:
    if zero_point is None:
        return codes.to("int32")
    is_vector = zero_point.ndim == 1 and codes.ndim > 1
    return codes.to("int32") - (zero_point.reshape(-1, *[1] * (-1 - axis)) if is_vector else zero_point)


@converts("MatMulInteger")
def integer_product(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    return _centred(a, a_zero, -2) @ _centred(b, b_zero, -1)


@converts("ConvInteger")
def integer_convolution(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    return convolution(_centred(x, x_zero, -1), _centred(weight, weight_zero, -weight.ndim), **attributes)


@converts("QLinearMatMul")
def quantized_product(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    left = a.dequantize(a_scale, a_zero, axis=-2, dtype="float32")
    return quantize(left @ b.dequantize(b_scale, b_zero, axis=-1, dtype="float32"), scale, zero)


@converts("QLinearConv")
def quantized_convolution(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    sums = integer_convolution(x, weight, x_zero, weight_zero, **attributes)
    sums = sums if bias is None else sums + by_channel(bias, sums)
    return quantize(sums.dequantize(x_scale * weight_scale, axis=1), scale, zero)
