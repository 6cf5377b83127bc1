"""The projects that `roundoff new` writes, built and run as a user would, and the guides that use them."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from commands import COMMAND, ROOT, results

import roundoff

WORKFLOW = ("cmake", "--workflow", "--preset", "test")
TARGETS = ("cpu", "opencl", "cuda", "metal")


def run(*words, cwd=None, activated=False):
    """Unless `activated`, the command's environment is not on the PATH."""
    others = [folder for folder in os.get_exec_path() if not (Path(folder) / "roundoff").exists()]
    path = os.pathsep.join([str(Path(COMMAND).parent), *others] if activated else others)
    environment = {**os.environ, "PATH": path, "CMAKE_BUILD_PARALLEL_LEVEL": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(words, cwd=cwd, env=environment, text=True, timeout=600, **pipes)


def succeed(*words, **options):
    result = run(*words, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def new(folder, op, *options):
    succeed(COMMAND, "new", op, "--dir", folder, *options)
    return folder


def operators():
    listing = succeed(COMMAND, "new", "--help").partition("Operators:")[2]
    return [op for line in listing.splitlines() for op in line.split()[1:]]


def records(folder, op):
    return [record for record in results(folder / "results.jsonl") if record.get("op") == op]


def assert_all_pass(folder, op):
    """Only floor division is left out."""
    cases = [record for record in records(folder, op) if not record["case"].startswith("div.floor/")]
    assert {record["dtype"] for record in cases} == {"float32", "float16", "bfloat16"}
    assert [record for record in cases if record["outcome"] != "pass"] == []


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count == 1
    path.write_text(text)


def run_huge_cases(project, op):
    listed = succeed(COMMAND, "list", "--tier", "large", "-k", f"{op}/").split()
    chosen = [word for case in listed if re.fullmatch(f"{op}/.*/huge", case) for word in ("-k", case)]
    library = project / "build" / f"{op}.so"
    run(COMMAND, "run", "--backend", library, "--tier", "large", *chosen, "--out", project / "huge")
    cases = records(project / "huge", op)
    assert len(cases) == 3
    return cases


def test_every_operator_passes_its_cases(tmp_path):
    # One unoptimised file for each, over precompiled headers, takes a fraction of CMake's time.
    compiler = ["c++", "-std=c++20", "-fPIC", "-pthread"]
    headers = ["algorithm", "functional", "future", "math.h", "optional", "set", "variant", "vector"]
    (tmp_path / "standard.h").write_text("".join(f"#include <{name}>\n" for name in headers))
    succeed(*compiler, "-x", "c++-header", "standard.h", cwd=tmp_path)

    def build_and_run(op):
        project = new(tmp_path / op, op)
        sources = [tmp_path / "standard.h", *project.glob("host/*.cpp")]
        includes = [word for source in sources for word in ("-include", source)]
        succeed(*compiler, "-shared", "-I.", *includes, "dispatch/backend.cpp", "-o", "op.so", cwd=project)
        filters = ["--op", op]
        succeed(COMMAND, "run", "--backend", "op.so", *filters, "--out", ".", cwd=project)
        assert_all_pass(project, op)

    with ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(build_and_run, operators()))) > 30


@pytest.mark.parametrize(
    ("op", "target", "diagnosis"),
    [
        ("relu", "cpu", "only the last element"),
        ("mm", "cpu", "the last term of the sum in mm (K=19) is missing"),
        ("add", "opencl", "only the last element"),
        ("sum", "opencl", "the last position of axis 1 of input 0 is missing"),
        ("softmax", "opencl", "the last term of the sum in softmax (K=19) is missing"),
        ("bmm", "opencl", "the last term of the sum in bmm (K=19) is missing"),
    ],
)
def test_two_commands_give_a_passing_run_and_a_short_tail_loop_is_diagnosed(tmp_path, op, target, diagnosis):
    project = new(tmp_path / "my kernel's (first) @op@", op, "--target", target)
    succeed(*WORKFLOW, cwd=project)
    assert_all_pass(project / "build/results", op)
    for record in run_huge_cases(project, op):
        # PoCL's largest buffer depends on the machine's memory.
        assert record["outcome"] == "pass" or (target == "opencl" and "no room" in record["reason"])

    (kernel,) = project.glob(f"kernel/{op}.*")
    edit(kernel, r"(// Tail loop.*\n.*?; \w+ < [^;]+)", r"\1 - 1")
    succeed("cmake", "--build", "build", cwd=project)
    broken = run(COMMAND, "run", "--backend", f"build/{op}.so", "-k", f"{op}/", "-x", cwd=project)
    assert broken.returncode == 1
    assert diagnosis in broken.stdout


def test_a_device_kernel_that_overruns_its_output_or_does_not_compile_is_reported(tmp_path):
    project = new(tmp_path, "neg", "--target", "opencl")
    kernel = project / "kernel/neg.cl"
    edit(kernel, "i < count;", "i <= count;")
    assert run(*WORKFLOW, cwd=project).returncode != 0
    assert records(project / "build/results", "neg")[0]["outcome"] == "overrun"

    edit(kernel, "return -x;", "return -y;")
    line = kernel.read_text().splitlines().index("  return -y;") + 1
    assert re.search(f"cannot start.*kernel/neg.cl:{line}:", run(*WORKFLOW, cwd=project).stdout)


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")
@pytest.mark.parametrize("op", ["gelu", "rms_norm", "linear"])
def test_cuda_projects_compile(tmp_path, op):
    project = new(tmp_path, op, "--target", "cuda")
    result = run(*WORKFLOW, cwd=project)
    assert (project / "build" / f"{op}.so").exists(), result.stdout
    assert "warning" not in result.stdout
    assert result.returncode == 0 or "no usable CUDA device" in result.stdout, result.stdout


