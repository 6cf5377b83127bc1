"""Skips, expected failures and declared precisions, which cannot rot."""

import platform
from pathlib import Path

import pytest
from commands import ROOT, first, outcomes, results, run

pytestmark = pytest.mark.usefixtures("empty_folder")

CRASH = '[[fail]]\ncases = ["add/*/stepped", "module.add/*/stepped"]\nreason = "no strides yet"\n'


def run_with(text, options="--inject crash", status=0):
    Path("known.toml").write_bytes(text.encode())
    return run(f"run -k add/ --tier smoke --expectations known.toml --out out {options}", status)


def test_an_expected_failure_keeps_its_outcome():
    assert "6 expected crash" in run_with(CRASH + 'outcome = "crash"').stdout
    assert (first("crash")["expected"], first("crash")["expectation"]) == (True, "no strides yet")


def test_a_failure_of_another_kind_is_not_expected():
    assert "to fail in another way" in run_with(CRASH + 'outcome = "bug"', status=1).stdout


def test_an_unexpected_pass_fails():
    assert "6 unexpected pass" in run_with(CRASH, "", 1).stdout
    assert outcomes().keys() == {"pass"}
    run(next(line["replay"] for line in results() if "replay" in line), 1)
    run("report out", 1)


def test_a_pattern_must_match_some_case_but_not_a_selected_one():
    skip = '[[skip]]\ncases = ["mm/*/huge", "{}"]\nreason = "slow"'
    run_with(skip.format("relu/*"), "")
    assert "known.toml:1 rleu/*: stale" in run_with(skip.format("rleu/*"), "", 1).stdout
    run("report out", 1)


def test_a_run_that_skips_everything_exits_5():
    run_with('[[skip]]\ncases = "*"\nreason = "broken"', "", 5)
    assert outcomes().keys() == {"skipped"} and first("skipped")["reason"] == "broken"
    run("report out", 5)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ('backend = ["torch", "sam*"]', True),
        ('backend = "torch"', False),
        ('dtype = ["float32", "float16", "bfloat16"]', True),
        ('dtype = "float32"', False),
        (f'platform = "{platform.system().lower()}"', True),
        (f'platform = "*-{platform.machine()}"', True),
        ('platform = "plan9"', False),
        ('sanitizer = "none"', True),
        ('sanitizer = "thread"', False),
        ("gil = false", True),
        ("gil = true", False),
        ("threads = true", False),
    ],
)
def test_conditions(condition, holds):
    run_with(CRASH + condition, status=0 if holds else 1)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[skip]]\ncases = "*"', "known.toml:1: the entry lacks its reason"),
        ('[[skip]]\ncases = 3\nreason = "x"', "expected text"),
        (CRASH + "atol = 0.1", "unknown key 'atol'"),
        (CRASH + 'outcome = "pass"', "pass is no failure"),
        (CRASH + 'dtype = "half"', "unknown dtype"),
        (CRASH + 'sanitizer = "tsan"', "unknown sanitizer"),
        (CRASH + 'gil = "no"', "true or false"),
        ('[[precision]]\ncases = "*"\nreason = "x"\nprecision = "loose"', "loose"),
        ('[skip]\ncases = "*"', "expected [[skip]]"),
        ("\n\n[[fail]", "known.toml:3"),
        ("format = 2", "a later release"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, said):
    assert said in run_with(text, status=2).stderr


def test_a_file_as_windows_saves_it():
    run_with("\ufeff# für später\r\n" + CRASH.replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("fault", "kind"), [("k-tail-dropped", "[[fail]]"), ("tf32-operands", "[[precision]]")]
)
def test_updating_makes_the_run_pass_and_keeps_the_text(fault, kind):
    kept = '# "Ours"\n[[skip]]\ncases = "relu/*"\nreason = "later"'
    Path("known.toml").write_text(kept)
    command = f"run -k mm/ --inject {fault} --expectations known.toml"
    run(f"{command} --update-expectations", 1)
    text = Path("known.toml").read_text()
    assert text.startswith(kept) and kind in text
    run(f"{command} --update-expectations")
    assert Path("known.toml").read_text() == text


def test_format_1_still_opens():
    fixture = ROOT / "tests/fixtures/expectations_v1.toml"
    run(f"run -k add/ -k relu/ -k mm/ --tier smoke --inject crash --expectations {fixture} --out out")
    assert first("crash")["expected"] and first("skipped")["op"] == "relu"
    assert {line.get("declared") for line in results() if line["op"] == "mm"} == {"tf32", None}
