"""Watches the comparisons that `assert_close` makes, under whatever name the suite imported it."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.testing._comparison import ErrorMeta, TensorLikePair
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode

from roundoff._pytest.findings import NOT_JUDGED, Finding, LooseTolerance, worst
from roundoff._pytest.history import Side
from roundoff._pytest.naming import CallSite
from roundoff._pytest.recorder import Recorder
from roundoff._pytest.transparency import hidden_from_compiler

_MOST_JUDGED = 32  # of one assertion's tensors
_MOST_LOOSE = 1000  # in one test


class _Mismatch(NamedTuple):
    place: tuple[Any, ...]  # in a tuple or dict of tensors
    sides: tuple[Side, Side] | None


class Comparisons:
    def __init__(self, recorder: Recorder, root: Path) -> None:
        self.recorder = recorder
        self._root = root
        self._loose: list[LooseTolerance] = []
        # Only the last failed assertion: an earlier one was caught, and was meant to fail.
        self._assertion: FrameType | None = None
        self._call_site: CallSite | None = None
        self._mismatches: list[_Mismatch] = []

    def note_pass(self, pair: TensorLikePair, assertion: FrameType) -> None:
        largest = _largest_if_zeros_pass(pair)
        if largest and len(self._loose) < _MOST_LOOSE:
            caller = _suites_frame(assertion)
            path = Path(caller.f_code.co_filename)
            path = path.relative_to(self._root) if path.is_relative_to(self._root) else path
            place = f"{path}:{caller.f_lineno}"
            self._loose.append(LooseTolerance(place, float(pair.atol), float(pair.rtol), largest))

    def note_failure(self, pair: TensorLikePair, assertion: FrameType) -> None:
        pair._compare_attributes(pair.actual, pair.expected)  # raises if the values were not even compared
        sides = self._side("actual", pair.actual), self._side("expected", pair.expected)
        if assertion is not self._assertion:
            self._assertion, self._mismatches = assertion, []
            self._call_site = CallSite(_suites_frame(assertion))
        self._mismatches.append(_Mismatch(pair.id, sides if len(self._mismatches) < _MOST_JUDGED else None))

    def _side(self, name: str, tensor: torch.Tensor) -> Side:
        return Side(name, self.recorder.view_of(tensor), tensor.detach().clone())

    def judge(self, frames: list[FrameType]) -> Finding | None:
        """The finding on the failed assertion among these frames."""
        if self._call_site is None or self._assertion not in frames:
            return None
        from roundoff._pytest.judge import judge  # only a failure pays for importing the tracer

        hint = self._call_site.named_reference()
        findings = []
        with _disable_current_modes():
            for place, sides in self._mismatches[: _MOST_JUDGED + 1]:
                if sides:
                    finding = judge(*sides, hint, self.recorder.logs)
                else:
                    finding = Finding(NOT_JUDGED, f"more than {_MOST_JUDGED} tensors differ")
                item = "".join(f"[{step!r}]" for step in place)
                findings.append(
                    finding._replace(reason=f"item {item}: {finding.reason}") if item else finding
                )
        first = worst(findings)
        others = [f"  also     {other.kind}: {other.reason}" for other in findings if other is not first]
        return first._replace(details="\n".join([*first.details.splitlines(), *others]))

    def end_test(self) -> list[LooseTolerance]:
        loose, self._loose = self._loose, []
        self._assertion, self._mismatches = None, []
        self.recorder.log.forget()
        return loose


@contextmanager
def watch(root: Path) -> Iterator[Comparisons]:
    recorder = Recorder()
    comparisons = Comparisons(recorder, root)
    original = TensorLikePair.compare

    def compare(pair: TensorLikePair) -> None:
        assertion = sys._getframe(2)
        # Whatever the tensors are, taking a note must neither raise nor show in the suite's own modes.
        try:
            with _paused(recorder):
                original(pair)
        except ErrorMeta:
            with suppress(Exception), torch._C._DisableTorchDispatch():
                comparisons.note_failure(pair, assertion)
            raise
        with suppress(Exception), torch._C._DisableTorchDispatch():
            comparisons.note_pass(pair, assertion)

    hidden_from_compiler(compare)
    recorder.__enter__()  # type: ignore[no-untyped-call]
    TensorLikePair.compare = compare  # type: ignore[method-assign, assignment]
    try:
        yield comparisons
    finally:
        TensorLikePair.compare = original  # type: ignore[method-assign]
        if _get_current_dispatch_mode() is recorder:  # unless the suite left a mode of its own on
            recorder.__exit__(None, None, None)  # type: ignore[no-untyped-call]


@contextmanager
def _paused(recorder: Recorder) -> Iterator[None]:
    is_innermost = _get_current_dispatch_mode() is recorder
    if is_innermost:
        torch._C._pop_torch_dispatch_stack(None)
    try:
        yield
    finally:
        if is_innermost:
            torch._C._push_on_torch_dispatch_stack(recorder)


def _largest_if_zeros_pass(pair: TensorLikePair) -> float:
    """The largest expected magnitude, or 0 if a tensor of zeros would have failed."""
    expected = pair.expected
    if type(expected) not in (torch.Tensor, torch.nn.Parameter) or not (pair.atol or pair.rtol >= 1):
        return 0

    def passes(magnitude: float) -> bool:
        return magnitude <= pair.atol + pair.rtol * magnitude < math.inf

    # One element nearly always settles it, without a pass over the tensor.
    if not passes(abs(expected[(-1,) * expected.dim()].item())):
        return 0
    largest = float(expected.detach().abs().max())
    return largest if passes(largest) else 0


def _suites_frame(frame: FrameType) -> FrameType:
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("torch."):
        frame = frame.f_back
    return frame
