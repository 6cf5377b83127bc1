"""The core's memory as PyTorch tensors or NumPy arrays, with the same strides, offset and sharing."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from roundoff import _arrays


class Slot(NamedTuple):
    address: int
    storage: npt.NDArray[np.uint8]
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements, like the offset
    offset: int


def _storage(slot: Slot, like: Any) -> Any:
    """As one axis, in the library and on the device of `like`. On the CPU it is the core's own memory."""
    if not _arrays.is_torch_tensor(like):
        return slot.storage.view(np.dtype(slot.dtype))
    torch = sys.modules["torch"]
    if not slot.storage.size:
        return like.new_empty(0, dtype=getattr(torch, slot.dtype))
    return torch.frombuffer(slot.storage, dtype=getattr(torch, slot.dtype)).to(like.device)


def _view(storage: Any, slot: Slot, like: Any) -> Any:
    if not _arrays.is_torch_tensor(like):
        strides = [stride * storage.itemsize for stride in slot.strides]
        return np.lib.stride_tricks.as_strided(storage[slot.offset :], slot.shape, strides)
    view = storage.as_strided(slot.shape, slot.strides, slot.offset)
    return view.requires_grad_() if like.requires_grad else view


def array_of(slot: Slot, like: Any) -> Any:
    return _view(_storage(slot, like), slot, like)


class Lender:
    """Gives a kernel its arrays. Memory that the call before had too comes back as the same objects."""

    def __init__(self) -> None:
        self._storages: dict[int, tuple[Slot, Any]] = {}
        self._views: dict[tuple[object, ...], Any] = {}

    def lend(self, slots: Iterable[tuple[Slot, Any]]) -> list[Any]:
        """An array for each slot, like the example beside it."""
        earlier_storages, earlier_views = self._storages, self._views
        self._storages, self._views = {}, {}
        arrays = []
        for slot, like in slots:
            if slot.address not in self._storages:
                earlier = earlier_storages.get(slot.address)
                storage = _refreshed(earlier[1], slot) if earlier else _storage(slot, like)
                self._storages[slot.address] = slot, storage
            key = slot.address, *slot[2:]
            if key not in self._views:
                view = earlier_views.get(key)
                self._views[key] = (
                    _view(self._storages[slot.address][1], slot, like) if view is None else view
                )
            arrays.append(self._views[key])
        return arrays

    def take_back(self) -> None:
        """Copies what the kernel left on a device into the core's memory."""
        for slot, storage in self._storages.values():
            if _arrays.is_torch_tensor(storage) and not storage.is_cpu:
                _on_host(slot).copy_(storage.view(sys.modules["torch"].uint8))


def _on_host(slot: Slot) -> Any:
    return sys.modules["torch"].from_numpy(slot.storage)


def _refreshed(storage: Any, slot: Slot) -> Any:
    """The core has written new values, which PyTorch must count as a change in place."""
    if _arrays.is_torch_tensor(storage):
        torch = sys.modules["torch"]
        if not storage.is_cpu:
            storage.view(torch.uint8).copy_(_on_host(slot))
        torch.autograd.graph.increment_version(storage)
    return storage
