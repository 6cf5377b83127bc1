"""Activations, arithmetic chains and rotary embeddings."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Fn, Inputs, Op, shaped
from families.reductions import LOG2E
from families.style import Tuned


def exp(s: Tuned, x: Tensor) -> Tensor:
    if s.fault == "short-log2e":
        return torch.exp2(x * 1.44)
    return torch.exp2(x * LOG2E) if s.form == "exp2" else torch.exp(x)


def sigmoid(s: Tuned, x: Tensor) -> Tensor:
    if s.fault == "hard-form":
        return F.hardsigmoid(x)
    if s.fault == "input-clamped":
        x = x.clamp(-5, 5)
    return 1 / s.step(1 + s.step(exp(s, -x)))


def tanh(s: Tuned, x: Tensor) -> Tensor:
    if s.fault == "pade-form":
        return (x * (27 + x * x) / (27 + 9 * x * x)).clamp(-1, 1)
    if s.fault == "input-clamped":
        x = x.clamp(-3, 3)
    return 1 - 2 / (torch.exp(2 * x) + 1) if s.form == "via-exp" else torch.tanh(x)


def silu(s: Tuned, x: Tensor) -> Tensor:
    return x * s.step(sigmoid(s, x))


def tanh_gelu(s: Tuned, x: Tensor) -> Tensor:
    if s.fault == "erf-form":
        return F.gelu(x)
    cubic = 0.044 if s.fault == "short-cubic" else 0.044715
    slope = 0.8 if s.fault == "short-slope" else math.sqrt(2 / math.pi)
    inner = s.step(slope * s.step(x + s.step(cubic * s.step(x * x * x))))
    if s.form == "via-sigmoid":
        return x * s.step(torch.sigmoid(2 * inner))
    return s.step(0.5 * x) * s.step(1 + s.step(tanh(s, inner)))


def softplus(s: Tuned, x: Tensor) -> Tensor:
    if s.form == "symmetric":
        return x.relu() + s.step(torch.log1p(s.step(torch.exp(-x.abs()))))
    limit = 3 if s.fault == "low-threshold" else 20
    return torch.where(x > limit, x, torch.log1p(s.step(exp(s, x.clamp(max=limit)))))


def elu(s: Tuned, x: Tensor) -> Tensor:
    alpha = 1 if s.fault == "alpha-ignored" else 1.3
    edge = -0.1 if s.fault == "late-switch" else 0
    return torch.where(x > edge, x, alpha * s.step(torch.expm1(x.clamp(max=0))))


def hardswish(s: Tuned, x: Tensor) -> Tensor:
    gate = s.step(x + 3).clamp(0, math.inf if s.fault == "upper-clamp-missing" else 6)
    return x * gate * 0.167 if s.fault == "short-sixth" else s.divide(s.step(x * gate), 6)


def mish(s: Tuned, x: Tensor) -> Tensor:
    return x * s.step(tanh(s, s.step(softplus(s, x))))


def stale_tail(s: Tuned, x: Tensor) -> Tensor:
    return torch.cat([x[..., :-1], x[..., -2:-1]], -1) if s.fault == "last-load-clamped" else x


def multiply_add(s: Tuned, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    b = stale_tail(s, b)
    return (a.double() * b + c).float() if s.form == "fma" else s.step(a * b) + c


def squares_ratio(s: Tuned, a: Tensor, b: Tensor) -> Tensor:
    top = s.step(s.step(a - b) * s.step(a + stale_tail(s, b)))
    return s.divide(top, s.step((b if s.fault == "abs-missing" else b.abs()) + 0.5))


def adam_update(s: Tuned, p: Tensor, m: Tensor, v: Tensor) -> Tensor:
    root = (v + 1e-3).sqrt() if s.fault == "eps-inside-root" else s.step(s.step(v.sqrt()) + 1e-3)
    decay = 1 if s.fault == "decay-missing" else 0.99
    return s.step(decay * p) - s.step(s.divide(s.step(0.1 * m), root))


def rotate_half(x: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def rope(s: Tuned, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    turned = rotate_half(x)
    if s.fault == "pairs-interleaved":
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    if s.fault == "last-position-stale":
        cos, sin = (torch.cat([t[:-1], t[-2:-1]]) for t in (cos, sin))
    if s.fault == "last-frequency-unrotated":
        sin = F.pad(sin[:, :-1], (0, 1))
    return multiply_add(s, x, cos, s.step(turned * sin))


def rope_op(name: str, positions: range, d: int, *faults: str) -> Op:
    def inputs(data: Fn) -> Inputs:
        angles = torch.tensor(positions)[:, None] * 1e4 ** (-torch.arange(0, d, 2) / d).repeat(2)
        return data(3, len(positions), d), angles.cos(), angles.sin()

    faults = ("pairs-interleaved", "last-frequency-unrotated", *faults)
    return Op(name, lambda x, cos, sin: x * cos + rotate_half(x) * sin, rope, inputs, faults, forms=("fma",))


def activation(name: str, fn: Fn, kernel: Fn, faults: tuple[str, ...], *forms: str) -> Op:
    return Op(f"{name}/matrix", fn, kernel, shaped((33, 127)), faults, forms=forms)


OPS = [
    activation("sigmoid", torch.sigmoid, sigmoid, ("hard-form", "short-log2e"), "exp2"),
    activation("tanh", torch.tanh, tanh, ("pade-form", "input-clamped"), "via-exp"),
    activation("silu", F.silu, silu, ("input-clamped", "short-log2e"), "exp2"),
    activation(
        "tanh_gelu",
        lambda x: F.gelu(x, approximate="tanh"),
        tanh_gelu,
        ("erf-form", "short-cubic", "short-slope"),
        "via-sigmoid",
        "via-exp",
    ),
    activation("softplus", F.softplus, softplus, ("low-threshold", "short-log2e"), "symmetric", "exp2"),
    activation("elu", lambda x: F.elu(x, 1.3), elu, ("alpha-ignored", "late-switch")),
    activation("hardswish", F.hardswish, hardswish, ("upper-clamp-missing", "short-sixth"), "reciprocal"),
    activation("mish", F.mish, mish, ("low-threshold", "pade-form"), "symmetric"),
    Op("sigmoid/scalar", torch.sigmoid, sigmoid, shaped((1,)), ("hard-form",), forms=("exp2",)),
    Op("silu/short", F.silu, silu, shaped((19,)), ("hard-form", "short-log2e"), forms=("exp2",)),
    Op(
        "chain/multiply-add",
        lambda a, b, c: a * b + c,
        multiply_add,
        shaped((45, 71), (71,), (45, 1)),
        ("last-load-clamped",),
        forms=("fma",),
    ),
    Op(
        "chain/squares-ratio",
        lambda a, b: (a - b) * (a + b) / (b.abs() + 0.5),
        squares_ratio,
        shaped((7, 301), (7, 301)),
        ("last-load-clamped", "abs-missing"),
        forms=("reciprocal",),
    ),
    Op(
        "chain/adam",
        lambda p, m, v: 0.99 * p - 0.1 * m / (v.sqrt() + 1e-3),
        adam_update,
        lambda data: (torch.randn(2049), data(2049), data(2049).abs()),
        ("eps-inside-root", "decay-missing"),
        forms=("reciprocal",),
    ),
    rope_op("rope/prefill", range(37), 48, "last-position-stale"),
    rope_op("rope/decode", range(3000, 3001), 128),
]
