"""pytest's hooks for `--roundoff`. They add to reports, and never touch an outcome."""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import ExitStack
from traceback import walk_tb
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest

from roundoff._pytest.findings import NOT_JUDGED, Finding

if TYPE_CHECKING:
    from roundoff._pytest.comparisons import Comparisons

_NOT_RECORDED = (
    "nothing was recorded: PyTorch was first imported inside the test, or another dispatch mode was on"
)


class ExistingSuite:
    def __init__(self) -> None:
        self._comparisons: Comparisons | None = None
        self._obstacle = ""
        self._cleanup = ExitStack()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._start(item.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._start(item.config)  # a fixture may have been the first to import PyTorch

    def _start(self, config: pytest.Config) -> None:
        # The suite imports PyTorch itself: it may have to set environment variables first.
        if self._comparisons or self._obstacle or not (torch := sys.modules.get("torch")):
            return
        try:
            from roundoff._pytest.comparisons import watch

            # With a mode of the suite's beneath it, ours would be popped in that one's place.
            if not torch._C._len_torch_dispatch_stack():
                self._comparisons = self._cleanup.enter_context(watch(config.rootpath))
        except (ImportError, AttributeError) as error:
            self._obstacle = f"roundoff cannot record with this PyTorch: {error}"

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        if self._comparisons is None or fixturedef.scope == "function":
            return (yield)
        with self._comparisons.recorder.apart() as end_log:
            request.addfinalizer(end_log)
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, to see what xfail and unittest made of it
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and call.excinfo and (finding := self._finding(call.excinfo.value)):
            vars(report)["roundoff_finding"] = tuple(finding)
            if add_section := getattr(report.longrepr, "addsection", None):
                add_section("roundoff", str(finding))
            else:
                report.sections.append(("roundoff", str(finding)))
        if self._comparisons and call.when == "teardown":
            vars(report)["roundoff_loose"] = [tuple(loose) for loose in self._comparisons.end_test()]
        return report

    def _finding(self, error: BaseException) -> Finding | None:
        frames = _frames(error)
        if self._comparisons and (finding := self._comparisons.judge(frames)):
            return finding
        if not any(_is_assert_close(frame) for frame in frames):
            return None
        if self._comparisons is None:
            return Finding(NOT_JUDGED, self._obstacle or _NOT_RECORDED)
        return Finding(NOT_JUDGED, "what differs is not the values of two dense tensors")

    def pytest_sessionfinish(self) -> None:
        self._cleanup.close()


def _frames(error: BaseException | None) -> list[FrameType]:
    """The frames that the error came through, and those of the errors that led to it."""
    frames: list[FrameType] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        frames += [frame for frame, _ in walk_tb(error.__traceback__)]
        error = error.__cause__ or error.__context__
    return frames


def _is_assert_close(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return (module, frame.f_code.co_name) == ("torch.testing._comparison", "assert_close")
