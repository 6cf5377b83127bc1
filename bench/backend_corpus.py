"""A corpus of real outputs: Inductor, ONNX Runtime, JAX and MLX on the CPU.

A label belongs to a kernel, that is a backend, an operator and a dtype. It is decided on other inputs than the
scored ones, and without roundoff. A kernel is right unless an experiment shows that it is imprecise:

16-bit sums        With sums of 32768 near-equal terms it is off by more than 8 epsilons in the mean. A rounded
                   step costs less than one at any length, while a 16-bit running sum stalls. Or it only adds,
                   and gets a sum of small integers wrong, which float32 gets right in any order.
one-pass variance  In float32, on data whose mean is 3000 deviations, it is off by more than 2%. Two passes
                   lose about 0.1% there, and E[x^2] - E[x]^2 loses everything.

Inductor is not tried with long sums, which would double the compiles: the code that it generates computes in
float32. A kernel whose imprecision the experiments miss stays labelled right, and counts against roundoff.
An imprecise kernel's output counts where its error is observable beside PyTorch's. Rounded steps alone can
cause that much, so the imprecise outputs that are missed are an upper bound.

`python backend_corpus.py` prints the experiments' results. Set BACKENDS=jax,mlx to run only some.
"""

import os
import random
from collections.abc import Iterator
from functools import cache

import torch
from case import Case
from corpus import DATA, observable
from families.op import DTYPES, Fn, cast
from real.backends import BACKENDS, Work
from real.operators import OPERATORS, Operator

LENGTH, LONG = 520, 32768
SUMS_LIMIT, VARIANCE_LIMIT = 8, 0.02
ONLY_ADD = "sum", "scatter_add"
DRAWS = 3
CHOSEN = os.environ.get("BACKENDS", ",".join(BACKENDS)).split(",")


def drawn(data: Fn, weights: Fn, length: int, dtype: torch.dtype, seed: int) -> Work:
    torch.manual_seed(seed)
    return {op: cast(op.inputs(data, weights, length), dtype) for op in OPERATORS}


def relative_errors(backend: str, work: Work) -> dict[Operator, float]:
    errors = {}
    for op, actual in BACKENDS[backend](work).items():
        exact = op.fn(*cast(work[op], torch.float64))
        errors[op] = ((actual - exact).norm() / exact.norm()).nan_to_num(torch.inf, torch.inf).item()
    return errors


@cache
def errors_of_long_sums(backend: str, dtype: torch.dtype) -> dict[Operator, float]:
    def two_values(*shape: int) -> torch.Tensor:
        return torch.where(torch.rand(shape) < 0.5, 0.1, 0.7)

    if dtype == torch.float32 or backend == "inductor":
        return {}
    errors = relative_errors(backend, drawn(two_values, two_values, LONG, dtype, 0))
    return {op: error / torch.finfo(dtype).eps for op, error in errors.items()}


@cache
def errors_far_from_zero(backend: str) -> dict[Operator, float]:
    work = drawn(lambda *shape: 3000 + torch.randn(shape), torch.randn, LENGTH, torch.float32, 0)
    return {
        op: error
        for op, error in relative_errors(backend, work).items()
        if op.name.endswith(("_norm", "var"))
    }


@cache
def wrong_on_integers(backend: str, dtype: torch.dtype) -> set[Operator]:
    work = drawn(lambda *shape: torch.randint(0, 16, shape).float(), torch.randn, LENGTH, dtype, 0)
    outputs = {op: actual for op, actual in BACKENDS[backend](work).items() if op.name.endswith(ONLY_ADD)}
    return {op for op in outputs if not outputs[op].equal(op.fn(*cast(work[op], torch.float64)).to(dtype))}


def flaw(backend: str, op: Operator, dtype: torch.dtype) -> str:
    # Softmax of a long row is subnormal in float16, which would be taken for a flaw.
    telling = torch.bfloat16 if dtype == torch.float16 and op.name.endswith("/softmax") else dtype
    if errors_of_long_sums(backend, telling).get(op, 0) > SUMS_LIMIT or op in wrong_on_integers(
        backend, dtype
    ):
        return "16-bit-sums"
    return "one-pass-variance" if errors_far_from_zero(backend).get(op, 0) > VARIANCE_LIMIT else ""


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
    print(f"{'':44}{'long sums, in epsilons':>24}{'far from zero':>15}")
    for backend in CHOSEN:
        for op in OPERATORS:
            sums = "".join(f"{errors_of_long_sums(backend, dtype).get(op, 0):12.3g}" for dtype in DTYPES[1:])
            flaws = " ".join(sorted({flaw(backend, op, dtype) for dtype in DTYPES}))
            print(f"{backend:12}{op.name:32}{sums}{errors_far_from_zero(backend).get(op, 0):15.3g}  {flaws}")
