"""`pytest --roundoff`, run on ordinary suites that know nothing of roundoff."""

import os
import re
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import pytest
import torch

from roundoff._pytest.history import Log, ancestry
from roundoff._pytest.recorder import Recorder

HEADINGS = {"rounding": "rounding", "imprecise": "imprecise", "bug": "bug", "not judged": "unjudged"}


class Run:
    def __init__(self, folder, suite, *options):
        (folder / "test_suite.py").write_text(suite)
        command = [sys.executable, "-m", "pytest", "-p", "roundoff._pytest.plugin", "--junit-xml=report.xml"]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            [*command, "-q", "--tb=short", "-rN", *options],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.status, self.output = done.returncode, done.stdout
        assert self.status in (0, 1), done.stdout + done.stderr
        self.summary = self.output.partition("= roundoff =")[2]
        cases = list(ElementTree.parse(folder / "report.xml").iter("testcase"))
        self.outcomes = {case.get("name"): [part.tag for part in case] for case in cases}
        self.failures = {case.get("name"): part.text for case in cases for part in case.iter("failure")}

    def verdicts(self):
        """Each test in the summary, with the heading that it stands under."""
        found, kind = {}, None
        for line in self.summary.splitlines():
            if not line.startswith(" "):
                kind = HEADINGS.get(line.partition(" (")[0])
            elif kind:
                found[line.partition(" - ")[0].rpartition("::")[2]] = kind
        return found


def deserved(failures):
    named = {name: re.search("|".join(HEADINGS.values()), name) for name in failures}
    return {name: match[0] for name, match in named.items() if match}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("suite"), KERNEL_SUITE, "--roundoff")


def test_each_failure_gets_the_verdict_in_its_name(judged):
    assert judged.verdicts() == deserved(judged.outcomes)
    assert set(judged.verdicts().values()) == set(HEADINGS.values())
    bugs = list(judged.verdicts().values()).count("bug")
    assert re.search(f"failed comparisons: .* {bugs} bug", judged.summary)


def test_a_failure_keeps_its_own_text_and_gains_the_cause(judged):
    own, _, added = judged.failures["test_unseen_kernel[bug-f16]"].partition(" roundoff ")
    assert "Tensor-likes are not close!" in own
    assert "bug: the last term of the sum in mm (K=512) is missing" in added
    assert "`actual` as a float16 kernel for the operators that gave `expected`" in added
    assert "`expected` as a float16 kernel" in judged.failures["test_swapped_and_told_by_name[bug]"]
    assert "bug: item ['second'][0]:" in judged.failures["test_dict_of_tensors[bug]"]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("reference_from_numpy", "could not follow `expected`: it comes from NumPy"),
        ("reference_partly_from_numpy", "may be a rounded result"),
        ("reference_changed_through_a_pointer", "do not fit the operators that were seen"),
        ("rounded_number", ".item()"),
        ("result_that_may_be_an_input", "if the kernel was given the result of"),
        ("round_trip", "no arithmetic"),
        ("quantised_kernel", "quantised"),
        ("dropout", "random numbers of its own"),
        ("unknown_operator", "linalg_inv_ex.default has no error rule"),
        ("shapes", "not the values"),
    ],
)
def test_it_says_why_it_gives_no_verdict(judged, name, why):
    assert why in judged.failures[f"test_unjudged_{name}"].partition("not judged: ")[2]


def test_a_failure_that_was_caught_or_expected_is_not_judged(judged):
    assert " roundoff " not in judged.failures["test_plain_failure_after_a_caught_one"]
    assert judged.outcomes["test_expected_failure"] == ["skipped"]


def test_it_lists_the_assertions_that_zeros_would_pass(judged):
    line = next(number for number, text in enumerate(KERNEL_SUITE.splitlines(), 1) if "# loose" in text)
    assert re.search(
        rf"zeros through \(1\)\n  test_suite.py:{line}: atol=0.01, rtol=0.01, .* \(2 comparisons\)",
        judged.summary,
    )


