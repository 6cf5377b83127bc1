"""roundoff run, list and replay, with sample, a backend in C, and cases of one's own."""

import os
import subprocess
from pathlib import Path

import pytest
from commands import ROOT, results, run

import roundoff

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_the_default_run_passes_on_sample_without_python():
    run("run --out out", python="/no/python")
    lines = results()
    assert sum(line["outcome"] == "pass" for line in lines) >= 3000
    assert {line["outcome"] for line in lines if line["op"].startswith("module.")} <= {"pass", "weak"}
    assert [line["case"] for line in lines] == run("list").stdout.split()


def test_a_failure_is_shrunk_saved_and_replayed():
    output = run("run -k mm/ --dtype bfloat16 --inject k-tail-dropped --seed 3 --out out", 1).stdout
    failures = [line for line in results() if line["outcome"] == "bug"]
    assert failures and all(f"\n  {line['replay']}\n" in output for line in failures)
    assert "FAIL" in output and all("/bfloat16/" in line["case"] for line in results())
    first = failures[0]
    assert first["shrunk"]["sizes"] == {"m": 1, "k": 65, "n": 1}
    run(f"check {first['shrunk']['file']}", 1)

    assert first["verdict"]["reason"] in run(first["replay"], 1).stdout
    assert "ran      gemm" in run(f"replay {first['case']}").stdout


def test_results_keep_the_fields_of_format_1():
    run("run -k mm/float16/m33-k65-n17/usual --inject k-tail-dropped --out out -x", 1)
    (stored,) = results(ROOT / "tests/fixtures/results_v1.jsonl")
    (line,) = results()
    assert {key: type(line.get(key)) for key in stored} == {key: type(value) for key, value in stored.items()}
    assert (line["format"], line["case"], line["outcome"]) == (1, stored["case"], stored["outcome"])


@pytest.mark.parametrize(
    ("fault", "op", "outcome"), [("overrun", "add", "overrun"), ("tf32-operands", "mm", "imprecise")]
)
def test_outcomes(fault, op, outcome):
    run(f"run -k {op}/float32 --tier smoke --inject {fault} --out out -x", 1)
    assert results()[-1]["outcome"] == outcome


def test_a_declared_precision_passes():
    run("run -k mm/float32/m5-k19-n7/usual --inject tf32-operands --precision tf32")


def test_an_earlier_runs_files_are_kept():
    for _ in range(2):
        run("run -k relu/ --inject relu-drops-nan --out out -x", 1)
    files = [results(f"out/{name}.jsonl")[-1]["shrunk"]["file"] for name in ("results", "results.1")]
    assert files[0] != files[1] and all(map(os.path.isfile, files))


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("run -k no-such-case", 5, "no case is selected"),
        ("run -k bitwise_not", 5, "no case ran"),
        ("run --tier huge", 2, "unknown tier 'huge'"),
        ("run --dtype half", 2, "unknown dtype 'half'"),
        ("run --seed -1", 2, "--seed"),
        ("run --backend cuda", 2, "unknown backend 'cuda'"),
        ("run --inject typo", 2, "no fault 'typo'"),
        ("run missing.py", 2, "missing.py"),
        ("run -k relu --out /dev/null/out", 2, "/dev/null/out"),
        ("replay mm", 2, "there is no case 'mm'"),
        ("list things", 2, "cannot list 'things'"),
    ],
)
def test_nothing_looks_green_by_mistake(line, status, said):
    assert said in run(line, status).stderr


def test_op_selects_one_operator_in_all_its_forms():
    assert {name.split("/")[0] for name in run("list --op mm").stdout.split()} == {"mm", "mm.square"}


def test_list_shows_backends_and_faults():
    assert run("list backends").stdout.startswith("sample: ")
    assert len(run("list faults").stdout.splitlines()) >= 40


def build_backend(*changes: tuple[str, str]) -> None:
    source = (ROOT / "examples/backend/relu.c").read_text()
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    compiler = ["cc", "-std=c99", "-shared", "-fPIC", f"-I{ROOT / 'include'}", "-xc", "-", "-o", "my relu.so"]
    subprocess.run(compiler, input=source, text=True, check=True)


def test_a_backend_in_c():
    command = "run --backend 'my relu.so' -k relu/ --out out"
    build_backend()
    run(command)
    assert {(line["dtype"], line["outcome"]) for line in results() if line["op"] == "relu"} == {
        ("float32", "pass"),
        ("float16", "unsupported"),
        ("bfloat16", "unsupported"),
    }
    build_backend(("return ROUNDOFF_RAN", r'reply->message = "lost \033[2J device"; return ROUNDOFF_FAILED'))
    output = run(command, 1).stdout
    assert "\x1b" not in output and "--backend 'my relu.so'" in output and results()[0]["outcome"] == "error"
    build_backend((".version = ROUNDOFF_BACKEND_VERSION", ".version = 99"))
    assert "version 99" in run(command, 2).stderr


OWN = """
import torch
from torch import nn
import roundoff
from library import Imported

print("noise")

class Inherits(Imported):
    pass

@roundoff.case((3, 8), init={"width": 8})
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, 5)

    def forward(self, x):
        return self.linear(x).softmax(-1)

@roundoff.case((4, 4), dtypes=[torch.bfloat16])
class Stray(nn.Module):
    def forward(self, x):
        return x + torch.ones(4, 4).tril().to(x.dtype) + MASK(4)

def MASK(n):
    return torch.ones(n, n).tril()

@roundoff.case(torch.tensor([2, 0, 5]), (6, 4), dtypes="float16")
def lookup(index, table):
    return torch.nn.functional.embedding(index, table)

@roundoff.case((4,), dtypes="float32")
def random(x):
    return torch.rand_like(x)
"""


def test_cases_of_ones_own():
    Path("library.py").write_text(
        "import torch, roundoff\n@roundoff.case((2,))\nclass Imported(torch.nn.ReLU): ..."
    )
    Path("own.py").write_text(OWN)
    result = run("run own.py --out out --inject last-bias-missing", 2)
    lines = results()
    assert {line["op"] for line in lines} == {"own.Block", "own.Stray", "own.lookup", "own.random"}
    assert {line["dtype"] for line in lines if line["op"] == "own.Block"} == {
        "float32",
        "float16",
        "bfloat16",
    }
    assert {line["outcome"] for line in lines if line["op"] == "own.lookup"} == {"pass"}
    assert "own.random/float32: " in result.stderr and "noise" not in result.stdout
    (warning,) = [line for line in result.stderr.splitlines() if "warning" in line]
    assert "own.py:27 makes a float32 tensor, which meets bfloat16" in warning

    failure = next(line for line in lines if line["outcome"] == "bug")
    assert failure["op"] == "own.Block"
    run(failure["replay"], 1)
    assert "could not collect" in run("run own.py", 2, python="/no/python").stderr


def test_the_decorator_names_its_misuse():
    with pytest.raises(roundoff.Error, match="a shape or a tensor"):
        roundoff.case(4, 8)
    with pytest.raises(roundoff.Error, match="int8"):
        roundoff.case((4,), dtypes=["int8"])
