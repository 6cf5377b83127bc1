"""probe, through Python. bench/probe_score.py has a kernel for each trigger."""

import itertools

import jax.numpy as jnp
import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import half_sums, randn, widened

import roundoff
from roundoff import ops

A, B = randn(4, 16), randn(16, 6)
MM = {"shapes": ("m k", "k n")}


@pytest.fixture(autouse=True)
def temporary_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def product(a, b):
    return widened(torch.mm, a, b)


def seen_by_kernel(fn, *examples, **options):
    seen = []

    def kernel(*inputs):
        seen.append([x.clone() for x in inputs])
        return fn(*inputs)

    report = roundoff.probe(kernel, fn, *examples, **options)
    assert report, report
    assert report.refused == 0, report
    return seen


def test_a_right_kernel_passes_and_the_examples_stay_as_they_are(tmp_path):
    a, b = A.clone(), B.clone()
    report = roundoff.probe(product, torch.mm, a, b, **MM)
    assert (bool(report), report.kind, report.weak, report.path) == (True, "rounding", False, None)
    assert torch.equal(a, A) and torch.equal(b, B) and not list(tmp_path.iterdir())
    assert not torch.are_deterministic_algorithms_enabled()
    with pytest.raises(roundoff.Error, match="no case to save"):
        report.save(tmp_path / "case")


def test_a_failure_is_shrunk_saved_and_can_be_run_again(tmp_path):
    def drops_tail(a, b):
        k = a.shape[1] if a.shape[1] <= 128 else a.shape[1] // 128 * 128
        return product(a[:, :k], b[:k])

    report = roundoff.probe(drops_tail, torch.mm, A, B, **MM, save=tmp_path / "it's here")
    assert (bool(report), report.kind, report.trigger) == (False, "bug", "m=1 k=129 n=1")
    assert report.path.is_file() and report.path.parent.parent == tmp_path / "it's here"
    assert "it'\\''s here" in str(report)
    assert roundoff.check(drops_tail(*report.inputs), torch.mm, *report.inputs).kind == "bug"
    assert report.verdict.kind == "bug"


def stale():
    cache = {}
    return lambda a, b: product(a, cache.setdefault(id(b), (b.clone(), b))[0])


def racy():
    calls = itertools.count(1)
    return lambda a, b: product(a, b) + (next(calls) % 5 == 0)


def reusing():
    out = torch.empty(4, 6).half()
    return lambda a, b: out.copy_(product(a, b))


@pytest.mark.parametrize(
    ("kernel", "said"),
    [
        (lambda a, b: product(a, b.as_strided(b.shape, (6, 1))), "input 1 is transposed"),
        (lambda a, b: product(a.as_strided(a.shape, a.stride(), 0), b), "input 0 is at a storage offset"),
        (lambda a, b: product(a.mul_(2), b) / 2, "the kernel changed input 0"),
        (lambda a, b: product(a, b) + 0 * torch.empty(4, 6).half(), "NaN"),
        (lambda a, b: product(a, b).float(), "output 0 is float32"),
        (lambda a, b: product(a.nan_to_num(0, torch.inf, -torch.inf), b), "input 0 has NaN"),
        (
            lambda a, b, out=None: (
                product(a, b) if out is None else out.copy_(product(a, b)).mul_(out.is_contiguous())
            ),
            "the output is transposed",
        ),
        (stale(), "is a cache stale?"),
        (racy(), "not repeatable"),
        (reusing(), "overwrote the result of the call before"),
    ],
)
def test_the_report_names_the_fault(kernel, said):
    report = roundoff.probe(kernel, torch.mm, A, B)
    assert not report and said in str(report), report


def test_an_imprecise_kernel_passes_with_its_precision_or_a_baseline():
    x, w = randn(8, 512, dtype=torch.bfloat16), randn(8, 512, dtype=torch.bfloat16, seed=1)
    report = roundoff.probe(half_sums, F.linear, x, w)
    assert (bool(report), report.kind, report.verdict.accepted_by) == (False, "imprecise", "half-sums")
    assert roundoff.probe(half_sums, F.linear, x, w, precision="half-sums")
    assert roundoff.probe(half_sums, F.linear, x, w, baseline=half_sums, time_limit=0)


def test_options_leave_out_kinds_of_input():
    def contiguous_only(x):
        return x.as_strided(x.shape, (16, 1), 0).nan_to_num(0, torch.inf, -torch.inf).relu()

    assert not roundoff.probe(contiguous_only, F.relu, A, layouts=False)
    assert not roundoff.probe(contiguous_only, F.relu, A, non_finite=False)
    assert roundoff.probe(contiguous_only, F.relu, A, layouts=False, non_finite=False)
    hurried = roundoff.probe(F.relu, F.relu, A, time_limit=0)
    assert hurried.trials == 1 and "untried" in str(hurried)


def test_a_masked_row_is_a_caution_unless_masks_are_strict():
    def attention(q, k, v, mask):
        scores = (q.float() @ k.float().mT / 4).masked_fill(~mask, -torch.inf)
        return (scores.softmax(-1) @ v.float()).half()

    inputs = randn(1, 3, 16), randn(1, 5, 16), randn(1, 5, 16, seed=1), torch.ones(3, 5).tril().bool()
    report = roundoff.probe(attention, F.scaled_dot_product_attention, *inputs)
    assert report and any("masked throughout" in caution for caution in report.cautions), report
    assert not roundoff.probe(attention, F.scaled_dot_product_attention, *inputs, strict_masks=True)


