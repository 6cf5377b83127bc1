"""A program as a PyTorch module: the user's own, or one made from its calls."""

import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import fx, nn

from roundoff._backends.aten import step_of
from roundoff._backends.base import Program, substituted
from roundoff._torch import export

Picker = Callable[..., tuple[Any, ...]]


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


@cache
def _definitions(source: str) -> dict[str, tuple[Any, ...]]:
    return {name: (target, definition) for name, target, definition in export.definitions(Path(source))}


def _own_module(origin: Any, device: str) -> tuple[nn.Module, Picker]:
    target, definition = _definitions(origin["source"])[origin["name"]]
    fn, examples = export.instance(target, definition, getattr(torch, origin["dtype"]))
    places = {name: place for place, name in enumerate(origin["inputs"])}
    examples = tuple(example.to(device) for example in examples)

    def pick(*inputs: Any) -> tuple[Any, ...]:
        # An input that the module never reads is not among the program's.
        return tuple(
            inputs[places[f"input{i}"]] if f"input{i}" in places else x for i, x in enumerate(examples)
        )

    return (fn if isinstance(fn, nn.Module) else _Function(fn)).to(device).requires_grad_(False).eval(), pick


def module_of(program: Program, device: str) -> tuple[nn.Module, Picker]:
    if program.origin:
        return _own_module(program.origin, device)
    graph = fx.Graph()
    nodes: dict[int, Any] = {value.id: graph.placeholder(f"x{value.id}") for value in program.inputs}
    for call in program.calls:
        target, args, kwargs = step_of(call, device)
        node = graph.call_function(
            target,
            tuple(substituted(args, nodes)),
            {name: substituted(item, nodes) for name, item in kwargs.items()},
        )
        returns = target._schema.returns if hasattr(target, "_schema") else []
        is_several = len(returns) > 1 or any(isinstance(result.type, torch.ListType) for result in returns)
        for index, value in enumerate(call.results):
            nodes[value.id] = graph.call_function(operator.getitem, (node, index)) if is_several else node
    graph.output(tuple(nodes[value.id] for value in program.outputs))
    return fx.GraphModule(nn.Module(), graph).eval(), lambda *inputs: inputs
