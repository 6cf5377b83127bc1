"""The operators into which ONNX Runtime fuses those of the standard."""

from collections.abc import Sequence
from typing import Any

from roundoff._builder import Tensor
from roundoff._onnx.converters import CONVERTERS, chosen, converts
from roundoff._onnx.layers import layer_norm, rms_norm
from roundoff._onnx.products import gemm, transposed
from roundoff._onnx.windows import convolution


def plus(x: Tensor, addend: Tensor | None) -> Tensor:
    return x if addend is None else x + addend


def _activated(x: Tensor, activation: str, parameters: dict[str, float]) -> Any:
    return chosen("activation", activation, CONVERTERS)(x, **parameters)


@converts("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return plus(x, bias).gelu()


@converts("com.microsoft.FastGelu")
def tanh_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return plus(x, bias).gelu("tanh")


@converts("com.microsoft.QuickGelu")
def sigmoid_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return x * (x * alpha).sigmoid()


@converts("com.microsoft.FusedConv")
def fused_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    activation: str = "Identity",
    activation_params: Sequence[float] = (),
    **attributes: Any,
) -> Any:
    names = ("min", "max") if activation == "Clip" else ("alpha", "beta")
    y = plus(convolution(x, weight, bias, **attributes), residual)
    return _activated(y, activation, dict(zip(names, activation_params, strict=False)))


@converts("com.microsoft.FusedGemm")
def fused_gemm(*inputs: Tensor, activation: str = "Identity", **attributes: Any) -> Any:
    own = [name for name in attributes if name.startswith("activation_")]
    parameters = {name.removeprefix("activation_"): attributes.pop(name) for name in own}
    return _activated(gemm(*inputs, **attributes), activation, parameters)


@converts("com.microsoft.FusedMatMul")
def scaled_product(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    a, b = (
        x.permute(*range(1, x.ndim - 1), 0, -1) if moves else x
        for x, moves in ((a, transBatchA), (b, transBatchB))
    )
    y = transposed(a, transA) @ transposed(b, transB)
    return y if alpha == 1 else y * alpha


@converts("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    x: Tensor, skip: Tensor, scale: Tensor, shift: Any = None, bias: Any = None, *, epsilon: float = 1e-12
) -> tuple[Tensor, ...]:
    total = plus(x + skip, bias)
    return *layer_norm(total, scale, shift, epsilon=epsilon), total


@converts("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Any = None, *, epsilon: float = 1e-12
) -> tuple[Tensor | None, ...]:
    total = plus(x + skip, bias)
    return rms_norm(total, scale, epsilon=epsilon), None, None, total