def test_inputs_stay_valid():
    for (x,) in seen_by_kernel(torch.log, torch.rand(3, 7) + 0.1, shapes="m n"):
        assert (x > 0).all()
    for (x,) in seen_by_kernel(torch.acos, torch.rand(20) * 2 - 1):
        assert (x.abs() <= 1).all()
    index = torch.tensor([7, 2, 9, 3])
    seen = seen_by_kernel(F.embedding, index, randn(12, 4), shapes=("n", "v d"))
    assert all(index.max() <= min(9, len(table) - 1) for index, table in seen)
    labels = torch.tensor([1, -100, 4, 0])
    for _, drawn in seen_by_kernel(F.cross_entropy, torch.randn(4, 5), labels):
        assert set(drawn.tolist()) <= {-100, 0, 1, 2, 3, 4}
    for _, mask in seen_by_kernel(torch.mul, A, (A > 0).half()):
        assert set(mask.unique().tolist()) <= {0, 1}
    for _, target in seen_by_kernel(torch.mul, torch.randn(3, 3), torch.eye(3)):
        assert (target.amax(-1) == 1).all() and (target.sum(-1) == 1).all()

    def segment_sums(x, offsets):
        return torch.stack([x[start:end].sum() for start, end in itertools.pairwise(offsets.tolist())])

    for x, offsets in seen_by_kernel(
        segment_sums, torch.randn(9), torch.tensor([0, 2, 9]), shapes=("n", None)
    ):
        assert 0 == offsets[0] <= offsets[1] <= offsets[2] == min(len(x), 9)
    assert any((x < 0).any() for (x,) in seen_by_kernel(torch.exp, torch.ones(5)))


def test_calls_with_one_output_are_judged_together():
    def truncating(x):
        return (x.float().sigmoid().view(torch.int32) & ~0xFFFF).view(torch.float32).bfloat16()

    x = torch.ones(1).bfloat16()
    assert roundoff.probe(torch.sigmoid, torch.sigmoid, x)
    report = roundoff.probe(truncating, torch.sigmoid, x)
    assert not report and "each call passes alone" in str(report) and report.path.is_file(), report


def test_a_mask_must_hide_nan():
    def masked_sum(x, mask):
        return torch.where(mask, x, 0).sum(-1)

    report = roundoff.probe(lambda x, mask: (x * mask).sum(-1), masked_sum, A.float(), A > 0)
    assert "input 0 has NaN" in report.trigger


def test_fn_may_change_its_operands_and_the_kernel_must_then_too():
    def update(cache, x):
        cache.add_(x)

    assert roundoff.probe(update, update, A, A + 1, shapes=("m n", "m n"))
    assert not roundoff.probe(lambda cache, x: None, update, A, A + 1)


def test_modules_nests_keywords_and_gradients():
    module = torch.nn.Sequential(torch.nn.Linear(16, 8), torch.nn.GELU()).eval()
    assert roundoff.probe(module, module, A.float(), shapes="m _")

    def nested(pair, scale, *, bias):
        return {"y": (pair[0] * scale + bias, pair[1].sum(-1))}

    pair = A.float(), B.float()
    assert roundoff.probe(
        nested, nested, pair, 2.0, kwargs={"bias": torch.randn(16)}, shapes=(("m _", "k n"), None)
    )

    def gradient(x):
        return torch.autograd.grad(x.tanh().sum(), x)[0]

    assert roundoff.probe(gradient, gradient, A.float().requires_grad_())


@pytest.mark.parametrize("array", [np.asarray, jnp.asarray, mx.array])
def test_other_libraries_get_their_own_arrays(array):
    x = array(A.float().numpy())

    def kernel(given):
        assert type(given) is type(x)
        return given * given

    square = ops.computation(lambda given: given * given)
    report = roundoff.probe(kernel, square, x)
    assert report and report.refused == 0, report
    assert not roundoff.probe(lambda given: given * abs(given), square, abs(x))


def test_numpy_kernels_meet_negative_strides_and_bfloat16():
    x = A.float().numpy().astype(ml_dtypes.bfloat16)
    report = roundoff.probe(lambda given: -given[:, ::-1] if given.strides[1] < 0 else -given, "neg", x)
    assert "negative stride" in report.trigger


def test_errors_on_the_examples_and_interrupts_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        roundoff.probe(lambda x: 1 / 0, F.relu, A)

    def interrupted(x):
        if not x.is_contiguous():
            raise KeyboardInterrupt
        return x.relu()

    with pytest.raises(KeyboardInterrupt):
        roundoff.probe(interrupted, F.relu, A)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"shapes": ("m k",)}, "got 1 shapes for 2"),
        ({"shapes": ("m k", "k")}, "names 1 axes"),
        ({"shapes": ("m k", "m n")}, "does not fit"),
        ({"shapes": ((4, 16), (16, 6))}, "names of axes"),
        ({"baseline": A}, "callables"),
        ({"precision": "sloppy"}, "sloppy"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_named(options, said):
    with pytest.raises(roundoff.Error, match=said):
        roundoff.probe(product, torch.mm, A, B, **options)
