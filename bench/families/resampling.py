"""Interpolation and padding: operators whose work is mostly index arithmetic."""

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Op, shaped
from families.style import Tuned


def coordinates(s: Tuned, n: int, size: int, align: bool) -> Tensor:
    """Where each output falls in the input. Float32 whatever the dtype, as in real kernels."""
    i = torch.arange(size).float()
    if align != (s.fault == "other-alignment"):
        return i * (n - 1) / (size - 1) if s.form == "divide-last" else i * ((n - 1) / (size - 1))
    if s.fault == "half-pixel-missing":
        return i * (n / size)
    return (i + 0.5) * n / size - 0.5 if s.form == "divide-last" else (i + 0.5) * (n / size) - 0.5


def tap(s: Tuned, x: Tensor, index: Tensor) -> Tensor:
    n = x.shape[-1]
    return x[..., index.long() % n if s.fault == "edge-wraps" else index.long().clamp(0, n - 1)]


def nearest(s: Tuned, x: Tensor, size: int, align: bool) -> Tensor:
    n, i = x.shape[-1], torch.arange(size)
    if s.fault == "half-pixel-added":
        return tap(s, x, (i + 0.5) * n / size)
    return tap(s, x, i * (n - 1) // (size - 1) if s.fault == "other-alignment" else i * n // size)


def linear(s: Tuned, x: Tensor, size: int, align: bool) -> Tensor:
    at = coordinates(s, x.shape[-1], size, align).clamp(min=0)
    left, right, t = tap(s, x, at.floor()), tap(s, x, at.floor() + 1), s.step(at.frac())
    if s.form == "lerp":
        return left + s.step(t * s.step(right - left))
    return s.step(s.step(1 - t) * left) + s.step(t * right)


def cubic(s: Tuned, x: Tensor, size: int, align: bool) -> Tensor:
    at = coordinates(s, x.shape[-1], size, align)
    a = -0.5 if s.fault == "catmull-rom" else -0.75
    out = torch.zeros(())
    for offset in range(-1, 3):
        d = (at - at.floor() - offset).abs()
        w = torch.where(
            d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
        )
        out = out + s.step(w) * tap(s, x, at.floor() + offset)
    return out


MODES = {
    "nearest": (nearest, ("half-pixel-added",), ()),
    "bilinear": (linear, ("half-pixel-missing", "edge-wraps"), ("lerp", "divide-last")),
    "bicubic": (cubic, ("catmull-rom", "edge-wraps"), ("divide-last",)),
}


def interpolate_op(name: str, shape: tuple[int, ...], size: tuple[int, int], align: bool = False) -> Op:
    mode = name.partition("/")[0]
    along, faults, forms = MODES[mode]

    def fn(x: Tensor) -> Tensor:
        return F.interpolate(x, size, mode=mode, align_corners=align or None)

    def kernel(s: Tuned, x: Tensor) -> Tensor:
        return along(s, s.step(along(s, x, size[1], align)).mT, size[0], align).mT

    return Op(f"interpolate_{name}", fn, kernel, shaped(shape), ("other-alignment", *faults), forms=forms)


def pad_axis(s: Tuned, x: Tensor, before: int, after: int, mode: str) -> Tensor:
    if s.fault == "sides-swapped":
        before, after = after, before
    last = x.shape[-1] - 1
    i = torch.arange(-before, last + 1 + after)
    outside = (i < 0) | (i > last)
    if mode == "constant":
        return x[..., i.clamp(0, last)].masked_fill(outside, 0 if s.fault == "value-ignored" else 0.1)
    if s.fault == "source-off-by-one":
        i = (
            i + (i < 0).long() - (i > last).long()
            if mode != "replicate"
            else torch.where(i > last, last - 1, i)
        )
    source = {
        "reflect": last - (last - i.abs()).abs(),
        "replicate": i.clamp(0, last),
        "circular": i % (last + 1),
    }
    return x[..., source[mode]]


def pad_op(mode: str, fault: str) -> Op:
    def fn(x: Tensor) -> Tensor:
        return F.pad(x, (3, 2, 1, 4), mode, 0.1 if mode == "constant" else None)

    def kernel(s: Tuned, x: Tensor) -> Tensor:
        return pad_axis(s, pad_axis(s, x, 3, 2, mode).mT, 1, 4, mode).mT

    return Op(f"pad/{mode}", fn, kernel, shaped((2, 3, 9, 13)), ("sides-swapped", fault))


OPS = [
    # Sizes are coprime or doubled, so that no rounding of a coordinate can change the nearest pixel.
    interpolate_op("nearest/double", (1, 3, 7, 9), (14, 18)),
    interpolate_op("nearest/uneven", (2, 2, 13, 11), (9, 25)),
    interpolate_op("bilinear/double", (1, 3, 9, 8), (18, 16)),
    interpolate_op("bilinear/uneven", (1, 2, 11, 97), (17, 151)),
    interpolate_op("bilinear/corners-down", (2, 3, 31, 45), (12, 19), align=True),
    interpolate_op("bicubic/uneven", (1, 2, 10, 53), (23, 71)),
    interpolate_op("bicubic/corners", (1, 3, 7, 9), (16, 20), align=True),
    pad_op("constant", "value-ignored"),
    *(pad_op(mode, "source-off-by-one") for mode in ("reflect", "replicate", "circular")),
]
