"""Row statistics, running sums and softmax."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Op, shaped
from families.style import VECTOR, Tuned, blocks, running_sums

LOG2E = math.log2(math.e)
WARP = 32


def _welford(x: Tensor) -> tuple[Tensor, Tensor]:
    mean = squares = torch.zeros(())
    for count, column in enumerate(x.unbind(-1), 1):
        delta = column - mean
        mean = mean + delta / count
        squares = squares + delta * (column - mean)
    return mean[..., None], squares[..., None]


def moments(s: Tuned, x: Tensor, correction: int = 0) -> tuple[Tensor, Tensor]:
    """Mean and variance along the last axis."""
    n = x.shape[-1]
    if s.form == "welford":
        mean, squares = _welford(x)
    elif s.form == "one-pass":
        mean = s.mean(x)
        squares = n * (s.mean(x * x) - mean * mean).clamp(min=0)
    else:
        mean = s.step(s.mean(x))
        centred = s.step((F.pad(x, (0, -n % VECTOR)) if s.fault == "padding-lanes-centred" else x) - mean)
        squares = s.sum(s.step(centred * centred))
    if s.fault == "wrong-correction":
        correction = 1 - correction
    return s.step(mean), s.step(s.divide(squares, n - correction))


def norm(s: Tuned, x: Tensor) -> Tensor:
    if s.fault == "padding-lanes-stale":
        x = torch.cat([x, x[..., : -x.shape[-1] % VECTOR]], -1)
    return torch.sqrt(s.step(s.sum(s.step(x * x))))


def cumsum(s: Tuned, x: Tensor) -> Tensor:
    if s.order == "in-order":
        return running_sums(x)
    if s.order == "pairwise":  # Hillis and Steele's scan
        for level in range((x.shape[-1] - 1).bit_length()):
            x = x + F.pad(x, (2**level, 0))[..., : x.shape[-1]]
        return x
    parts, carried = [], torch.zeros(())
    for block in running_sums(blocks(x, s.chunk or WARP)).unbind(-2):
        parts.append(carried + block)
        carried = block[..., -1:] if s.fault == "carry-not-accumulated" else s.carry(parts[-1][..., -1:])
    out = torch.cat(parts, -1)[..., : x.shape[-1]]
    return out - x if s.fault == "exclusive" else out


def shifted_exp(s: Tuned, x: Tensor, top: Tensor) -> Tensor:
    if s.form == "exp2":
        return torch.exp2(s.step(x - top) * LOG2E)
    if s.form == "exp2-folded":
        return torch.exp2(x * LOG2E - top * LOG2E)
    if s.fault == "short-log2e":
        return torch.exp2((x - top) * 1.44)
    return torch.exp(s.step(x - top))


def normaliser(s: Tuned, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's maximum, and the sum of its exponentials relative to that."""
    if s.fault == "padding-lanes-zero":
        x = F.pad(x, (0, -x.shape[-1] % VECTOR))
    if s.form != "online" and s.fault != "sum-not-rescaled":
        top = x.amax(-1, keepdim=True)
        return top, s.step(s.sum(s.step(shifted_exp(s, x, top))))
    top, total = torch.tensor(-math.inf), torch.zeros(())
    for block in x.split(WARP, -1):
        previous, top = top, torch.maximum(top, block.amax(-1, keepdim=True))
        rescale = 1 if s.fault == "sum-not-rescaled" else torch.exp(previous - top)
        total = total * rescale + s.sum(torch.exp(block - top))
    return top, s.step(total)


def softmax(s: Tuned, x: Tensor) -> Tensor:
    top, total = normaliser(s, x)
    return s.divide(s.step(shifted_exp(s, x, top)), total)


def logsumexp(s: Tuned, x: Tensor) -> Tensor:
    top, total = normaliser(s, x)
    return top + s.step(torch.log(total))


def log_softmax(s: Tuned, x: Tensor) -> Tensor:
    top, total = normaliser(s, x)
    return s.step(x - top) - s.step(torch.log(total))


def mean_op(name: str, shape: tuple[int, ...], axis: int) -> Op:
    def kernel(s: Tuned, x: Tensor) -> Tensor:
        return s.mean(x.movedim(axis, -1))[..., 0]

    faults, forms = ("padded-count",), ("reciprocal",)
    return Op(name, lambda x: x.mean(axis), kernel, shaped(shape), faults, adds="terms", forms=forms)


def var_op(name: str, shape: tuple[int, ...], correction: int) -> Op:
    return Op(
        name,
        lambda x: x.var(-1, correction=correction, keepdim=True),
        lambda s, x: moments(s, x, correction)[1],
        shaped(shape),
        ("wrong-correction", "padding-lanes-centred"),
        adds="terms",
        forms=("welford", "reciprocal"),
        unstable=("one-pass",),
    )


def softmax_op(name: str, shape: tuple[int, ...], axis: int = -1) -> Op:
    operator = name.partition("/")[0]
    kernel = {"softmax": softmax, "log_softmax": log_softmax, "logsumexp": logsumexp}[operator]
    options = {"keepdim": True} if operator == "logsumexp" else {}
    return Op(
        name,
        lambda x: getattr(torch, operator)(x, axis, **options),
        lambda s, x: kernel(s, x.movedim(axis, -1)).movedim(-1, axis),
        shaped(shape),
        ("padding-lanes-zero", "sum-not-rescaled", "short-log2e"),
        adds="terms",
        forms=("online", "exp2", "exp2-folded", "reciprocal"),
    )


def cumsum_op(name: str, shape: tuple[int, ...]) -> Op:
    faults = "carry-not-accumulated", "exclusive"
    return Op(name, lambda x: x.cumsum(-1), cumsum, shaped(shape), faults, adds="terms")


OPS = [
    mean_op("mean/rows", (37, 1003), -1),
    mean_op("mean/columns", (301, 5, 9), 0),
    mean_op("mean/scalar", (4099,), 0),
    var_op("var/unbiased", (41, 75), 1),
    var_op("var/long-rows", (9, 1100), 0),
    Op(
        "norm/rows",
        lambda x: torch.linalg.vector_norm(x, dim=-1, keepdim=True),
        norm,
        shaped((29, 771)),
        ("padding-lanes-stale",),
        adds="terms",
    ),
    cumsum_op("cumsum/rows", (11, 333)),
    cumsum_op("cumsum/one-row", (1, 2500)),
    softmax_op("softmax/rows", (3, 7, 197)),
    softmax_op("softmax/one-row", (1, 5003)),
    softmax_op("softmax/columns", (5, 61), axis=0),
    softmax_op("log_softmax/rows", (13, 1001)),
    softmax_op("logsumexp/rows", (45, 259)),
]
