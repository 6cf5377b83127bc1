"""What `probe` found, as Python sees it."""

import os
from pathlib import Path
from typing import Any

from roundoff import _core
from roundoff._verdict import Case, Kind, Verdict, _Field


class ProbeReport:
    """True if no fault was found; `print` explains it. `kernel(*inputs, **kwargs)` runs the failure again."""

    weak = _Field[bool]()
    repeatable = _Field[bool]()
    trials = _Field[int]()
    refused = _Field[int]()
    unconfirmed = _Field[int]()
    untried = _Field[int]()
    cautions = _Field[list[str]]()
    trigger = _Field[str]()
    path = _Field[Path | None]()

    def __init__(
        self, core: _core.ProbeReport, arguments: tuple[tuple[Any, ...], dict[str, Any]] | None
    ) -> None:
        self._core = core
        self.inputs, self.kwargs = arguments or ((), {})

    @property
    def kind(self) -> Kind:
        return Kind(self._core.kind)

    @property
    def verdict(self) -> Verdict | None:
        """That of the failure, unless the fault is not in the output's numbers."""
        if (parts := self._core.verdict) is None:
            return None
        verdict, actual, graph, inputs = parts
        return Verdict(verdict, Case(actual, graph, inputs, verdict.precision, []), owns_inputs=True)

    def __bool__(self) -> bool:
        return self._core.passed

    def __str__(self) -> str:
        return self._core.explain()

    def __repr__(self) -> str:
        return f"<ProbeReport {self._core.explain()}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the failure as a case file, which `roundoff check PATH` judges again."""
        self._core.save(path)
