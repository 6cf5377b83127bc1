"""The table of ONNX operators, and what their converters share.

A converter takes a node's inputs by position and its attributes by name, so one parameter serves where a
later opset made an attribute an input. It also gets `node` if it has that parameter.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx

from roundoff._builder import Tensor
from roundoff._core import Error, Unsupported

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Ints = Tensor | Sequence[int]

CONVERTERS: dict[str, Callable[..., Any]] = {}
_INT64_MAX = 2**63 - 1


class Node(NamedTuple):
    op: str
    opset: int
    outputs: Sequence[str]  # one that is not wanted has no name

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and bool(self.outputs[output])


def converts(*ops: str) -> Callable[[F], F]:
    """An operator outside the standard domain is named with its own, as in "com.microsoft.Gelu"."""

    def register(converter: F) -> F:
        CONVERTERS.update(dict.fromkeys(ops, converter))
        return converter

    return register


def format_of(element_type: int) -> str:
    if element_type not in onnx.helper.get_all_tensor_dtypes():
        raise Error(f"unknown element type {element_type}")
    return str(onnx.helper.tensor_dtype_to_np_dtype(element_type).name)


def constant(values: Any, dtype: Any = np.int64) -> Tensor:
    return Tensor(np.array(values, dtype))


def numbers(given: Tensor | Sequence[float] | float) -> list[float]:
    return [float(number) for number in np.ravel(given.exact() if isinstance(given, Tensor) else given)]


def number(given: Tensor | float) -> float:
    found = numbers(given)
    if len(found) != 1:
        raise Error(f"expected one number, got {len(found)}")
    return found[0]


def ints(given: Ints) -> list[int]:
    return [min(int(value), _INT64_MAX) for value in numbers(given)]


def axis_of(x: Tensor, axis: int) -> int:
    if not -x.ndim <= axis < x.ndim:
        raise Error(f"axis {axis} is out of range for shape {list(x.shape)}")
    return axis % x.ndim


def along(x: Tensor, axis: int, key: Any) -> Tensor:
    return x[(slice(None),) * axis_of(x, axis) + (key,)]


def as_matrix(x: Tensor, axis: int) -> Tensor:
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


def by_channel(parameter: Tensor, x: Tensor) -> Tensor:
    return parameter.reshape(-1, *[1] * (x.ndim - 2))


def chosen(attribute: str, value: str, options: dict[str, T]) -> T:
    if value not in options:
        raise Unsupported(f"{attribute} '{value}' has no error rule: expected one of {', '.join(options)}")
    return options[value]
