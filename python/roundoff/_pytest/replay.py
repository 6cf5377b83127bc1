"""Hands recorded steps to the tracer, which states them as it would any `fn`."""

from typing import Any

import torch

from roundoff import _arrays
from roundoff._core import Value
from roundoff._pytest.dtypes import at_most
from roundoff._pytest.findings import CannotFollow
from roundoff._pytest.history import Content, Step, View
from roundoff._pytest.inputs import Computation
from roundoff._pytest.values import Values
from roundoff._statement import Statement
from roundoff._torch.schemas import schema_of
from roundoff._torch.tensors import Layout, Storage, Tensors, Traced
from roundoff._torch.tracer import Tracer

_MOST_STEPS = 5000
_MOST_ELEMENTS = 1 << 30


def statement_of(
    result: View,
    computation: Computation,
    dtypes: dict[Content, torch.dtype],
    stored: torch.dtype,
    values: Values,
) -> Statement:
    """`result` in the dtype `stored`, with no step finer than `dtypes` says."""
    if len(computation.contents) > _MOST_STEPS:
        raise CannotFollow(f"it has more than {_MOST_STEPS} steps")
    steps = {content.step: dtypes[content] for content in computation.contents if content.step}
    if sum(view.size.numel() for step in steps for view in step.results if view) > _MOST_ELEMENTS:
        raise CannotFollow("its steps have more than a billion elements")
    replay = _Replay(set(computation.inputs), values)
    for step, finest in steps.items():
        replay.trace(step, finest)
    tensors = replay.tensors
    output = tensors.call("to", tensors.read(replay.operand(result)), _arrays.name_of_dtype(stored))
    tensors.graph.output(output)
    return Statement(tensors.graph, tensors.inputs, {(): output}, tensors.on_cuda)


class _Replay:
    def __init__(self, inputs: set[Content], values: Values) -> None:
        self.tensors = Tensors()
        self._inputs = inputs
        self._values = values
        self._held: dict[Content, tuple[Layout, Value]] = {}
        self._input_views: dict[View, Value] = {}
        self._casts: dict[tuple[Value, str], Value] = {}

    def operand(self, view: View, finest: torch.dtype | None = None, is_written: bool = False) -> Traced:
        """The view, on a memory of its own: a write to it changes no earlier content."""
        content = view.content
        if content in self._inputs:
            held = self._whole(view) if is_written else view
            if held not in self._input_views:
                self._input_views[held] = self.tensors.read(self._values.tensor(held))
            layout, value = held.layout(), self._input_views[held]
        elif view.dtype != content.dtype:
            raise CannotFollow(f"it reads the bits of a {_arrays.format_name(content.dtype)} tensor")
        elif content not in self._held:
            raise CannotFollow(f"it uses a by-product of {content.name}")
        else:
            layout, value = self._held[content]
        return self._traced(view, layout, self._cast(value, at_most(view.dtype, finest)) if finest else value)

    def _whole(self, view: View) -> View:
        length = self._values.storage(view.content).nbytes() // view.dtype.itemsize
        if length == view.size.numel():
            return view
        return view._replace(size=torch.Size([length]), stride=(1,), offset=0)

    def _traced(self, view: View, layout: Layout, value: Value) -> Traced:
        dtype = getattr(torch, value.dtype)
        return self.tensors.view(Storage(layout, value), view.layout(), dtype, view.content.device, None)

    def _cast(self, value: Value, dtype: torch.dtype) -> Value:
        name = _arrays.name_of_dtype(dtype)
        if value.dtype == name:
            return value
        if (value, name) not in self._casts:
            self._casts[value, name] = self.tensors.call("to", value, name)
        return self._casts[value, name]

    def trace(self, step: Step, finest: torch.dtype) -> None:
        if step.name.startswith("_scaled_dot_product"):
            results = self._attention(step, finest)
        else:
            results = self._call(step, finest)
        for view, value in zip(step.results, results, strict=False):
            if view and value and value.shape == list(view.size):
                self._held[view.content] = view.layout(), value

    def _call(self, step: Step, finest: torch.dtype) -> list[Value | None]:
        read = {view.content for view in step.reads}
        targets = {before.content: before for before, _ in step.writes}
        memories: dict[Content, Storage] = {}

        def traced(view: View) -> Traced:
            is_written = view.content in targets
            if is_written and not view.size.numel():
                view = targets[view.content]  # `out=` resized it
            if view.content in read:
                tensor = self.operand(view, finest, is_written)
            else:
                dtype = _arrays.name_of_dtype(at_most(view.dtype, finest))
                tensor = self._traced(view, view.layout(), self.tensors.call("zeros", list(view.size), dtype))
            if is_written:
                tensor.memory = memories.setdefault(view.content, tensor.memory)
            return tensor

        def narrowed(argument: Any) -> Any:
            return at_most(argument, finest) if isinstance(argument, torch.dtype) else argument

        args, kwargs = step.arguments(traced)
        with Tracer(self.tensors):
            made = step.operator(*map(narrowed, args), **{name: narrowed(x) for name, x in kwargs.items()})
        for before, after in step.writes:
            memory = memories[before.content]
            assert isinstance(memory.content, Value)
            self._held[after] = memory.layout, memory.content
        made = made if isinstance(made, tuple | list) else [made]
        return [self.tensors.read(x) if isinstance(x, torch.Tensor) else None for x in made]

    def _attention(self, step: Step, finest: torch.dtype) -> list[Value | None]:
        """Each device has its own fused operators for it, which the tracer never meets in an `fn`."""
        given = schema_of(step.operator).keywords(tuple(step.args), step.kwargs)
        query, key = given["query"], given["key"]
        gradient = given.get("grad_out", given.get("grad_out_"))
        views = [query, key, given["value"], given.get("attn_mask", given.get("attn_bias"))]
        views = views if gradient is None else [gradient, *views]
        operands: list[object] = [view and self.tensors.read(self.operand(view, finest)) for view in views]
        options = {name: x for name, x in given.items() if name in ("dropout_p", "is_causal", "scale")}
        options["enable_gqa"] = len(query.size) > 2 and query.size[-3] != key.size[-3]
        return [*self.tensors.graph.call("sdpa" if gradient is None else "sdpa_backward", operands, options)]
