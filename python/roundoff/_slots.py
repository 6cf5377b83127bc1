"""The core's memory as arrays like the examples, with the same strides, offset and sharing."""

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


def _dtype(slot: Slot, like: Any) -> Any:
    if _arrays.is_torch_tensor(like):
        return (
            like.dtype
            if _arrays.dtype_name(like) == slot.dtype
            else getattr(sys.modules["torch"], slot.dtype)
        )
    return np.dtype(slot.dtype)  # ml_dtypes has registered its names if an example needed them


def _storage(slot: Slot, like: Any) -> Any:
    """As one axis. On the CPU it is the core's own memory."""
    if not _arrays.is_torch_tensor(like):
        return slot.storage.view(_dtype(slot, like))
    if not slot.storage.size:
        return like.new_empty(0, dtype=_dtype(slot, like))
    return sys.modules["torch"].frombuffer(slot.storage, dtype=_dtype(slot, like)).to(like.device)


def _view(storage: Any, slot: Slot, like: Any) -> Any:
    if _arrays.is_torch_tensor(like):
        view = storage.as_strided(slot.shape, slot.strides, slot.offset)
        return view.requires_grad_() if like.requires_grad else view
    strides = [stride * storage.itemsize for stride in slot.strides]
    view = np.ndarray(slot.shape, storage.dtype, slot.storage, slot.offset * storage.itemsize, strides)
    if _arrays.format_name(like.dtype) in _arrays.HOLDERS and _arrays.dtype_name(like) == slot.dtype:
        view = view.astype(np.float32).astype(like.dtype)
    if isinstance(like, np.ndarray):
        return view
    # JAX and MLX keep their layouts to themselves.
    if type(like).__module__.startswith("mlx"):
        mlx = sys.modules["mlx.core"]
        return mlx.array(np.array(view, order="C").view(f"u{view.itemsize}")).view(
            getattr(mlx, slot.dtype.replace("bool", "bool_"))
        )
    return sys.modules["jax"].device_put(view.copy(), like.sharding)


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
                is_shared = _arrays.is_torch_tensor(like) or isinstance(like, np.ndarray)
                view = (
                    earlier_views.get(key)
                    if is_shared and _arrays.dtype_name(like) == _arrays.format_name(like.dtype)
                    else None
                )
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
