"""Deep graphs, picks that feed later steps, other formulas, and the check by layers."""

import copy

import torch
import torch.nn.functional as F
from support import assert_tells_apart, randn, widened
from torch import nn

import roundoff

BF16 = torch.bfloat16


def transformer(depth):
    torch.manual_seed(0)
    blocks = (
        nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True, norm_first=True)
        for _ in range(depth)
    )
    return nn.Sequential(*blocks).eval().requires_grad_(False)


def mlp():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(64, 96), nn.ReLU(inplace=True), nn.Sequential(nn.LayerNorm(96), nn.Linear(96, 8))
    ).to(BF16)


def test_the_allowance_stays_near_the_real_error_through_twelve_blocks():
    module, x = transformer(12).to(BF16), randn(1, 16, 32, dtype=BF16)
    verdict = roundoff.assert_correct(module(x), module, x)
    assert verdict.mean_allowance_ulps < 20 * verdict.mean_error_ulps
    assert roundoff.check(torch.zeros_like(x), module, x).kind == "bug"


def test_the_first_bad_layer_is_named_and_both_modules_stay_as_they_were():
    module, x = mlp(), randn(16, 64, dtype=BF16)
    twin = copy.deepcopy(module)
    assert [layer.name for layer in roundoff.check_layers(twin, module, x).layers] == [
        "0",
        "1",
        "2.0",
        "2.1",
        "2",
        "",
    ]
    assert roundoff.check_layers(module, module, x)

    twin[2][0].eps = 0.01
    report = roundoff.check_layers(twin, module, x)
    assert not report
    assert report.first_bad.name == "2.0"
    assert "the first that fails is 2.0" in str(report)
    assert "eps=0.01" in str(report)
    assert not any(
        part._forward_hooks or part._forward_pre_hooks for part in (*twin.modules(), *module.modules())
    )


def test_layers_of_a_compiled_twin_and_of_a_float32_statement():
    module, x = mlp(), randn(16, 64, dtype=BF16)
    twin = copy.deepcopy(module)
    twin[2][1].bias.data[-1] = 0
    report = roundoff.check_layers(torch.compile(twin, backend="aot_eager"), module.float(), x)
    assert report.first_bad.name == "2.1"


def test_a_layer_that_cannot_be_judged_is_listed():
    module = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5))
    report = roundoff.check_layers(module, module, randn(4, 8, dtype=torch.float32))
    assert [layer.name for layer in report.layers] == ["0"]
    assert "not judged: 1: dropout" in str(report)


def routed(x, gate, experts):
    scores, picks = F.linear(x, gate).topk(2)
    return (experts[picks] * scores[..., None]).sum(1) + x, picks


def test_picks_are_checked_and_then_followed():
    inputs = randn(400, 64, dtype=BF16), randn(16, 64, dtype=BF16, seed=1), randn(16, 64, dtype=BF16, seed=2)
    y, picks = routed(*inputs)
    exact_picks = routed(*(x.double() for x in inputs))[1]
    changed = (picks != exact_picks).any(1)
    assert changed.any()
    roundoff.assert_correct((y, picks), routed, *inputs)
    assert not roundoff.check((y, picks.flip(1)), routed, *inputs)

    # Without the picks, a row that is in doubt may take either expert. With them it may not.
    assert_tells_apart(y, lambda *tensors: routed(*tensors)[0], *inputs)
    other = torch.where(changed[:, None], routed(*(x.double() for x in inputs))[0].to(BF16), y)
    assert roundoff.check((other, picks), routed, *inputs).kind == "bug"


def test_a_pooled_maximum_in_doubt_may_send_its_gradient_either_way():
    def gradient(x, w):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(F.max_pool2d(x * w, 2).sum(), x)[0]

    x, w = 1 + randn(2, 3, 16, 16, dtype=BF16) / 16, 1 + randn(16, 16, dtype=BF16) / 16
    assert not torch.equal(gradient(x, w), widened(gradient, x, w))
    assert roundoff.check(gradient(x, w), gradient, x, w)


