"""A failing verdict names the fault and where it lies."""

import json
import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from support import randn, widened

import roundoff

X, W, B = randn(40, 131), randn(67, 131, seed=1), randn(67)
Q = randn(1, 2, 24, 16)
IMAGE, FILTER = randn(1, 4, 12, 12), randn(6, 4, 3, 3)
SQUARE = randn(48, 48)


def norm(x):
    return F.layer_norm(x, x.shape[-1:], eps=1e-5)


def conv(x, w):
    return F.conv2d(x, w, padding=1)


def causal(q):
    return F.scaled_dot_product_attention(q, q.flip(-1), q, is_causal=True)


def with_part(fn, index, make):
    def kernel(*inputs):
        y = fn(*inputs)
        y[index] = make(y[index])
        return y

    return kernel


def truncated(fn):
    return lambda *inputs: (fn(*inputs).view(torch.int32) & ~0x1FFF).view(torch.float32)


# What the verdict must say, the computation, the kernel, and the inputs.
FAULTS = [
    ("matches eps=1e-06, not 1e-05", norm, lambda x: F.layer_norm(x, (131,), eps=1e-6), X / 64),
    ("divides by N-1", norm, lambda x: (x - x.mean(1, True)) / (x.var(1, keepdim=True) + 1e-5).sqrt(), X),
    (
        "last term of the sum in linear (K=131) is missing",
        F.linear,
        lambda x, w: x[:, :-1] @ w[:, :-1].T,
        X,
        W,
    ),
    ("the 3 terms after the last whole tile", F.linear, lambda x, w: x[:, :128] @ w[:, :128].T, X, W),
    ("store truncates", F.linear, truncated(F.linear), X, W),
    ("tanh form of GELU", F.gelu, lambda x: F.gelu(x, approximate="tanh"), X),
    ("only the last column of each row", F.linear, with_part(F.linear, (..., -1), lambda y: y.sin()), X, W),
    (
        "only the last 3 columns (the tail after whole tiles of 4)",
        F.linear,
        with_part(F.linear, (..., slice(64, None)), torch.sin),
        X,
        W,
    ),
    (
        "only rows 16 to 31, columns 32 to 47",
        F.linear,
        with_part(F.linear, (slice(16, 32), slice(32, 48)), torch.sin),
        X,
        W,
    ),
    ("only one row in every 4, from 1 on", F.linear, with_part(F.linear, slice(1, None, 4), torch.sin), X, W),
    ("only the border", conv, lambda x, w: F.conv2d(F.pad(x, (1, 1, 1, 1), "circular"), w), IMAGE, FILTER),
    (
        "these elements were never written",
        F.linear,
        with_part(F.linear, slice(32, None), torch.zeros_like),
        X,
        W,
    ),
    ("never written, or computed as NaN", torch.exp, with_part(torch.exp, 3, lambda y: y * torch.nan), X),
    ("output is transposed", F.linear, lambda x, w: F.linear(w, x).reshape(40, 67), X, W),
    ("input 1 (mat2 of mm) is read transposed", torch.mm, lambda a, b: a @ b.T, SQUARE, SQUARE.flip(0)),
    (
        "strides of input 0 are ignored",
        lambda x: x.softmax(1),
        lambda x: x.T.reshape(131, 40).softmax(1),
        X.T,
    ),
    ("linear ignores bias", F.linear, lambda x, w, b: F.linear(x, w), X, W, B),
    ("is read in reverse", conv, lambda x, w: conv(x, w.flip(-1)), IMAGE, FILTER),
    (
        "one key too many",
        causal,
        lambda q: F.scaled_dot_product_attention(q, q.flip(-1), q, torch.ones(24, 24).tril(1) > 0),
        Q,
    ),
    (
        "matches count_include_pad=False",
        lambda x: F.avg_pool2d(x, 3, 1, 1),
        lambda x: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
        IMAGE,
    ),
    ("computes silu in place of gelu", F.gelu, F.silu, X),
    ("mean divides by 136, not 131", lambda x: x.mean(1), lambda x: x.sum(1) / 136, X),
    ("only where the size of input 0 is from 2", torch.tanh, lambda x: x.clamp(-2, 2).tanh(), X),
]


