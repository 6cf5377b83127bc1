"""The real backends, each on a few cases. docs/findings.md has the whole catalog."""

import sys
from pathlib import Path

import pytest
import torch
from commands import ROOT, first, outcomes, results, run

pytestmark = pytest.mark.usefixtures("empty_folder")

ADD = "-k mul/float32/m5-n19/usual -k mul/float32/m5-n19/stepped --op mul"
BLOCK = "-k module.transformer_block/float32/l4-h2-d8-f24/usual"

OWN = """
import torch, roundoff

@roundoff.case((3, 8), (2,), dtypes="float32")
class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 5)

    def forward(self, x, unused):
        open("calls", "a").write("x") if not torch.compiler.is_dynamo_compiling() else None
        return self.linear(x).relu()
"""


@pytest.mark.parametrize("backend", ["torch", "inductor", "executorch", "onnxruntime", "mlx"])
def test_a_framework_passes_operators_and_a_block(backend):
    run(f"run --backend {backend} {ADD} {BLOCK} --op module.transformer_block --threads 2 --out out")
    assert outcomes() == {"pass": 3} and all(line["implementation"] for line in results())


@pytest.mark.parametrize("backend", ["torch", "inductor", "executorch:xnnpack", "onnxruntime"])
def test_a_users_module_reaches_the_backend_itself(backend):
    Path("own.py").write_text(OWN)
    run("list own.py")
    when_collected = len(Path("calls").read_text())
    Path("calls").unlink()
    run(f"run own.py --backend {backend} -k usual -k integers --out out")
    assert outcomes() == {"pass": 2}
    assert backend == "inductor" or len(Path("calls").read_text()) > when_collected


def test_torch_takes_nearly_every_operator():
    run("run --backend torch --tier smoke --dtype float32 -k usual --out out")
    assert outcomes()["pass"] > 0.95 * outcomes().total()


def test_torch_runs_the_out_and_in_place_forms():
    run("run --backend torch --op add -k add/float16/m5-n19/ --out out")
    forms = {line["case"].rpartition("/")[2]: line["implementation"] for line in results()}
    assert [forms[name] for name in ("usual", "out", "in-place")] == [
        "aten.add.Tensor",
        "aten.add.out",
        "aten.add_.Tensor",
    ]


def test_conv_transpose3d_is_imprecise_until_that_is_declared():
    command = "run --backend torch -k conv_transpose3d/float16/b1-c2-o3-d4-h5-w6/usual --out out"
    run(command, 1)
    assert first("imprecise")["verdict"]["accepted_by"] == "half-sums"
    run(f"{command} --expectations {ROOT / 'backends/expectations/torch.toml'}")


def test_a_cpu_fallback_of_a_device_is_noticed_on_every_case():
    Path("own.py").write_text("""
import warnings, roundoff

@roundoff.case((4,), dtypes="float32")
def slow(x):
    warnings.warn("The operator 'aten::neg' is not supported and will fall back to run on the CPU.")
    return -x
""")
    run("run own.py --backend torch --tier smoke --out out", 1)
    assert outcomes() == {"fallback": 3}


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="this machine has one")
@pytest.mark.parametrize("backend", ["torch:mps", "executorch:metal"])
def test_a_missing_device_is_an_error(backend):
    assert "pip install" in run(f"run --backend {backend}", 2).stderr


def test_an_extern_call_is_a_fallback_where_a_template_is_required():
    command = "run --backend inductor -k addbmm/float32/b2-m5-k19-n7/usual --op addbmm --out out"
    run(command)
    assert "aten.addbmm" in results()[0]["implementation"]
    run(f"{command} --option max_autotune=true --option max_autotune_gemm_backends=CPP", 1)
    assert "template" in first("fallback")["reason"]


def test_xnnpack_takes_constant_weights_and_what_it_leaves_is_a_fallback():
    cases = "--op linear --op cumsum -k linear/float32/m5-k19-n7/second-call -k cumsum/float32/m5-n19/usual"
    run(f"run --backend executorch:xnnpack {cases} --out out", 1)
    assert first("pass")["implementation"] == "xnnpack"
    assert (
        "cumsum" in first("fallback")["reason"]
        and Path(first("fallback")["artifact"]).read_bytes()[4:6] == b"ET"
    )


def test_a_node_on_another_provider_is_a_fallback():
    # This provider is in every CPU build, and takes none of the standard operators.
    run(f"run --backend onnxruntime:azure {ADD} --out out", 1)
    assert first("fallback")["reason"] == "Mul ran on CPUExecutionProvider"


RUNNER = """#!{python}
import argparse, os, pathlib, sys, torch
from executorch.runtime import Runtime
parser = argparse.ArgumentParser()
for flag in ("--model_path", "--inputs", "--output_file"):
    parser.add_argument(flag)
flags = parser.parse_args()
if os.environ.get("ENDING") == "load":
    sys.exit("assert failed (method.ok()): Loading of method forward failed with status 0x21")
if os.environ.get("ENDING") == "crash":
    os.kill(os.getpid(), 11)
inputs = [torch.from_file(name, size=95).view(5, 19) for name in flags.inputs.split(",")]
(output,) = Runtime.get().load_program(flags.model_path).load_method("forward").execute(inputs)
output.numpy().tofile(flags.output_file + "-0.bin")
"""


@pytest.mark.parametrize(
    ("ending", "outcome", "stage"), [("", "pass", None), ("load", "error", "load"), ("crash", "crash", "run")]
)
def test_executorch_through_a_runner(ending, outcome, stage):
    Path("runner").write_text(RUNNER.format(python=sys.executable))
    Path("runner").chmod(0o755)
    run(
        "run --backend executorch --runner ./runner --op mul -k mul/float32/m5-n19/stepped --out out",
        int(bool(ending)),
        ENDING=ending,
    )
    (line,) = results()
    assert (line["outcome"], line.get("stage")) == (outcome, stage)
    assert not ending or Path(line["artifact"]).is_file()
