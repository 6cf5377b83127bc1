"""Turn an operator and its emulated kernel into labelled cases."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import corpus
import torch
from case import Case, Label
from corpus import observable
from torch import Tensor

from families.style import ORDERS, STORE_FAULTS, SUM_FAULTS, Tuned

Fn = Callable[..., Tensor]
Inputs = tuple[Tensor, ...]
Output = tuple[str, Label, Tensor]

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
CHUNKS = (1, 4, 16, 64)

DATA: dict[str, Fn] = corpus.DATA | {
    "sparse": lambda *shape: torch.randn(*shape) * (torch.rand(*shape) < 0.1),
    "heavy-tailed": lambda *shape: torch.randn(*shape) * torch.randn(*shape).exp(),
    "relu": lambda *shape: torch.randn(*shape).relu(),
    "integers": lambda *shape: torch.randint(-4, 5, shape).float(),
    "uneven-rows": lambda *shape: torch.randn(*shape) * 10 ** (4 * torch.rand(*shape[:-1], 1) - 3),
    "large": lambda *shape: 100 * torch.randn(*shape),
    "far-offset": lambda *shape: 30 + torch.randn(*shape),
}


@dataclass(frozen=True)
class Op:
    """One operator at one shape. `kernel(style, *inputs)` is a float32 program for `fn(*inputs)`."""

    name: str
    fn: Fn
    kernel: Fn
    inputs: Callable[[Fn], Inputs]
    faults: tuple[str, ...] = ()
    _: KW_ONLY
    adds: Literal["", "terms", "products"] = ""  # what the kernel sums; only products can use TF32
    forms: tuple[str, ...] = ()  # other right formulas
    unstable: tuple[str, ...] = ()  # formulas that are equal on paper and lose digits
    eager: bool = True  # whether PyTorch's 16-bit CPU kernels are known to sum in float32


def shaped(*shapes: tuple[int, ...]) -> Callable[[Fn], Inputs]:
    """Inputs that are all drawn from the data under test."""
    return lambda data: tuple(data(*shape) for shape in shapes)


def cast(inputs: Inputs, dtype: torch.dtype) -> Inputs:
    return tuple(x.to(dtype) if x.is_floating_point() else x for x in inputs)


def right_styles(op: Op, dtype: torch.dtype, rng: random.Random) -> dict[str, Tuned]:
    styles = {"rounded-steps": Tuned(dtype, round_steps=True)}
    styles |= {form: Tuned(dtype, form=form) for form in op.forms}
    if op.adds:
        styles |= {order: Tuned(dtype, order=order) for order in ORDERS}
    if op.forms and dtype != torch.float32:
        form = rng.choice(op.forms)
        styles[f"{form}-rounded-steps"] = Tuned(dtype, round_steps=True, form=form)
    return styles


def imprecise_styles(op: Op, dtype: torch.dtype, rng: random.Random) -> dict[str, Tuned]:
    styles = {form: Tuned(dtype, form=form) for form in op.unstable}
    if dtype == torch.float32 and op.adds == "products":
        styles["tf32"] = Tuned(dtype, narrow_sums=True)
    if dtype != torch.float32 and op.adds:
        styles |= {f"narrow-sums-{n}": Tuned(dtype, chunk=n, narrow_sums=True) for n in rng.sample(CHUNKS, 2)}
    return styles


def outputs(op: Op, inputs: Inputs, dtype: torch.dtype, rng: random.Random) -> Iterator[Output]:
    def run(style: Tuned) -> Tensor:
        return style.store(op.kernel(style, *cast(inputs, torch.float32)))

    twin, exact = run(Tuned(dtype)), op.fn(*cast(inputs, torch.float64))
    if not exact.to(dtype).isfinite().all():
        return  # `observable` cannot compare infinite errors

    right, overflowed = {"fused": twin}, {}
    for name, style in right_styles(op, dtype, rng).items():
        actual = run(style)
        (overflowed if style.overflows else right)[name] = actual
    if op.eager or dtype == torch.float32:
        actual = op.fn(*inputs)
        # PyTorch's intermediates are out of sight, so distrust it wherever an emulation's overflowed.
        if actual.isfinite().all() and not (overflowed and observable(actual, twin, exact)):
            right = {"pytorch": actual} | right
    yield from ((name, "right", actual) for name, actual in right.items())

    def beyond_right_kernels(actual: Tensor) -> bool:
        return all(observable(actual, other, exact) for other in right.values())

    # A short narrow sum is no more than a rounded step, which is allowed.
    imprecise = {f"{name}-overflow": actual for name, actual in overflowed.items()}
    imprecise |= {name: run(style) for name, style in imprecise_styles(op, dtype, rng).items()}
    yield from ((name, "imprecise", x) for name, x in imprecise.items() if beyond_right_kernels(x))

    # One fault of each generic kind, lest they outnumber those of the operator.
    for fault in (*op.faults, rng.choice(STORE_FAULTS), *([rng.choice(SUM_FAULTS)] if op.adds else [])):
        actual = run(Tuned(dtype, fault=fault))
        # In float32 a fault that the inputs hide can still reorder roundings, and exceed the twin by luck.
        if beyond_right_kernels(actual) if dtype == torch.float32 else observable(actual, twin, exact):
            yield fault, "faulty", actual


def generate(ops: Iterable[Op], seed: int, draws: int) -> Iterator[Case]:
    """Cases for `draws` kinds of data in each dtype. Kernels that return the same bits count once."""
    for op in ops:
        rng = random.Random(f"{op.name}/{seed}")  # so that adding an operator changes no other's cases
        for dtype in DTYPES:
            kinds = rng.sample(list(DATA), draws)
            if op.unstable and dtype == torch.float32 and "far-offset" not in kinds:
                kinds.append("far-offset")  # where cancellation shows
            for kind in kinds:
                torch.manual_seed(rng.getrandbits(32))
                inputs = cast(op.inputs(DATA[kind]), dtype)
                stem = f"{op.name}/{str(dtype).removeprefix('torch.')}/{kind}"
                seen: list[Tensor] = []
                for kernel, label, actual in outputs(op, inputs, dtype, rng):
                    if not any(torch.equal(actual, other) for other in seen):
                        seen.append(actual)
                        yield Case(f"{stem}/{kernel}", label, op.fn, inputs, actual)
