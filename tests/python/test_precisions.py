"""Named precisions, baselines, weak passes, values that are not finite, and picks."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import half_sums, randn, spoiled, widened

import roundoff

X, W = randn(24, 2048), randn(40, 2048) / 32
RIGHT = widened(F.linear, X, W)


def tf32_product():
    x, w = randn(24, 256, dtype=torch.float32), randn(40, 256, dtype=torch.float32)
    rounded = [((t.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32) for t in (x, w)]
    return F.linear(*rounded), F.linear, x, w


def one_pass_variance():
    x = 100 + randn(64, 256, dtype=torch.float32)
    return x.square().mean(-1) - x.mean(-1).square(), lambda x: x.var(-1, correction=0), x


def fast_sine():
    x = randn(4000, dtype=torch.float32)
    return (x.sin() * 2**14).round() / 2**14, torch.sin, x


def logarithm_in_steps():
    x = randn(4000).abs() + 0.1
    return x.log() / torch.tensor([math.log(2)]).half(), torch.log2, x


def flushed_product():
    x = randn(4000) / 200
    y = x * x
    return torch.where(y < 2**-14, 0, y), torch.square, x


def truncated_sums():
    x, w = randn(16, 4096, dtype=torch.float32).abs(), randn(24, 4096, dtype=torch.float32).abs()
    total = torch.zeros(16, 24, dtype=torch.float64)
    for part, weights in zip(x.double().split(16, 1), w.double().split(16, 1), strict=True):
        total = ((total + part @ weights.T).view(torch.int64) & -(2**29)).view(torch.float64)
    return total.float(), F.linear, x, w


LOWER = {
    "half-sums": lambda: (half_sums(X, W), F.linear, X, W),
    "tf32": tf32_product,
    "one-pass-variance": one_pass_variance,
    "fast-math": fast_sine,
    "half-math": logarithm_in_steps,
    "flush-float16": flushed_product,
    "tensor-core": truncated_sums,
}


@pytest.mark.parametrize("precision", LOWER)
def test_an_imprecise_verdict_names_the_precision_that_accepts_it(precision):
    actual, *statement = LOWER[precision]()
    verdict = roundoff.check(actual, *statement)
    assert (verdict.kind, verdict.accepted_by) == ("imprecise", precision)
    assert f'"{precision}"' in str(verdict)
    assert roundoff.check(actual, *statement, precision=precision).kind == "rounding"
    assert roundoff.check(spoiled(actual), *statement, precision=precision).kind == "bug"


@pytest.mark.parametrize(
    ("fn", "formula"),
    [
        (torch.expm1, lambda x: x.exp() - 1),
        (torch.sinh, lambda x: (x.exp() - (-x).exp()) / 2),
        (torch.asinh, lambda x: (x + (x * x + 1).sqrt()).log()),
        (torch.atanh, lambda x: ((1 + x) / (1 - x)).log() / 2),
    ],
)
def test_a_formula_that_cancels_near_zero_is_imprecise(fn, formula):
    x = randn(500, dtype=torch.float32) / 100
    assert roundoff.check(formula(x), fn, x).accepted_by == "fast-math"


def test_a_factor_on_long_rows_is_not_taken_for_narrow_sums():
    def fn(x):
        return F.group_norm(x, 8)

    x = randn(2, 48, 19, 53, dtype=torch.bfloat16)
    assert roundoff.check((fn(x.float()) * 1.02).bfloat16(), fn, x).kind == "bug"


def test_a_pool_may_round_the_share_of_each_window():
    def fn(x):
        return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)

    x = randn(2, 5, 17, 33).abs()
    sums, counts = (F.avg_pool2d(t, 3, 1, 1, divisor_override=1) for t in (x.float(), torch.ones(x.shape)))
    assert roundoff.check((sums * (1 / counts).half()).half(), fn, x)


def test_softmax_may_flush_a_step_of_exp_beside_the_smallest_normal():
    x = torch.tensor([[0.0, -1, -86]])
    y = x.softmax(-1)
    assert roundoff.check(y + torch.tensor([0, 0, 3e-39]), "softmax", x, -1)
    assert not roundoff.check(y + torch.tensor([0, 0, 1e-37]), "softmax", x, -1)


def test_fused_refuses_rounded_intermediates():
    def fn(a, b, c):
        return a * b + c

    inputs = [randn(50, 80, seed=seed) for seed in range(3)]
    assert roundoff.check(fn(*inputs), fn, *inputs)
    assert roundoff.check(widened(fn, *inputs), fn, *inputs, precision="fused")
    verdict = roundoff.check(fn(*inputs), fn, *inputs, precision="fused")
    assert (verdict.kind, verdict.accepted_by) == ("imprecise", "default")


@pytest.mark.parametrize("names", ["tf32+half-sums", "half-sums, tf32", ["half-sums", "tf32"]])
def test_precisions_combine(names):
    assert (
        roundoff.assert_correct(half_sums(X, W), F.linear, X, W, precision=names).precision
        == "half-sums+tf32"
    )


def test_the_keywords_of_expected_check_replace_those_of_expect():
    expected = roundoff.expect(F.linear, X, W, precision="half-sums")
    assert expected.check(half_sums(X, W))
    assert expected.check(half_sums(X, W), precision="default").kind == "imprecise"


def test_an_unknown_precision_lists_the_known_ones():
    with pytest.raises(roundoff.Error, match=r"'fp16'.*half-sums"):
        roundoff.check(RIGHT, F.linear, X, W, precision="fp16")


def test_a_baseline_gives_the_three_distances():
    kernel, baseline, exact = half_sums(X, W, 16), half_sums(X, W, 8), F.linear(X.double(), W.double())
    found = roundoff.check(kernel, F.linear, X, W, baseline=baseline).baseline
    assert found.kernel_to_exact == pytest.approx((kernel - exact).abs().max().item())
    assert found.baseline_to_exact == pytest.approx((baseline - exact).abs().max().item())
    assert found.kernel_to_baseline == (kernel.double() - baseline).abs().max().item()
    assert roundoff.check(kernel, F.linear, X, W).baseline is None


BESIDE_A_BASELINE = {
    # Kernel, baseline; then the kind, whether it passes, and whether the drift envelope would pass it.
    "drifts as far": (half_sums(X, W, 16), half_sums(X, W, 8), "imprecise", True, True),
    "drifts much further": (half_sums(X, W, 1), half_sums(X, W, 64), "imprecise", False, False),
    "the baseline is right": (half_sums(X, W), RIGHT, "imprecise", False, False),
    "the baseline is faulty": (half_sums(X, W), spoiled(RIGHT), "imprecise", False, True),
    "a fault inside the envelope": (RIGHT * 1.003, half_sums(X, W, 1), "bug", False, True),
    "both have the fault": (spoiled(RIGHT), spoiled(RIGHT), "bug", False, True),
    "only the kernel is right": (RIGHT, half_sums(X, W), "rounding", True, True),
}


@pytest.mark.parametrize("name", BESIDE_A_BASELINE)
def test_a_baseline_excuses_only_imprecision(name):
    kernel, baseline, *wanted = BESIDE_A_BASELINE[name]
    for verdict in (
        roundoff.check(kernel, F.linear, X, W, baseline=baseline),
        roundoff.expect(F.linear, X, W, baseline=baseline).check(kernel),
    ):
        assert [verdict.kind, bool(verdict), verdict.baseline.drift_envelope_passes] == wanted


def test_a_baseline_of_another_dtype_is_named():
    with pytest.raises(roundoff.Error, match="baseline output has dtype float32"):
        roundoff.check(RIGHT, F.linear, X, W, baseline=RIGHT.float())


def cancelling(x):
    return (x + 1e6) - 1e6


def test_a_pass_that_zeros_would_get_is_weak():
    x = randn(500, dtype=torch.float32) / 1000
    verdict = roundoff.check(cancelling(x), cancelling, x)
    assert (verdict.kind, bool(verdict), verdict.weak) == ("rounding", True, True)
    with pytest.raises(AssertionError, match="weak"):
        roundoff.assert_correct(cancelling(x), cancelling, x)
    assert roundoff.assert_correct(cancelling(x), cancelling, x, allow_weak=True).weak
    assert roundoff.expect(cancelling, x).assert_correct(cancelling(x), allow_weak=True).weak


def test_an_exact_zero_is_not_weak():
    assert not roundoff.assert_correct(torch.zeros_like(X), torch.relu, -X.abs()).weak


def test_zeros_do_not_pass_where_only_rounded_steps_could_lose_the_result():
    def fn(x):
        return F.layer_norm(x, x.shape[-1:])

    x = (1000 + 3 * randn(16, 256, dtype=torch.float32)).bfloat16()
    assert not roundoff.assert_correct(widened(fn, x), fn, x).weak
    assert not roundoff.check(torch.zeros_like(x), fn, x)


@pytest.mark.parametrize("wrong", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_in_the_wrong_place_is_a_bug(wrong):
    actual = RIGHT.clone()
    actual[3, 5] = wrong
    verdict = roundoff.check(actual, F.linear, X, W)
    assert (verdict.kind, verdict.worst.index) == ("bug", (3, 5))


def test_nan_and_infinity_are_required_where_the_exact_result_has_them():
    x = torch.tensor([-1, 0, 0.5, 3, math.inf, math.nan]).half()
    roundoff.assert_correct(x.log(), torch.log, x)
    for index, value in [(0, 0), (1, math.inf), (1, -65504), (4, math.nan), (5, 1)]:
        actual = x.log()
        actual[index] = value
        assert not roundoff.check(actual, torch.log, x), (index, value)


def test_a_result_beyond_the_range_is_infinite():
    x = torch.linspace(8, 14, 200).half()
    assert x.exp().isinf().any()
    roundoff.assert_correct(x.exp(), torch.exp, x)
    assert not roundoff.check(x.exp().clamp(max=65504), torch.exp, x)


def test_an_intermediate_that_overflows_is_imprecise():
    def fn(x):
        return (x * x).mean(-1).sqrt()

    x = 200 * randn(16, 64)
    roundoff.assert_correct(widened(fn, x), fn, x)
    verdict = roundoff.check(fn(x), fn, x)
    assert verdict.kind == "imprecise"
    assert "overflow" in verdict.cause


def test_masked_scores_do_not_spread_nan():
    def fn(x):
        return x.masked_fill(x < 0, -math.inf).softmax(-1)

    x = randn(16, 64)
    x[3] = -1
    assert fn(x)[3].isnan().all()
    roundoff.assert_correct(fn(x), fn, x)
    assert not roundoff.check(fn(x).nan_to_num(), fn, x)


def test_a_maximum_beside_minus_infinity_is_judged():
    def fn(x):
        return F.pad(x * 1.1, (1, 1), value=-math.inf).amax(-1)

    x = randn(16, 9)
    roundoff.assert_correct(fn(x), fn, x)
    assert roundoff.check(spoiled(fn(x)), fn, x).kind == "bug"


def test_integer_results_are_exact():
    x = torch.arange(60).reshape(5, 12) * 1_000_003
    roundoff.assert_correct(x.sum(-1), lambda x: x.sum(-1), x)
    assert roundoff.check(x.sum(-1) + torch.eye(5, dtype=int)[2], lambda x: x.sum(-1), x).kind == "bug"


def test_a_pick_may_be_any_candidate_that_is_best_within_rounding():
    def fn(x, y):
        return (x + y).argmax(-1)

    x, y = torch.tensor([[0.5, 1, 1, 0.9]]).half(), torch.tensor([[0, 1e-4, 2e-4, 0]]).half()
    passes = [bool(roundoff.check(torch.tensor([pick]), fn, x, y)) for pick in range(5)]
    assert passes == [False, True, True, False, False]


def test_top_k_may_break_ties_either_way_but_not_repeat_or_reorder():
    x = torch.tensor([3.0, 7, 7, 1, 5])
    expected = roundoff.expect(lambda x: x.topk(3), x)
    picks = {(1, 2, 4): True, (2, 1, 4): True, (1, 1, 4): False, (4, 1, 2): False, (1, 2, 0): False}
    assert {p: bool(expected.check((torch.tensor([7.0, 7, 5]), torch.tensor(p)))) for p in picks} == picks


def test_a_mean_may_multiply_by_a_rounded_reciprocal():
    x = randn(4096, 3)
    sums = x.float().sum(-1).half()
    assert roundoff.check(sums * torch.tensor(1 / 3).half(), lambda x: x.mean(-1), x)
    assert roundoff.check(sums * torch.tensor(0.333).half(), lambda x: x.mean(-1), x).kind == "bug"


def test_a_sum_whose_roundings_all_lean_one_way_is_right():
    # Each term is a whole number of the total's ulps, and 3/8 of one more.
    steps = np.random.default_rng(0).integers(0, 256, (8, 4096))
    w = ((steps * 8 + 3) * 2.0**-26).astype(np.float32)
    w[:, 0] = 1
    x = np.ones((1, 4096), np.float32)
    assert roundoff.check(np.cumsum(w, -1, dtype=np.float32)[None, :, -1], "linear", x, w)
