"""A run survives its backend: crashes, hangs, races, leaks, pollution and nonsense."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from commands import COMMAND, ROOT, first, outcomes, results, run

pytestmark = pytest.mark.usefixtures("empty_folder")

ADD = "-k add/ -k add.alpha/ -k add.broadcast/ --tier smoke --out out"


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("crash", "crash"),
        ("hang", "timeout"),
        ("fallback", "fallback"),
        ("leak", "leak"),
        ("overrun", "overrun"),
    ],
)
def test_each_fault_is_its_own_outcome_and_the_run_goes_on(fault, outcome, jobs):
    run(f"run -k add/float32 -k sum/float32 --tier smoke --out out --inject {fault} --timeout 2 -j {jobs}", 1)
    assert outcomes().keys() | {"pass"} == {"pass", outcome}
    assert sorted(line["case"] for line in results()) == sorted(
        run("list -k add/float32 -k sum/float32 --tier smoke").stdout.split()
    )
    assert outcome in run(first(outcome)["replay"], 1).stdout


def test_a_crash_has_its_signal_and_its_own_output():
    printed = run(f"run {ADD} --inject crash", 1).stdout
    for line in results():
        if line["outcome"] == "crash":
            assert (line["signal"], line["stderr"]) == ("SIGABRT", "add: expected a contiguous tensor\n")
    assert "SIGABRT" in printed and "expected a contiguous tensor" in printed


def test_a_fallback_can_be_allowed_and_is_still_recorded():
    run(f"run {ADD} --inject fallback --allow-fallback")
    assert any(line.get("fallback") for line in results())


@pytest.mark.parametrize("order", ["", "--shuffle", "--shuffle --seed 5 -j 2"])
def test_the_case_that_spoils_another_is_named(order):
    run(f"run {ADD} --inject pollute {order}", 1)
    assert outcomes().keys() == {"pass", "polluted"}
    spoiled = first("polluted")
    assert spoiled["spoiled_by"].startswith("add.alpha/")
    run(spoiled["replay"], 1)
    run(f"replay {spoiled['case']} --inject pollute")


def test_the_seed_decides_the_order():
    def order(seed):
        run(f"run {ADD} --shuffle --seed {seed}")
        return [line["case"] for line in results()]

    assert order(1) == order(1) != order(2)


@pytest.fixture(scope="module")
def under_tsan(tmp_path_factory):
    """The options for sample, built with ThreadSanitizer."""
    folder = tmp_path_factory.mktemp("tsan")
    sources = sorted((ROOT / "backends/sample").glob("*.cpp"))
    flags = ["-std=c++20", "-g1", "-fsanitize=thread", "-shared", "-fPIC", f"-I{ROOT / 'include'}"]
    subprocess.run(["g++", *flags, *sources, "-o", folder / "sample.so"], check=True)
    runtime = subprocess.check_output(["g++", "-print-file-name=libtsan.so"], text=True).strip()
    # Its shadow memory needs addresses that randomisation may have taken.
    return f"--backend {folder / 'sample.so'} --wrap 'setarch -R env LD_PRELOAD={runtime}'"


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's runtime")
def test_a_race_is_found_under_thread_sanitizer(under_tsan):
    clean = run(f"run --tier smoke --dtype float16 --threads 3 {under_tsan}").stdout
    assert "under ThreadSanitizer" in clean and "no GIL" in clean

    chosen = "-k add/float32/m5 -k relu/float32 --tier smoke --inject race --out out --threads 3"
    run(f"run {chosen} {under_tsan} --expectations known.toml --update-expectations", 1)
    assert {(line["op"], line["outcome"]) for line in results() if line["op"] in ("add", "relu")} == {
        ("add", "race"),
        ("relu", "pass"),
    }
    assert "data race" in first("race")["reason"] and "misbehave" in first("race")["stderr"]

    run(f"run {chosen} {under_tsan} --expectations known.toml")
    assert first("race")["expected"]
    assert "without ThreadSanitizer" in run(f"run {chosen} --expectations known.toml").stdout
    assert outcomes().keys() == {"pass", "skipped"}


OWN = """
import itertools, threading, time, warnings
import numpy as np
import roundoff