def test_a_name_from_the_suite_stays_text(judged):
    assert r"item [\x1b[2J\n]" in judged.summary
    assert "\x1b" not in judged.output


def test_verdicts_come_back_from_xdists_workers(tmp_path):
    pytest.importorskip("xdist")
    options = ["-p", "xdist.plugin", "-n", "2", "-k", "module_fixture or with_zeros"]
    run = Run(tmp_path, KERNEL_SUITE, "--roundoff", *options)
    assert run.verdicts() == deserved(run.outcomes) != {}
    assert all(" roundoff " in text for text in run.failures.values())
    assert "(2 comparisons)" in run.summary


def test_no_result_random_state_or_outcome_changes(tmp_path):
    plain, watched = (Run(tmp_path, TOUCHY_SUITE, "-s", *options) for options in ([], ["--roundoff"]))
    assert watched.verdicts() == {"test_a_failure_that_is_judged": "rounding"}
    assert (watched.status, watched.outcomes) == (plain.status, plain.outcomes)
    assert list(plain.failures) == ["test_a_failure_that_is_judged"]
    seen = re.findall("seen: .*", plain.output)
    assert len(seen) == 8
    assert re.findall("seen: .*", watched.output) == seen
    assert not plain.summary


@pytest.mark.parametrize("options", [[], ["--roundoff"]], ids=["plain", "roundoff"])
def test_the_plugin_does_not_import_pytorch(tmp_path, options):
    suite = "import sys\n\ndef test_it():\n    assert 'torch' not in sys.modules\n"
    assert Run(tmp_path, suite, *options).outcomes == {"test_it": []}


def test_it_says_so_when_nothing_was_recorded(tmp_path):
    suite = (
        "def test_it():\n    import torch\n    torch.testing.assert_close(torch.ones(2), torch.zeros(2))\n"
    )
    assert "not judged: nothing was recorded" in Run(tmp_path, suite, "--roundoff").failures["test_it"]


def test_what_is_kept_is_bounded(monkeypatch):
    monkeypatch.setattr(Log, "MOST_BYTES", 40_000)
    monkeypatch.setattr(Log, "MOST_CONTENTS", 100)
    with Recorder() as recorder:
        storages = [weakref.ref(torch.randn(1000).untyped_storage()) for _ in range(50)]
        assert [storage() is not None for storage in storages] == [False] * 40 + [True] * 10
        total = torch.zeros(1)
        for _ in range(1000):
            total += 1
    assert len(ancestry([recorder.view_of(total).content])) <= 102