@pytest.mark.parametrize(
    ("words", "fn", "kernel", "inputs"),
    [(*fault[:3], fault[3:]) for fault in FAULTS],
    ids=[fault[0] for fault in FAULTS],
)
def test_the_fault_is_named(words, fn, kernel, inputs):
    verdict = roundoff.check(widened(kernel, *inputs), fn, *inputs)
    assert verdict.kind == "bug"
    assert words in verdict.cause or words in verdict.location
    assert words in str(verdict)


def test_scattered_errors_get_no_made_up_cause_or_place():
    noisy = widened(F.linear, X, W) + randn(40, 67, seed=5) * (randn(40, 67, seed=6) > 1)
    verdict = roundoff.check(noisy, F.linear, X, W)
    assert (verdict.kind, verdict.cause, verdict.location) == ("bug", "", "")


def test_the_evidence_is_what_one_would_count_by_hand():
    x = randn(30, 50).abs() + 1
    exact = x.double().sqrt()
    actual = exact.half()
    actual[:10] = torch.nextafter(actual[:10], torch.tensor(9.0).half())
    verdict = roundoff.check(actual, torch.sqrt, x)
    evidence = verdict.evidence
    assert (evidence.examined, evidence.too_high, evidence.too_low) == (1500, 500, 0)
    assert evidence.histogram == [1000, 500, 0, 0, 0, 0, 0]
    assert evidence.bias_ulps == pytest.approx(1 / 3, abs=0.03)
    assert evidence.actual_mean == pytest.approx(actual.double().mean().item())
    assert evidence.exact_spread == pytest.approx(exact.std(correction=0).item())
    assert json.loads(verdict.to_json())["evidence"]["histogram"] == evidence.histogram
    assert "0: 66.7%, 1: 33.3%" in str(verdict)


@pytest.mark.parametrize("fn", [torch.sigmoid, lambda x: x.softmax(1), lambda x: x[:, :64] @ x[:64]])
def test_one_wrong_element_anywhere_in_a_large_rounded_output_is_found(fn):
    x = randn(700, 1000)
    right = widened(fn, x)
    expected = roundoff.expect(fn, x)
    for index in ((0, 0), (351, 777), (699, 999)):
        wrong = right.clone()
        wrong[index] *= 1.02
        verdict = roundoff.check(wrong, fn, x)
        assert (verdict.kind, verdict.worst.index) == ("bug", index)
        assert expected.check(wrong).to_json() == verdict.to_json()
    assert expected.check(right).to_json() == roundoff.check(right, fn, x).to_json()


def test_an_overflow_that_float32_hides_in_one_row_of_a_large_output_is_found():
    x = randn(600, 512, dtype=torch.bfloat16)
    x[333] *= 1e25

    def fn(x):
        return x * torch.rsqrt(x.square().mean(1, keepdim=True))

    verdict = roundoff.check(widened(fn, x), fn, x)
    assert (verdict.kind, verdict.worst.index[0]) == ("imprecise", 333)


def test_one_wrong_element_in_each_long_row_takes_little_memory():
    script = """
import resource, numpy as np, roundoff
x = np.random.default_rng(0).standard_normal((4096, 4096), np.float32).astype(np.float16)
y = np.exp(x, dtype=np.float32)
y = (y / y.sum(-1, keepdims=True)).astype(np.float16)
y[:, -1] = 1
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
roundoff.set_thread_count(2)
print(roundoff.check(y, "softmax", x, kwargs={"dim": -1}).location)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert "last column" in subprocess.check_output(
        [sys.executable, "-c", script], text=True, env=environment
    )
