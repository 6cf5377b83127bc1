"""Resize, Upsample and GridSample."""

from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor, inf
from typing import Any, NamedTuple

from roundoff._builder import Tensor, call
from roundoff._core import Error
from roundoff._onnx.converters import Node, axis_of, chosen, constant, converts, ints, numbers

_HALF, _HAIR = Fraction(1, 2), Fraction(1, 2**60)
_RADII = {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 2, "bicubic": 2}
_NEAREST: dict[str, Callable[[Fraction], int]] = {
    "round_prefer_floor": lambda place: ceil(place - _HALF),
    "round_prefer_ceil": lambda place: floor(place + _HALF),
    "floor": floor,
    "ceil": ceil,
}


class Axis(NamedTuple):
    dim: int
    old: int
    new: int
    scale: Fraction

    def line(self, mode: str) -> tuple[Fraction, Fraction, Fraction]:
        """Output i lies at (i + a) * b + c in the input."""
        zero, step = Fraction(0), 1 / self.scale
        centred = _HALF, step, -_HALF
        lines = {
            "half_pixel": centred,
            "pytorch_half_pixel": centred if self.new > 1 else (zero, zero, zero),
            "half_pixel_symmetric": (_HALF, step, (self.old - self.new * step) / 2 - _HALF),
            "tf_half_pixel_for_nn": (_HALF, step, zero),
            "asymmetric": (zero, step, zero),
            "align_corners": (zero, Fraction(self.old - 1, self.new - 1) if self.new > 1 else zero, zero),
        }
        return chosen("coordinate_transformation_mode", mode, lines)


def _axes(x: Tensor, dims: list[int], scales: Any, sizes: Tensor | None, policy: str) -> list[Axis]:
    olds = [x.shape[dim] for dim in dims]
    given = numbers(scales) if sizes is None and scales is not None else [] if sizes is None else ints(sizes)
    if len(given) != len(dims) or 0 in olds or min(given, default=1) <= 0:
        raise Error(f"expected {len(dims)} positive scales or sizes for shape {list(x.shape)}, got {given}")
    if sizes is None:
        # The scale that the float32 stands for, so that 0.6 of 5 is 3.
        ratios = [Fraction(scale).limit_denominator(10_000) for scale in given]
        return [
            Axis(dim, n, floor(n * ratio), ratio) for dim, n, ratio in zip(dims, olds, ratios, strict=True)
        ]
    ratios = [Fraction(int(size), n) for size, n in zip(given, olds, strict=True)]
    policies = {
        "stretch": ratios,
        "not_larger": [min(ratios)] * len(dims),
        "not_smaller": [max(ratios)] * len(dims),
    }
    ratios = chosen("keep_aspect_ratio_policy", policy, policies)
    return [
        Axis(dim, n, floor(n * ratio + _HALF), ratio)
        for dim, n, ratio in zip(dims, olds, ratios, strict=True)
    ]


def _leading(x: Tensor, more_axes: int) -> Tensor:
    return x.reshape(*x.shape, *[1] * more_axes)


def _nearest(
    x: Tensor, axis: Axis, places: list[Fraction], coordinates: Tensor, rounded: Callable[[Fraction], int]
) -> Tensor:
    def taken(taps: list[int]) -> Tensor:
        return x.index_select(axis.dim, constant(taps).clamp(0, axis.old - 1))

    taps = [*map(rounded, places)]
    others = [rounded(p - _HAIR) + rounded(p + _HAIR) - tap for p, tap in zip(places, taps, strict=True)]
    if others == taps or axis.scale.denominator.bit_count() == 1:
        return taken(taps)
    # With a scale that float32 lacks, a coordinate on a boundary may fall on either side. This comparison
    # holds, but is in doubt wherever the coordinate has an error.
    holds = _leading(coordinates <= coordinates, x.ndim - 1 - axis.dim)
    return call("where", holds, taken(taps), taken(others))


def _weights(distance: Tensor, radius: int, a: float) -> Tensor:
    if radius == 1:
        return (1 - distance).relu()
    # Both pieces are 0 where they meet, so their sum has no branch.
    near, far = distance.clamp(0, 1), distance.clamp(1, 2)
    return ((near * (a + 2) - (a + 3)) * near * near + 1) + (((far * a - 5 * a) * far + 8 * a) * far - 4 * a)


