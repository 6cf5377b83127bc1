"""The decorator that makes a module a case of `roundoff run`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from roundoff import _arrays
from roundoff._core import Error

Target = TypeVar("Target", bound=Callable[..., Any])

MARK = "__roundoff_cases__"


@dataclass(frozen=True)
class Definition:
    inputs: tuple[Any, ...]
    init: Mapping[str, Any]
    dtypes: tuple[str, ...]
    name: str | None


def is_shape(value: object) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(size, int) and size >= 0 for size in value)


def case(
    *inputs: Any,
    init: Mapping[str, Any] | None = None,
    dtypes: Iterable[Any] = ("float32", "float16", "bfloat16"),
    name: str | None = None,
) -> Callable[[Target], Target]:
    """Makes a PyTorch module, or a function, a case for `roundoff run FILE.py`, in each of `dtypes`.

    Each input is a shape, or an example tensor where the values matter, as for a mask or indices.
    `init` holds the constructor's keywords. Apply it again for a further case; `name` tells them apart.
    """
    if not inputs or not all(is_shape(given) or _arrays.is_torch_tensor(given) for given in inputs):
        raise Error("expected a shape or a tensor for each input, as in @roundoff.case((4, 16), (16,))")
    listed = [dtypes] if isinstance(dtypes, str) or not isinstance(dtypes, Iterable) else dtypes
    names = tuple(str(dtype).removeprefix("torch.") for dtype in listed)
    if not names or not set(names) <= {"float64", "float32", "float16", "bfloat16"}:
        raise Error(f"expected some of float64, float32, float16 and bfloat16 for dtypes, got {names}")
    definition = Definition(inputs, dict(init or {}), names, name)

    def mark(target: Target) -> Target:
        # Its own marks only: a subclass does not inherit its parent's cases.
        setattr(target, MARK, [definition, *vars(target).get(MARK, [])])
        return target

    return mark
