"""What `pytest --roundoff` costs a suite that passes.

usage: python existing_suite.py [--rounds N]

This file is that suite too. Each round runs it with and without the option, on one thread. The table has
the median CPU time of each group of tests, and of the whole process with its imports.
"""

import argparse
import copy
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.testing import assert_close

SIZES = {"small": [(1, 64), (7, 96), (32, 128), (33, 257)], "large": [(256, 512), (512, 1024)]}
LOOPS = "Python loops over tiny tensors"
MARK = "CPU seconds: "
spent: Counter[str] = Counter()


def cases(*groups: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize(
        ("group", "rows", "width", "dtype"),
        [
            (group, *size, dtype)
            for group in groups
            for size in SIZES.get(group, [(64, 16), (256, 16)])
            for dtype in (torch.float32, torch.bfloat16)
        ],
    )


@pytest.fixture(scope="module", autouse=True)
def clock() -> Iterator[list[float]]:
    # PyTorch imports much on first use, which would hide the cost in a suite this short.
    test_module_and_its_gradient(1, 64, torch.bfloat16)
    yield [time.process_time()]
    print(f"\n{MARK}{json.dumps(spent)}")


@pytest.fixture(autouse=True, params=range(5))
def timed(request: pytest.FixtureRequest, group: str, clock: list[float]) -> Iterator[None]:
    """From the end of one test to the end of the next, so that no hook is left out."""
    torch.manual_seed(request.param)
    yield
    clock.append(time.process_time())
    spent[group] += clock[-1] - clock[-2]


def draw(*shape: int, dtype: torch.dtype) -> Tensor:
    return (torch.randn(shape) * 0.5).to(dtype)


def assert_near(actual: Tensor, expected: Tensor) -> None:
    assert_close(actual.float(), expected, atol=0.1, rtol=0.05)


@cases("small", "large")
def test_gated_activation(rows: int, width: int, dtype: torch.dtype) -> None:
    x = draw(rows, 2 * width, dtype=dtype)
    gate, up = x.float().chunk(2, -1)
    assert_near(F.silu(x[:, :width]) * x[:, width:], gate * gate.sigmoid() * up)


@cases("small", "large")
def test_rms_norm(rows: int, width: int, dtype: torch.dtype) -> None:
    x, gain = draw(rows, width, dtype=dtype), draw(width, dtype=dtype)
    expected = x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-5) * gain.float()
    assert_near(F.rms_norm(x, [width], gain, 1e-5), expected)


@cases("small", "large")
def test_linear(rows: int, width: int, dtype: torch.dtype) -> None:
    x, w, bias = draw(rows, width, dtype=dtype), draw(256, width, dtype=dtype), draw(256, dtype=dtype)
    assert_near(F.linear(x, w, bias), x.float() @ w.float().T + bias.float())


@cases("small", "large")
def test_attention(rows: int, width: int, dtype: torch.dtype) -> None:
    q, k, v = (draw(1, width // 64, rows, 32, dtype=dtype) for _ in range(3))
    scores = q.float() @ k.float().mT / 32**0.5
    scores.masked_fill_(torch.ones(rows, rows, dtype=torch.bool).triu(1), -torch.inf)
    assert_near(F.scaled_dot_product_attention(q, k, v, is_causal=True), scores.softmax(-1) @ v.float())


@cases("small", "large")
def test_module_and_its_gradient(rows: int, width: int, dtype: torch.dtype) -> None:
    model = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 64), nn.GELU(), nn.Linear(64, width))
    twin, x = copy.deepcopy(model).to(dtype), draw(rows, width, dtype=dtype).requires_grad_()
    x_ref, gradient = x.detach().float().requires_grad_(), draw(rows, width, dtype=dtype)
    out, expected = twin(x), model(x_ref)
    out.backward(gradient)
    expected.backward(gradient.float())
    assert_near(out, expected)
    assert x.grad is not None and x_ref.grad is not None
    assert_near(x.grad, x_ref.grad)


@cases(LOOPS)
def test_scan(rows: int, width: int, dtype: torch.dtype) -> None:
    x = draw(rows, width, dtype=dtype)
    states = [torch.zeros(width)]
    for row in range(rows):
        states.append(states[-1] + x[row].float())
    assert_near(x.float().cumsum(0), torch.stack(states[1:]))


def run_suite(*options: str) -> dict[str, float]:
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qs",
        "-p",
        "no:cacheprovider",
        "-p",
        "roundoff._pytest.plugin",
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output([*command, __file__, *options], env=environment, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds: dict[str, float] = json.loads(output.partition(MARK)[2].splitlines()[0])
    whole = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds | {"all tests": sum(seconds.values()), "the whole process": whole}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = [(run_suite(), run_suite("--roundoff")) for _ in range(parser.parse_args().rounds)]
    print(f"{'':32}{'plain, ms':>10}{'--roundoff':>12}{'slower by':>11}")
    for group in rounds[0][0]:
        plain, watched = (statistics.median(pair[side][group] for pair in rounds) for side in range(2))
        print(f"{group:32}{1000 * plain:10.0f}{1000 * watched:12.0f}{watched / plain - 1:11.0%}")


if __name__ == "__main__":
    main()
