"""Time from a kernel's output to a verdict: roundoff beside the PyTorch recipes it replaces.

usage: python speed.py [--scale F] [--only TEXT] [--peers-only]

The recipes take turns on inputs drawn anew for each round, so no cached reference can be reused.
glibc is told to keep freed memory, since page faults would otherwise dominate the recipes' times.
"""

import argparse
import ctypes
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import torch
import torch.nn.functional as F
from corpus import gated_block, int4_linear, weight
from torch import Tensor, randn

Fn = Callable[..., Tensor]
Recipe = Callable[..., None]
BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ROUNDS = 7


def workloads(scale: float) -> Iterator[tuple[str, torch.dtype, Fn, tuple[Tensor, ...]]]:
    def n(size: int) -> int:
        return round(size * scale)

    yield "tiny mm", BF16, torch.mm, (randn(3, 4), randn(4, 5))
    yield "add", BF16, torch.add, (randn(n(2048), 2048), randn(n(2048), 2048))
    yield "gelu", F16, F.gelu, (randn(n(2048), 2048),)
    yield "softmax", BF16, lambda x: x.softmax(-1), (randn(n(2048), 2048),)
    yield "layer_norm", F16, lambda x: F.layer_norm(x, (2048,)), (randn(n(2048), 2048),)
    yield "linear bf16", BF16, F.linear, (randn(n(512), 2048), weight(2048, 2048))
    yield "linear f32", F32, F.linear, (randn(n(512), 2048), weight(2048, 2048))
    codes = torch.randint(0, 16, (96, 14336), dtype=torch.int8)
    int4 = randn(n(512), 14336), codes, torch.rand(96, 112), torch.rand(96, 112)
    yield "int4 linear", BF16, int4_linear, int4
    yield "conv1d", BF16, F.conv1d, (randn(2, 80, n(3000)), weight(384, 80, 3))
    volume = randn(1, 16, n(16), 16, 16), weight(16, 16, 3, 3, 3)
    yield "conv_transpose3d", F16, F.conv_transpose3d, volume
    qkv = tuple(randn(1, 8, n(1024), 64) for _ in range(3))
    yield "attention", BF16, F.scaled_dot_product_attention, qkv
    block = randn(n(256), 512), weight(1024, 512), weight(1024, 512), weight(512, 1024)
    yield "gated block", BF16, gated_block, block


def cast(inputs: tuple[Tensor, ...], dtype: torch.dtype) -> tuple[Tensor, ...]:
    return tuple(x.to(dtype) if x.is_floating_point() else x for x in inputs)


def same_dtype(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    with suppress(AssertionError):
        torch.testing.assert_close(actual, fn(*inputs))


def float64_reference(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    torch.testing.assert_close(actual.double(), fn(*cast(inputs, torch.float64)), atol=1e3, rtol=1)


def drift_envelope(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    wide = fn(*cast(inputs, torch.float64 if actual.dtype == F32 else F32))
    bool((actual - wide).abs().max() <= 2 * (fn(*inputs) - wide).abs().max())


def roundoff_check(actual: Tensor, fn: Fn, *inputs: Tensor) -> None:
    import roundoff

    if not roundoff.check(actual, fn, *inputs):
        raise SystemExit("roundoff rejected a right output")


def require_every_element_judged(actual: Tensor, fn: Fn, inputs: tuple[Tensor, ...]) -> None:
    import roundoff

    spoiled = actual.contiguous().clone()
    spoiled.view(-1)[random.randrange(actual.numel())] += actual.abs().max()
    if roundoff.check(spoiled, fn, *inputs):
        raise SystemExit("roundoff passed an output with one wrong element")


def median_seconds(
    recipes: list[Recipe], dtype: torch.dtype, fn: Fn, drawn: tuple[Tensor, ...]
) -> list[float]:
    times: list[list[float]] = [[] for _ in recipes]
    for _ in range(ROUNDS):
        inputs = cast(
            tuple(x.flatten().roll(random.randrange(x.numel())).view(x.shape) for x in drawn), dtype
        )
        # Single operators as a fused float32 kernel gives them; the others with rounded steps.
        stepwise = fn in (gated_block, int4_linear, F.scaled_dot_product_attention)
        actual = fn(*inputs) if stepwise else fn(*cast(inputs, F32)).to(dtype)
        for recipe, taken in zip(recipes, times, strict=True):
            start = time.perf_counter()
            recipe(actual, fn, *inputs)
            taken.append(time.perf_counter() - start)
    if roundoff_check in recipes:
        require_every_element_judged(actual, fn, inputs)
    return [statistics.median(taken[1:]) for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiply one axis of each workload")
    parser.add_argument("--only", default="", help="run the workloads whose name has this text")
    parser.add_argument("--peers-only", action="store_true")
    args = parser.parse_args()

    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    libc.mallopt(M_MMAP_MAX, 0)
    torch.manual_seed(0)
    recipes: list[Recipe] = [same_dtype, float64_reference, drift_envelope]
    if not args.peers_only:
        recipes.append(roundoff_check)
    print(f"{'ms':18}" + "".join(f"{recipe.__name__:>19}" for recipe in recipes))
    speedups = []
    for name, dtype, fn, drawn in workloads(args.scale):
        if args.only not in name:
            continue
        times = median_seconds(recipes, dtype, fn, drawn)
        print(f"{name:18}" + "".join(f"{1e3 * t:19.3f}" for t in times), flush=True)
        if not args.peers_only and not name.startswith("tiny"):
            speedups.append(min(times[1:3]) / times[3])
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(f"speed-up on the faster wide-reference recipe: geomean {mean:.2f} worst {min(speedups):.2f}")


if __name__ == "__main__":
    main()
