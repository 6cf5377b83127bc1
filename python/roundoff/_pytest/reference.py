"""One side of a comparison, stated as the computation of a kernel that gave the other side."""

from collections.abc import Set
from dataclasses import replace

import torch

from roundoff import _core
from roundoff._pytest.dtypes import coarsest, is_finer, is_rounded, stored_dtype
from roundoff._pytest.findings import CannotFollow
from roundoff._pytest.history import Content, Origin, Side, ancestry, descendants
from roundoff._pytest.inputs import computation_of, first_source, other_draws_numbers
from roundoff._pytest.narrowing import step_dtypes
from roundoff._pytest.replay import statement_of
from roundoff._pytest.values import Values
from roundoff._statement import Statement
from roundoff._verbs import Expected
from roundoff._verdict import Kind, Verdict


class NoArithmetic(CannotFollow):
    """It only moves data, and so says nothing of the rounding that the other side may need."""


class Reference:
    def __init__(
        self, side: Side, judged: Side, recorded: list[Content], also_inputs: Set[Content] = frozenset()
    ) -> None:
        """`recorded` is all that the test computed, oldest first."""
        self.side, self.judged, self.values = side, judged, Values()
        self.computation = computation_of(side.view.content, judged.view.content, also_inputs)
        self._refuse_what_states_nothing()
        # A kernel that works out of sight may have been given anything that the test made of the inputs.
        unseen = descendants(set(self.computation.unshared), recorded) - set(ancestry([side.view.content]))
        unseen -= descendants({side.view.content}, recorded)
        self.computation = replace(self.computation, other=[*self.computation.other, *unseen])

        given = [content.dtype for content in self.computation.inputs]
        seen = [content.dtype for content in self.computation.other]
        self.stored = stored_dtype(judged.values, [*given, *seen])
        self.dtype = coarsest([self.stored, *given])
        self.lowest_dtype = coarsest([self.dtype, *seen])
        self._dtypes = step_dtypes(self.computation, self.dtype)
        self._statement = self._stated(self._dtypes, self.stored)
        self._expected = Expected(self._statement, None, None)
        # Code that writes through a pointer leaves no record, but then the record does not fit the values.
        self.own_verdict = self._check_own_values()
        if self.own_verdict.kind is Kind.BUG:
            raise CannotFollow(
                "its values do not fit the operators that were seen: "
                "other code wrote to it or to an input, or one of them is wrong"
            )

    def _refuse_what_states_nothing(self) -> None:
        computation, judged = self.computation, self.judged.view.content
        if judged in computation.inputs and judged.sources() and first_source(judged) is None:
            raise CannotFollow("one side is computed from the other")
        only_moves = not computation.has_arithmetic()
        misses_data = other_draws_numbers(computation, judged, self.values)
        is_from_outside = any(content.origin is Origin.OUTSIDE for content in ancestry(computation.unshared))
        if is_from_outside and (only_moves or misses_data):
            raise CannotFollow("it comes from NumPy, a file or compiled code, or from before the test")
        if only_moves and any(is_rounded(c.dtype) for c in (*computation.inputs, *computation.contents)):
            raise NoArithmetic("no arithmetic was seen that leads from the inputs to it")
        if misses_data:
            raise CannotFollow("the other side draws random numbers of its own")

    def _stated(self, dtypes: dict[Content, torch.dtype], stored: torch.dtype) -> Statement:
        statement = statement_of(self.side.view, self.computation, dtypes, stored, self.values)
        on_cuda = any(content.device.type == "cuda" for content in self.computation.other)
        return replace(statement, on_cuda=statement.on_cuda or on_cuda)

    def check(self, output: torch.Tensor) -> Verdict:
        return self._expected.check(output.to(self.stored))

    def check_with_every_step_lowered(self) -> Verdict | None:
        """The verdict if running sums too may be in the lowest dtype that the kernel's side has."""
        dtypes = step_dtypes(self.computation, self.lowest_dtype, with_sums=True)
        if dtypes == self._dtypes:
            return None
        return Expected(self._stated(dtypes, self.stored), None, None).check(
            self.judged.values.to(self.stored)
        )

    def _check_own_values(self) -> Verdict:
        own = self.side.values
        if own.dtype == self.stored or is_finer(own.dtype, self.stored):
            return self.check(own)
        return Expected(self._stated(self._dtypes, own.dtype), None, None).check(own)

    def exact(self) -> torch.Tensor:
        return torch.from_numpy(_core.exact_values(self._statement.outputs[()], self._statement.inputs))

    def width(self) -> int:
        """The bytes of the widest dtype in which it ran."""
        return max((c.dtype.itemsize for c in self.computation.variables() if is_rounded(c.dtype)), default=0)
