"""What `fn` computes, as a graph with its inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from roundoff import _arrays, _nests
from roundoff._core import Array, Error, Graph, Value

Function = Callable[..., Any] | str


@dataclass(frozen=True)
class Statement:
    graph: Graph
    inputs: list[Array]
    outputs: dict[_nests.Path, Value]  # by their place in what `fn` returns
    on_cuda: bool = False

    def matched(self, given: object, what: str) -> list[Any]:
        """The arrays in `given`, in the order of the outputs."""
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
    if isinstance(fn, str):
        statement = _of_operator(fn, inputs, dict(kwargs or {}))
    elif callable(fn):
        from roundoff._torch.trace import trace

        statement = trace(fn, inputs, dict(kwargs or {}))
    else:
        raise Error(f"expected a function, a module or an operator's name for fn, got a {type(fn).__name__}")
    if not statement.outputs:
        raise Error("fn returns no tensor")
    for value in statement.outputs.values():
        statement.graph.output(value)
    return statement


def _of_operator(op: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Statement:
    graph = Graph()
    arrays = []

    def declared(leaf: Any) -> Any:
        if not _arrays.is_array(leaf):
            return leaf
        arrays.append(leaf)
        return graph.input(_arrays.dtype_name(leaf), leaf.shape)

    results = graph.call(op, _nests.mapped(declared, list(inputs)), _nests.mapped(declared, kwargs))
    outputs = dict(_nests.leaves(results[0] if len(results) == 1 else results))
    return Statement(
        graph, [_arrays.to_core(array) for array in arrays], outputs, any(map(_arrays.on_cuda, arrays))
    )