def test_an_output_that_rounding_can_make_anything_is_weak():
    def fn(table, x):
        return table[(x * 1e5).long() % len(table)]

    table, x = randn(5000), randn(50, dtype=BF16).abs() + 1
    assert roundoff.check(randn(50), fn, table, x).weak


def test_batch_norm_folded_into_the_weights_is_right():
    def fn(x, w, mean, var, gain):
        return F.batch_norm(F.conv2d(x, w), mean, var, gain)

    x, w = randn(2, 32, 8, 8), randn(8, 32, 3, 3)
    mean, var, gain = randn(8) / 64, randn(8).abs() + 1, randn(8, seed=1)
    scale = gain.float() / (var.float() + 1e-5).sqrt()
    folded = widened(F.conv2d, x, (w * scale[:, None, None, None]).half(), (-mean * scale).half())
    assert "folded-batch-norm" in roundoff.assert_correct(folded, fn, x, w, mean, var, gain).cause
    assert_tells_apart(folded, fn, x, w, mean, var, gain)


def test_flash_attentions_backward_term_is_right():
    def fn(dy, q, k, v):
        q = q.detach().requires_grad_()
        return torch.autograd.grad(F.scaled_dot_product_attention(q, k, v), q, dy)[0]

    inputs = [randn(1, 2, 40, 16, seed=seed) for seed in range(4)]
    inputs[3] += 20
    dy, q, k, v = (x.float() for x in inputs)
    p = (q @ k.mT / 4).softmax(-1)
    flash = ((p * (dy @ v.mT - (dy * (p @ v).half()).sum(-1, keepdim=True))) @ k / 4).half()
    roundoff.assert_correct(flash, fn, *inputs)
    roundoff.assert_correct(flash, fn, *inputs, precision="flash-backward")


def winograd(x, w):
    """F(2x2, 3x3), with the transformed operands stored in their dtype."""
    data = torch.tensor([[1.0, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
    filters = torch.tensor([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
    back = torch.tensor([[1.0, 1, 1, 0], [0, 1, -1, -1]])
    tiles = (data @ F.pad(x.float(), (1, 1, 1, 1)).unfold(2, 4, 2).unfold(3, 4, 2) @ data.T).to(x.dtype)
    weights = (filters @ w.float() @ filters.T).to(x.dtype)
    y = back @ torch.einsum("nchwij,ocij->nohwij", tiles.float(), weights.float()) @ back.T
    return y.transpose(3, 4).reshape(len(x), len(w), *x.shape[2:]).to(x.dtype)


def test_winograd_is_named_and_can_be_declared():
    def fn(x, w):
        return F.conv2d(x, w, padding=1)

    x, w = randn(1, 32, 10, 12), randn(8, 32, 3, 3)
    verdict = roundoff.check(winograd(x, w), fn, x, w)
    assert (verdict.kind, verdict.accepted_by) == ("imprecise", "winograd")
    for precision in ("winograd", "winograd-4"):
        assert_tells_apart(winograd(x, w), fn, x, w, precision=precision)
        assert roundoff.check(fn(x.double(), w.double()), fn, x.double(), w.double(), precision=precision)


def test_every_layer_of_a_compiled_twin_is_compiled():
    module = torch.nn.Sequential(*(torch.nn.LeakyReLU(0.01 * i) for i in range(1, 13)))

    def spoils_the_last(graph, inputs):
        slopes = [arg for node in graph.graph.nodes for arg in node.args if isinstance(arg, float)]
        return (lambda *args: [2 * y for y in graph(*args)]) if 0.01 * 12 in slopes else graph

    twin = torch.compile(module, backend=spoils_the_last, dynamic=False)
    assert roundoff.check_layers(twin, module, torch.randn(4, 8)).first_bad.name == "11"
