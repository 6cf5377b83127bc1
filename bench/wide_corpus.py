"""A held-out corpus of pooling, resampling, indexing, losses, recurrent cells and backward passes."""

from collections.abc import Iterator

from case import Case
from families import backward, batch_norm, cells, indexing, losses, pooling, resampling
from families.op import generate

FAMILIES = pooling, resampling, indexing, batch_norm, losses, cells, backward
OPS = [op for family in FAMILIES for op in family.OPS]


def cases(seed: int = 0) -> Iterator[Case]:
    return generate(OPS, seed, draws=2)
