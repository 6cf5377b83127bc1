"""The memory that one check adds, beside its bound: 64 MB plus twice the inputs and the output.

usage: python memory.py [--tokens N]

Each workload runs in a process of its own. Linux only: it reads and resets the peak in /proc.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
import torch.nn.functional as F

import roundoff

WORKLOADS = {
    "attention": lambda n: (F.scaled_dot_product_attention, [(1, 2, n, 64)] * 3),
    "softmax": lambda n: (lambda x: x.softmax(-1), [(n, 4096)]),
    "linear": lambda n: (F.linear, [(n, 1024), (1024, 1024)]),
}


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name: str, tokens: int, spoil: bool) -> str:
    fn, shapes = WORKLOADS[name](tokens)
    inputs = [torch.randn(shape, dtype=torch.bfloat16) for shape in shapes]
    actual = fn(*inputs)
    if spoil:
        actual[..., -1] = 1
    roundoff.check(inputs[0][..., :1], lambda x: x[..., :1], inputs[0])  # the imports are not the check's
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    kind = roundoff.check(actual, fn, *inputs).kind
    bound = 64 + 2 * sum(x.nbytes for x in (*inputs, actual)) / 2**20
    return f"{name:12}{kind:10}{megabytes('VmHWM') - before:8.0f}{bound:8.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=16384)
    tokens = parser.parse_args().tokens
    print(f"{'MB':22}{'added':>8}{'bound':>8}")
    for name in WORKLOADS:
        for spoil in (False, True):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(measure, name, tokens, spoil).result(), flush=True)


if __name__ == "__main__":
    main()
