"""A held-out corpus of inference operators, with kernels written the ways GPU and CPU libraries are."""

from collections.abc import Iterator

from case import Case
from families import attention, blocks, convolutions, norms, pointwise, products, reductions
from families.op import generate

FAMILIES = products, convolutions, reductions, norms, attention, pointwise, blocks
OPS = [op for family in FAMILIES for op in family.OPS]


def cases(seed: int = 0) -> Iterator[Case]:
    return generate(OPS, seed, draws=2)
