"""compare: whether one callable can replace another."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from roundoff import _arrays, _core, _nests
from roundoff._backends.base import Kernel
from roundoff._probe import Arguments, _described, probe
from roundoff._probe_report import ProbeReport
from roundoff._statement import Function
from roundoff._verbs import Keywords, Precision, check
from roundoff._verdict import Kind, Verdict

# Below this, the clock and the call itself would be much of the time.
_LEAST_SECONDS = 1e-3


@dataclass(frozen=True)
class Comparison:
    """True if the new kernel can replace the old; `print` explains it."""

    old: ProbeReport
    new: ProbeReport
    old_verdict: Verdict  # on the examples
    new_verdict: Verdict
    lost: list[str]  # inputs that only the old one takes
    gained: list[str]
    speedup: _core.Speedup
    max_slowdown: float | None

    @property
    def regressions(self) -> list[str]:
        found = [f"it refuses {len(self.lost)} input(s) that the old one takes"] if self.lost else []
        if self.new.kind == Kind.BUG or (bool(self.old) and not self.new):
            found.append(f"it is {'wrong' if self.new.kind == Kind.BUG else 'imprecise'}")
        if self.new.weak:
            found.append("no trial proved anything")
        if self.max_slowdown and self.speedup.high * self.max_slowdown < 1:
            found.append(f"it takes more than {self.max_slowdown:g} times as long")
        return found

    def __bool__(self) -> bool:
        return not self.regressions

    def __repr__(self) -> str:
        lines = ["you can switch" if self else f"do not switch yet: {'; '.join(self.regressions)}"]
        before, after = self.old_verdict.mean_error_ulps, self.new_verdict.mean_error_ulps
        lines.append(f"  verdict  {self.old.kind} -> {self.new.kind}")
        lines.append(f"  error    {before:.3g} -> {after:.3g} ulps in the mean")
        lines.append(f"  speed    {self.speedup} that of the old, with its 95% interval")
        for label, inputs in (("lost", self.lost), ("gained", self.gained)):
            if inputs:
                lines.append(f"  {label:9}{len(inputs)} input(s), such as {inputs[0]}")
        return "\n".join(lines if self.new else [*lines, "", str(self.new)])


def _noting_refusals(kernel: Kernel, other: Kernel, notes: list[str]) -> Kernel:
    @wraps(kernel.forward if hasattr(kernel, "forward") else kernel)
    def noting(*args: Any, **kwargs: Any) -> Any:
        try:
            return kernel(*args, **kwargs)
        except Exception as error:
            try:
                other(*args, **kwargs)
            except Exception:
                raise error from None
            shapes = [list(x.shape) for _, x in _nests.leaves((args, kwargs)) if _arrays.is_array(x)]
            notes.append(f"{' '.join(map(str, shapes))}: {_described(error)!r}")
            raise

    return noting


def _wait_for(result: Any) -> None:
    for _, leaf in _nests.leaves(result):
        if not _arrays.is_torch_tensor(leaf):
            _arrays.as_numpy(leaf)  # JAX and MLX compute on demand
        elif not leaf.is_cpu:
            sys.modules["torch"].accelerator.synchronize(leaf.device)


def _on_copies(kernel: Kernel, arguments: Arguments) -> Callable[[], Any]:
    """A kernel may change its operands."""

    def copied(x: Any) -> Any:
        if _arrays.is_torch_tensor(x):
            return x.detach().clone().requires_grad_(x.requires_grad)
        return x.copy("K") if hasattr(x, "strides") else x

    args, kwargs = arguments.holding(list(map(copied, arguments.arrays)))
    return lambda: kernel(*args, **kwargs)


def _timer(run: Callable[[], Any]) -> Callable[[], float]:
    def seconds() -> float:
        calls, start = 0, time.perf_counter()
        while not calls or time.perf_counter() - start < _LEAST_SECONDS:
            _wait_for(run())
            calls += 1
        return (time.perf_counter() - start) / calls

    return seconds


def compare(
    old: Kernel,
    new: Kernel,
    fn: Function,
    *examples: Any,
    kwargs: Keywords = None,
    precision: Precision = None,
    max_slowdown: float | None = None,
    **options: Any,
) -> Comparison:
    """Probes both kernels for `fn`, and times them in turns on the examples. `options` are those of `probe`.

    Speed counts as a regression only beyond `max_slowdown`, a factor on the old kernel's time.
    """
    lost: list[str] = []
    gained: list[str] = []
    terms: dict[str, Any] = {"kwargs": kwargs, "precision": precision}
    unsaved: dict[str, Any] = options | {"save": False}
    of_old = probe(_noting_refusals(old, new, gained), fn, *examples, **terms, **unsaved)
    of_new = probe(_noting_refusals(new, old, lost), fn, *examples, **terms, **options)
    arguments = Arguments(examples, kwargs)
    run_old, run_new = _on_copies(old, arguments), _on_copies(new, arguments)
    old_verdict, new_verdict = (check(run(), fn, *examples, **terms) for run in (run_old, run_new))
    speedup = _core.speedup(_timer(run_old), _timer(run_new))
    return Comparison(of_old, of_new, old_verdict, new_verdict, lost, gained, speedup, max_slowdown)
