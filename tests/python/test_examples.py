"""The scripts in examples/ run, and say what they claim."""

import runpy
from pathlib import Path

import pytest
import torch.nn.functional as F

import roundoff

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, run_name=None):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=run_name)


def test_first_verdicts_shows_one_of_each_kind(capsys):
    example("first_verdicts", "__main__")
    reports = capsys.readouterr().out.strip().split("\n\n")
    assert [report.splitlines()[1].split(":")[0] for report in reports] == ["rounding", "imprecise", "bug"]


@pytest.mark.parametrize("name", ["conv_transpose3d", "int4_linear"])
def test_the_field_cases_run_as_scripts(name, capsys):
    example(name, "__main__")
    assert "rounding" in capsys.readouterr().out


def test_conv_transpose3d_is_right_although_far_from_pytorch_which_has_16_bit_sums():
    script = example("conv_transpose3d")
    far = []
    for inputs, kwargs in script["samples"]():
        expected = roundoff.expect(F.conv_transpose3d, *inputs, kwargs=kwargs)
        cpu = F.conv_transpose3d(*inputs, **kwargs)
        ours = expected.assert_correct(script["kernel"](inputs, kwargs), baseline=cpu)
        far.append(ours.baseline.kernel_to_baseline > 5e-2)
        theirs = expected.check(cpu)
        assert theirs.kind != "bug", theirs
        if far[-1]:
            assert (theirs.kind, theirs.accepted_by) == ("imprecise", "half-sums"), theirs
            assert "16" in theirs.cause
    assert sum(far) > len(far) / 2


@pytest.mark.parametrize(
    "shape", [(8, 128, 64, 32), (8, 14336, 32, 32), (64, 4096, 64, 64), (512, 512, 32, 128)]
)
def test_int4_kernels_may_dequantise_either_way_but_not_misread(shape):
    verdicts = example("int4_linear")["verdicts"](*shape)
    assert {name: verdict.kind for name, verdict in verdicts.items()} == {
        "dequantises in float32": "rounding",
        "dequantises to bfloat16": "rounding",
        "swapped nibbles": "bug",
        "wrong group index": "bug",
    }
    assert not any(verdict.weak for verdict in verdicts.values())
