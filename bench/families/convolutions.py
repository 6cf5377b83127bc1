"""Convolutions of any rank, as implicit matrix products."""

from dataclasses import asdict, dataclass

import torch
import torch.nn.functional as F
from corpus import weight
from torch import Tensor

from families.op import Fn, Inputs, Op
from families.style import Tuned

Shape = tuple[int, ...]


def windows(x: Tensor, size: Shape, stride: int, dilation: int = 1) -> Tensor:
    """(batch, channel, *space) to (batch, channel, *positions, taps)."""
    for axis, taps in enumerate(size, 2):
        x = x.unfold(axis, (taps - 1) * dilation + 1, stride)[..., ::dilation]
    return x.flatten(-len(size))


@dataclass(frozen=True)
class Conv:
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    groups: int = 1

    def patches(self, s: Tuned, x: Tensor, size: Shape) -> Tensor:
        mode = "replicate" if s.fault == "border-clamped" else "constant"
        x = F.pad(x, (self.padding,) * 2 * len(size), mode)
        if s.fault == "padding-off-by-one":
            x = x.roll(1, -1)
        taken = windows(x, size, self.stride, self.dilation)
        if s.fault == "dilation-ignored":
            return windows(x, size, self.stride)[tuple(slice(n) for n in taken.shape)]
        return taken

    def forward(self, s: Tuned, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        if s.fault == "taps-reversed":
            w = w.flip(-1)
        if s.fault == "last-group-reads-first":
            x = torch.cat([x[:, : -w.shape[1]], x[:, : w.shape[1]]], 1)
        if s.fault == "last-bias-missing":
            bias = F.pad(bias[:-1], (0, 1))
        taken = self.patches(s, x, w.shape[2:])
        columns = taken.flatten(2, -2).mT.reshape(len(x), self.groups, w[0].numel(), -1)
        out = s.step(s.dot(w.flatten(1).unflatten(0, (self.groups, -1)), columns))
        return (out.flatten(1, 2) + bias[:, None]).unflatten(2, taken.shape[2:-1])

    def transposed(self, s: Tuned, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        """The forward kernel over an input with zeros between its elements. Windows are cubes."""
        spread = x.new_zeros(*x.shape[:2], *((n - 1) * self.stride + 1 for n in x.shape[2:]))
        spread[(..., *[slice(None, None, self.stride)] * (x.ndim - 2))] = x
        w = w.unflatten(0, (self.groups, -1)).transpose(1, 2).flatten(0, 1).flip(list(range(2, w.ndim)))
        padding = self.dilation * (w.shape[-1] - 1) - self.padding
        return Conv(1, padding, self.dilation, self.groups).forward(s, spread, w, bias)


def conv_op(name: str, x: Shape, w: Shape, conv: Conv, *faults: str) -> Op:
    operator = name.partition("/")[0]
    transposed = "transpose" in operator

    def fn(*tensors: Tensor) -> Tensor:
        return getattr(F, operator)(*tensors, **asdict(conv))

    def inputs(data: Fn) -> Inputs:
        return data(*x), weight(*w), torch.randn(w[1] * conv.groups if transposed else w[0]) / 4

    kernel = conv.transposed if transposed else conv.forward
    # PyTorch's float16 transposed convolutions add the overlapping taps in float16.
    return Op(name, fn, kernel, inputs, faults, adds="products", eager=not transposed)


OPS = [
    conv_op("conv1d/strided", (2, 40, 61), (9, 40, 5), Conv(2, 2), "border-clamped", "last-bias-missing"),
    conv_op("conv1d/dilated", (1, 17, 90), (6, 17, 3), Conv(1, 4, 4), "dilation-ignored", "taps-reversed"),
    conv_op("conv2d/strided", (1, 3, 23, 19), (10, 3, 7, 7), Conv(2, 3), "padding-off-by-one"),
    conv_op("conv2d/grouped", (2, 24, 9, 7), (9, 8, 3, 2), Conv(1, 2, 2, 3), "last-group-reads-first"),
    conv_op("conv2d/depthwise", (1, 13, 11, 14), (13, 1, 5, 5), Conv(1, 2, 1, 13), "border-clamped"),
    conv_op("conv2d/pointwise", (3, 515, 1, 1), (21, 515, 1, 1), Conv(), "last-bias-missing"),
    conv_op("conv3d/padded", (1, 7, 5, 6, 7), (5, 7, 3, 3, 3), Conv(1, 1), "border-clamped"),
    conv_op("conv_transpose1d/grouped", (2, 34, 21), (34, 5, 4), Conv(2, 1, 1, 2), "taps-reversed"),
    conv_op("conv_transpose2d/strided", (1, 19, 6, 5), (19, 6, 3, 3), Conv(2, 1), "padding-off-by-one"),
    conv_op("conv_transpose3d/plain", (1, 9, 3, 4, 5), (9, 4, 3, 3, 3), Conv(), "border-clamped"),
]
