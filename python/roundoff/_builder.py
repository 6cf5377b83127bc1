"""Symbolic tensors, from which `roundoff.ops` and the ONNX reader build a graph."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from operator import index as as_index
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from roundoff import _arrays
from roundoff._core import Array, Error, Graph, Value, exact_values, has_operator

_current: ContextVar["Builder"] = ContextVar("builder")


class Builder:
    """A graph and its inputs. Inside a `with` block, operators are added to it."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.inputs: list[Array] = []
        self.on_cuda = False
        self._declared: dict[int, tuple[Any, Value]] = {}

    def __enter__(self) -> Self:
        self._outer = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._outer)

    def declare(self, array: Any) -> Value:
        if id(array) not in self._declared:
            self.inputs.append(_arrays.to_core(array))
            self.on_cuda |= _arrays.on_cuda(array)
            self._declared[id(array)] = array, self.graph.input(_arrays.dtype_name(array), array.shape)
        return self._declared[id(array)][1]


def _builder() -> Builder:
    try:
        return _current.get()
    except LookupError:
        raise Error(
            "roundoff.ops states a computation and runs nothing: "
            "use it in a function that is decorated with @ops.computation, and give that as fn"
        ) from None


def _argument(given: Any) -> Any:
    if isinstance(given, Tensor):
        return given.value
    if isinstance(given, tuple | list):
        return [_argument(item) for item in given]
    if isinstance(given, np.generic):
        return given.item()
    if _arrays.is_array(given):
        return _builder().declare(given)
    is_dtype = isinstance(given, type | np.dtype) or type(given).__name__.lower() == "dtype"
    return _arrays.format_name(given) if is_dtype else given


def results(op: str, *args: Any, **kwargs: Any) -> list["Tensor"]:
    graph = _builder().graph
    keywords = {name: _argument(given) for name, given in kwargs.items()}
    return [Tensor(value) for value in graph.call(op, _argument(args), keywords)]


def call(op: str, *args: Any, **kwargs: Any) -> "Tensor":
    """The operator's first result."""
    return results(op, *args, **kwargs)[0]


def apply(op: str, *args: Any, **kwargs: Any) -> Any:
    """The operator's only result, or a tuple of them."""
    made = results(op, *args, **kwargs)
    return made[0] if len(made) == 1 and op not in ("split", "split_with_sizes", "unbind") else tuple(made)


def _binary(op: str) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda self, other: call(op, self, other)


def _reflected(op: str) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda self, other: call(op, other, self)


class Tensor:
    """A value of a computation that is being stated. Every operator is also a method."""

    def __init__(self, source: Any, format: str | None = None) -> None:
        self._source = source  # a value, or an array, which becomes an input only if it is computed with
        is_value = isinstance(source, Value)
        self.shape: tuple[int, ...] = tuple(source.shape)
        self.dtype: str = source.dtype if is_value else _arrays.dtype_name(source)
        # The dtype, or the narrower format whose values it holds.
        self.format: str = format or (self.dtype if is_value else _arrays.format_name(source.dtype))

    @property
    def value(self) -> Value:
        return self._source if isinstance(self._source, Value) else _builder().declare(self._source)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> "Tensor":
        return self.permute(list(reversed(range(self.ndim))))

    @property
    def mT(self) -> "Tensor":
        return self.transpose(-1, -2)

    @property
    def is_floating(self) -> bool:
        return "float" in self.dtype

    @property
    def is_given(self) -> bool:
        """Whether it is an input or a constant, and so has no error."""
        return not isinstance(self._source, Value)

    def exact(self) -> npt.NDArray[Any]:
        """The exact values, for sizes and branches. What is made of them has no error."""
        if isinstance(self._source, np.ndarray):
            return self._source
        return exact_values(self.value, _builder().inputs)

    def reshape(self, *shape: Any) -> "Tensor":
        return call("reshape", self, _listed(shape))

    def permute(self, *dims: Any) -> "Tensor":
        return call("permute", self, _listed(dims))

    def expand(self, *size: Any) -> "Tensor":
        return call("expand", self, _listed(size))

    def __getattr__(self, op: str) -> Callable[..., "Tensor"]:
        if op.startswith("_") or not has_operator(op):
            raise AttributeError(f"there is no operator '{op}': see roundoff.operator_names()")
        return lambda *args, **kwargs: apply(op, self, *args, **kwargs)

    def __getitem__(self, key: Any) -> "Tensor":
        keys = list(key) if isinstance(key, tuple) else [key]
        if any(isinstance(k, Tensor) or _arrays.is_array(k) for k in keys):
            return call("index", self, keys)
        indexed = sum(k is not None and k is not ... for k in keys)
        if indexed > self.ndim:
            raise Error(f"got {indexed} indices for a tensor of shape {list(self.shape)}")
        x, dim = self, 0
        for k in keys:
            if k is ...:
                dim += self.ndim - indexed
            elif k is None or isinstance(k, slice):
                x = x.unsqueeze(dim) if k is None else x._sliced(dim, range(x.shape[dim])[k])
                dim += 1
            else:
                x = x.select(dim, as_index(k))
        return x

    def _sliced(self, dim: int, places: range) -> "Tensor":
        if places.step < 0:
            return self._sliced(dim, places[::-1]).flip([dim])
        return self.slice(dim, places.start, places.stop, places.step) if places else self.slice(dim, 0, 0)

    def __iter__(self) -> Iterator["Tensor"]:
        return iter(results("unbind", self))

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.exact())

    def __repr__(self) -> str:
        return f"Tensor({list(self.shape)}, {self.dtype})"

    def __neg__(self) -> "Tensor":
        return self.neg()

    def __abs__(self) -> "Tensor":
        return self.abs()

    def __invert__(self) -> "Tensor":
        return self.bitwise_not()

    __array_ufunc__ = None  # so that `array * tensor` comes here
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __or__, __xor__ = _binary("bitwise_and"), _binary("bitwise_or"), _binary("bitwise_xor")
    __lshift__, __rshift__ = _binary("bitwise_left_shift"), _binary("bitwise_right_shift")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __eq__, __ne__ = _binary("eq"), _binary("ne")  # type: ignore[assignment]


def _listed(sizes: tuple[Any, ...]) -> Any:
    """f(2, 3) and f([2, 3]) are the same."""
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes


class Computation:
    """A function of `Tensor`s, as opposed to one of PyTorch's tensors."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        _builder()  # outside a statement, say why nothing is computed
        return self.function(*args, **kwargs)
