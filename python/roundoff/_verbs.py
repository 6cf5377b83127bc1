"""check, assert_correct, expect, check_layers and exact."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt

from roundoff import _arrays, _core
from roundoff._statement import Function, Statement, state
from roundoff._verdict import Case, Verdict

if TYPE_CHECKING:
    from roundoff._torch.layers import LayerReport

Precision = str | Iterable[str] | None
Keywords = Mapping[str, Any] | None


def _names(precision: Precision, on_cuda: bool) -> str:
    names = [precision] if isinstance(precision, str) else list(precision or ())
    return "+".join([*names, "tensor-core"] if on_cuda else names) or "default"


def _case(statement: Statement, actual: Any, precision: Precision, baseline: Any) -> Case:
    outputs = statement.matched(actual, "actual")
    others = [] if baseline is None else statement.matched(baseline, "baseline")
    return Case(
        [_arrays.to_core(output) for output in outputs],
        statement.graph,
        statement.inputs,
        _names(precision, statement.on_cuda or any(map(_arrays.on_cuda, outputs))),
        [_arrays.to_core(other) for other in others],
    )


def _asserted(verdict: Verdict, allow_weak: bool) -> Verdict:
    __tracebackhide__ = True
    if not verdict or (verdict.weak and not allow_weak):
        raise AssertionError(str(verdict))
    return verdict


def check(
    actual: Any,
    fn: Function,
    *inputs: Any,
    kwargs: Keywords = None,
    precision: Precision = None,
    baseline: Any = None,
) -> Verdict:
    """Judges `actual`, a kernel's output for `fn(*inputs, **kwargs)`.

    `fn` is a PyTorch function or module, or an operator's name. It is traced, and never run for its values.
    `precision` names what else the kernel may do, as in "half-sums" or "fused+tf32".
    `baseline` is a second implementation's output, which may excuse an imprecise kernel.
    """
    case = _case(state(fn, inputs, kwargs), actual, precision, baseline)
    return Verdict(_core.check(*case), case)


def assert_correct(
    actual: Any,
    fn: Function,
    *inputs: Any,
    kwargs: Keywords = None,
    precision: Precision = None,
    baseline: Any = None,
    allow_weak: bool = False,
) -> Verdict:
    """Like `check`, but raises AssertionError unless the output passes a test that zeros would fail."""
    __tracebackhide__ = True
    return _asserted(
        check(actual, fn, *inputs, kwargs=kwargs, precision=precision, baseline=baseline), allow_weak
    )


class Tolerance(NamedTuple):
    atol: float
    rtol: float


class Expected:
    """Exact values and allowed errors, computed once, from a copy of the inputs."""

    def __init__(self, statement: Statement, precision: Precision, baseline: Any) -> None:
        self._precision = _names(precision, on_cuda=False)
        self._baseline = baseline
        names = _names(self._precision, statement.on_cuda)
        self._by_precision = {names: _core.expect(statement.graph, statement.inputs, names)}
        self._stated = self._by_precision[names]
        self._statement = replace(statement, inputs=self._stated.inputs)

    def check(self, actual: Any, *, precision: Precision = None, baseline: Any = None) -> Verdict:
        """The verdict that `roundoff.check` gives. The keywords replace those given to `expect`."""
        baseline = self._baseline if baseline is None else baseline
        case = _case(self._statement, actual, precision or self._precision, baseline)
        if case.precision not in self._by_precision:
            self._by_precision[case.precision] = _core.expect(case.graph, case.inputs, case.precision)
        return Verdict(
            self._by_precision[case.precision].check(case.actual, case.baseline), case, owns_inputs=True
        )

    def assert_correct(
        self, actual: Any, *, precision: Precision = None, baseline: Any = None, allow_weak: bool = False
    ) -> Verdict:
        __tracebackhide__ = True
        return _asserted(self.check(actual, precision=precision, baseline=baseline), allow_weak)

    def tolerance(self) -> Tolerance:
        """The narrowest atol and rtol around the exact values that no right kernel fails."""
        return Tolerance(*self._stated.tolerance())

    def audit(self, atol: float, rtol: float) -> _core.Audit:
        """Whether right kernels can fail a comparison with the exact values, and which faults pass it."""
        return self._stated.audit(atol, rtol)


def expect(
    fn: Function, *inputs: Any, kwargs: Keywords = None, precision: Precision = None, baseline: Any = None
) -> Expected:
    """Computes once what is needed to judge many outputs of `fn(*inputs, **kwargs)`."""
    return Expected(state(fn, inputs, kwargs), precision, baseline)


def check_layers(
    twin: Any, module: Any, *inputs: Any, kwargs: Keywords = None, precision: Precision = None
) -> "LayerReport":
    """Runs `twin`, and judges each of its layers by the layer of the same name in `module`.

    Each layer is judged on the inputs that the twin gave it, so errors do not add up from layer to layer.
    """
    from roundoff._torch import layers

    def judge(actual: Any, layer: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Verdict:
        return check(actual, layer, *args, kwargs=keywords, precision=precision)

    return layers.check_layers(twin, module, inputs, kwargs or {}, judge)


def exact(fn: Function, *inputs: Any, kwargs: Keywords = None) -> list[npt.NDArray[np.float64]]:
    """The exact value of each of the outputs of `fn(*inputs, **kwargs)`."""
    statement = state(fn, inputs, kwargs)
    return [_core.exact_values(value, statement.inputs) for value in statement.outputs.values()]
