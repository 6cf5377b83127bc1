"""Time from a kernel's output to a verdict: roundoff beside the PyTorch recipes it replaces.

usage: python speed.py [--scale F ...] [--only TEXT ...] [--each]

The recipes take turns on inputs drawn anew for each round, so no cached reference can be reused.
glibc is told to keep freed memory, since page faults would otherwise dominate the recipes' times.
A failing verdict is timed on an output with one wrong element, and on one that is 2% too large.
"""

import argparse
import ctypes
import random
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import geometric_mean, median
from typing import NamedTuple

import torch
from torch import Tensor
from workloads import F32, Workload, cast, workloads

import roundoff

Fn = Callable[..., Tensor]
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
LARGE, SMALL = 1, 1 / 32


class Times(NamedTuple):
    recipe: float  # the faster one
    passing: float
    failing: float  # the slower one


def float64_reference(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    torch.testing.assert_close(actual.double(), fn(*cast(inputs, torch.float64)), atol=1e3, rtol=1)


def drift_envelope(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    wide = fn(*cast(inputs, torch.float64 if actual.dtype == F32 else F32))
    bool((actual - wide).abs().max() <= 2 * (fn(*inputs) - wide).abs().max())


def passing(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    if not (verdict := roundoff.check(actual, fn, *inputs)):
        raise SystemExit(f"roundoff rejected a right output: {verdict}")


def failing(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    if roundoff.check(actual, fn, *inputs):
        raise SystemExit("roundoff passed a wrong output")


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def with_one_wrong(actual: Tensor) -> Tensor:
    spoiled = actual.contiguous().clone()
    spoiled.view(-1)[random.randrange(actual.numel())] += actual.abs().max()
    return spoiled


def measure(work: Workload, recipes: list[Callable[..., None]], rounds: int, with_failures: bool) -> Times:
    """Drops from `recipes` one that is far slower: some 16-bit kernels take minutes on a CPU."""
    taken = defaultdict(list)
    for turn in range(rounds + 1):
        inputs = work.inputs()
        actual = work.output(inputs)
        for recipe in [*recipes, passing]:
            taken[recipe].append(seconds(recipe, actual, work.fn, *inputs))
        if turn > 0:
            recipes[:] = [
                r for r in recipes if min(taken[r]) < 5 * min(min(taken[other]) for other in recipes)
            ]
        if with_failures and turn == rounds:
            taken["one"].append(seconds(failing, with_one_wrong(actual), work.fn, *inputs))
            taken["all"].append(seconds(failing, actual * 1.02, work.fn, *inputs))
    return Times(
        min(median(taken[recipe][1:]) for recipe in recipes),
        median(taken[passing][1:]),
        max(min(taken["one"]), min(taken["all"])) if with_failures else float("nan"),
    )


def line(title: str, columns: list[list[Times]]) -> str:
    def cell(times: list[Times]) -> str:
        recipe, passed, failed = (geometric_mean(column) for column in zip(*times, strict=True))
        return f"{1e3 * recipe:10.2f}{1e3 * passed:9.2f}{recipe / passed:9.1f}{failed / passed:9.1f}"

    return f"{title:34}" + " |".join(map(cell, columns))


def keep_freed_memory() -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    libc.mallopt(M_MMAP_MAX, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, nargs="+", default=[SMALL, LARGE], help="of one axis")
    parser.add_argument("--only", nargs="+", default=[""], help="those with such a text in family or name")
    parser.add_argument("--each", action="store_true", help="show each workload, not only each family")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--passing-only", action="store_true")
    args = parser.parse_args()

    keep_freed_memory()
    torch.manual_seed(0)
    random.seed(0)
    heading = f"{'recipe ms':>10}{'check ms':>9}{'speed-up':>9}{'failing':>9}"
    print(f"{'':34}" + " |".join([heading] * len(args.scale)))
    families = defaultdict(list)
    for sizes in zip(*map(workloads, args.scale), strict=True):
        work = sizes[0]
        if not any(text in f"{work.family} {work.name}" for text in args.only):
            continue
        recipes = [float64_reference, drift_envelope]
        families[work.family].append(
            [measure(one, recipes, args.rounds, not args.passing_only) for one in sizes]
        )
        if args.each:
            title = f"  {work.name}, {str(work.dtype).removeprefix('torch.')}"
            print(line(title, [[times] for times in families[work.family][-1]]), flush=True)
    families["geometric mean"] = [row for rows in families.values() for row in rows]
    for family, rows in families.items():
        print(line(family, list(zip(*rows, strict=True))))


if __name__ == "__main__":
    main()