@converts("Resize", "Upsample")
def resize(
    x: Tensor,
    *operands: Tensor | None,
    scales: Any = None,
    mode: str = "nearest",
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    keep_aspect_ratio_policy: str = "stretch",
    cubic_coeff_a: float = -0.75,
    antialias: int = 0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    node: Node,
) -> Tensor:
    sizes = None
    if node.opset < 11:
        scales = operands[0] if operands else scales
        coordinate_transformation_mode, nearest_mode = "asymmetric", "floor"
    else:
        _, scales, sizes = (*operands, None, None, None)[:3]
    radius = chosen("mode", mode, _RADII)
    dims = [axis_of(x, axis) for axis in axes or range(x.ndim)]
    y = x if x.is_floating or radius == 0 else x.to("float32")
    for axis in _axes(x, dims, scales, sizes, keep_aspect_ratio_policy):
        a, b, c = axis.line(coordinate_transformation_mode)
        places = [(i + a) * b + c for i in range(axis.new)]
        if places == list(range(axis.old)):
            continue
        # The taps are chosen exactly. Their weights come from float32 coordinates, as in kernels.
        coordinates = (call("arange", end=axis.new, dtype="float32") + float(a)) / (
            float(1 / b) if b else inf
        ) + float(c)
        if radius == 0:
            y = _nearest(y, axis, places, coordinates, chosen("nearest_mode", nearest_mode, _NEAREST))
            continue
        shrink = min(axis.scale, Fraction(1)) if antialias else Fraction(1)
        reach = radius / shrink
        taps = constant([[ceil(place - reach) + k for k in range(floor(2 * reach) + 1)] for place in places])
        weights = _weights(abs(coordinates[:, None] - taps) * float(shrink), radius, cubic_coeff_a)
        if exclude_outside:
            weights = weights * ((taps >= 0) & (taps < axis.old))
        if exclude_outside or antialias:
            weights = weights / weights.sum(-1, True)
        terms = y.index([taps.clamp(0, axis.old - 1)], [axis.dim])
        y = (terms * _leading(weights.to(y.dtype), y.ndim - 1 - axis.dim)).sum(axis.dim + 1)
    return y.to(x.dtype)


def _reflected(taps: Tensor, size: int, align_corners: int) -> Tensor:
    period = max(2 * (size - align_corners), 1)
    return (taps % period).minimum(period - 1 + align_corners - taps % period)


@converts("GridSample")
def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    radius = chosen("mode", mode, _RADII)
    reflects = chosen("padding_mode", padding_mode, {"zeros": False, "border": False, "reflection": True})
    points, axes = grid.reshape(len(grid), -1, grid.shape[-1]), x.ndim - 2
    indices, weights = [_leading(call("arange", end=len(x)), 1 + axes)], call("ones", [], x.dtype)
    for axis, size in enumerate(x.shape[2:]):
        coordinates = ((points[..., -1 - axis] + 1) * (size - align_corners) - (1 - align_corners)) / 2
        first = (coordinates.floor() + 1 - radius if radius else coordinates.round()).nan_to_num()
        taps = constant(first.clamp(-(2**40), 2**40).exact())[..., None] + call(
            "arange", end=max(2 * radius, 1)
        )
        own = _weights(abs(coordinates[..., None] - taps), radius, -0.75) if radius else taps.ones_like()
        inside = (_reflected(taps, size, align_corners) if reflects else taps).clamp(0, size - 1)
        if padding_mode == "zeros":
            own = own * (taps == inside)
        shape = *taps.shape[:2], *(-1 if other == axis else 1 for other in range(axes))
        indices.append(inside.reshape(shape))
        weights = weights * own.to(x.dtype).reshape(shape)
    terms = (
        x.index(indices, [0, *range(2, x.ndim)]) * weights[..., None]
    )  # [batch, points, taps..., channels]
    return terms.sum(list(range(2, 2 + axes))).mT.reshape(*x.shape[:2], *grid.shape[1:-1]).to(x.dtype)
