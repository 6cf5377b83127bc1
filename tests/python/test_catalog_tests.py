"""The catalog and a user's modules as pytest's tests."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("empty_folder")

SUITE = """
import roundoff
test_it = roundoff.catalog_tests(k=["add/float32", "bitwise_not"], tier="smoke", expectations="known.toml")
"""
CRASH = '[[fail]]\ncases = "add/float32/*/stepped"\nreason = "known"\n'


def run_pytest(*words, suite=SUITE, known=""):
    Path("test_suite.py").write_text(suite)
    Path("known.toml").write_text(known)
    command = [sys.executable, "-m", "pytest", "-p", "roundoff._pytest.plugin", "-q", *words]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=600).stdout
    return {
        word: int(count)
        for count, word in re.findall(r"(\d+) (\w+)", printed.splitlines()[-1].split(" in ")[0])
    }, printed


@pytest.mark.parametrize("words", [[], ["-n", "2"], ["--parallel-threads", "3"]])
def test_outcomes_become_those_of_pytest(words):
    counts, printed = run_pytest("--roundoff-options=--inject crash", *words, known=CRASH)
    assert counts.get("failed", 0) + counts.get("error", 0) == 1
    assert (counts["passed"], counts["skipped"], counts["xfailed"]) == (7, 3, 1)
    assert "SIGABRT" in printed and "roundoff replay module.add/float32/m3-n10/stepped" in printed


def test_k_selects_and_expectations_cannot_rot():
    assert run_pytest("-k", "usual and not module")[0] == {"passed": 2, "skipped": 1, "deselected": 9}
    counts, printed = run_pytest(known=CRASH + CRASH.replace("add/", "ad/"))
    assert counts["failed"] == 2 and "unexpected pass" in printed and "matches no case" in printed


def test_a_backend_that_cannot_start_is_an_error():
    counts, printed = run_pytest(suite="import roundoff\ntest_it = roundoff.catalog_tests(backend='typo')")
    assert counts == {"error": 1} and "unknown backend 'typo'" in printed


def test_modules_in_the_test_file_itself():
    suite = """
import torch, roundoff

@roundoff.case((3, 8), dtypes="float16")
class Gate(torch.nn.Module):
    def forward(self, x):
        return x * x.sigmoid()

test_gate = roundoff.catalog_tests(__file__, tier="smoke")
"""
    assert run_pytest(suite=suite)[0] == {"passed": 3}


def test_the_plugin_loads_without_the_core():
    script = "import sys, roundoff._pytest.plugin; print('roundoff._core' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
