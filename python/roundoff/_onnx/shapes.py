"""Constants, and operators that move whole slices."""

from math import prod
from typing import Any

import numpy as np

from roundoff._builder import Tensor, call, results
from roundoff._core import Error, Unsupported
from roundoff._onnx.converters import (
    CONVERTERS,
    Ints,
    Node,
    along,
    as_matrix,
    axis_of,
    chosen,
    constant,
    converts,
    format_of,
    ints,
    number,
)

CONVERTERS.update(
    Shape=lambda x, *, start=0, end=None: constant(x.shape[start:end]),
    Size=lambda x: constant(prod(x.shape)),
    Flatten=lambda x, *, axis=1: as_matrix(x, axis),
    Transpose=lambda x, *, perm=None: x.T if perm is None else x.permute(perm),
    Concat=lambda *parts, axis: call("cat", parts, axis),
    Tile=lambda x, repeats: x.repeat(ints(repeats)),
    Squeeze=lambda x, axes=None: x.squeeze(None if axes is None else ints(axes)),
    Trilu=lambda x, k=0, *, upper=1: call("triu" if upper else "tril", x, int(number(k))),
)


@converts("Constant")
def literal(**attributes: Any) -> Tensor:
    if len(attributes) != 1:
        raise Error(f"expected one value, got {len(attributes)}")
    ((name, value),) = attributes.items()
    if "string" in name:
        raise Unsupported("strings have no error rule")
    return (
        value if isinstance(value, Tensor) else constant(value, np.float32 if "float" in name else np.int64)
    )


@converts("ConstantOfShape")
def filled(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    return call("zeros", ints(shape)) if value is None else value.reshape([]).expand(ints(shape))


@converts("Range")
def steps(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    first, end, step = number(start), number(limit), number(delta)
    return call("arange", first, end if (end - first) * step > 0 else first, step, start.dtype)


@converts("EyeLike")
def eye(x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    return x.ones_like(None if dtype is None else format_of(dtype)).triu(k).tril(k)


@converts("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    sizes = [x.shape[axis_of(x, i)] if n == 0 and not allowzero else n for i, n in enumerate(ints(shape))]
    return x.reshape(sizes)


@converts("Unsqueeze")
def unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    new = ints(axes)
    for axis in sorted(axis + x.ndim + len(new) if axis < 0 else axis for axis in new):
        x = x.unsqueeze(axis)
    return x


@converts("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    sizes = ints(shape)
    sizes = [1] * (x.ndim - len(sizes)) + sizes
    return x.expand([-1 if size == 1 and i >= len(sizes) - x.ndim else size for i, size in enumerate(sizes)])


@converts("Slice")
def sliced(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    firsts = ints(starts)
    dims = range(len(firsts)) if axes is None else ints(axes)
    strides = [1] * len(firsts) if steps is None else ints(steps)
    for axis, start, end, step in zip(dims, firsts, ints(ends), strides, strict=True):
        # Unlike Python, ONNX starts a backward slice that lies before the axis at its first element.
        x = along(x, axis, slice(max(start, -x.shape[axis_of(x, axis)]), end, step))
    return x


@converts("Split")
def split(
    x: Tensor, split: Ints | None = None, *, axis: int = 0, num_outputs: int = 0, node: Node
) -> tuple[Tensor, ...]:
    total, parts = x.shape[axis_of(x, axis)], len(node.outputs)
    size = -(-total // parts)
    even = [max(min(size, total - i * size), 0) for i in range(parts)]
    return tuple(results("split_with_sizes", x, even if split is None else ints(split), axis))


def pad_axis(x: Tensor, axis: int, before: int, after: int, value: float = 0) -> Tensor:
    return x.constant_pad_nd([0, 0] * (x.ndim - 1 - axis_of(x, axis)) + [before, after], value)


@converts("Pad")
def pad(
    x: Tensor,
    pads: Ints,
    value: Tensor | float | None = None,
    axes: Ints | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    amounts = ints(pads)
    dims = list(range(x.ndim)) if axes is None else ints(axes)
    if len(amounts) != 2 * len(dims):
        raise Error(f"expected {2 * len(dims)} pads, got {amounts}")
    how: Any = chosen("mode", mode, {name: name for name in ("constant", "reflect", "edge", "wrap")})
    for axis, before, after in zip(dims, amounts, amounts[len(dims) :], strict=False):
        if mode == "constant":
            x = pad_axis(x, axis, before, after, 0 if value is None else number(value))
        elif before or after:
            x = pad_axis(x, axis, min(before, 0), min(after, 0))
            sources = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), how)
            x = x.index_select(axis, sources)
    return x


def _depth_order(mode: str) -> list[int]:
    """Where the axes (batch, channel, row, row in block, column, column in block) lie on the deep side."""
    return chosen("mode", mode, {"DCR": [0, 3, 5, 1, 2, 4], "CRD": [0, 1, 3, 5, 2, 4]})


@converts("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, c, h, w = x.shape
    sizes, order = (n, c // blocksize**2, h, blocksize, w, blocksize), _depth_order(mode)
    blocks = x.reshape([sizes[axis] for axis in order]).permute([order.index(axis) for axis in range(6)])
    return blocks.reshape(n, sizes[1], h * blocksize, w * blocksize)


@converts("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, c, h, w = x.shape
    blocks = x.reshape(n, c, h // blocksize, blocksize, w // blocksize, blocksize).permute(_depth_order(mode))
    return blocks.reshape(n, c * blocksize**2, h // blocksize, w // blocksize)
