"""Resize and Upsample, one axis at a time."""

from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor
from typing import Any, NamedTuple

from roundoff._builder import Tensor, call
from roundoff._core import Error
from roundoff._onnx.converters import Node, axis_of, chosen, constant, converts, ints, numbers

_HALF = Fraction(1, 2)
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


def _cubic(distance: Tensor, a: float) -> Tensor:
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
    radius = chosen("mode", mode, {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 2})
    dims = [axis_of(x, axis) for axis in axes or range(x.ndim)]
    y = x if x.is_floating or radius == 0 else x.to("float32")
    for axis in _axes(x, dims, scales, sizes, keep_aspect_ratio_policy):
        a, b, c = axis.line(coordinate_transformation_mode)
        places = [(i + a) * b + c for i in range(axis.new)]
        if places == list(range(axis.old)):
            continue
        if radius == 0:
            nearest = constant([*map(chosen("nearest_mode", nearest_mode, _NEAREST), places)])
            y = y.index_select(axis.dim, nearest.clamp(0, axis.old - 1))
            continue
        # The taps are chosen exactly. Their weights come from float32 coordinates, as in kernels.
        shrink = min(axis.scale, Fraction(1)) if antialias else Fraction(1)
        reach = radius / shrink
        taps = constant([[ceil(place - reach) + k for k in range(floor(2 * reach) + 1)] for place in places])
        coordinates = (call("arange", end=axis.new, dtype="float32") + float(a)) * float(b) + float(c)
        distances = abs(coordinates[:, None] - taps) * float(shrink)
        weights = (1 - distances).relu() if radius == 1 else _cubic(distances, cubic_coeff_a)
        if exclude_outside:
            weights = weights * ((taps >= 0) & (taps < axis.old))
        if exclude_outside or antialias:
            weights = weights / weights.sum(-1, True)
        terms = y.index([taps.clamp(0, axis.old - 1)], [axis.dim])
        y = (terms * weights.to(y.dtype).reshape(*taps.shape, *[1] * (y.ndim - 1 - axis.dim))).sum(
            axis.dim + 1
        )
    return y.to(x.dtype)
