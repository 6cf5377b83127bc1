"""States a computation without PyTorch.

    @ops.computation
    def block(x, w):
        return ops.gelu(x @ w.T) * 0.5

    roundoff.check(actual, block, x, w)

Each of `roundoff.operator_names()` is a function here, with ATen's parameters, and a method of `Tensor`.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from roundoff._builder import Computation, Tensor, apply, call
from roundoff._core import has_operator, operator_names

__all__ = ["Tensor", "arange", "computation"]


def computation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks `function` as one that gets a `Tensor` for each array. It may also use captured arrays."""
    return update_wrapper(Computation(function), function, updated=())


def arange(start: float, end: float | None = None, step: float = 1, dtype: Any = None) -> Tensor:
    return call("arange", *((0, start) if end is None else (start, end)), step, dtype)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("__") or not has_operator(name):
        raise AttributeError(f"there is no operator '{name}': see roundoff.operator_names()")
    return Computation(partial(apply, name))


def __dir__() -> list[str]:
    return sorted({*__all__, *operator_names()})
