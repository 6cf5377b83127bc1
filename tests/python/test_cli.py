"""The roundoff command, on files that NumPy and the safetensors package write and read."""

import importlib.metadata
import json
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from commands import COMMAND

MATMUL = "check --op matmul a.npy b.npy"


def run(arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *arguments.split(" ")], capture_output=True, text=True, timeout=60)


def judge(arguments: str) -> tuple[int, dict]:
    result = run(f"{arguments} --json")
    return result.returncode, json.loads(result.stdout)


def assert_passes(arguments: str) -> None:
    result = run(arguments)
    assert result.returncode == 0, result.stdout + result.stderr


def save(**arrays: np.ndarray | torch.Tensor) -> None:
    for name, array in arrays.items():
        np.save(name, np.asarray(array))


@pytest.fixture(autouse=True)
def matmul_files(tmp_path, monkeypatch):
    """A float16 product in the working directory: y.npy is right, drifted.npy imprecise, wrong.npy a bug."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    a, b = torch.randn(24, 512).half(), torch.randn(512, 40).half()
    drifted = torch.zeros(24, 40).half()
    for k in range(512):
        drifted = (drifted + a[:, k, None].float() * b[k].float()).half()
    wrong = (a[:, :-1].float() @ b[:-1].float()).half()
    save(a=a, b=b, y=(a.float() @ b.float()).half(), drifted=drifted, wrong=wrong)


@pytest.mark.parametrize(
    ("actual", "status", "kind"), [("y", 0, "rounding"), ("drifted", 1, "imprecise"), ("wrong", 1, "bug")]
)
def test_status_text_and_json_give_the_verdict(actual, status, kind):
    result = run(f"{MATMUL} --actual {actual}.npy")
    assert (result.returncode, result.stderr) == (status, "")
    assert kind in result.stdout.splitlines()[0]
    json_status, verdict = judge(f"{MATMUL} --actual {actual}.npy")
    assert (json_status, verdict["kind"], verdict["file"]) == (status, kind, f"{actual}.npy")


def test_a_precision_or_a_baseline_accepts_an_imprecise_kernel():
    assert_passes(f"{MATMUL} --actual drifted.npy --precision half-sums")
    status, verdict = judge(f"{MATMUL} --actual drifted.npy --baseline drifted.npy")
    assert (status, verdict["kind"], verdict["baseline"]["kernel_to_baseline"]) == (0, "imprecise", 0)


def test_a_weak_pass_is_a_finding_unless_allowed():
    save(x=np.float32([1e12, 1, -1e12]), zero=np.float32(0))
    status, verdict = judge("check --op sum x.npy --actual zero.npy")
    assert (status, verdict["passed"], verdict["weak"]) == (1, True, True)
    assert "--allow-weak" in run("check --op sum x.npy --actual zero.npy").stdout
    assert_passes("check --op sum x.npy --actual zero.npy --allow-weak")


def test_the_thread_count_does_not_change_the_verdict():
    command = f"{MATMUL} --actual drifted.npy"
    assert judge(f"{command} --threads 1") == judge(command)


def test_options_may_come_before_the_files():
    assert_passes("check --actual y.npy a.npy b.npy --op matmul")


@pytest.mark.parametrize(
    ("arguments", "function"),
    [
        ("softmax x.npy --arg dim=-1", lambda x, w: x.softmax(-1)),
        ("sum x.npy --arg dim=0,2 --arg keepdim=true", lambda x, w: x.sum((0, 2), keepdim=True)),
        ("gelu x.npy --arg approximate=tanh", lambda x, w: torch.nn.functional.gelu(x, approximate="tanh")),
        ("clamp x.npy --arg min=none --arg max=0.5", lambda x, w: x.clamp(max=0.5)),
        ("cat --arg tensors=x.npy,x.npy --arg dim=1", lambda x, w: torch.cat([x, x], 1)),
        ("layer_norm x.npy w.npy --arg normalized_shape=8", lambda x, w: torch.layer_norm(x, [8], w)),
        (
            "layer_norm x.npy --arg bias=w.npy --arg normalized_shape=[8] --arg eps=1e-1",
            lambda x, w: torch.layer_norm(x, [8], bias=w, eps=0.1),
        ),
        (
            "conv2d x.npy x.npy --arg stride=2,2 --arg padding=3,1",
            lambda x, w: torch.conv2d(x, x, stride=2, padding=(3, 1)),
        ),
    ],
)
def test_operator_arguments(arguments, function):
    x, w = torch.randn(2, 3, 8, 8), torch.randn(8)
    save(x=x, w=w, y=function(x.double(), w.double()).float())
    assert_passes(f"check --op {arguments} --actual y.npy")


def test_several_outputs():
    x = torch.randn(4, 64)
    y, mean, _ = torch.native_layer_norm(x, [64], None, None, 1e-5)
    save(x=x, y=y, mean=mean, shifted=mean + 1)
    command = "check --op native_layer_norm x.npy --arg normalized_shape=64 --arg eps=1e-5 --actual y.npy"
    assert_passes(f"{command} --actual mean.npy")
    status, verdict = judge(f"{command} --actual shifted.npy")
    assert (status, verdict["output"], verdict["output_count"]) == (1, 1, 2)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_in_fortran_order_and_big_endian(version):
    array = np.asfortranarray(np.load("a.npy").astype(">f2"))
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_passes(f"{MATMUL} --actual y.npy")


def test_bfloat16_from_numpy():
    x = np.linspace(-3, 3, 50).astype(ml_dtypes.bfloat16)
    save(x=x, y=np.exp(x.astype(np.float64)).astype(ml_dtypes.bfloat16).view(np.uint16))
    assert "x.npy: holds untyped 2-byte elements" in run("check --op exp x.npy --actual y.npy").stderr
    status, verdict = judge("check --op exp x.npy --actual y.npy --dtype bfloat16")
    assert (status, verdict["dtype"]) == (0, "bfloat16")


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int16, torch.int64, torch.float8_e4m3fn, torch.bfloat16, torch.float64]
)
def test_safetensors_pass_to_and_from_the_reference_package(dtype):
    x = torch.arange(6).reshape(2, 3).to(dtype)
    tensors = {"layer:0.x": x, "y": x.T.contiguous(), "other": torch.zeros(1, dtype=torch.complex64)}
    safetensors.torch.save_file(tensors, "t.safetensors")
    assert_passes("check --op t t.safetensors:layer:0.x --actual t.safetensors:y --save c.safetensors")
    saved = safetensors.torch.load_file("c.safetensors")
    assert saved.keys() == {"input.0", "actual.0"}
    assert saved["input.0"].dtype == dtype
    assert torch.equal(saved["input.0"].double(), x.double())


def test_a_saved_case_gives_the_same_verdict():
    _, first = judge(f"{MATMUL} --actual drifted.npy --baseline y.npy --precision fused --save c.safetensors")
    assert judge("check c.safetensors") == (1, first | {"file": "c.safetensors"})


def test_options_replace_what_a_case_holds():
    run(f"{MATMUL} --actual drifted.npy --save c.safetensors")
    assert_passes("check c.safetensors --precision half-sums")
    assert_passes("check c.safetensors --actual y.npy")


def test_every_case_is_judged_and_the_worst_status_counts():
    run(f"{MATMUL} --actual y.npy --save right.safetensors")
    run(f"{MATMUL} --actual wrong.npy --save wrong.safetensors")
    result = run("check wrong.safetensors right.safetensors")
    assert result.returncode == 1
    assert "== right.safetensors" in result.stdout

    result = run("check --json missing.safetensors wrong.safetensors right.safetensors")
    missing, wrong, right = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 2
    assert "No such file" in missing["error"]
    assert (wrong["kind"], right["kind"]) == ("bug", "rounding")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chekc", "chekc"),
        ("check", "expected case files"),
        ("check a.npy", "a.npy: a tensor, not a case file"),
        ("check c.safetensors d.safetensors --save e.safetensors", "take one case file"),
        ("check --op frobnicate a.npy --actual y.npy", "frobnicate"),
        ("check --op matmul a.npy a.npy --actual y.npy", "[24, 512]"),
        (MATMUL, "--op requires --actual"),
        (f"{MATMUL} --actual a.npy", "[24, 40]"),
        (f"{MATMUL} --actual y.txt", "y.txt: expected FILE.npy, "),
        (f"{MATMUL} --actual y.npy:float16:24x40", "takes 1920 bytes, but the file has 2048"),
        (f"{MATMUL} --actual y.npy:half:24x40", "unknown dtype 'half'"),
        (f"{MATMUL} --actual y.npy:float16:99999999999x99999999999", "y.npy"),
        (f"{MATMUL} --actual missing.npz:y", "missing.npz: cannot open"),
        (f"{MATMUL} --actual y.npy --actual y.npy", "matmul has 1 result"),
        (f"{MATMUL} b.npy --actual y.npy", "b.npy: one input too many for matmul("),
        (f"{MATMUL} --actual y.npy --arg dim", "expected NAME=VALUE"),
        (f"{MATMUL} --actual y.npy --arg dim=1", "no such parameter in matmul("),
        (f"{MATMUL} --actual y.npy --precision sloppy", "sloppy"),
        (f"{MATMUL} --actual y.npy --dtype bfloat16", "no tensor holds bfloat16"),
        (f"{MATMUL} --actual y.npy --threads -1", "--threads"),
        (f"{MATMUL} --actual y.npy --save missing/c.safetensors", "missing/c.safetensors: cannot write"),
        ("check --op sum a.npy --arg dim=0,x --actual y.npy", "'0,x' is neither"),
        ("check --op sum a.npy --arg dim=0 --arg dim=1 --actual y.npy", "given twice"),
    ],
)
def test_bad_usage_is_named(arguments, message):
    result = run(arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_text_from_files_cannot_act_on_the_terminal():
    safetensors.numpy.save_file({"größe\x1b[2J\x9b\r\n": np.zeros(1)}, "t.safetensors")
    result = run("check --op neg t.safetensors:x --actual y.npy --json")
    assert "größe\\x1b[2J" in result.stderr
    assert result.stderr.removesuffix("\n").isprintable()
    assert result.stdout.removesuffix("\n").isprintable()


def test_version():
    assert run("--version").stdout == f"roundoff {importlib.metadata.version('roundoff')}\n"


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_files(write):
    a, b, y, wrong = (np.load(f"{name}.npy") for name in ("a", "b", "y", "wrong"))
    write("all.npz", a=np.asfortranarray(a), b=b.astype(">f2"), wrong=wrong)
    write("one.npz", y)
    command = "check --op matmul all.npz:a all.npz:b --actual"
    assert_passes(f"{command} one.npz")
    assert judge(f"{command} all.npz:wrong")[1]["kind"] == "bug"
    assert "one of its arrays: a, b, wrong" in run(f"{command} all.npz").stderr

    whole = bytearray(Path("one.npz").read_bytes())
    Path("one.npz").write_bytes(whole[:-30])
    assert "truncated" in run(f"{command} one.npz").stderr
    whole[len(whole) // 2] ^= 1
    Path("one.npz").write_bytes(whole)
    assert "damaged" in run(f"{command} one.npz").stderr


def test_raw_dumps():
    np.load("y.npy").tofile("out-0.bin")
    assert_passes(f"{MATMUL} --actual out-0.bin:float16:24x40")
    np.float32(2).tofile("two")
    np.float32(4).tofile("four")
    assert_passes("check --op square two:float32: --actual four:float32:")
