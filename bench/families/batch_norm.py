"""Batch normalisation, with stored statistics and with those of the batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from families.norms import EPS, FORMS, UNSTABLE, affine, rescale, scale_shift, standardise
from families.op import Op
from families.style import Tuned


def inference(s: Tuned, x: Tensor, mean: Tensor, var: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    x = x.movedim(1, -1)
    if s.form == "folded":
        scale = s.step(rescale(s, gain, var))
        return (s.step(x * scale) + s.step(bias - s.step(mean * scale))).movedim(-1, 1)
    if s.fault == "variance-as-deviation":
        var = var * var
    return scale_shift(s, rescale(s, s.step(x - mean), var), gain, bias).movedim(-1, 1)


def training(s: Tuned, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    channels = x.transpose(0, 1)
    normal = standardise(s, channels.flatten(1))
    return scale_shift(s, normal, gain[:, None], bias[:, None]).reshape(channels.shape).transpose(0, 1)


def inference_op(name: str, *shape: int) -> Op:
    c = shape[1]
    return Op(
        f"batch_norm/{name}",
        lambda *tensors: F.batch_norm(*tensors, eps=EPS),
        inference,
        lambda data: (data(*shape), data(c), 10 ** (3 * torch.rand(c) - 2), *affine(c)),
        ("wrong-eps", "eps-missing", "variance-as-deviation", "last-gain-clamped"),
        forms=("folded", "reciprocal"),
    )


def training_op(name: str, *shape: int) -> Op:
    return Op(
        f"batch_norm/{name}",
        lambda x, gain, bias: F.batch_norm(x, None, None, gain, bias, training=True, eps=EPS),
        training,
        lambda data: (data(*shape), *affine(shape[1])),
        ("wrong-correction", "eps-outside-root", "padding-lanes-centred"),
        adds="terms",
        forms=FORMS,
        unstable=UNSTABLE,
    )


OPS = [
    inference_op("stored-images", 2, 11, 7, 9),
    inference_op("stored-one-row", 1, 257),
    training_op("batch-images", 5, 6, 11, 7),
    training_op("batch-rows", 13, 70),
]
