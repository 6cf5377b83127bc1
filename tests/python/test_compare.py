"""Can I switch? For backends, saved runs and callables."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from commands import run
from support import half_sums, randn, widened

import roundoff

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_a_backend_can_replace_itself():
    printed = run("compare sample sample -k relu/ --tier smoke").stdout
    assert "you can switch: 0 case(s) lost" in printed
    assert re.search(r"relu +bfloat16 0.00 -> 0.00 .* [\d.]+x \([\d.]+ to [\d.]+\)", printed)


def test_lost_cases_and_overloads_are_a_regression():
    printed = run("compare sample sample -k mul/float32/m5 --inject output-strides-ignored", 1).stdout
    assert "  mul/float32 out\n" in printed.partition("overloads lost")[2] and "do not switch" in printed
    run(re.search("roundoff replay .*", printed)[0], 1)


def test_saved_runs_and_the_expectations_that_can_go():
    run(
        "run -k mm/float32 --inject k-tail-dropped --out old --expectations known.toml --update-expectations",
        1,
    )
    with Path("known.toml").open("a") as file:
        file.write('[[skip]]\ncases = "bitwise_not/*"\nreason = "still needed"\n')
    run("run -k mm/float32 -k bitwise_not --out new")
    printed = run("compare old new --expectations known.toml").stdout
    assert (
        "mm: bug -> pass" in printed
        and "can be deleted:\n  known.toml:" in printed
        and "still needed" not in printed
    )
    assert "mm: pass -> bug" in run("compare new old", 1).stdout

    run("run -k mm/float32/m5 --out fewer")
    assert "mm: pass -> not run" in run("compare new fewer", 1).stdout
    run("compare new fewer -k mm/float32/m5")
    run("compare old new -k nothing", 5)
    assert "only old holds results" in run("compare old sample", 2).stderr


SLOW = """
import time, numpy, roundoff
class Slow(roundoff.Backend):
    def compile(self, program, inputs):
        return lambda x: time.sleep(0.02) or numpy.negative(x)
"""


def test_a_slowdown_fails_only_beyond_a_limit():
    Path("slow.py").write_text(SLOW)
    command = "compare sample slow.py:Slow -k neg/float32/m5-n19/usual"
    assert "1 of 1 operator(s) are slower" in run(command).stdout
    assert "by more than 3x" in run(f"{command} --max-slowdown 3", 1).stdout


def linear(x, w):
    return widened(torch.nn.functional.linear, x, w)


def dense_only(x, w):
    if not x.is_contiguous():
        raise ValueError("x must be contiguous")
    return linear(x, w)


def compared(old, new, **options):
    return roundoff.compare(
        old, new, torch.nn.functional.linear, randn(16, 256), randn(24, 256), save=False, **options
    )


def test_callables():
    assert compared(linear, linear)
    wider = compared(dense_only, linear)
    assert wider and wider.gained and not wider.lost
    assert "x must be contiguous" in str(compared(linear, dense_only))
    assert compared(linear, lambda x, w: linear(x[:, 1:], w[:, 1:])).regressions == ["it is wrong"]

    better = compared(half_sums, linear)
    assert better and better.new_verdict.mean_error_ulps < better.old_verdict.mean_error_ulps / 2
    assert not compared(linear, half_sums)


def test_a_slower_callable(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr("roundoff._compare.time", SimpleNamespace(perf_counter=lambda: clock.now))

    def taking(seconds):
        def kernel(x, w):
            clock.now += seconds
            return linear(x, w)

        return kernel

    slower = compared(taking(1), taking(3), max_slowdown=2)
    assert slower.regressions == ["it takes more than 2 times as long"]
    assert slower.speedup.median == pytest.approx(1 / 3)
