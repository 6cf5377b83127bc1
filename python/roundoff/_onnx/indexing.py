"""Gathers and scatters."""

from math import prod

import numpy as np

from roundoff._builder import Tensor, call
from roundoff._onnx.converters import CONVERTERS, axis_of, chosen, constant, converts, number

_FOLDS = {"none": None, "add": "sum", "mul": "prod", "max": "amax", "min": "amin"}

CONVERTERS.update(
    Gather=lambda x, indices, *, axis=0: x.index([indices], [axis_of(x, axis)]),
    GatherElements=lambda x, indices, *, axis=0: x.gather(axis, indices),
    NonZero=lambda x: constant(np.argwhere(x.exact()).T),
)


def _places(size: int, axis: int, rank: int) -> Tensor:
    """0, 1, 2, ... along one of `rank` axes."""
    return call("arange", end=size).reshape([size if i == axis else 1 for i in range(rank)])


@converts("GatherND")
def gather_tuples(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    batches = [_places(x.shape[axis], axis, indices.ndim - 1) for axis in range(batch_dims)]
    return x.index(batches + [indices[..., i] for i in range(indices.shape[-1])])


@converts("ScatterElements", "Scatter")
def scatter(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none") -> Tensor:
    return x.scatter(axis, indices, updates, reduce=chosen("reduction", reduction, _FOLDS))


@converts("ScatterND")
def scatter_tuples(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    positions = gather_tuples(call("arange", end=prod(x.shape)).reshape(x.shape), indices)
    flat = scatter(x.reshape(-1), positions.reshape(-1), updates.reshape(-1), reduction=reduction)
    return flat.reshape(x.shape)


@converts("TensorScatter")
def update_cache(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    places = _places(update.shape[axis], axis_of(cache, axis), cache.ndim)
    if starts is not None:
        places = places + starts.reshape(-1, *[1] * (cache.ndim - 1))
    if chosen("mode", mode, {"linear": False, "circular": True}):
        places = places % cache.shape[axis]
    return cache.scatter(axis, places.expand(update.shape), update)


@converts("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    kept = np.flatnonzero(condition.exact())
    return x.reshape(-1).index_select(0, kept) if axis is None else x.index_select(axis, kept)


@converts("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    count = int(number(depth))
    hot = indices.to("int64").unsqueeze(axis)
    classes = _places(count, axis_of(hot, axis), hot.ndim)
    return call("where", (hot == classes) | (hot + count == classes), values[1], values[0])


@converts("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    time = _places(x.shape[time_axis], time_axis, x.ndim)
    length = lengths.reshape([-1 if axis == batch_axis else 1 for axis in range(x.ndim)])
    return x.gather(time_axis, call("where", time < length, length - 1 - time, time).expand(x.shape))
