"""An ONNX model as a function of symbolic tensors."""

import os
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import uses_external_data

from roundoff._builder import Tensor
from roundoff._core import Error
from roundoff._onnx.converters import format_of
from roundoff._onnx.scope import Scope, opsets_of


def _loaded(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        proto = getattr(source, "model_proto", source)  # torch.onnx.export wraps it
        outside = [tensor.name for tensor in proto.graph.initializer if uses_external_data(tensor)]
        if outside:
            raise Error(f"the model's '{outside[0]}' is in a file that was not loaded: give the model's path")
        return proto
    try:
        return onnx.load(os.path.expanduser(source), format="protobuf")
    except DecodeError as error:
        raise Error(f"{source} is not an ONNX model") from error
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise Error(f"cannot read {source}: {error}") from error


def _is_by_name(args: tuple[Any, ...]) -> bool:
    return len(args) == 1 and isinstance(args[0], dict)


class Model:
    def __init__(self, source: Any) -> None:
        self._proto = _loaded(source)
        self.output_names = tuple(output.name for output in self._proto.graph.output)
        if not self.output_names:
            raise Error("the ONNX model is empty: it has no output")

    def __call__(self, /, *args: Any, **kwargs: Any) -> list[Any]:
        functions = {(f.domain, f.name, f.overload): f for f in self._proto.functions}
        scope = Scope(opsets_of(self._proto), functions)
        return scope.run(self._proto.graph, self._bound(args, kwargs))

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        graph = self._proto.graph
        declared = {value.name: value.type for value in graph.input}
        # An input that has an initializer may be left out.
        defaults = {tensor.name for tensor in graph.initializer}
        required = [name for name in declared if name not in defaults]
        positional = () if _is_by_name(args) else args
        named = [*zip(required, positional, strict=False), *(args[0] if _is_by_name(args) else {}).items()]
        named += kwargs.items()
        given = dict(named)
        if (
            len(positional) > len(required)
            or len(given) < len(named)
            or not {*required} <= {*given} <= {*declared}
        ):
            got = [name for name, _ in named] + [f"number {i}" for i in range(len(required), len(positional))]
            raise Error(f"the model's inputs are {required}, but got {got}")
        return {name: _checked(name, value, declared[name]) for name, value in given.items()}


def _checked(name: str, value: Any, declared: Any) -> Any:
    if not declared.HasField("tensor_type"):
        return value
    dtype = format_of(declared.tensor_type.elem_type)
    if isinstance(value, np.generic | int | float):
        value = Tensor(np.asarray(value, getattr(value, "dtype", dtype)))
    if not isinstance(value, Tensor):
        raise Error(f"expected an array for the input '{name}', got a {type(value).__name__}")
    # A named axis takes the input's size. Exporters reuse names for sizes that differ, so none is compared.
    sizes = [d.dim_value if d.dim_value > 0 else d.dim_param or "?" for d in declared.tensor_type.shape.dim]
    fits = len(sizes) == value.ndim and all(
        isinstance(wanted, str) or wanted == size for wanted, size in zip(sizes, value.shape, strict=True)
    )
    if dtype not in (value.format, value.dtype) or (declared.tensor_type.HasField("shape") and not fits):
        shape = ", ".join(map(str, sizes))
        raise Error(
            f"the input '{name}' is {value.format} {list(value.shape)}, but the model takes {dtype} [{shape}]"
        )
    return value
