"""The same verdicts through each interface, start-up, `expected.check`, and growth with size.

usage: python interfaces.py PATH_OF_roundoff_check_bench

Linux only. The recipe's script and test load the same file, and compare with a float64 reference.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from memory import megabytes
from speed import LARGE, SMALL, float64_reference, keep_freed_memory, passing, seconds
from workloads import workloads

import roundoff
from roundoff._command import command

SHOWN = {"gelu": "F.gelu(*inputs)", "conv1d": "F.conv1d(*inputs)"}
GROWN = ["gelu", "mean of columns", "layer_norm", "bmm", "conv2d", "max_pool2d", "index_add", "gated block"]
LOADING = """
import torch, torch.nn.functional as F
from safetensors.torch import load_file
tensors = load_file("case")
actual, inputs = tensors.pop("actual.0"), [tensors[name] for name in sorted(tensors)]
def fn(*inputs): return {}
def test():
"""
RECIPE = (
    "    torch.testing.assert_close(actual.double(), fn(*(x.double() for x in inputs)), atol=1e3, rtol=1)"
)
OURS = "    import roundoff; roundoff.assert_correct(actual, fn, *inputs)"


def best(action, *arguments, rounds=5):
    return min(seconds(action, *arguments) for _ in range(rounds))


def process(*words, folder=None, rounds=5):
    return best(lambda: subprocess.run(words, check=True, capture_output=True, cwd=folder), rounds=rounds)


def named(names, scale):
    found = {}
    for work in workloads(scale):
        found.setdefault(work.name, work)
    return [found[name] for name in names]


def start_up():
    python = process(sys.executable, "-c", "import numpy")
    print(f"roundoff --version: {1e3 * process(command(), '--version', rounds=20):.1f} ms")
    imported = process(sys.executable, "-c", "from roundoff import check")
    print(
        f"from roundoff import check: {1e3 * (imported - python):.0f} ms more than NumPy's {1e3 * python:.0f}"
    )


def through_each(check_bench, folder):
    columns = ["recipe", "Python", "C++", "script", "command", "pytest", "with ours"]
    print(f"{'ms':16}" + "".join(f"{name:>10}" for name in columns))
    for scale in (LARGE, SMALL):
        for work in named(SHOWN, scale):
            inputs = work.inputs()
            case = work.output(inputs), work.fn, *inputs
            roundoff.check(*case).save(folder / "case")
            for name, line in (("test_recipe.py", RECIPE), ("test_ours.py", OURS)):
                (folder / name).write_text(LOADING.format(SHOWN[work.name]) + line)
            times = [
                best(float64_reference, *case),
                best(passing, *case),
                float(subprocess.check_output([check_bench, folder / "case"])),
                process(sys.executable, "-c", "import test_recipe as t; t.test()", folder=folder, rounds=1),
                process(command(), "check", folder / "case"),
                *(
                    process(sys.executable, "-m", "pytest", name, folder=folder, rounds=1)
                    for name in ("test_recipe.py", "test_ours.py")
                ),
            ]
            print(f"{work.name:8}{scale:8.2f}" + "".join(f"{1e3 * time:10.2f}" for time in times), flush=True)


def bandwidth():
    x = torch.randn(1 << 25)
    print(f"a float32 sum reads {x.nbytes / best(x.sum) / 1e9:.1f} GB/s")
    # For each element it reads the output and the exact value, and for float32 the variance too.
    for dtype, read in ((torch.bfloat16, 2 + 4), (torch.float32, 4 + 8 + 8)):
        own = x.to(dtype)
        taken = best(roundoff.expect(torch.exp, own).assert_correct, own.exp())
        print(f"expected.check, {dtype}: {1e3 * taken:.1f} ms, {len(x) * read / taken / 1e9:.1f} GB/s")


def cost(work):
    inputs = work.inputs()
    case = work.output(inputs), work.fn, *inputs
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    taken = best(passing, *case, rounds=3)
    return f"{1e3 * taken:9.1f} ms{megabytes('VmHWM') - before:6.0f} MB"


def growth():
    for usual, larger in zip(named(GROWN, LARGE), named(GROWN, 10 * LARGE), strict=True):
        print(f"{usual.name:16}{cost(usual)}; at ten times the size{cost(larger)}", flush=True)


if __name__ == "__main__":
    start_up()
    bandwidth()
    growth()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as name:
        through_each(Path(sys.argv[1]).resolve(), Path(name))
