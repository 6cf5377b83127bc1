"""Norms."""

from roundoff._builder import Tensor, call, results
from roundoff._onnx.converters import axis_of, converts, format_of
from roundoff._onnx.shapes import pad_axis


def _with_affine(op: str, x: Tensor, axis: int, epsilon: float, **parameters: Tensor | None) -> list[Tensor]:
    """The norm's results. ATen's parameters have the normalised shape, but ONNX's may broadcast."""
    shape = x.shape[axis_of(x, axis) :]
    given = {name: p for name, p in parameters.items() if p is not None}
    if all(p.ndim <= len(shape) for p in given.values()):
        return results(op, x, shape, eps=epsilon, **{name: p.expand(shape) for name, p in given.items()})
    y, *statistics = results(op, x, shape, eps=epsilon)
    return [y * given["weight"] + given.get("bias", 0), *statistics]


@converts("LayerNormalization")
def layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Tensor, ...]:
    y, *statistics = _with_affine("native_layer_norm", x, axis, epsilon, weight=scale, bias=bias)
    return y, *(statistic.to(format_of(stash_type)) for statistic in statistics)


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return _with_affine("rms_norm", x, axis, epsilon, weight=scale)[0].to(scale.dtype)


@converts("InstanceNormalization")
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return x.group_norm(x.shape[1], scale, bias, epsilon)


@converts("GroupNormalization")
def group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    # Opset 18 had a scale and a bias for each group, not for each channel.
    scale, bias = (p[:, None].expand(-1, x.shape[1] // len(p)) for p in (scale, bias))
    return x.group_norm(num_groups, scale, bias, epsilon)


@converts("BatchNormalization")
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> tuple[Tensor, ...]:
    y = x.batch_norm(scale, bias, mean, variance, bool(training_mode), eps=epsilon)
    if not training_mode:
        return (y,)
    current = results("var_mean", x, [0, *range(2, x.ndim)], 0)[::-1]
    updated = zip((mean, variance), current, strict=True)
    return y, *((old * momentum + new * (1 - momentum)).to(old.dtype) for old, new in updated)


@converts("LpNormalization")
def unit_norm(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    norm = x.linalg_vector_norm(p, axis, True)
    return call("where", norm == 0, 0, x / norm)


@converts("LRN")
def local_response_norm(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Tensor:
    sums = pad_axis(x * x, 1, (size - 1) // 2, size // 2).unfold(1, size, 1).sum(-1)
    return x / (sums * (alpha / size) + bias) ** beta
