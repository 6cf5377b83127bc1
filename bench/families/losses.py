"""Loss functions."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Fn, Inputs, Op, shaped
from families.reductions import log_softmax
from families.style import Tuned

IGNORED = -100
DELTA = 0.5


def reduce(s: Tuned, terms: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return terms
    terms = s.step(terms).flatten()
    if reduction == "sum":
        return s.sum(terms)[0]
    return s.sum(terms)[0] / (len(terms) - 1) if s.fault == "n-minus-one" else s.mean(terms)[0]


def cross_entropy(s: Tuned, x: Tensor, target: Tensor, *, reduction: str, label_smoothing: float) -> Tensor:
    counted = torch.ones_like(target).bool() if s.fault == "ignored-as-class-zero" else target != IGNORED
    logs = s.step(log_softmax(s, x))
    loss = -logs.gather(1, target.clamp(min=0)[:, None])
    if label_smoothing:
        kept = 1 if s.fault == "target-not-discounted" else 1 - label_smoothing
        loss = s.step(kept * loss) - s.step(label_smoothing * s.step(s.mean(logs)))
    loss = loss[:, 0] * counted
    return reduce(
        s, loss if reduction == "none" or s.fault == "ignored-counted" else loss[counted], reduction
    )


def cross_entropy_op(name: str, rows: int, classes: int, *faults: str, smoothing: float = 0) -> Op:
    def inputs(data: Fn) -> Inputs:
        return data(rows, classes), torch.randint(classes, (rows,)).masked_fill(
            torch.arange(rows) % 7 == 3, IGNORED
        )

    reduction = name.partition("-")[0]
    options = {"reduction": reduction, "label_smoothing": smoothing}
    return Op(
        f"cross_entropy/{name}",
        partial(F.cross_entropy, **options),
        partial(cross_entropy, **options),
        inputs,
        ("ignored-as-class-zero", "padding-lanes-zero", *faults),
        adds="terms",
        forms=("online", "exp2"),
        eager=reduction == "none",  # nll_loss reduces in the dtype
    )


def squared(s: Tuned, x: Tensor, y: Tensor) -> Tensor:
    return s.step(x - y).square() * (0.5 if s.fault == "halved" else 1)


def absolute(s: Tuned, x: Tensor, y: Tensor) -> Tensor:
    return (x - y).abs()


def huber(s: Tuned, x: Tensor, y: Tensor) -> Tensor:
    d = s.step(x - y).abs()
    far = DELTA * s.step(d - 0.5 * (1 if s.fault == "unit-offset" else DELTA))
    return torch.where(d < (1 if s.fault == "unit-threshold" else DELTA), 0.5 * d * d, far)


def binary_cross_entropy(s: Tuned, x: Tensor, y: Tensor) -> Tensor:
    if s.fault == "logits-clamped":
        x = x.clamp(-4, 4)
    if s.fault == "targets-hardened":
        y = y.round()
    return s.step(x.relu() - s.step(x * y)) + s.step(torch.log1p(s.step(torch.exp(-x.abs()))))


def divergence(s: Tuned, log_q: Tensor, p: Tensor) -> Tensor:
    log_p = torch.log(p + 1e-3) if s.fault == "stray-eps" else torch.log(p)
    return p * s.step(s.step(log_p) - log_q)


def pair_op(name: str, fn: Fn, terms: Fn, inputs: Callable[[Fn], Inputs], *faults: str) -> Op:
    reduction = name.partition("/")[2]
    return Op(
        name,
        partial(fn, reduction=reduction),
        lambda s, x, y: reduce(s, terms(s, x, y), reduction),
        inputs,
        faults,
        adds="" if reduction == "none" else "terms",
    )


def logits_and_targets(data: Fn) -> Inputs:
    return data(15, 61), torch.rand(15, 61)


def distributions(data: Fn) -> Inputs:
    return data(9, 43).log_softmax(-1), torch.randn(9, 43).softmax(-1)


HUBER, BCE = partial(F.huber_loss, delta=DELTA), F.binary_cross_entropy_with_logits
HUBER_FAULTS, BCE_FAULTS = ("unit-offset", "unit-threshold"), ("logits-clamped", "targets-hardened")

OPS = [
    cross_entropy_op("none", 33, 1003, "sum-not-rescaled"),
    cross_entropy_op("mean", 130, 10, "ignored-counted", "n-minus-one"),
    cross_entropy_op("none-smoothed", 19, 101, "target-not-discounted", smoothing=0.1),
    pair_op("mse/mean", F.mse_loss, squared, shaped((7, 53), (7, 53)), "halved", "n-minus-one"),
    pair_op("l1/sum", F.l1_loss, absolute, shaped((501,), (501,))),
    pair_op("huber/none", HUBER, huber, shaped((9, 77), (9, 77)), *HUBER_FAULTS),
    pair_op("huber/mean", HUBER, huber, shaped((99,), (99,)), "padded-count", *HUBER_FAULTS),
    pair_op("bce_with_logits/none", BCE, binary_cross_entropy, logits_and_targets, *BCE_FAULTS),
    pair_op("bce_with_logits/mean", BCE, binary_cross_entropy, logits_and_targets, *BCE_FAULTS),
    pair_op("kl_div/sum", F.kl_div, divergence, distributions, "stray-eps"),
]