# The name of each failing test has the verdict that it deserves.
KERNEL_SUITE = r"""
import copy
import ctypes
import unittest

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

HALVES = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=["f16", "bf16"])
TIGHT = {"atol": 1e-9, "rtol": 1e-9}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def draw(*shape, dtype=torch.float16, scale=0.7):
    return (torch.randn(shape) * scale).to(dtype)


def unseen(fn, *inputs):
    # As a Triton or C kernel: it fills an empty tensor, and no operator shows how.
    with torch._C._DisableTorchDispatch():
        result = fn(*inputs).contiguous()
    out = torch.empty(result.shape, dtype=result.dtype)
    ctypes.memmove(out.data_ptr(), result.data_ptr(), result.nbytes)
    return out


@torch.library.custom_op("suite::product", mutates_args=())
def product_op(x: torch.Tensor, w: torch.Tensor, skipped: int) -> torch.Tensor:
    return product(x[:, skipped:], w[skipped:])


@torch.library.custom_op("suite::gate_", mutates_args=["x"])
def gate_op(x: torch.Tensor, gain: float) -> None:
    x.copy_(x * torch.sigmoid(x * gain))


def product(x, w):
    return (x.float().flip(1) @ w.float().flip(0)).to(x.dtype)


def product_without_tail(x, w):
    return product(x[:, :-1], w[:-1])


def product_with_half_sums(x, w):
    total = torch.zeros(len(x), w.shape[1], dtype=x.dtype)
    for k in range(0, len(w), 4):
        total += product(x[:, k : k + 4], w[k : k + 4])
    return total


def rms_norm(x, gain, eps=1e-5):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * gain


def attention(q, k, v, scale=32**-0.5):
    return (q @ k.mT * scale).softmax(-1) @ v


PRODUCTS = {"rounding": product, "imprecise": product_with_half_sums, "bug": product_without_tail}
EACH_PRODUCT = pytest.mark.parametrize("kind", PRODUCTS)
RIGHT_AND_WRONG = pytest.mark.parametrize("fault", [0, 1], ids=["rounding", "bug"])


@HALVES
@EACH_PRODUCT
def test_unseen_kernel(kind, dtype):
    x, w = draw(32, 512, dtype=dtype), draw(512, 48, dtype=dtype)
    torch.testing.assert_close(unseen(PRODUCTS[kind], x, w).float(), x.float() @ w.float(), **TIGHT)


@EACH_PRODUCT
def test_kernel_written_in_torch(kind):
    x, w = draw(32, 512), draw(512, 48)
    assert_close(PRODUCTS[kind](x, w), (x.double() @ w.double()).half(), **TIGHT)


@EACH_PRODUCT
def test_swapped_and_told_by_width(kind):
    x, w = draw(32, 512), draw(512, 48)
    assert_close(x.double() @ w.double(), PRODUCTS[kind](x, w), check_dtype=False, **TIGHT)


@EACH_PRODUCT
def test_swapped_and_told_by_name(kind):
    x, w = draw(32, 512), draw(512, 48)
    y_ref = x.float() @ w.float()
    assert_close(y_ref, PRODUCTS[kind](x, w).float(), **TIGHT)


@RIGHT_AND_WRONG
def test_swapped_with_a_custom_operator(fault):
    x, w = draw(32, 512), draw(512, 48)
    assert_close(x.float() @ w.float(), product_op(x, w, fault).float(), **TIGHT)


@EACH_PRODUCT
def test_reference_with_a_loop(kind):
    x, w = draw(16, 256), draw(256, 24)
    ref = torch.zeros(16, 24)
    for k in range(0, 256, 4):
        ref += x[:, k : k + 4].float() @ w[k : k + 4].float()
    assert_close(unseen(PRODUCTS[kind], x, w).float(), ref, **TIGHT)


@RIGHT_AND_WRONG
def test_float32(fault):
    x, w = torch.randn(32, 2048), torch.randn(2048, 48)
    assert_close(unseen(product, x, w) * (1 + 1e-4 * fault), (x.double() @ w.double()).float())


@RIGHT_AND_WRONG
def test_reference_of_unrounded_inputs(fault):
    x, w = torch.randn(32, 256), torch.randn(256, 48)
    assert_close(product_op(x.half(), w.half(), fault).float(), x @ w)


@HALVES
@RIGHT_AND_WRONG
def test_steps_in_16_bits(fault, dtype):
    x, gain = draw(64, 256, dtype=dtype, scale=0.05), draw(256, dtype=dtype)
    out = unseen(rms_norm, x, gain, 1e-3 if fault else 1e-5)
    assert_close(out, rms_norm(x.float(), gain.float()).to(dtype), **TIGHT)


@RIGHT_AND_WRONG
def test_angles_stay_in_float32(fault):
    def rotated(x, first=0):
        angles = torch.arange(first, first + 2048)[:, None] * 1e4 ** -torch.linspace(0, 1, 16)
        return x * angles.cos().to(x.dtype) + x.flip(-1) * angles.sin().to(x.dtype)

    x = draw(2048, 16, dtype=torch.bfloat16)
    assert_close(unseen(rotated, x, fault).float(), rotated(x.float()), **TIGHT)


@HALVES
@RIGHT_AND_WRONG
def test_masked_attention(fault, dtype):
    q, k, v = (draw(2, 4, 48, 32, dtype=dtype) for _ in range(3))
    out = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=32**-0.5 * (1 + 0.2 * fault))
    scores = q.float() @ k.float().mT / 32**0.5
    scores.masked_fill_(torch.ones(48, 48, dtype=torch.bool).triu(1), -1e9)
    assert_close(out, (scores.softmax(-1) @ v.float()).to(dtype), **TIGHT)


@RIGHT_AND_WRONG
def test_fused_attention_as_the_reference(fault):
    q, k, v = (draw(2, 4, 48, 32) for _ in range(3))
    out = unseen(attention, q, k, v, 32**-0.5 * (1 + 0.05 * fault))
    assert_close(out, F.scaled_dot_product_attention(q, k, v), **TIGHT)


def block():
    return nn.Sequential(nn.Linear(64, 128), nn.BatchNorm1d(128), nn.GELU(), nn.Linear(128, 32)).eval()


@RIGHT_AND_WRONG
def test_deep_copy_of_a_module(fault):
    model, x = block(), torch.randn(16, 64)
    twin = copy.deepcopy(model).to(torch.bfloat16)
    twin[1].eps += 0.3 * fault
    assert_close(twin(x.bfloat16()).float(), model(x))


@RIGHT_AND_WRONG
def test_module_widened_in_place(fault):
    model, x = block().half(), draw(16, 64)
    out = unseen(model, x * (1 + 0.05 * fault))
    assert_close(out.double(), model.double()(x.double()))


@RIGHT_AND_WRONG
def test_same_seed_twice(fault):
    def run(dtype, gain):
        torch.manual_seed(1)
        return block().to(dtype)(torch.randn(16, 64).to(dtype) * gain).float()

    assert_close(run(torch.float16, 1 + 0.05 * fault), run(torch.float32, 1))


@pytest.fixture(scope="module")
def problem():
    x, w = draw(32, 512), draw(512, 48)
    return x, w, x.float() @ w.float()


@EACH_PRODUCT
def test_reference_from_a_module_fixture(kind, problem):
    x, w, ref = problem
    assert_close(unseen(PRODUCTS[kind], x, w).float(), ref, **TIGHT)


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, fault):
        ctx.x, ctx.fault = x, fault
        return unseen(F.silu, x)

    @staticmethod
    def backward(ctx, gradient):
        def derivative(x, g):
            s = x.sigmoid()
            return g * s * (1 + x * (1 - s * (1 - 0.1 * ctx.fault)))

        return unseen(derivative, ctx.x.detach(), gradient), None


@RIGHT_AND_WRONG
def test_gradient_of_a_custom_function(fault):
    x, g = draw(64, 64).requires_grad_(), draw(64, 64)
    x_ref = x.detach().float().requires_grad_()
    Gate.apply(x, fault).backward(g)
    F.silu(x_ref).backward(g.float())
    assert_close(x.grad.float(), x_ref.grad, **TIGHT)


@RIGHT_AND_WRONG
def test_gradients_of_a_module(fault):
    model = nn.Sequential(nn.Linear(32, 64), nn.LayerNorm(64), nn.Tanh(), nn.Linear(64, 8))
    twin, x = copy.deepcopy(model).half(), draw(16, 32)
    twin[1].eps += 0.05 * fault
    twin(x).square().sum().backward()
    model(x.float()).square().sum().backward()
    assert_close(twin[0].weight.grad.float(), model[0].weight.grad)


@RIGHT_AND_WRONG
def test_gradient_of_fused_attention(fault):
    q, k, v = (torch.randn(1, 2, 40, 32, requires_grad=True) for _ in range(3))
    g = torch.randn(1, 2, 40, 32)
    F.scaled_dot_product_attention(q, k, v).backward(g)
    ref, k.grad = k.grad, None
    attention(q, k, v, 32**-0.5 * (1 + 0.02 * fault)).backward(g)
    assert_close(k.grad, ref, **TIGHT)


@RIGHT_AND_WRONG
def test_kernel_that_overwrites_its_input(fault):
    x = draw(64, 64)
    ref = F.silu(x.float())
    gate_op(x, 1 + 0.05 * fault)
    assert_close(x.float(), ref, **TIGHT)


@EACH_PRODUCT
def test_output_filled_with_noise_first(kind):
    x, w, out = draw(32, 512), draw(512, 48), draw(32, 48)
    out.numpy()[:] = unseen(PRODUCTS[kind], x, w).numpy()
    assert_close(out.float(), x.float() @ w.float())


@RIGHT_AND_WRONG
def test_changes_after_the_fact(fault):
    x, w = torch.randn(32, 2048), torch.randn(2048, 48)
    out, ref = product_op(x, w, fault), x @ w
    x.zero_()
    try:
        assert_close(out, ref, **TIGHT)
    finally:
        out.zero_(), ref.zero_(), w.normal_()


@RIGHT_AND_WRONG
def test_reference_filled_in_parts(fault):
    x, w = draw(32, 512), draw(512, 48)
    ref = torch.empty(32, 48)
    ref[:16] = x[:16].float() @ w.float()
    torch.mm(x[16:].float(), w.float(), out=ref[16:])
    assert_close(product_op(x, w, fault).float(), ref, **TIGHT)


@RIGHT_AND_WRONG
def test_dict_of_tensors(fault):
    x, w = draw(32, 512), draw(512, 48)
    ref = {"first": x.float().exp(), "second": [x.float() @ w.float()]}
    assert_close({"first": x.exp(), "second": [product_op(x, w, fault)]}, ref, check_dtype=False, **TIGHT)


@RIGHT_AND_WRONG
def test_inputs_from_numpy(fault):
    x, w = (torch.from_numpy(np.random.default_rng(n).normal(size=(64, 64))).half() for n in range(2))
    assert_close(product_op(x, w, fault).float(), x.float() @ w.float(), **TIGHT)


@RIGHT_AND_WRONG
def test_autocast(fault):
    model, x = block(), torch.randn(16, 64)
    with torch.autocast("cpu", torch.bfloat16):
        out = model(x * (1 + 0.2 * fault))
    assert_close(out.float(), model(x))


@RIGHT_AND_WRONG
def test_squares_beyond_float16(fault):
    x, gain = draw(64, 256, scale=300), draw(256)
    out = unseen(lambda: (rms_norm(x.float(), gain) * (1 + 0.02 * fault)).half())
    assert_close(out.float(), rms_norm(x.float(), gain.float()), **TIGHT)


def test_imprecise_operands_cast_out_of_sight():
    x, w = torch.randn(32, 256), torch.randn(256, 48)
    assert_close(unseen(lambda x, w: x.float() @ w.float(), x.bfloat16(), w.bfloat16()), x @ w)


@RIGHT_AND_WRONG
def test_compiled_kernel(fault):
    x, w = draw(32, 512), draw(512, 48)
    kernel = torch.compile(product_without_tail if fault else product, backend="aot_eager", fullgraph=True)
    assert_close(kernel(x, w).float(), x.float() @ w.float())


def test_rounding_of_a_property():
    rows = draw(64, 300).softmax(-1).float().sum(-1)
    assert_close(rows, torch.ones(64), **TIGHT)


def test_imprecise_one_pass_variance():
    x = torch.randn(64, 512) + 100
    assert_close((x * x).mean(-1) - x.mean(-1) ** 2, x.double().var(-1, correction=0).float())


class TestWithUnittest(unittest.TestCase):
    def setUp(self):
        self.x, self.w = draw(32, 512), draw(512, 48)

    def tearDown(self):
        self.x.zero_()

    def test_rounding_in_a_class(self):
        assert_close(product_op(self.x, self.w, 0).float(), self.x.float() @ self.w.float())

    def test_bug_in_a_class(self):
        assert_close(product_op(self.x, self.w, 1).float(), self.x.float() @ self.w.float())


def test_bug_behind_another_error():
    x, w = draw(32, 512), draw(512, 48)
    try:
        assert_close(product_without_tail(x, w), x @ w)
    except AssertionError:
        pytest.fail("they differ")


def test_unjudged_reference_from_numpy():
    x, w = draw(32, 512), draw(512, 48)
    ref = torch.from_numpy(x.double().numpy() @ w.double().numpy())
    assert_close(product_with_half_sums(x, w).double(), ref)


def test_unjudged_reference_partly_from_numpy():
    x, w = torch.randn(32, 4096), torch.randn(4096, 48)
    hidden = torch.from_numpy(x.numpy() @ w.numpy())
    assert_close(unseen(product, x, w).sin(), hidden.sin(), **TIGHT)


def test_unjudged_reference_changed_through_a_pointer():
    x, w = draw(32, 512), draw(512, 48)
    ref = x.float() @ w.float()
    ref.numpy()[:] *= 2
    assert_close(product_op(x, w, 0).float() * 2, ref, **TIGHT)


def test_unjudged_rounded_number():
    x = torch.rand(64, 64)
    assert_close(unseen(lambda x: x / x.mean(), x), x / x.bfloat16().mean().item())


def test_unjudged_result_that_may_be_an_input():
    x, w = draw(16, 8, dtype=torch.bfloat16), draw(8, 48, dtype=torch.bfloat16)
    codes = (w * 40).round().to(torch.int8)
    out = unseen(lambda: (x.float() @ (w.float() * 40).round()).bfloat16())
    assert_close(out.float(), x.float() @ codes.float())


def test_unjudged_round_trip():
    x = torch.randn(64, 64)
    assert_close(unseen(lambda x: (x + 1000) - 1000, x), x)


def test_unjudged_quantised_kernel():
    x, w = torch.randn(32, 64), torch.randn(64, 48)
    assert_close(x @ ((w * 30).round().to(torch.int8) / 30), x @ w)


def test_unjudged_quantised_round_trip():
    x = torch.randn(64, 64)
    assert_close((x * 30).round().to(torch.int8) / 30, x)


def test_unjudged_dropout():
    x = torch.randn(64, 64)
    assert_close(F.dropout(x), F.dropout(x))


def test_unjudged_unknown_operator():
    x = torch.randn(16, 16)
    assert_close(unseen(torch.linalg.inv, x.double()).float(), torch.linalg.inv(x), **TIGHT)


def test_unjudged_after_a_very_long_test():
    x, w = draw(32, 512), draw(512, 48)
    ref, count = x.float() @ w.float(), torch.zeros(1)
    for _ in range(21_000):
        count += 1
    assert_close(product_op(x, w, 1).float(), ref)


def test_unjudged_shapes():
    assert_close(torch.ones(3), torch.ones(4))


@pytest.mark.parametrize("key", ["\x1b[2J\n"], ids=["escape"])
def test_bug_under_an_odd_key(key):
    x, w = draw(32, 512), draw(512, 48)
    name = type("Key", (), {"__repr__": lambda self: key})()
    assert_close({name: product_without_tail(x, w)}, {name: x @ w}, msg="they differ")


def test_plain_failure_after_a_caught_one():
    with pytest.raises(AssertionError, match=r"Tensor-likes are not close!(?s:.*)allowed\)$"):
        assert_close(torch.randn(8).exp(), torch.randn(8).exp())
    raise ValueError


@pytest.mark.xfail(strict=True, raises=AssertionError)
def test_expected_failure():
    x, w = draw(32, 512), draw(512, 48)
    assert_close(product_without_tail(x, w), x @ w)


@pytest.mark.parametrize("length", [2048, 4096])
def test_passes_with_zeros(length):
    x = draw(4, length, scale=0.1)
    assert_close(x.softmax(-1), x.float().softmax(-1).half(), atol=1e-2, rtol=1e-2)  # loose


def test_passes_and_means_it():
    x = draw(4, 64)
    assert_close(x.softmax(-1), x.float().softmax(-1).half(), atol=1e-2, rtol=1e-2)
    assert_close(x - x, torch.zeros_like(x))
"""

