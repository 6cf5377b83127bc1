"""A corpus of real outputs: Inductor, ONNX Runtime, JAX and MLX on the CPU.

A label belongs to a kernel: a backend, an operator and a dtype. It is decided on other inputs than the scored
ones, and without roundoff. A kernel is right unless an experiment shows that it is imprecise:

16-bit sums        With sums of 32768 near-equal terms, its mean error is over 8 epsilons and 8 times that of
                   the store. A rounded step costs less than one at any length, while a 16-bit sum stalls or
                   overflows. Or it only adds, and errs on small integers, which float32 adds exactly.
one-pass variance  In float32, on data whose mean is 3000 deviations, it is off by more than 2%. Two passes
                   lose about 0.1% there, and E[x^2] - E[x]^2 loses everything.
log of a sum       Its float32 log1p of data near 1e-7 is off by more than 2%, as log(1 + x) is.

Inductor is not tried with long sums, which would double the compiles: the code that it generates computes in
float32. A kernel whose imprecision the experiments miss stays labelled right, and counts against roundoff.
An imprecise kernel's output counts where its error is observable beside PyTorch's. Rounded steps alone can
cause that much, so the imprecise outputs that are missed are an upper bound.

`python backend_corpus.py` lists the imprecise kernels. Set BACKENDS=jax,mlx to run only some.
"""

import os
import random
from collections.abc import Iterator
from functools import cache
from itertools import product

import torch
from case import Case
from corpus import DATA, observable
from families.op import DTYPES, Fn, cast
from real.backends import BACKENDS, Work
from real.operators import OPERATORS, Operator

LENGTH, LONG = 520, 32768
SUMS_LIMIT, CANCELLING_LIMIT = 8, 0.02
ONLY_ADD = "sum", "scatter_add"
DRAWS = 3
CHOSEN = os.environ.get("BACKENDS", ",".join(BACKENDS)).split(",")


def drawn(data: Fn, weights: Fn, length: int, dtype: torch.dtype, seed: int) -> Work:
    torch.manual_seed(seed)
    return {op: cast(op.inputs(data, weights, length), dtype) for op in OPERATORS}


def relative_errors(backend: str, work: Work) -> dict[Operator, tuple[float, float]]:
    """Each output's, and that of the exact result when it is stored."""
    errors = {}
    for op, actual in BACKENDS[backend](work).items():
        exact = op.fn(*cast(work[op], torch.float64))
        norms = ((output - exact).norm() / exact.norm() for output in (actual, exact.to(actual.dtype)))
        errors[op] = tuple(norm.nan_to_num(torch.inf, torch.inf).item() for norm in norms)
    return errors


@cache
def with_16_bit_sums(backend: str, dtype: torch.dtype) -> set[Operator]:
    def two_values(*shape: int) -> torch.Tensor:
        return torch.where(torch.rand(shape) < 0.5, 0.1, 0.7)

    if dtype == torch.float32:
        return set()
    integers = drawn(lambda *shape: torch.randint(0, 16, shape).float(), torch.randn, LENGTH, dtype, 0)
    errors = relative_errors(backend, integers)
    found = {op for op, (error, least) in errors.items() if op.name.endswith(ONLY_ADD) and error > least}
    if backend != "inductor":
        errors = relative_errors(backend, drawn(two_values, two_values, LONG, dtype, 0))
        epsilon = torch.finfo(dtype).eps
        found |= {op for op, (error, least) in errors.items() if error > SUMS_LIMIT * max(epsilon, least)}
    return found


@cache
def cancelling(backend: str, mean: float, deviation: float, *names: str) -> set[Operator]:
    work = drawn(lambda *shape: mean + deviation * torch.randn(shape), torch.randn, LENGTH, torch.float32, 0)
    errors = relative_errors(backend, work)
    return {op for op, (error, _) in errors.items() if op.name.endswith(names) and error > CANCELLING_LIMIT}


def flaw(backend: str, op: Operator, dtype: torch.dtype) -> str:
    flawed = {
        "16-bit-sums": with_16_bit_sums(backend, dtype),
        "one-pass-variance": cancelling(backend, 3000, 1, "_norm", "var"),
        "log-of-a-sum": cancelling(backend, 0, 1e-7, "log1p"),
    }
    return next((name for name, ops in flawed.items() if op in ops), "")


def cases(seed: int = 0) -> Iterator[Case]:
    rng = random.Random(seed)
    for dtype in DTYPES:
        for kind in rng.sample(list(DATA), DRAWS):
            work = drawn(DATA[kind], torch.randn, LENGTH, dtype, rng.getrandbits(32))
            for backend in CHOSEN:
                for op, actual in BACKENDS[backend](work).items():
                    name = f"{op.name}/{str(dtype).removeprefix('torch.')}/{kind}/{backend}"
                    inputs = work[op]
                    if not (found := flaw(backend, op, dtype)):
                        yield Case(name, "right", op.fn, inputs, actual)
                    elif observable(actual, op.fn(*inputs), op.fn(*cast(inputs, torch.float64))):
                        yield Case(f"{name}-{found}", "imprecise", op.fn, inputs, actual)


if __name__ == "__main__":
    for backend, op, dtype in product(CHOSEN, OPERATORS, DTYPES):
        if found := flaw(backend, op, dtype):
            print(f"{backend:14}{op.name:28}{dtype!s:16}{found}")
