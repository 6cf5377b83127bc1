"""What `fn` computes, as a graph with its inputs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from roundoff import _arrays, _nests
from roundoff._builder import Builder, Computation, Tensor, apply
from roundoff._core import Array, Error, Graph, Value


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Function = Callable[..., Any] | str | os.PathLike[str] | ModelProto


@dataclass(frozen=True)
class Statement:
    graph: Graph
    inputs: list[Array]
    outputs: dict[_nests.Path, Value]  # by their place in what `fn` returns
    on_cuda: bool = False
    names: tuple[str, ...] = ()  # of the items of a list that `fn` returns, which may then come as a dict

    def matched(self, given: object, what: str) -> list[Any]:
        """The arrays in `given`, in the order of the outputs."""
        if self.names and isinstance(given, Mapping):
            if given.keys() != set(self.names):
                raise Error(f"the model's outputs are {list(self.names)}, but {what} has {list(given)}")
            given = [given[name] for name in self.names]
        found = {
            path: np.asarray(leaf) if isinstance(leaf, np.generic) else leaf
            for path, leaf in _nests.leaves(given)
            if _arrays.is_array(leaf) or isinstance(leaf, np.generic)
        }
        if found.keys() == self.outputs.keys():
            return [found[path] for path in self.outputs]
        if len(found) == len(self.outputs) == 1:
            return list(found.values())
        wanted = ", ".join(map(_nests.describe, self.outputs))
        got = ", ".join(map(_nests.describe, found)) or f"no tensor or array but a {type(given).__name__}"
        raise Error(f"fn returns {wanted}, but {what} has {got}")


def state(fn: Function, inputs: tuple[Any, ...], kwargs: Mapping[str, Any] | None) -> Statement:
    keywords = dict(kwargs or {})
    if _is_onnx(fn):
        _require("onnx", "an ONNX model needs the onnx package: pip install 'roundoff[onnx]'")
        from roundoff._onnx.model import Model

        model = Model(fn)
        statement = _built(model, inputs, keywords, model.output_names)
    elif isinstance(fn, str | Computation):
        statement = _built(partial(apply, fn) if isinstance(fn, str) else fn, inputs, keywords)
    elif callable(fn):
        statement = _traced(fn, inputs, keywords)
    else:
        raise Error(
            "expected a function, a module, an ONNX model or an operator's name for fn, "
            f"got a {type(fn).__name__}"
        )
    if not statement.outputs:
        raise Error("fn returns no tensor")
    for value in statement.outputs.values():
        statement.graph.output(value)
    return statement


def _is_onnx(fn: object) -> bool:
    if isinstance(fn, str):
        return fn.lower().endswith(".onnx") or os.sep in fn
    return isinstance(fn, os.PathLike) or type(fn).__name__ in ("ModelProto", "ONNXProgram")


def _require(package: str, way_out: str) -> None:
    if find_spec(package) is None:
        raise Error(way_out)


def _built(
    fn: Callable[..., Any], inputs: tuple[Any, ...], kwargs: dict[str, Any], names: tuple[str, ...] = ()
) -> Statement:
    args, kwargs = _nests.mapped(
        lambda leaf: Tensor(leaf) if _arrays.is_array(leaf) else leaf, (inputs, kwargs)
    )
    with Builder() as builder:
        result = fn(*args, **kwargs)
        outputs = {path: leaf.value for path, leaf in _nests.leaves(result) if isinstance(leaf, Tensor)}
    return Statement(builder.graph, builder.inputs, outputs, builder.on_cuda, names)


def _traced(fn: Callable[..., Any], inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Statement:
    other_way = "state it with roundoff.ops and decorate it with @ops.computation"
    is_flat = not kwargs and all(map(_arrays.is_torch_tensor, inputs))
    given = inputs if is_flat else [x for _, x in _nests.leaves((inputs, kwargs)) if _arrays.is_array(x)]
    is_foreign = not all(map(_arrays.is_torch_tensor, given))
    if is_foreign or not given:
        _require("torch", f"a plain function is traced by PyTorch, which is not installed: {other_way}")
        inputs, kwargs = _nests.mapped(_arrays.as_numpy, (inputs, kwargs))
    from roundoff._torch.trace import trace

    try:
        return trace(fn, inputs, kwargs)
    except Exception as error:
        if is_foreign:
            error.add_note(
                f"fn got PyTorch tensors in place of the arrays. Write it in PyTorch, or {other_way}."
            )
        raise