@pytest.fixture(scope="module")
def layer_norm(tmp_path_factory):
    """PyTorch's namespace for a project that has passed its own tests."""
    project = new(tmp_path_factory.mktemp("torch"), "layer_norm", "--target", "opencl", "--torch")
    assert "torch.bfloat16: every form of layer_norm is right" in succeed(*WORKFLOW, cwd=project)
    assert_all_pass(project / "build/results", "layer_norm")
    torch.ops.load_library(project / "build/layer_norm_torch.so")
    return torch.ops.layer_norm_opencl


def test_the_torch_operator_takes_defaults_keywords_and_any_size(layer_norm):
    x, bias = torch.randn(3, 4, 5).permute(2, 0, 1), torch.randn(3, 4)
    options = {"normalized_shape": [3, 4], "bias": bias, "eps": 0.5}
    out = torch.empty(0)
    assert layer_norm.layer_norm(x, **options, out=out) is out
    roundoff.assert_correct(out, torch.nn.functional.layer_norm, x, kwargs=options)
    assert layer_norm.layer_norm(torch.empty(0, 4), [4]).shape == (0, 4)
    assert layer_norm.layer_norm(x.to("meta"), [4]).shape == x.shape


def test_the_torch_operator_refuses_bad_arguments(layer_norm):
    x = torch.randn(4, 4)
    for message, call in {
        r"shape ends in \[5\], got \[4, 4\]": lambda: layer_norm.layer_norm(x, [5]),
        "expected float32, float16 or bfloat16": lambda: layer_norm.layer_norm(x.double(), [4]),
        "one dtype": lambda: layer_norm.layer_norm(x, [4], x[0].half()),
        "one device": lambda: layer_norm.layer_norm(x, [4], x[0].to("meta")),
        "single memory location": lambda: layer_norm.layer_norm(x[1:], [4], out=x[:-1]),
        "more than one element": lambda: layer_norm.layer_norm_(x[0].expand(4, 4), [4]),
    }.items():
        with pytest.raises((RuntimeError, ValueError), match=message):
            call()


def test_the_torch_operator_gives_no_silently_wrong_gradient(layer_norm):
    weight, x = torch.ones(4, requires_grad=True), torch.randn(4)
    with pytest.raises(RuntimeError, match="not implemented"):
        layer_norm.layer_norm(x, [4], weight).sum().backward()
    loss = (weight * x).sum()
    layer_norm.layer_norm_(x, [4])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("target", TARGETS)
def test_every_operator_is_written_in_three_parts_with_no_template_left(tmp_path, target):
    for op in operators():
        project = new(tmp_path / op, op, "--target", target, "--torch")
        assert {path.name for path in project.iterdir() if path.is_dir()} == {"dispatch", "kernel", "host"}
        (kernel,) = project.glob(f"kernel/{op}.*")
        assert "// Tail loop" in kernel.read_text()
        sources = [path for path in project.rglob("*.*") if path.name != "roundoff-path.txt"]
        assert [path for path in sources if "@" in path.read_text()] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["conv2d"], "no template for 'conv2d': give --like the nearest of relu "),
        (["mish", "--like", "swish"], "no template for 'swish'"),
        (["a b", "--like", "relu"], "unknown operator 'a b'"),
        (["relu", "--target", "vulkan"], "unknown target 'vulkan': expected one of cpu, opencl, cuda, metal"),
        (["relu", "--dir", ""], "the folder's name is empty"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(tmp_path, arguments, message):
    result = run(COMMAND, "new", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("name", "message"), [("README.md", "exists"), ("host", "is not a folder")])
def test_a_file_in_the_way_stays_and_nothing_is_written(tmp_path, name, message):
    (tmp_path / name).write_text("mine")
    result = run(COMMAND, "new", "relu", "--dir", tmp_path)
    assert result.returncode == 2
    assert f"{name} {message}" in result.stdout
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_printed_command_keeps_a_folder_as_text(tmp_path):
    folder = "-a $(touch b) 'c'"
    change_folder = succeed(COMMAND, "new", "relu", f"--dir={folder}", cwd=tmp_path).splitlines()[-1]
    assert succeed("sh", "-c", change_folder.partition("&&")[0] + "; ls kernel", cwd=tmp_path).endswith(
        "relu.h\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == [folder]


@pytest.mark.parametrize(
    ("page", "story"),
    [
        ("new-operator.md", r"/usual: bug.*every form of hardswish is right.*you can switch: 0 case"),
        ("migrating.md", r"you can switch: 0 case.*speed of the new"),
    ],
    ids=["new-operator", "migrating"],
)
def test_the_guides_commands_run_in_an_empty_folder(tmp_path, page, story):
    blocks = re.findall(
        r"^ *```sh\n(.*?)^ *```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE
    )
    output = succeed("bash", "-euxo", "pipefail", "-c", "\n".join(blocks), cwd=tmp_path, activated=True)
    assert re.search(story, output, re.DOTALL), output
