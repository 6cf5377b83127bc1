"""Operators beyond the plain ones, and their gradients, against PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from support import assert_tells_apart, assert_traced_exactly, randn, widened
from torch import nn

import roundoff

INDEX = torch.tensor([[0, 2, 2, 1], [1, 1, 0, 2]])
GRID = randn(2, 5, 6, 2, dtype=torch.float32)
LARGE, SMALL = randn(3, 8, 12, 14), randn(3, 2, 3, 4)
WEIGHT = randn(4, 2, 3, 2, dtype=torch.float32)

# Functions of an image [2, 4, 9, 11]. All can be differentiated.
ON_IMAGES = {
    "max_pool": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "dilated max_pool": lambda x: F.max_pool2d(x, 2, 1, dilation=2),
    "max_pool3d": lambda x: F.max_pool3d(x, 2),
    "avg_pool": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
    "avg_pool without padding": lambda x: F.avg_pool2d(x, 4, 3, 2, count_include_pad=False),
    "adaptive_avg_pool": lambda x: F.adaptive_avg_pool2d(x, (4, 5)),
    "adaptive_max_pool": lambda x: F.adaptive_max_pool2d(x, (4, 5)),
    "nearest": lambda x: F.interpolate(x, (13, 7)),
    "nearest-exact": lambda x: F.interpolate(x, scale_factor=1.7, mode="nearest-exact"),
    "bilinear": lambda x: F.interpolate(x, (20, 17), mode="bilinear"),
    "bilinear corners": lambda x: F.interpolate(x, (17, 6), mode="bilinear", align_corners=True),
    "bicubic": lambda x: F.interpolate(x, (12, 19), mode="bicubic"),
    "antialiased": lambda x: F.interpolate(x, (4, 5), mode="bicubic", antialias=True),
    "reflect": lambda x: F.pad(x, (2, 3, 1, 0), "reflect"),
    "replicate": lambda x: F.pad(x, (2, -1, 1, 4), "replicate"),
    "grouped conv": lambda x: F.conv2d(x, WEIGHT.to(x.dtype), stride=2, padding=1, dilation=(1, 2), groups=2),
    "conv weight": lambda w: F.conv2d(LARGE.to(w.dtype), w, stride=(1, 2), padding=1, groups=2),
    "transposed conv": lambda x: F.conv_transpose2d(x, WEIGHT.to(x.dtype), stride=2, output_padding=1),
    "transposed conv weight": lambda w: F.conv_transpose2d(SMALL.to(w.dtype), w, stride=2, padding=1),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "group_norm": lambda x: F.group_norm(x, 2),
    "attention": lambda x: F.scaled_dot_product_attention(
        x, x[:, :2] * 0.5, x[:, 2:], is_causal=True, enable_gqa=True
    ),
    "attention mask": lambda x: F.scaled_dot_product_attention(x, x, x, x[0, 0, :, :9]),
    "cross_entropy": lambda x: F.cross_entropy(x[:, :, 0, :4], INDEX, reduction="none", label_smoothing=0.1),
    "logistic loss": lambda x: F.binary_cross_entropy_with_logits(
        x, torch.full_like(x, 0.875), reduction="none"
    ),
    "tanh": torch.tanh,
}
FORWARD_ONLY = {
    "grid_sample": lambda x: F.grid_sample(x, GRID.to(x.dtype), align_corners=False),
    "cubic grid_sample": lambda x: F.grid_sample(
        x, GRID.to(x.dtype), "bicubic", "reflection", align_corners=True
    ),
    "scatter mean": lambda x: x[0, 0].scatter_reduce(0, INDEX, x[1, 1], "mean", include_self=False),
    "scatter amax": lambda x: x[0, 0].scatter_reduce(1, INDEX, x[1, 1], "amax"),
    "masked_scatter": lambda x: x.masked_scatter(x > 0, x.flip(0)),
    "embedding_bag": lambda x: F.embedding_bag(
        INDEX.flatten(), x[0, 0], torch.tensor([0, 3, 3]), padding_idx=1
    ),
    "cdist": lambda x: torch.cdist(x[0].float(), x[1].float(), p=1).to(x.dtype),
    "median": lambda x: x.median(-1).values,
    "cummax": lambda x: x.cummax(2).values,
    "linspace": lambda x: x * torch.linspace(-1.3, 2, 11, dtype=x.dtype),
}


def gradient_of(forward):
    def gradient(x):
        x = x.detach().requires_grad_()
        y = forward(x)
        return torch.autograd.grad(y, x, (torch.arange(y.numel()) % 7 - 3).to(y.dtype).view(y.shape))[0]

    return gradient


FUNCTIONS = ON_IMAGES | FORWARD_ONLY | {f"{name} backward": gradient_of(fn) for name, fn in ON_IMAGES.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_are_pytorchs_and_one_wrong_element_shows(name):
    fn = FUNCTIONS[name]
    x = randn(2, 4, 9, 11, dtype=torch.float32)
    if name != "cdist":
        assert_traced_exactly(fn, x)
    assert_tells_apart(fn(x), fn, x)
    if "grid_sample" not in name:  # a float16 grid is another grid
        roundoff.assert_correct(widened(fn, x.half()), fn, x.half())


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(6, 8, 2, bidirectional=True, batch_first=True),
        lambda: nn.LSTM(6, 8, proj_size=4, bias=False),
        lambda: nn.GRU(6, 8, 2),
        lambda: nn.RNN(6, 8, nonlinearity="relu"),
        lambda: nn.TransformerEncoderLayer(6, 2, 16, batch_first=True),
    ],
)
def test_modules_with_fused_kernels_forward_and_backward(make):
    torch.manual_seed(0)
    module = make().eval()
    x = randn(3, 5, 6, dtype=torch.float32)

    def first(x):
        return y[0] if isinstance(y := module(x), tuple) else y

    with torch.no_grad():
        roundoff.assert_correct(module(x), module, x)
        assert_tells_apart(first(x), first, x)
    assert_tells_apart(gradient_of(first)(x), gradient_of(first), x)


def test_positions_of_pooled_maxima_and_order_statistics():
    x = randn(2, 3, 8, 9).round()  # with ties
    for fn in (
        lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True),
        lambda x: x.kthvalue(4),
        lambda x: x.median(2),
    ):
        values, positions = fn(x)
        roundoff.assert_correct((values, positions), fn, x)
        assert not roundoff.check((values, positions.roll(1, -1)), fn, x)


def test_every_real_valued_core_aten_operator_has_a_way_in():
    traced = {"nonzero", "_local_scalar_dense", "resize_"}
    refused = {"rand", "randn", "randperm", "_fft_c2r", "_fft_r2c"}
    missing = set()
    for schema in torch._C._jit_get_all_schemas():
        namespace, name = schema.name.split("::")
        op = getattr(getattr(torch.ops.aten, name, None), schema.overload_name or "default", None)
        if namespace != "aten" or op is None or torch.Tag.core not in op.tags or name.startswith("sym_"):
            continue
        if name not in roundoff.operator_names() and op not in torch._decomp.decomposition_table:
            missing.add(name)
    assert missing <= traced | refused


def test_what_has_no_error_rule_is_named_with_the_way_out():
    x = randn(4, 4, dtype=torch.float32)
    for fn, message in (
        (lambda x: torch.fft.rfft(x).abs(), "_fft_r2c.*plain PyTorch operators"),
        (lambda x: x + torch.rand_like(x), "rand_like.* is random.*pass them as an input"),
        (torch.linalg.inv, "linalg_inv"),
    ):
        with pytest.raises(roundoff.Unsupported, match=message):
            roundoff.check(x, fn, x)


def test_the_logistic_loss_allows_for_both_forms_far_from_zero():
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    x, target = torch.full((64,), -36.75).bfloat16(), torch.zeros(64).bfloat16()
    assert roundoff.check(x.exp(), loss, x, target, kwargs={"reduction": "none"})
    x, target = torch.full((900,), -3e4).bfloat16(), (torch.linspace(0.5, 0.95, 900) * 2**-9).bfloat16()
    assert roundoff.check(loss(x, target), loss, x, target).kind == "rounding"


@pytest.mark.parametrize("seed", range(6))
def test_attentions_gradient_may_take_large_scores_anew(seed):
    def gradient(g, q, k, v):
        v = v.detach().requires_grad_()
        return torch.autograd.grad(torch.nn.functional.scaled_dot_product_attention(q, k, v), v, g)[0]

    generator = torch.Generator().manual_seed(seed)
    g, q, k, v = torch.randn(4, 1, 2, 41, 24, generator=generator)
    q, k = (x * torch.where(torch.rand(x.shape, generator=generator) < 0.03, 24, 1) for x in (q, k))
    assert roundoff.check(gradient(g, q, k, v), gradient, g, q, k, v)
    assert not roundoff.check(gradient(g, q, k * 1.01, v), gradient, g, q, k, v)
