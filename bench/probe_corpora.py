"""The kernels of the verdict corpora, as black boxes for `probe`.

A fault counts if the corpus's own rule finds it observable on any of its kinds of data. One that changes
nothing at an operator's sizes, such as a truncating store in float32, does not.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace

import corpus
import gpu_corpus
import torch
import wide_corpus
from families.op import DATA, DTYPES, Op, cast, right_styles
from families.style import STORE_FAULTS, SUM_FAULTS, Tuned
from kernels import Style
from probe_case import Subject
from torch import Tensor

SHAPES = {
    "linear": ("m k", "n k", "n"),
    "int4_linear": ("m k", "n k", "n k/64", "n k/64"),
    "conv2d": ("b c h w", "o c 3 3"),
    "sum": ("m k",),
    "softmax": ("m k",),
    "layer_norm": ("m k", "k", "k"),
    "attention": ("1 h n d", "1 h n d", "1 h n d"),
    "gelu": ("m n",),
    "gated_block": ("m d", "f d", "f d", "d f"),
}


def boxed(program: Callable[..., Tensor], style: Style) -> Callable[..., Tensor]:
    return lambda *inputs: style.store(program(style, *cast(inputs, torch.float32)))


def is_observable(op: Op, style: Style) -> bool:
    twin = boxed(op.kernel, type(style)(style.dtype))
    for data in DATA.values():
        inputs = cast(op.inputs(data), style.dtype)
        exact = op.fn(*cast(inputs, torch.float64))
        if exact.to(style.dtype).isfinite().all() and corpus.observable(
            boxed(op.kernel, style)(*inputs), twin(*inputs), exact
        ):
            return True
    return False


def subjects_of(
    op: Op,
    dtype: torch.dtype,
    right: dict[str, Style],
    faults: list[str],
    shapes: tuple[str, ...] | None = None,
) -> Iterator[Subject]:
    examples = cast(op.inputs(torch.randn), dtype)
    stem = f"{op.name}/{str(dtype).removeprefix('torch.')}"
    if op.eager or dtype == torch.float32:
        yield Subject(f"{stem}/pytorch", "right", op.fn, op.fn, examples, shapes)
    for name, style in right.items():
        yield Subject(f"{stem}/{name}", "right", boxed(op.kernel, style), op.fn, examples, shapes)
    for fault in faults:
        style = replace(right["fused"], fault=fault)
        if is_observable(op, style):
            yield Subject(f"{stem}/{fault}", "faulty", boxed(op.kernel, style), op.fn, examples, shapes)


def open_corpus(seed: int, text: str) -> Iterator[Subject]:
    """With named sizes."""
    for name, family in corpus.FAMILIES.items():
        op = Op(name, family.fn, family.kernel, lambda data, f=family: f.inputs(data, f.sizes[0]))
        for dtype in DTYPES if text.partition("/")[0] in name else ():
            torch.manual_seed(seed)
            right = {"fused": Style(dtype), "rounded-steps": Style(dtype, round_steps=True)}
            faults = [*family.faults, "truncating-store", "last-element-unwritten"]
            yield from subjects_of(op, dtype, right, faults, SHAPES[name])


def held_out(seed: int, text: str) -> Iterator[Subject]:
    """At fixed sizes. The seed picks one dtype for each operator, and two right styles beside `fused`."""
    for op in (*gpu_corpus.OPS, *wide_corpus.OPS):
        if text.partition("/")[0] not in op.name:
            continue
        rng = random.Random(f"{op.name}/{seed}")
        torch.manual_seed(seed)
        dtype = DTYPES[(random.Random(op.name).randrange(3) + seed) % 3]
        others = list(right_styles(op, dtype, rng).items())
        right = {"fused": Tuned(dtype), **dict(rng.sample(others, min(2, len(others))))}
        faults = [*op.faults, rng.choice(STORE_FAULTS), *([rng.choice(SUM_FAULTS)] if op.adds else [])]
        yield from subjects_of(op, dtype, right, faults)
