"""check, assert_correct, expect and exact, and what a verdict offers."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import assert_tells_apart, half_sums, randn, spoiled, widened

import roundoff

X, W = randn(24, 2048), randn(40, 2048) / 32
RIGHT = widened(F.linear, X, W)
OUTPUTS = {"rounding": RIGHT, "imprecise": half_sums(X, W), "bug": widened(F.linear, X[:, :-1], W[:, :-1])}


@pytest.mark.parametrize("kind", OUTPUTS)
def test_every_verb_gives_the_same_verdict(kind):
    verdict = roundoff.check(OUTPUTS[kind], F.linear, X, W)
    assert verdict.kind is roundoff.Kind(kind)
    assert bool(verdict) == (kind == "rounding")
    assert str(verdict).startswith(f"{kind}: {verdict.reason}")
    assert len(str(verdict).splitlines()) <= 14
    for other in (
        roundoff.expect(F.linear, X, W).check(OUTPUTS[kind]),
        roundoff.check(OUTPUTS[kind], "linear", X, W),
    ):
        assert (other.kind, other.cause, other.worst.index) == (kind, verdict.cause, verdict.worst.index)


@pytest.mark.parametrize("kind", ["imprecise", "bug"])
def test_assert_correct_raises_with_the_explanation(kind):
    assert roundoff.assert_correct(RIGHT, F.linear, X, W).kind == "rounding"
    with pytest.raises(AssertionError) as raised:
        roundoff.assert_correct(OUTPUTS[kind], F.linear, X, W)
    assert str(raised.value) == str(roundoff.check(OUTPUTS[kind], F.linear, X, W))
    with pytest.raises(AssertionError, match=f"^{kind}"):
        roundoff.expect(F.linear, X, W).assert_correct(OUTPUTS[kind])


def test_a_verdict_points_at_the_worst_element():
    wrong = RIGHT.clone()
    wrong[7, 31] += 0.25
    exact = F.linear(X.double(), W.double())
    verdict = roundoff.check(wrong, F.linear, X, W)
    assert verdict.worst.index == (7, 31)
    assert verdict.worst.actual == wrong[7, 31].item()
    assert verdict.worst.exact == pytest.approx(exact[7, 31].item(), abs=1e-5)
    assert verdict.max_error == pytest.approx((wrong - exact).abs().max().item(), abs=1e-5)
    assert "[7, 31]" in str(verdict)
    assert json.loads(verdict.to_json())["worst"]["index"] == [7, 31]


def test_a_fault_of_the_size_that_a_verdict_says_it_can_see_is_seen():
    verdict = roundoff.check(RIGHT, F.linear, X, W)
    assert 0 < verdict.visible_gain < 1e-3
    exact = F.linear(X.double(), W.double())
    assert not roundoff.check((exact * (1 + 2 * verdict.visible_gain)).half(), F.linear, X, W)
    wrong = RIGHT.clone()
    wrong.view(-1)[exact.abs().view(-1).median(0).indices] += 3 * verdict.visible_error
    assert not roundoff.check(wrong, F.linear, X, W)


def test_exact_gives_float64_values():
    (values,) = roundoff.exact(F.linear, X, W)
    np.testing.assert_allclose(values, F.linear(X.double(), W.double()), rtol=0, atol=1e-12)


def test_keywords_reach_fn():
    x = randn(16, 48)
    assert_tells_apart(widened(torch.softmax, x, dim=0), torch.softmax, x, kwargs={"dim": 0})
    assert not roundoff.check(widened(torch.softmax, x, dim=0), torch.softmax, x, kwargs={"dim": 1})
    bias = randn(40)
    assert_tells_apart(widened(F.linear, X, W, bias), F.linear, X, W, kwargs={"bias": bias})


def test_expect_keeps_its_own_copy_of_the_inputs():
    x = X.clone()
    expected = roundoff.expect(F.linear, x, W)
    x.zero_()
    assert [expected.check(output).kind for output in OUTPUTS.values()] == list(OUTPUTS)


Pair = namedtuple("Pair", "low high")


def nested(batch, scale):
    x, (y, z) = batch["x"], batch["rest"]
    return {"sum": x + y, "parts": [Pair(x * scale, z.exp()), None], "label": "ignored"}


BATCH = {"x": randn(8, 33), "rest": (randn(8, 33, seed=1), randn(33))}


def test_inputs_and_outputs_may_be_nested():
    actual = nested(BATCH, 3)
    roundoff.assert_correct(actual, nested, BATCH, 3)
    roundoff.assert_correct(OrderedDict(reversed(actual.items())), nested, BATCH, 3)


def test_the_worst_of_several_outputs_is_reported():
    actual = nested(BATCH, 3)
    actual["parts"][0] = Pair(actual["parts"][0].low, spoiled(actual["parts"][0].high))
    verdict = roundoff.check(actual, nested, BATCH, 3)
    assert (verdict.kind, verdict.output) == ("bug", 2)


def test_a_missing_output_is_named():
    with pytest.raises(roundoff.Error, match=r"fn returns .*output\['parts'\]\[0\]\[1\], but actual has"):
        roundoff.check({"sum": BATCH["x"]}, nested, BATCH, 3)


LAYOUTS = {
    "transposed": lambda x: x.T.contiguous().T,
    "sliced": lambda x: F.pad(x, (3, 5, 1, 0))[1:, 3:-5],
    "stepped": lambda x: x.repeat_interleave(3, 1)[:, ::3],
    "negative": lambda x: x.flip(0, 1).numpy()[::-1, ::-1],
    "big-endian": lambda x: x.numpy().astype(">f2"),
    "requires-grad": lambda x: x.clone().requires_grad_(),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_strides_do_not_change_a_verdict(layout):
    for kind, actual in OUTPUTS.items():
        verdict = roundoff.check(layout(actual), F.linear, layout(X), layout(W))
        assert verdict.kind == kind
        assert verdict.worst.index == roundoff.check(actual, F.linear, X, W).worst.index


def test_broadcast_inputs_scalars_and_empty_tensors():
    row = randn(33).expand(5, 33)
    assert_tells_apart(widened(torch.sum, row), torch.sum, row)
    assert_tells_apart(torch.tensor(0.5).exp(), torch.exp, torch.tensor(0.5))
    assert roundoff.check(torch.empty(0, 3), torch.exp, torch.empty(0, 3))
    assert roundoff.check(torch.zeros(3), lambda x: x.sum(0), torch.empty(0, 3))
    assert not roundoff.check(torch.ones(3), lambda x: x.sum(0), torch.empty(0, 3))


def block(x, w):
    return F.layer_norm(F.gelu(F.linear(x, w)), w.shape[:1]).softmax(-1)


def test_the_thread_count_does_not_change_a_verdict():
    x, w = randn(600, 192), randn(256, 192) / 14
    outputs = [widened(block, x, w), block(x, w), widened(block, x[:, 1:], w[:, 1:])]
    records = []
    try:
        for count in (1, 2, 5):
            roundoff.set_thread_count(count)
            records.append([roundoff.check(actual, block, x, w).to_json() for actual in outputs])
    finally:
        roundoff.set_thread_count(0)
    assert records[0] == records[1] == records[2]
    assert [json.loads(record)["kind"] for record in records[0]] == ["rounding", "rounding", "bug"]


def test_python_threads_may_share_an_expected():
    expected = roundoff.expect(F.linear, X, W)
    with ThreadPoolExecutor(3) as pool:
        kinds = [verdict.kind for verdict in pool.map(expected.check, [*OUTPUTS.values()] * 2)]
    assert kinds == [*OUTPUTS] * 2


def replayed(path):
    search = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = [shutil.which("roundoff", path=search), "check", path, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True, timeout=60).stdout)


@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, {}) for kind in OUTPUTS), ("imprecise", {"precision": "half-sums"})],
    ids=[*OUTPUTS, "declared"],
)
def test_a_saved_verdict_is_replayed_by_the_command(kind, options, tmp_path):
    path = tmp_path / "case.safetensors"
    verdict = roundoff.check(OUTPUTS[kind], F.linear, X, W, baseline=RIGHT, **options)
    verdict.save(path)
    assert replayed(path) == json.loads(verdict.to_json()) | {"file": str(path)}


def test_a_failure_is_saved_as_it_was_even_if_its_buffers_are_used_again(tmp_path):
    x, actual = X.clone(), OUTPUTS["bug"].clone()
    verdict = roundoff.check(actual, F.linear, x, W)
    x.zero_(), actual.zero_()
    verdict.save(tmp_path / "case.safetensors")
    assert replayed(tmp_path / "case.safetensors")["max_error"] == verdict.max_error


def test_a_pass_whose_buffers_have_changed_is_not_saved(tmp_path):
    actual = RIGHT.clone()
    verdict = roundoff.check(actual, F.linear, X, W)
    actual.zero_()
    with pytest.raises(roundoff.Error, match="have changed"):
        verdict.save(tmp_path / "case.safetensors")
    assert not list(tmp_path.iterdir())


BAD_CALLS = {
    r"shape \[40, 24\], but the computation gives \[24, 40\]": (RIGHT.T, F.linear, X, W),
    "dtype float32, but the computation gives float16": (RIGHT.float(), F.linear, X, W),
    r"linear: .*\[24, 2047\] and \[40, 2048\]": (RIGHT, F.linear, X[:, 1:], W),
    "no tensor or array but a NoneType": (None, F.linear, X, W),
    "for fn, got a Tensor": (RIGHT, RIGHT),
    "fn returns no tensor": (RIGHT, lambda x: None, X),
    "'lineer' has no error rule": (RIGHT, "lineer", X, W),
    "complex": (RIGHT, torch.abs, X.to(torch.complex64)),
    "sparse": (RIGHT, torch.relu, X.float().to_sparse()),
    "meta": (RIGHT.to("meta"), F.linear, X, W),
    "rand_like.* is random": (X, lambda x: x + torch.rand_like(x), X),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_an_error_that_names_the_cause(message):
    with pytest.raises(roundoff.Error, match=message):
        roundoff.check(*BAD_CALLS[message])


def test_a_custom_operator_is_named_with_the_way_out():
    with torch.library._scoped_library("tests", "DEF") as library:
        library.define("opaque(Tensor x) -> Tensor")
        library.impl("opaque", torch.exp, "CPU")
        with pytest.raises(roundoff.Unsupported, match=r"tests\.opaque.*plain PyTorch operators"):
            roundoff.check(X.exp(), torch.ops.tests.opaque, X)


def test_a_long_check_stops_on_a_signal():
    x = np.broadcast_to(np.float16(1), (1 << 20, 1 << 20))  # days of work

    def interrupt(*_):
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        roundoff.check(x, "abs", x)
    signal.signal(signal.SIGALRM, previous)
    assert roundoff.check(x[:4], "abs", x[:4])


def test_the_last_of_more_than_2_to_the_31_elements_is_judged():
    ones = np.ones(2**16 + 2**15, np.float16)
    rows = 2**15 + 1
    x = np.lib.stride_tricks.as_strided(ones, (rows, 2**16), (2, 2))
    wrong = np.lib.stride_tricks.as_strided(ones.copy(), x.shape, x.strides)
    assert x.size > 2**31
    wrong[-1, -1] = 2  # the one element of the storage that only the last of the tensor shows
    verdict = roundoff.check(wrong, "abs", x)
    assert (verdict.kind, verdict.worst.index) == ("bug", (rows - 1, 2**16 - 1))
