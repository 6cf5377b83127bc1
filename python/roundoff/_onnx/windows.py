"""Convolutions and pooling."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any

import numpy as np

from roundoff._builder import Tensor, call
from roundoff._core import Error, Unsupported
from roundoff._onnx.converters import Node, by_channel, chosen, converts, ints
from roundoff._onnx.shapes import pad_axis

Pads = list[tuple[int, int]]
_ATTRIBUTES = {"auto_pad", "pads", "strides", "dilations", "kernel_shape"}


class Window:
    """The attributes that convolutions and pools share, for each spatial axis."""

    def __init__(self, x: Tensor, kernel: Sequence[int], attributes: dict[str, Any]) -> None:
        if unknown := attributes.keys() - _ATTRIBUTES:
            raise Unsupported(f"the attribute '{unknown.pop()}' has no error rule")
        axes = len(kernel)
        self.sizes = x.shape[2:]
        self.strides: list[int] = attributes.get("strides") or [1] * axes
        self.dilations: list[int] = attributes.get("dilations") or [1] * axes
        pads = attributes.get("pads") or [0] * 2 * axes
        if {len(self.sizes), len(self.strides), len(self.dilations), len(pads) / 2} != {
            axes
        } or 0 in self.strides:
            raise Error(f"a kernel of {list(kernel)} with {attributes} does not fit shape {list(x.shape)}")
        self.spans = [(k - 1) * d + 1 for k, d in zip(kernel, self.dilations, strict=True)]
        self.mode = attributes.get("auto_pad") or "NOTSET"
        self.is_same = chosen(
            "auto_pad", self.mode, {"NOTSET": 0, "VALID": 0, "SAME_UPPER": 1, "SAME_LOWER": 1}
        )
        self.pads: Pads = list(zip(pads[:axes], pads[axes:], strict=True))
        if self.is_same:
            rows = zip(self.sizes, self.strides, self.spans, strict=True)
            self.share([max((n - 1) // stride * stride + span - n, 0) for n, stride, span in rows])

    def share(self, totals: list[int]) -> None:
        """Divides padding between the two ends."""
        pads = [(total // 2, total - total // 2) for total in totals]
        self.pads = pads if self.mode == "SAME_UPPER" else [(after, before) for before, after in pads]

    def overhang(self) -> Pads:
        """The further padding for a last, partial window, which has to start before the padding does."""
        found = []
        for n, stride, span, (before, after) in zip(
            self.sizes, self.strides, self.spans, self.pads, strict=True
        ):
            extra = -(n + before + after - span) % stride
            found.append((0, extra if n + before + after + extra - span < n + before else 0))
        return found

    def taps(self, padded: Tensor) -> Tensor:
        """Each window's elements, on a new last axis."""
        x = padded
        for axis, (span, stride, dilation) in enumerate(
            zip(self.spans, self.strides, self.dilations, strict=True)
        ):
            x = x.unfold(2 + axis, span, stride)[..., ::dilation]
        return x.reshape(*x.shape[: padded.ndim], prod(x.shape[padded.ndim :]))


def _padded(x: Tensor, pads: Pads, value: float = 0) -> Tensor:
    for axis, (before, after) in enumerate(pads):
        x = pad_axis(x, 2 + axis, before, after, value)
    return x


@converts("Conv")
def convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1, **attributes: Any
) -> Tensor:
    window = Window(x, weight.shape[2:], attributes)
    both = [min(pads) for pads in window.pads]
    x = _padded(x, [(before - n, after - n) for (before, after), n in zip(window.pads, both, strict=True)])
    return call("convolution", x, weight, bias, window.strides, both, window.dilations, groups=group)


@converts("ConvTranspose")
def transposed_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **attributes: Any,
) -> Tensor:
    window = Window(x, weight.shape[2:], attributes)
    extra = list(output_padding) or [0] * len(window.sizes)
    if output_shape or window.is_same:
        same = [n * stride for n, stride in zip(window.sizes, window.strides, strict=True)]
        wanted = list(output_shape)[-len(same) :] or same
        rows = zip(same, window.strides, window.spans, extra, wanted, strict=True)
        window.share([n - stride + span + more - size for n, stride, span, more, size in rows])
    # ATen crops both ends alike, and can then extend the far one.
    crop = [max(before, 0) for before, _ in window.pads]
    ends = [more + n - after for more, n, (_, after) in zip(extra, crop, window.pads, strict=True)]
    rest = [(-min(before, 0), min(end, 0)) for (before, _), end in zip(window.pads, ends, strict=True)]
    grows = any(before for before, _ in rest)
    extension = [max(end, 0) for end in ends]
    y = call(
        "convolution",
        x,
        weight,
        None if grows else bias,
        window.strides,
        crop,
        window.dilations,
        True,
        extension,
        group,
    )
    return _padded(y, rest) + by_channel(bias, y) if grows and bias is not None else _padded(y, rest)


@converts("MaxPool", "AveragePool", "LpPool")
def pool(
    x: Tensor,
    *,
    kernel_shape: list[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    storage_order: int = 0,
    p: int = 2,
    node: Node,
    **attributes: Any,
) -> Any:
    window = Window(x, kernel_shape, attributes)
    overhang = window.overhang() if ceil_mode and window.mode == "NOTSET" else []

    def taps(of: Tensor, padding: float = 0, beyond: float = 0) -> Tensor:
        return window.taps(_padded(_padded(of, window.pads, padding), overhang, beyond))

    image = (1, 1, *window.sizes)
    if node.op == "LpPool":
        return taps(x).linalg_vector_norm(p, -1)
    if node.op == "AveragePool":
        return taps(x).sum(-1) / taps(call("ones", image, x.dtype), count_include_pad).sum(-1)
    lowest = -inf if x.is_floating else float(np.iinfo(x.dtype).min)
    candidates = taps(x, lowest, lowest)
    if not node.wants(1):
        return candidates.amax(-1)
    positions = call("arange", end=prod(x.shape))
    if storage_order:
        positions = positions.reshape(*x.shape[:2], *window.sizes[::-1]).permute(
            0, 1, *range(x.ndim - 1, 1, -1)
        )
    return candidates.amax(-1), taps(positions.reshape(x.shape)).gather(-1, candidates.argmax(-1, True))[
        ..., 0
    ]


@converts("Col2Im")
def fold(columns: Tensor, image_shape: Tensor, block_shape: Tensor, **attributes: Any) -> Tensor:
    sizes, block = ints(image_shape), ints(block_shape)
    count = prod(sizes)
    positions = call("arange", end=count).reshape(1, 1, *sizes)
    window = Window(positions, block, attributes)
    # What falls on the padding goes to one spare place.
    targets = window.taps(_padded(positions, window.pads, count)).reshape(-1, prod(block)).T.reshape(-1)
    terms = columns.reshape(len(columns), -1, len(targets))
    sums = call("zeros", [*terms.shape[:2], count + 1], columns.dtype).scatter_add(
        2, targets.expand(terms.shape), terms
    )
    return sums[..., :count].reshape(*terms.shape[:2], *sizes)
