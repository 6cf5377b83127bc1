"""The orders in which real kernels add, and the slips that any of them can make."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from kernels import Style
from torch import Tensor

VECTOR = 8  # elements in one vector register
SUM_FAULTS = ("last-term-dropped", "last-term-doubled", "sum-tail-dropped")
STORE_FAULTS = ("truncating-store", "last-element-unwritten", "last-element-repeated")


def blocks(x: Tensor, size: int, fill: float = 0) -> Tensor:
    """Split the last axis into (blocks, size)."""
    return F.pad(x, (0, -x.shape[-1] % size), value=fill).unflatten(-1, (-1, size))


def running_sums(x: Tensor) -> Tensor:
    # torch.cumsum would accumulate in float64.
    return torch.from_numpy(np.cumsum(x.numpy(), -1, dtype=np.float32))


def _in_order(x: Tensor) -> Tensor:
    return running_sums(x)[..., -1]


def _pairwise(x: Tensor) -> Tensor:
    while x.shape[-1] > 1:
        pairs = blocks(x, 2)
        x = pairs[..., 0] + pairs[..., 1]
    return x[..., 0]


ORDERS: dict[str, Callable[[Tensor], Tensor]] = {
    "in-order": _in_order,
    "pairwise": _pairwise,
    "warp": lambda x: _pairwise(_in_order(blocks(x, 32).mT)),  # strided lanes, then a shuffle tree
    "split-k": lambda x: _in_order(_in_order(blocks(x, -(-x.shape[-1] // 4)))),
}


@dataclass(frozen=True)
class Tuned(Style):
    """A `Style` that also picks an order of summation and a formula. Use each for one run."""

    order: str = ""  # a key of ORDERS; empty leaves it to the library
    form: str = ""  # an algebraically equal formula
    overflows: list[torch.Size] = field(default_factory=list, init=False)  # intermediates that overflowed

    def round(self, x: Tensor) -> Tensor:
        rounded = x.to(self.dtype).float()
        if (rounded.isinf() & x.isfinite()).any():
            self.overflows.append(x.shape)
        return rounded

    def step(self, x: Tensor) -> Tensor:
        return self.round(x) if self.round_steps else x

    def carry(self, total: Tensor) -> Tensor:
        """A running sum as it is kept from one chunk to the next."""
        return total.to(self.dtype).float() if self.narrow_sums else total

    def store(self, x: Tensor) -> Tensor:
        out = super().store(x)
        if self.fault == "last-element-repeated" and out.numel() > 1:
            out.view(-1)[-1] = out.view(-1)[-2]
        return out

    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        a = self._miscount(a)
        if self.order:
            return ORDERS[self.order](a[..., :, None, :] * b.mT[..., None, :, :])
        return Style(self.dtype, chunk=self.chunk, narrow_sums=self.narrow_sums).dot(a, b)

    def sum(self, x: Tensor) -> Tensor:
        x = self._miscount(x)
        if self.order:
            return ORDERS[self.order](x)[..., None]
        if not self.chunk:
            return x.sum(-1, keepdim=True)
        total = torch.zeros(())
        for part in blocks(x, self.chunk).sum(-1).unbind(-1):
            total = self.carry(total + part)
        return total[..., None]

    def divide(self, x: Tensor, by: Tensor | int) -> Tensor:
        return x * (1 / torch.as_tensor(by).float()) if self.form == "reciprocal" else x / by

    def mean(self, x: Tensor) -> Tensor:
        n = x.shape[-1]
        return self.divide(self.sum(x), n + -n % VECTOR if self.fault == "padded-count" else n)

    def _miscount(self, terms: Tensor) -> Tensor:
        if self.fault not in SUM_FAULTS:
            return terms
        n = terms.shape[-1]
        times = torch.ones(n)
        first = n - n % VECTOR if self.fault == "sum-tail-dropped" else n - 1
        times[first:] = 2 if self.fault == "last-term-doubled" else 0
        return terms * times
