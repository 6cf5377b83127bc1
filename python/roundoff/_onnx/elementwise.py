"""Arithmetic, comparisons and activations."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from roundoff._builder import Tensor, call
from roundoff._core import Error
from roundoff._onnx.converters import CONVERTERS, chosen, converts, number

_UNARY = [
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Ceil",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Expm1",
    "Floor",
    "IsNaN",
    "Log",
    "Log1p",
    "Mish",
    "Neg",
    "Reciprocal",
    "Relu",
    "Round",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Softplus",
    "Sqrt",
    "Tan",
    "Tanh",
    "HardSwish",
]
_RENAMED = {
    "Add": "add",
    "Sub": "sub",
    "Mul": "mul",
    "Equal": "eq",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "And": "logical_and",
    "Or": "logical_or",
    "Xor": "logical_xor",
    "Not": "logical_not",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "BitwiseNot": "bitwise_not",
    "Where": "where",
    "PRelu": "_prelu_kernel",
}


def _namesake(op: str) -> Callable[..., Tensor]:
    return lambda *inputs: call(op, *inputs)


def _folded(op: str) -> Callable[..., Tensor]:
    return lambda first, *rest: reduce(_namesake(op), rest, first)


CONVERTERS.update({name: _namesake(name.lower()) for name in _UNARY})
CONVERTERS.update({name: _namesake(op) for name, op in _RENAMED.items()})
CONVERTERS.update(
    Sum=_folded("add"),
    Max=_folded("maximum"),
    Min=_folded("minimum"),
    Mean=lambda *inputs: _folded("add")(*inputs) / len(inputs),
    Identity=lambda x: x,
    Div=lambda a, b: a / b if a.is_floating else a.div(b, "trunc"),
    Mod=lambda a, b, *, fmod=0: a.fmod(b) if fmod else a % b,
    BitShift=lambda x, by, *, direction: chosen("direction", direction, {"LEFT": x << by, "RIGHT": x >> by}),
    LeakyRelu=lambda x, *, alpha=0.01: x.leaky_relu(alpha),
    Elu=lambda x, *, alpha=1.0: x.elu(alpha),
    Celu=lambda x, *, alpha=1.0: x.celu(alpha),
    Selu=lambda x, *, alpha=1.67326319217681884765625, gamma=1.05070102214813232421875: x.elu(alpha, gamma),
    Gelu=lambda x, *, approximate="none": x.gelu(approximate),
    HardSigmoid=lambda x, *, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    Softsign=lambda x: x / (abs(x) + 1),
    ThresholdedRelu=lambda x, *, alpha=1.0: call("where", x > alpha, x, 0),
)


@converts("Clip")
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    return x.clamp(min, max)


@converts("Pow")
def power(x: Tensor, exponent: Tensor) -> Tensor:
    # As a number, an exponent allows the short cuts that kernels take.
    is_number = exponent.shape in ((), (1,)) and exponent.ndim <= x.ndim and exponent.is_given
    return (x ** (number(exponent) if is_number else exponent)).to(x.dtype)


@converts("IsInf")
def is_infinite(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    return x.isinf() & call("where", x < 0, bool(detect_negative), bool(detect_positive))


@converts("Dropout")
def dropout(
    x: Tensor, ratio: Any = None, training_mode: Any = None, *, seed: int = 0
) -> tuple[Tensor, Tensor]:
    if training_mode is not None and training_mode and (ratio is None or number(ratio) != 0):
        raise Error("dropout in training mode is random: call eval() on the module before exporting it")
    return x, x.ones_like("bool")
