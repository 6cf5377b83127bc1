"""Small files that ask for too much get a clear error, under a cap on memory."""

import json
import resource
import struct
import subprocess
from pathlib import Path

import pytest
from commands import COMMAND, run

CAP = 2 << 30

pytestmark = pytest.mark.usefixtures("empty_folder")


def check_capped(*calls):
    """The last call must give a float32 scalar, whose actual value is 1."""
    numbered = [{"op": op, "arguments": given, "results": [i]} for i, (op, given) in enumerate(calls)]
    graph = json.dumps({"calls": numbered, "outputs": [len(calls) - 1]})
    metadata = {"roundoff.case": "1", "roundoff.precision": "default", "roundoff.graph": graph}
    actual = {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}
    header = json.dumps({"__metadata__": metadata, "actual.0": actual}).encode()
    Path("case").write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<f", 1))
    return subprocess.run(
        [COMMAND, "check", "--threads", "2", "case"],
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )


def ones(*size):
    return "ones", {"size": {"ints": size}}


def call(op, value, **integers):
    return op, {"self": {"value": value}} | {name: {"int": number} for name, number in integers.items()}


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([ones(2**40, 2**40), call("sum", 0)], "the limit is 2^56"),
        ([ones(2**55), call("sum", 0)], "the limit is 2^48"),
        ([ones(*[1] * 33), call("sum", 0)], "more than 32 axes"),
        ([ones(2**33), call("unbind", 0), call("sum", 1)], "at most 2^20 parts"),
        ([ones(2**33), call("cumsum", 0, dim=0), call("sum", 1)], "out of memory"),
        ([call("neg", 1), call("neg", 0)], "no earlier call makes value 1"),
    ],
)
def test_a_graph_beyond_a_limit(calls, cause):
    result = check_capped(*calls)
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_very_long_graph_is_judged():
    assert check_capped(ones(), *(call("neg", i) for i in range(100_000))).returncode == 0


@pytest.mark.parametrize("text", ["{}a = 1", "[{}a]", 'b = """x""""\n{}a = 1', "b = '\\'\n{}a = 1"])
def test_deeply_nested_expectations(text):
    Path("known.toml").write_text(text.format("a." * 200_000))
    assert "nested too deeply" in run("run --op neg --expectations known.toml", 2).stderr


def test_dots_in_texts_are_no_nesting():
    dots = "." * 1000
    reasons = f'["\\"{dots}", \'{dots}\', """a"{dots}"""]'
    Path("known.toml").write_text(f'# it\'s {dots}\n[[skip]]\ncases = "neg/float16/*"\nreason = {reasons}\n')
    assert "skipped" in run("run --op neg --expectations known.toml").stdout