class Sum(roundoff.Backend):
    operators, dtypes = ["sum"], ["float32"]

    def __init__(self, kind="plain"):
        self.kind, self.calls, self.held, self.scratch = kind, itertools.count(), [None] * 5, None

    def compile(self, program, inputs):
        (call,) = program.calls
        if call.arguments.get("dim") != -1:
            raise roundoff.Unsupported("only the last axis")
        if self.kind == "fallback":
            program.fallback = "on the host"
        cache = []

        def kernel(x):
            number = next(self.calls)
            if self.kind == "cache" and not cache:
                cache.append(self.held.append(1))
            if self.kind == "reordered":
                x = np.random.default_rng(number).permutation(x, axis=-1)
            if self.kind == "shared":
                self.scratch = total = np.zeros(x.shape[:-1], x.dtype)
                time.sleep(0.1)
                self.scratch += x.sum(-1)
                return total
            if self.kind == "misshapen":
                return x
            return x.sum(-1) + (self.kind == "fallback" or (self.kind == "flaky" and number % 3 == 2))

        return kernel

    def live_objects(self):
        return len(self.held)
"""


def run_own(kind, options="", status=0):
    Path("own backend.py").write_text(OWN)
    chosen = "-k sum/float32/m5-n19/usual -k sum.all/float32/m5-n19/usual"
    printed = run(
        f"run --backend 'own backend.py:Sum' --option kind={kind} {chosen} --out out {options}", status
    ).stdout
    return next(line for line in results() if line["case"].startswith("sum/")), printed


def test_a_python_class_is_a_backend():
    line, _ = run_own("plain", "--repeat 3")
    assert line["backend"] == "Sum" and "unrepeatable" not in line
    assert "only the last axis" in {line.get("reason") for line in results()}
    assert "output 0 is float32 [5, 19]" in run_own("misshapen", status=1)[0]["reason"]


def test_live_objects_count_from_before_the_case_and_a_cache_is_no_leak():
    assert run_own("cache")[0]["outcome"] == "pass"


def test_repeats_tell_reordered_sums_from_wrong_ones():
    line, printed = run_own("reordered", "--repeat 6")
    assert line["unrepeatable"] and "reordered" in line["reason"] and "differ between runs" in printed
    run_own("flaky")
    line, _ = run_own("flaky", "--repeat 6", 1)
    assert line["outcome"] == "bug" and "2 different results: 1 wrong" in line["reason"]


def test_every_threads_result_is_judged():
    run_own("shared")
    line, printed = run_own("shared", "--threads 2", 1)
    assert line["outcome"] == "bug"
    assert ("a GIL is on" in printed) == getattr(sys, "_is_gil_enabled", lambda: True)()


def test_a_fallback_is_reported_beside_wrong_numbers():
    line, printed = run_own("fallback", status=1)
    assert (line["outcome"], line["fallback"]) == ("bug", "on the host") and "on the host" in printed


def test_a_worker_in_another_language():
    run(f"run --backend 'exec:perl {ROOT / 'examples/backend/neg.pl'}' -k neg/ --threads 2 --out out")
    assert outcomes()["pass"] > 15


def worker_that(answers):
    hello = """read -r line <&3; echo '{"protocol": 1, "name": "odd"}' >&4"""
    script = f"{hello}; while read -r line <&3; do {answers}; done"
    return "--backend " + shlex.quote("exec:sh -c " + shlex.quote(script))


@pytest.mark.parametrize(
    ("answers", "outcome", "said"),
    [
        ("echo nonsense >&4", "error", "invalid JSON"),
        ("echo [] >&4", "error", "expected an object"),
        ("""echo '{"status": "fine"}' >&4""", "error", "unknown status"),
        ("""echo '{"status": "ran", "live": [1]}' >&4""", "error", "live"),
        ("""echo '{"status": "ran"}' >&4""", "bug", "never written"),
        ("cat /dev/zero >&4", "error", "broke the protocol"),
        ("""yes '{"stage": "load"}' >&4""", "timeout", "no answer"),
        ("yes", "timeout", "no answer"),
        ("exec 4>&-; sleep 60", "timeout", "no answer"),
        ("sleep 60 & exit 0", "crash", "exited with status 0"),
    ],
)
def test_a_worker_that_misbehaves_costs_one_case(answers, outcome, said):
    limit = 1.5 if outcome == "timeout" else 120
    two_cases = "-k neg/float32/m5-n19/usual -k abs/float32/m5-n19/usual"
    run(
        f"run {worker_that(answers)} {two_cases} --timeout {limit} --out out",
        1,
    )
    assert outcomes() == {outcome: 2} and said in results()[1]["reason"]


@pytest.mark.parametrize(
    ("backend", "said"),
    [
        ("exec:false", "exited with status 1"),
        ("""exec:sh -c 'echo {\\"protocol\\":7} >&4'""", "protocol 7"),
        ("missing.py:Class", "missing.py"),
        ("json:JSONDecoder", "no subclass of roundoff.Backend"),
        ("mlx:tpu", "no device 'tpu'"),
    ],
)
def test_a_backend_that_cannot_start_is_an_error(backend, said):
    assert said in run(f"run --backend {shlex.quote(backend)} -k relu", 2).stderr


def test_a_missing_framework_is_an_error_with_the_install_hint():
    Path("hidden/mlx").mkdir(parents=True)
    Path("hidden/mlx/__init__.py").write_text("raise ModuleNotFoundError('No module named mlx')")
    assert "pip install 'roundoff[mlx]'" in run("run --backend mlx", 2, PYTHONPATH="hidden").stderr


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_runner(ending):
    Path("temporary").mkdir()
    words = shlex.split(f"run -j 2 {worker_that('sleep 600 & echo $$ $! >> pids; wait')}")
    runner = subprocess.Popen(
        [COMMAND, *words], env=os.environ | {"TMPDIR": str(Path("temporary").resolve())}
    )
    wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 4)
    pids = Path("pids").read_text().split()
    assert all(map(is_alive, pids)) and os.listdir("temporary")
    runner.send_signal(ending)
    assert runner.wait() == -ending
    wait_until(lambda: not any(map(is_alive, pids)) and not os.listdir("temporary"))


def test_a_run_resumes_after_a_line_that_was_cut_off():
    command = f"run {ADD} --inject fallback"
    run(command, 1)
    whole = Path("out/results.jsonl").read_text().splitlines(keepends=True)
    Path("out/results.jsonl").write_text("".join(whole[:7]) + whole[7][:40])
    assert "did not finish" in run("report out", 1).stdout
    run(f"{command} --resume", 1)
    lines = Path("out/results.jsonl").read_text().splitlines(keepends=True)
    assert lines[:7] == whole[:7]
    assert [json.loads(line)["case"] for line in lines] == [json.loads(line)["case"] for line in whole]
    run(f"{command} --resume", 1)  # earlier failures still count
    assert "its seed is '0', not '1'" in run(f"{command} --resume --seed 1", 2).stderr
    assert len(results()) == len(whole)


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on how Linux limits a file")
def test_a_full_disk_ends_the_run_and_keeps_what_was_written():
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 2050; exec "$@"', "sh", COMMAND]  # blocks of 512 bytes
    done = subprocess.run(
        [*limited, "run", "--tier", "smoke", "--out", "out", "--precision", "+".join(["tf32"] * 400)],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "results.jsonl: cannot write" in done.stderr
    assert "did not finish" in run("report out", 1).stdout
