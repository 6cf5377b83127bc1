"""The verdict, as Python sees it."""

import os
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

from roundoff import _core

T = TypeVar("T")


class Kind(StrEnum):
    ROUNDING = "rounding"
    IMPRECISE = "imprecise"
    BUG = "bug"


class Case(NamedTuple):
    """The arguments of the core's `check`."""

    actual: list[_core.Array]
    graph: _core.Graph
    inputs: list[_core.Array]
    precision: str
    baseline: list[_core.Array]


class _Field(Generic[T]):
    """The core verdict's field of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, verdict: Any, owner: type | None = None) -> T:
        return self if verdict is None else getattr(verdict._core, self._name)  # type: ignore[return-value]


class Verdict:
    """True if the output passes; `print` explains it. With several outputs, it is that of the worst."""

    weak = _Field[bool]()
    reason = _Field[str]()
    cause = _Field[str]()
    location = _Field[str]()
    evidence = _Field[_core.Evidence]()
    precision = _Field[str]()
    accepted_by = _Field[str | None]()
    output = _Field[int]()
    mismatched = _Field[float]()
    max_error = _Field[float]()
    mean_error_ulps = _Field[float]()
    mean_allowance_ulps = _Field[float]()
    worst = _Field[_core.WorstElement | None]()
    visible_error = _Field[float]()
    visible_gain = _Field[float]()
    baseline = _Field[_core.BaselineComparison | None]()

    def __init__(self, core: _core.Verdict, case: Case, owns_inputs: bool = False) -> None:
        self._core = core
        # A failure is worth a copy: by the time it is saved, its buffers may have been used again.
        self._case = case if core.passed else _copied(case, owns_inputs)

    @property
    def kind(self) -> Kind:
        return Kind(self._core.kind)

    def __bool__(self) -> bool:
        return self._core.passed

    def __str__(self) -> str:
        return self._core.explain()

    def __repr__(self) -> str:
        return f"<Verdict {self._core.explain()}>"

    def _repr_html_(self) -> str:
        return _core.verdict_html(
            self._core, self._case.actual[self.output], self._case.graph, self._case.inputs
        )

    def to_json(self) -> str:
        return self._core.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a case file, which `roundoff check PATH` judges again."""
        if self and _core.check(*self._case).max_error != self.max_error:
            raise _core.Error(
                "the tensors have changed since this verdict passed them: check again, then save"
            )
        _core.save_case(path, *self._case)


def _copied(case: Case, owns_inputs: bool) -> Case:
    return case._replace(
        actual=[array.copy() for array in case.actual],
        inputs=case.inputs if owns_inputs else [array.copy() for array in case.inputs],
        baseline=[array.copy() for array in case.baseline],
    )
