"""Dtypes, ordered by how much they round."""

from collections.abc import Iterable

import torch


def is_rounded(dtype: torch.dtype) -> bool:
    """A cast to float8 or to an integer is part of a computation, and no rounding."""
    return dtype.is_floating_point and dtype.itemsize > 1


def is_finer(a: torch.dtype, b: torch.dtype) -> bool:
    return is_rounded(a) and is_rounded(b) and torch.finfo(a).eps < torch.finfo(b).eps


def at_most(dtype: torch.dtype, finest: torch.dtype) -> torch.dtype:
    return finest if is_finer(dtype, finest) else dtype


def coarsest(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    return max(filter(is_rounded, dtypes), key=lambda dtype: torch.finfo(dtype).eps, default=torch.float32)


def stored_dtype(values: torch.Tensor, candidates: Iterable[torch.dtype]) -> torch.dtype:
    """The dtype in which these values were made, before any `.float()`."""
    if not is_rounded(values.dtype):
        return values.dtype

    def holds_them(dtype: torch.dtype) -> bool:
        return bool(((values.to(dtype).to(values.dtype) == values) | values.isnan()).all())

    coarser = {dtype for dtype in candidates if is_finer(values.dtype, dtype)}
    return coarsest([values.dtype, *filter(holds_them, coarser)])
