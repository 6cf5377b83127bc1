import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

class Error(ValueError):
    """Bad input: the message names the thing and what was expected."""

class Unsupported(Error):
    """An operator, or a form of one, that has no error rule."""

class Array:
    def __init__(self, data: object, dtype: str, /) -> None: ...
    def copy(self) -> Array: ...

class Value:
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...

class Graph:
    def input(self, dtype: str, shape: Sequence[int], /) -> Value: ...
    def call(self, op: str, args: list[object], kwargs: dict[str, object], /) -> list[Value]: ...
    def output(self, value: Value, /) -> None: ...

class WorstElement:
    index: tuple[int, ...]
    actual: float
    exact: float
    allowance: float
    ulp: float

class BaselineComparison:
    kind: str
    kernel_to_exact: float
    baseline_to_exact: float
    kernel_to_baseline: float
    drift_envelope_passes: bool

class Evidence:
    examined: int
    histogram: list[int]
    too_high: int
    too_low: int
    bias_ulps: float
    exact_mean: float
    actual_mean: float
    exact_spread: float
    actual_spread: float

class Audit:
    right_kernels_can_fail: bool
    exposed: float
    right_kernels_tried: int
    right_kernels_failing: int
    faults_passing: list[str]

class Verdict:
    kind: str
    passed: bool
    weak: bool
    reason: str
    cause: str
    location: str
    evidence: Evidence
    precision: str
    accepted_by: str | None
    output: int
    mismatched: float
    max_error: float
    mean_error_ulps: float
    mean_allowance_ulps: float
    worst: WorstElement | None
    visible_error: float
    visible_gain: float
    baseline: BaselineComparison | None
    def explain(self) -> str: ...
    def to_json(self) -> str: ...

class Expected:
    @property
    def inputs(self) -> list[Array]: ...
    def check(self, actual: list[Array], baseline: list[Array], /) -> Verdict: ...
    def tolerance(self) -> tuple[float, float]: ...
    def audit(self, atol: float, rtol: float, /) -> Audit: ...

class SearchOptions:
    shapes: list[str]
    seed: int
    layouts: bool
    aliasing: bool
    extremes: bool
    non_finite: bool
    strict_masks: bool
    huge: bool
    time_limit: float
    save: bool
    directory: str | os.PathLike[str]

class ProbeReport:
    kind: str
    passed: bool
    weak: bool
    repeatable: bool
    trials: int
    refused: int
    unconfirmed: int
    untried: int
    cautions: list[str]
    trigger: str
    path: Path | None
    operands: list[Any]
    verdict: tuple[Verdict, list[Array], Graph, list[Array]] | None
    def explain(self) -> str: ...
    def save(self, path: str | os.PathLike[str], /) -> None: ...

class Speedup:
    median: float
    low: float
    high: float

_Caller = Callable[[list[Any], list[Any]], list[Array] | tuple[bool, str]]

def probe(
    kernel: _Caller,
    baseline: _Caller | None,
    state: Callable[[list[Any]], tuple[Graph, list[Array], str] | str],
    examples: list[Array],
    written: list[int],
    takes_out: bool,
    needs_out: bool,
    negative_strides: bool,
    options: SearchOptions,
    /,
) -> ProbeReport: ...
def check(
    actual: list[Array], graph: Graph, inputs: list[Array], precision: str, baseline: list[Array], /
) -> Verdict: ...
def expect(graph: Graph, inputs: list[Array], precision: str, /) -> Expected: ...
def save_case(
    path: str | os.PathLike[str],
    actual: list[Array],
    graph: Graph,
    inputs: list[Array],
    precision: str,
    baseline: list[Array],
    /,
) -> None: ...
def exact_values(value: Value, inputs: list[Array], /) -> npt.NDArray[np.float64]: ...
def address(array: Array, /) -> int: ...
def speedup(old_time: Callable[[], float], new_time: Callable[[], float], /) -> Speedup: ...
def verdict_html(verdict: Verdict, actual: Array, graph: Graph, inputs: list[Array], /) -> str: ...
def has_operator(op: str, /) -> bool: ...
def operator_names() -> list[str]: ...
def set_thread_count(count: int, /) -> None: ...