# It prints what a dispatch mode could disturb.
TOUCHY_SUITE = """
import copy
import weakref

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode


@torch.library.custom_op("suite::square", mutates_args=())
def square(x: torch.Tensor) -> torch.Tensor:
    return x @ x


@torch.library.custom_op("suite::increment_", mutates_args=["x"])
def increment_(x: torch.Tensor) -> None:
    x.add_(1)


def test_a_failure_that_is_judged():
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(16, 16), nn.Softmax(-1)), torch.randn(8, 16)
    assert_close(copy.deepcopy(model).half()(x.half()).float(), model(x))


def test_the_random_state_after_it():
    print("seen:", torch.rand(4).tolist())


def test_training():
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout())
    optimizer = torch.optim.Adam(model.parameters(), foreach=True)
    for _ in range(3):
        model(torch.randn(4, 8)).square().sum().backward()
        optimizer.step()
    print("seen:", model[0].weight.tolist(), model[0].weight._version)


def test_the_fused_transformer_layer():
    with torch.no_grad():
        print(
            "seen:",
            nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval()(torch.randn(1, 2, 8)).tolist(),
        )


def test_operators_that_call_others():
    x = torch.randn(3, 3)
    torch.ones(2).copy_(3)
    increment_(x)
    with torch.autocast("cpu", torch.bfloat16):
        print("seen:", square(x).dtype, x._version > 0)
    print("seen:", square(x).dtype, torch.randn(3, 4, dtype=torch.complex64).pinverse().tolist())


def test_compiled_code_runs():
    runs = []

    def backend(graph, inputs):
        return lambda *args: runs.append(len(graph.graph.nodes)) or graph(*args)

    @torch.compile(backend=backend)
    def kernel(x):
        y = x.sin() * 2
        assert_close(y, y)
        return y.cos()

    kernel(torch.randn(8)), kernel(torch.randn(8))
    assert len(runs) == 4
    print("seen:", runs, torch.cond(torch.tensor(True), torch.sin, torch.cos, [torch.ones(2)]).tolist())


def test_other_modes_and_layouts():
    with FlopCounterMode(display=False) as counter:
        assert_close(torch.ones(2, 2) @ torch.ones(2, 2), torch.full([2, 2], 2.0))
    sparse = torch.eye(3).to_sparse()
    assert_close(sparse * 2, sparse + sparse)
    assert_close(torch.empty(0), torch.empty(0))
    assert_close(torch.ones(2, device="meta").add_(1), torch.ones(2, device="meta"))
    print(
        "seen:",
        counter.get_total_flops(),
        torch.func.vmap(torch.func.grad(torch.sin))(torch.ones(2)).tolist(),
    )


def test_errors():
    with pytest.raises(AssertionError) as caught:
        assert_close(torch.ones(2).exp(), torch.ones(2))
    print("seen:", repr(caught.value))
    with pytest.raises(IndexError):
        torch.ones(2)[torch.tensor([4])]


STORAGES = []


def test_results_are_freed_at_once():
    x = torch.randn(4)
    y = x * 2
    z = y + 1
    STORAGES.extend(weakref.ref(tensor.untyped_storage()) for tensor in (x, y, z))
    del y
    assert STORAGES[1]() is None


def test_inputs_are_freed_after_the_test():
    assert [storage() for storage in STORAGES] == [None] * 3
"""
