"""Max, average and adaptive pooling."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from families.convolutions import Shape, windows
from families.op import Op, shaped
from families.style import Tuned


def padded_windows(s: Tuned, x: Tensor, size: int, stride: int, padding: int, fill: float) -> Tensor:
    rank = x.ndim - 2
    x = F.pad(x, (padding,) * 2 * rank, value=fill)
    return windows(x.roll(1, -1) if s.fault == "window-shifted" else x, (size,) * rank, stride)


def largest(s: Tuned, taps: Tensor) -> Tensor:
    if s.fault == "last-tap-skipped":
        taps = taps[..., :-1]
    return taps.amax(-1).clamp(min=0 if s.fault == "starts-at-zero" else -math.inf)


def max_pool_op(name: str, shape: Shape, size: int, stride: int, padding: int) -> Op:
    def kernel(s: Tuned, x: Tensor) -> Tensor:
        fill = 0 if s.fault == "padded-with-zero" else -math.inf
        return largest(s, padded_windows(s, x, size, stride, padding, fill))

    pool = getattr(F, name.partition("/")[0])
    faults = "padded-with-zero", "starts-at-zero", "last-tap-skipped", "window-shifted"
    return Op(name, lambda x: pool(x, size, stride, padding), kernel, shaped(shape), faults)


def avg_pool_op(name: str, shape: Shape, size: int, stride: int, padding: int, count_padding: bool) -> Op:
    def kernel(s: Tuned, x: Tensor) -> Tensor:
        fill = count_padding != (s.fault == "other-padding-count")
        count = padded_windows(s, torch.ones_like(x), size, stride, padding, fill).sum(-1)
        return s.divide(s.step(s.sum(padded_windows(s, x, size, stride, padding, 0))[..., 0]), count)

    def fn(x: Tensor) -> Tensor:
        return getattr(F, name.partition("/")[0])(x, size, stride, padding, count_include_pad=count_padding)

    faults = "other-padding-count", "window-shifted"
    return Op(name, fn, kernel, shaped(shape), faults, adds="terms", forms=("reciprocal",))


def spans(s: Tuned, n: int, cells: int) -> list[slice]:
    if s.fault == "fixed-window":
        return [slice(i * (n // cells), (i + 1) * (n // cells)) for i in range(cells)]
    end = math.floor if s.fault == "end-rounded-down" else math.ceil
    return [slice(i * n // cells, end((i + 1) * n / cells)) for i in range(cells)]


def adaptive_op(name: str, shape: Shape, cells: tuple[int, int], *faults: str) -> Op:
    operator = name.partition("/")[0]
    average = "avg" in operator

    def kernel(s: Tuned, x: Tensor) -> Tensor:
        rows, columns = spans(s, shape[2], cells[0]), spans(s, shape[3], cells[1])
        taps = [x[..., row, column].flatten(2) for row in rows for column in columns]
        return torch.stack([s.mean(t)[..., 0] if average else largest(s, t) for t in taps], -1).unflatten(
            2, cells
        )

    def fn(x: Tensor) -> Tensor:
        return getattr(F, operator)(x, cells)

    return Op(name, fn, kernel, shaped(shape), faults, adds="terms" if average else "")


OPS = [
    max_pool_op("max_pool1d/overlapping", (3, 5, 101), 3, 1, 1),
    max_pool_op("max_pool2d/strided", (2, 5, 15, 17), 3, 2, 1),
    max_pool_op("max_pool3d/strided", (1, 3, 7, 6, 9), 2, 2, 1),
    avg_pool_op("avg_pool1d/wide", (2, 7, 300), 65, 16, 32, count_padding=True),
    avg_pool_op("avg_pool2d/padding-counted", (2, 5, 13, 11), 3, 2, 1, count_padding=True),
    avg_pool_op("avg_pool2d/padding-excluded", (1, 6, 17, 19), 7, 3, 3, count_padding=False),
    adaptive_op("adaptive_avg_pool2d/uneven", (2, 9, 23, 17), (3, 5), "end-rounded-down", "fixed-window"),
    adaptive_op("adaptive_avg_pool2d/global", (2, 33, 27, 27), (1, 1), "padded-count"),
    adaptive_op("adaptive_max_pool2d/uneven", (1, 7, 11, 14), (4, 3), "end-rounded-down", "starts-at-zero"),
]
