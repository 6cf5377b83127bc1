"""The runner's speed: a second worker, and the torch backend beside a pytest loop over the same cases.

usage: python runner.py [--tier T] [--torch-only]

The loop gets each case's inputs from a file, so it does not pay for making them. It runs the same operators,
and compares them with their float64 result. Start-up counts for both. The runner has the known failures as
expectations, so it does not look into them.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from roundoff._backends.eager import Eager
from roundoff._command import command

LOOP = """
import pickle, pytest, torch
from roundoff._backends.eager import _Calls

CASES = pickle.load(open("cases.pickle", "rb"))

@pytest.mark.parametrize("name", CASES)
def test(name):
    program, inputs = CASES[name]
    kernel = _Calls(program, "cpu")
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    options = dict(atol=1e30, rtol=1, check_dtype=False, equal_nan=True)
    torch.testing.assert_close(kernel(*inputs), kernel(*wide), **options)
"""


class Recorder(Eager):
    """Appends the program and inputs of each call to a file."""

    def __init__(self, path):
        super().__init__("cpu")
        self.path = path

    def call(self, program, kernel, inputs, outputs):
        results = super().call(program, kernel, inputs, outputs)
        program._announce = None
        with open(self.path, "ab") as file:
            if all(
                x.element_size() > 1 or not x.is_floating_point() for x in inputs
            ):  # float8 does not pickle
                pickle.dump((program, [x.clone() for x in inputs]), file)
        return results


def seconds(*words, **options):
    start = time.perf_counter()
    subprocess.run(words, capture_output=True, **options)
    return time.perf_counter() - start


def recorded(path):
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tier", default="smoke", help="for the torch backend")
    parser.add_argument("--torch-only", action="store_true")
    args = parser.parse_args()
    run = [command(), "run", "--tier", args.tier]
    os.environ["ROUNDOFF_PYTHON"] = sys.executable

    for name in () if args.torch_only else ("smoke", "default"):
        words = [command(), "run", "--tier", name]
        one, two = (min(seconds(*words, "-j", jobs) for _ in range(3)) for jobs in "12")
        print(f"sample, {name} tier: {one:.2f} s with -j 1, {two:.2f} s with -j 2: {one / two:.2f}x")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dtypes = [
            "--dtype",
            "float32",
            "--dtype",
            "float16",
        ]  # one bfloat16 kernel crashes, which would end the loop
        run += ["--expectations", Path(__file__).parents[1] / "backends/expectations/torch.toml"]
        ours = seconds(*run, *dtypes, "--backend", "torch", "--out", folder)
        lines = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
        count = sum(line["outcome"] != "unsupported" for line in lines)
        print(f"roundoff run --backend torch: {count} cases in {ours:.1f} s, {count / ours:.0f} a second")

        recorder = ["--backend", f"{__file__}:Recorder", "--option", f"path={folder / 'calls'}"]
        seconds(*run, *dtypes, *recorder)
        cases = {str(index): case for index, case in enumerate(recorded(folder / "calls"))}
        (folder / "cases.pickle").write_bytes(pickle.dumps(cases))
        (folder / "test_loop.py").write_text(LOOP)
        theirs = seconds(sys.executable, "-m", "pytest", "-q", "--tb=no", cwd=folder)
        print(f"pytest loop: {len(cases)} cases in {theirs:.1f} s, {len(cases) / theirs:.0f} a second")


if __name__ == "__main__":
    main()
