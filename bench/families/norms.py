"""Layer, RMS and group normalisation."""

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Op
from families.reductions import moments
from families.style import Tuned

EPS = 1e-5
GROUPS = 3
FORMS, UNSTABLE = ("welford", "reciprocal"), ("one-pass",)


def affine(n: int) -> tuple[Tensor, Tensor]:
    return 1 + torch.randn(n) / 4, torch.randn(n) / 4


def rescale(s: Tuned, x: Tensor, var: Tensor) -> Tensor:
    if s.fault == "eps-outside-root":
        return x / (var.sqrt() + EPS)
    shifted = s.step(var + {"wrong-eps": 1e-3, "eps-missing": 0}.get(s.fault, EPS))
    return s.step(x * s.step(shifted.rsqrt()) if s.form == "reciprocal" else x / s.step(shifted.sqrt()))


def standardise(s: Tuned, x: Tensor) -> Tensor:
    mean, var = moments(s, x)
    return rescale(s, s.step(x - mean), var)


def scale_shift(s: Tuned, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    if s.fault == "last-gain-clamped":
        gain = torch.cat([gain[:-1], gain[-2:-1]])
    return s.step(x * gain) + bias


def layer_norm(s: Tuned, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return scale_shift(s, standardise(s, x), gain, bias)


def rms_norm(s: Tuned, x: Tensor, gain: Tensor) -> Tensor:
    centred = x - s.mean(x) if s.fault == "mean-subtracted" else x
    return rescale(s, x, s.step(s.mean(s.step(centred * centred)))) * gain


def group_norm(s: Tuned, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    groups = x.shape[1] if s.fault == "per-channel-statistics" else GROUPS
    normal = standardise(s, x.reshape(len(x), groups, -1)).reshape(x.shape)
    return scale_shift(s, normal, gain[:, None, None], bias[:, None, None])


def layer_norm_op(name: str, rows: int, n: int, *faults: str) -> Op:
    return Op(
        name,
        lambda x, gain, bias: F.layer_norm(x, (n,), gain, bias, EPS),
        layer_norm,
        lambda data: (data(rows, n), *affine(n)),
        ("wrong-correction", "padding-lanes-centred", *faults),
        adds="terms",
        forms=FORMS,
        unstable=UNSTABLE,
    )


def rms_norm_op(name: str, rows: int, n: int, *faults: str) -> Op:
    return Op(
        name,
        lambda x, gain: F.rms_norm(x, (n,), gain, EPS),
        rms_norm,
        lambda data: (data(rows, n), affine(n)[0]),
        ("padded-count", *faults),
        adds="terms",
        forms=("reciprocal",),
    )


OPS = [
    layer_norm_op("layer_norm/odd", 21, 387, "eps-outside-root", "last-gain-clamped"),
    layer_norm_op("layer_norm/one-row", 1, 1027, "wrong-eps"),
    layer_norm_op("layer_norm/short-rows", 150, 5, "eps-missing"),
    rms_norm_op("rms_norm/odd", 27, 93, "mean-subtracted", "eps-outside-root"),
    rms_norm_op("rms_norm/long-rows", 3, 4100, "wrong-eps"),
    Op(
        "group_norm/odd",
        lambda x, gain, bias: F.group_norm(x, GROUPS, gain, bias, EPS),
        group_norm,
        lambda data: (data(2, 12, 7, 9), *affine(12)),
        ("per-channel-statistics", "wrong-correction", "last-gain-clamped"),
        adds="terms",
        forms=FORMS,
        unstable=UNSTABLE,
    ),
]
