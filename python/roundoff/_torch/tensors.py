"""Tensors without data, which stand for a graph's values and alias each other as real ones do."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from roundoff import _arrays
from roundoff._core import Array, Error, Graph, Value, exact_values


class Layout(NamedTuple):
    size: Sequence[int]
    stride: Sequence[int]
    offset: int

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        return Layout(tensor.shape, tensor.stride(), int(tensor.storage_offset()))

    def extent(self) -> int:
        return (
            self.offset
            + 1
            + sum(max(size - 1, 0) * stride for size, stride in zip(self.size, self.stride, strict=True))
        )

    def covers(self, other: "Layout") -> bool:
        if 0 in other.size:
            return True
        if other.offset < self.offset or other.extent() > self.extent():
            return False
        if math.prod(self.size) == self.extent() - self.offset and 0 not in self.stride:
            return True
        held = torch.zeros(self.extent(), dtype=torch.bool)
        held.as_strided(*self).fill_(True)
        return bool(held.as_strided(*other).all())


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    def end(x: torch.Tensor) -> int:
        return x.data_ptr() + (Layout.of(x).extent() - int(x.storage_offset())) * x.element_size()

    return a.device == b.device and a.data_ptr() < end(b) and b.data_ptr() < end(a)


class Storage:
    """The memory that a tensor shares with its views."""

    def __init__(self, layout: Layout, content: Value | torch.Tensor) -> None:
        self.layout = layout
        self.content = content  # in that layout; a real tensor until it is first read
        self.version = 0
        self.origin = content if isinstance(content, torch.Tensor) else None


class Traced(torch.Tensor):
    memory: Storage
    value: Value | None  # as of `version` of the memory
    version: int

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        raise Error(f"{func} got a tensor that fn kept while it was being traced, and that has no data")

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Traced({list(self.shape)}, {self.dtype})"

    def tolist(self) -> Any:
        return self.item() if self.dim() == 0 else [part.tolist() for part in self.unbind()]


def _new(size: Sequence[int], dtype: torch.dtype, device: torch.device, **options: Any) -> Traced:
    return torch.Tensor._make_wrapper_subclass(Traced, size, dtype=dtype, device=device, **options)


class Tensors:
    """The graph that is being built, and the tensors that stand for its values."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.inputs: list[Array] = []
        self.on_cuda = False
        self._written: list[torch.Tensor] = []
        self._stand_ins: dict[int, tuple[torch.Tensor, Traced]] = {}

    def call(self, op: str, *args: object) -> Value:
        return self.graph.call(op, list(args), {})[0]

    def stand_in(self, tensor: torch.Tensor) -> Traced:
        """The traced tensor for a real one, which is itself never changed."""
        if isinstance(tensor, Traced):
            return tensor
        if id(tensor) not in self._stand_ins:
            if tensor.layout != torch.strided or tensor.is_nested:
                raise Error("expected a dense tensor, got a sparse or nested one")
            layout = Layout.of(tensor)
            traced = self.view(Storage(layout, tensor), layout, tensor.dtype, tensor.device, None)
            self._stand_ins[id(tensor)] = tensor, traced
        return self._stand_ins[id(tensor)][1]

    def fresh(self, value: Value, device: torch.device) -> Traced:
        traced = _new(value.shape, getattr(torch, value.dtype), device)
        traced.memory, traced.value, traced.version = Storage(Layout.of(traced), value), value, 0
        return traced

    def view(
        self, memory: Storage, layout: Layout, dtype: torch.dtype, device: torch.device, value: Value | None
    ) -> Traced:
        traced = _new(layout.size, dtype, device, strides=layout.stride, storage_offset=layout.offset)
        traced.memory, traced.value, traced.version = memory, value, memory.version
        return traced

    def read(self, tensor: torch.Tensor) -> Value:
        traced = self.stand_in(tensor)
        memory = traced.memory
        if memory.origin is not None and any(
            written is not memory.origin and _overlap(written, memory.origin) for written in self._written
        ):
            raise Error(
                "fn writes to one tensor and then reads another that shares its memory: "
                "pass one, and take the other from it inside fn"
            )
        if traced.value is None or traced.version != memory.version:
            layout = Layout.of(traced)
            whole = layout == memory.layout
            traced.value = (
                self._content(memory) if whole else self.call("as_strided", self._flat(memory), *layout)
            )
            traced.version = memory.version
        return traced.value

    def write(self, tensor: torch.Tensor, value: Value) -> None:
        traced = self.stand_in(tensor)
        memory = traced.memory
        if value.shape != list(traced.shape):
            raise Error(
                f"cannot write a result of shape {value.shape} into a tensor of shape {list(traced.shape)}"
            )
        value = self.call("to", value, _arrays.dtype_name(traced))
        layout = Layout.of(traced)
        if layout == memory.layout:
            memory.content = value
        else:
            memory.content = self.call("as_strided_scatter", self._flat(memory), value, *layout)
            memory.layout = Layout(torch.Size(memory.content.shape), (1,), 0)
        if memory.version == 0 and memory.origin is not None:
            self._written.append(memory.origin)
        memory.version += 1
        traced.value, traced.version = value, memory.version

    def evaluated(self, tensor: torch.Tensor) -> torch.Tensor:
        """The exact values, in a real float64 tensor."""
        return torch.from_numpy(exact_values(self.read(tensor), self.inputs))

    def _content(self, memory: Storage) -> Value:
        if isinstance(memory.content, torch.Tensor):
            real = memory.content
            memory.content = self.graph.input(_arrays.dtype_name(real), real.shape)
            with torch._C._DisableTorchDispatch():
                self.inputs.append(_arrays.to_core(real))
            self.on_cuda |= real.is_cuda
        return memory.content

    def _flat(self, memory: Storage) -> Value:
        """The memory as one axis, so that a layout's strides and offset apply to it."""
        content = self._content(memory)
        layout = memory.layout
        if (
            layout.offset == 0
            and torch.empty_strided(layout.size, layout.stride, device="meta").is_contiguous()
        ):
            return self.call("reshape", content, [-1])
        blank = self.call("zeros", [layout.extent()], content.dtype)
        return self.call("as_strided_scatter", blank, content, *layout)
