"""The verdict on two tensors that differ. Where it is in doubt there is none."""

import warnings

import pytest
import torch

from roundoff import _arrays, _core
from roundoff._pytest.dtypes import is_finer, is_rounded, stored_dtype
from roundoff._pytest.findings import NOT_JUDGED, CannotFollow, Finding
from roundoff._pytest.history import Content, Log, Side, descendants
from roundoff._pytest.inputs import may_start_from_a_result
from roundoff._pytest.reference import NoArithmetic, Reference
from roundoff._verdict import Kind, Verdict


def judge(actual: Side, expected: Side, named: str | None, logs: list[Log]) -> Finding:
    """`named` is the side that the suite's source calls the reference."""
    recorded = sorted((content for log in logs for content in log.contents), key=lambda content: content.time)
    with warnings.catch_warnings(action="ignore"), torch._C._DisableAutocast(), torch.no_grad():
        try:
            reference, rival = _choose(actual, expected, named, recorded)
            return _finding(reference, rival, recorded)
        except CannotFollow as refusal:
            return Finding(NOT_JUDGED, str(refusal))
        except (Exception, pytest.fail.Exception) as error:  # the run must go on, after a timeout too
            return Finding(NOT_JUDGED, f"roundoff failed with {error!r}")


def _followed(side: Side, judged: Side, recorded: list[Content]) -> Reference | CannotFollow:
    try:
        return Reference(side, judged, recorded)
    except CannotFollow as refusal:
        return refusal.with_traceback(None)
    except (_core.Error, RuntimeError) as error:
        # The tracer's advice is for those who wrote an `fn`.
        return CannotFollow(str(error).partition(": state it")[0].partition(": call eval")[0])


def _choose(
    actual: Side, expected: Side, named: str | None, recorded: list[Content]
) -> tuple[Reference, Reference | None]:
    """The reference, and the other side too if that can be followed. Suites give them in either order."""
    likely, unlikely = (actual, expected) if named == "actual" else (expected, actual)
    first, second = _followed(likely, unlikely, recorded), _followed(unlikely, likely, recorded)
    if isinstance(first, Reference):
        if not isinstance(second, Reference):
            return first, None
        return (second, first) if not named and second.width() > first.width() else (first, second)
    if isinstance(second, Reference):
        if isinstance(first, NoArithmetic):
            # A property, such as rows that sum to one. It may be meant to hold only roughly, so it is no bug.
            if second.check(likely.values).kind is Kind.ROUNDING:
                return second, None
        elif not named and _judges_a_kernel(second):
            return second, None
    raise CannotFollow(f"could not follow `{likely.name}`: {first}")


def _judges_a_kernel(reference: Reference) -> bool:
    """Whether the side that cannot be followed is a kernel's output, and not a reference from elsewhere."""
    computation = reference.computation
    own = stored_dtype(reference.side.values, [content.dtype for content in computation.contents])
    return is_finer(own, reference.stored) or any("::" in content.name for content in computation.other)


def _finding(reference: Reference, rival: Reference | None, recorded: list[Content]) -> Finding:
    verdict = reference.check(reference.judged.values)
    notes = _notes(reference)
    if verdict.weak:
        return Finding(NOT_JUDGED, "on these inputs rounding could explain even an output of zeros", notes)
    if verdict.kind is not Kind.ROUNDING and (doubt := _error_left_out(reference, rival, recorded)):
        return Finding(NOT_JUDGED, f"{doubt}; but for that, the verdict would be {verdict.kind}", notes)
    if verdict.kind is not Kind.BUG and (doubt := _error_let_in(reference, recorded, verdict.kind)):
        return Finding(NOT_JUDGED, doubt, notes)
    if verdict.kind is Kind.BUG and (excuse := _excuse(reference, rival)):
        return Finding(Kind.IMPRECISE.value, excuse, f"  error    {verdict.max_error:.3g} at most\n{notes}")
    return _as_finding(verdict, notes)


def _as_finding(verdict: Verdict, notes: str) -> Finding:
    """With the cause first, if there is one: the summary has room for one line."""
    headline, *lines = str(verdict).splitlines()
    reason = headline.partition(": ")[2]
    if verdict.cause:
        lines = [f"  because  {reason}", *(line for line in lines if not line.startswith("  cause "))]
    return Finding(verdict.kind.value, verdict.cause or reason, "\n".join([*lines, notes]))


def _notes(reference: Reference) -> str:
    judged, side = reference.judged, reference.side
    dtype = _arrays.format_name(reference.dtype)
    notes = [f"  basis    `{judged.name}` as a {dtype} kernel for the operators that gave `{side.name}`"]
    if reference.own_verdict.kind is Kind.IMPRECISE:
        notes.append(f"  note     `{side.name}` is itself imprecise")
    if (judged.values.isnan() & side.values.isnan()).any():
        notes.append("  note     both sides have NaN, which fails at any tolerance without equal_nan=True")
    return "\n".join(notes)


def _error_let_in(reference: Reference, recorded: list[Content], kind: Kind) -> str | None:
    """An error that the statement allows, although it may have been made before the kernel ran."""
    if later_inputs := reference.computation.possible_inputs():
        try:
            strict = Reference(reference.side, reference.judged, recorded, later_inputs)
        except CannotFollow:
            return None
        if (stricter := strict.check(reference.judged.values).kind) not in (Kind.ROUNDING, kind):
            names = ", ".join(sorted({content.name for content in later_inputs}))
            return f"the verdict is {stricter} if the kernel was given the result of {names}, and else {kind}"
    return None


def _error_left_out(reference: Reference, rival: Reference | None, recorded: list[Content]) -> str | None:
    """An error that the statement leaves out, and for which the kernel would be blamed."""
    computation = reference.computation
    if may_start_from_a_result(computation, reference.values):
        return "the reference starts from data whose making was not seen, and which may be a rounded result"
    own, other = (any(map(_is_quantised, side)) for side in (computation.contents, computation.other))
    if own != other and (other or rival):
        return "only one side is quantised"
    last_use = max((content.time for content in computation.contents if _takes_a_number(content)), default=0)
    results = descendants(set(computation.inputs), recorded)
    results -= descendants({reference.judged.view.content}, recorded)
    if any(content.read_out_at < last_use for content in results):
        return "the reference may use a rounded number from .item()"
    return None


def _is_quantised(content: Content) -> bool:
    is_narrow = content.dtype.itemsize == 1 and content.dtype != torch.bool
    is_cast = is_narrow and any(is_rounded(source.dtype) for source in content.sources())
    return is_cast or content.name == "round" or "quantize" in content.name


def _takes_a_number(content: Content) -> bool:
    step = content.step
    return step is not None and (
        any(isinstance(argument, float) for argument in (*step.args, *step.kwargs.values()))
        or any(not view.size for view in step.reads)
    )


def _excuse(reference: Reference, rival: Reference | None) -> str | None:
    """Why an output that the reference's own roundings cannot explain is still no bug."""
    if rival:
        is_same_formula = reference.check(rival.exact()).kind is Kind.ROUNDING
        return "its formula is right, but its steps lose more to rounding" if is_same_formula else None
    lowered = reference.check_with_every_step_lowered()
    if lowered is not None and lowered.kind is not Kind.BUG and not lowered.weak:
        return f"it fits only if every step may round to {_arrays.format_name(reference.lowest_dtype)}"
    return None
