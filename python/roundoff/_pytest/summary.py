"""The end of the run: failures sorted by verdict, and tolerances that would let zeros through."""

from __future__ import annotations

from collections import defaultdict

import pytest

from roundoff._pytest.findings import NOT_JUDGED, Finding, LooseTolerance, printable

# The bugs come last, where they stay on the screen.
_HEADINGS = {
    "rounding": "a right kernel can be this far off",
    "imprecise": "a lower precision or an unstable formula",
    NOT_JUDGED: "roundoff could not follow these",
    "bug": "rounding does not explain these",
}


class Summary:
    def __init__(self) -> None:
        self._failures: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._loose: dict[str, list[LooseTolerance]] = defaultdict(list)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and hasattr(report, "roundoff_finding"):
            finding = Finding(*report.roundoff_finding)
            self._failures[finding.kind].append((report.nodeid, finding.reason))
        for fields in getattr(report, "roundoff_loose", ()):
            loose = LooseTolerance(*fields)
            self._loose[loose.place].append(loose)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        def write(line: str, bold: bool = False) -> None:
            terminalreporter.write_line(printable(line), bold=bold)

        terminalreporter.section("roundoff")
        if self._loose:
            write(f"passing assertions that would let zeros through ({len(self._loose)})", bold=True)
        for place, comparisons in sorted(self._loose.items()):
            _, atol, rtol, largest = max(comparisons, key=lambda loose: loose.largest)
            times = f" ({len(comparisons)} comparisons)" if len(comparisons) > 1 else ""
            write(f"  {place}: atol={atol:g}, rtol={rtol:g}, but no value is above {largest:.2g}{times}")
        kinds = [kind for kind in _HEADINGS if kind in self._failures]
        for kind in kinds:
            write(f"{kind} ({len(self._failures[kind])}): {_HEADINGS[kind]}", bold=True)
            for test, reason in sorted(self._failures[kind]):
                write(f"  {test}" if kind == "rounding" else f"  {test} - {reason}")
        counts = ", ".join(f"{len(self._failures[kind])} {kind}" for kind in kinds)
        write(f"failed comparisons: {counts or 'none'}", bold=True)
