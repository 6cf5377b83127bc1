"""What is said about a test. Its report carries this as plain tuples, which xdist can send."""

from collections.abc import Iterable
from typing import NamedTuple

NOT_JUDGED = "not judged"
WORST_FIRST = ("bug", NOT_JUDGED, "imprecise", "rounding")


class CannotFollow(Exception):
    """No verdict would be sure. The message says why."""


class Finding(NamedTuple):
    kind: str
    reason: str
    details: str = ""

    def __str__(self) -> str:
        lines = [f"{self.kind}: {self.reason}", *self.details.splitlines()]
        return "\n".join(map(printable, lines))


class LooseTolerance(NamedTuple):
    """A comparison that passed, and would have passed zeros too."""

    place: str
    atol: float
    rtol: float
    largest: float


def worst(findings: Iterable[Finding]) -> Finding:
    return min(findings, key=lambda finding: WORST_FIRST.index(finding.kind))


def printable(text: str) -> str:
    """Names come from the suite, and must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
