"""A corpus of quantised kernels: integer, float8 and block-scaled weights, and dynamic quantisation."""

from collections.abc import Iterator

from case import Case
from families import quantized
from families.op import generate


def cases(seed: int = 0) -> Iterator[Case]:
    return generate(quantized.OPS, seed, draws=2)
