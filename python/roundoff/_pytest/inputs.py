"""Where a reference begins: the tensors that the kernel was given too, which count as exact."""

from collections.abc import Set
from dataclasses import dataclass

import torch

from roundoff._pytest.dtypes import is_finer, is_rounded
from roundoff._pytest.history import Content, Origin, ancestry, descendants
from roundoff._pytest.values import Values

_COPIES = {"_to_copy", "clone", "copy", "lift_fresh_copy"}
# With numbers for their other operands, these make inputs, as in `(torch.rand(n) * 2 - 1).half()`.
_PREPARATIONS = _COPIES | {"mul", "div", "add", "sub", "rsub", "neg", "abs", "clamp", "clamp_min"}
_MOVES = _COPIES | {
    *("cat", "stack", "index", "index_select", "gather", "embedding", "flip", "roll", "repeat"),
    *("constant_pad_nd", "index_put", "scatter", "tril", "triu", "where", "masked_fill"),
}


@dataclass(frozen=True)
class Computation:
    """How one side of a comparison came from the inputs. The lists are oldest first."""

    inputs: list[Content]
    contents: list[Content]
    unshared: list[Content]  # the inputs that the other side was not seen to read
    other: list[Content]  # what only the other side has

    def variables(self) -> set[Content]:
        return descendants(set(self.inputs), self.contents)

    def has_arithmetic(self) -> bool:
        return any(content.name not in _MOVES for content in self.variables())

    def possible_inputs(self) -> set[Content]:
        """Results that the test still holds in a narrow dtype, and may have handed to the kernel."""
        results = descendants(set(self.unshared), self.contents)
        return {
            source
            for content in self.contents
            for source in content.sources()
            if source in results and source.is_in_use() and _is_widened(source, content)
        }


def computation_of(
    reference: Content, other: Content, also_inputs: Set[Content] = frozenset()
) -> Computation:
    own, others = ancestry([reference]), ancestry([other])
    shared = set(own) & set(others)
    stops = shared.intersection(ancestry([other], stops=shared))
    stops |= _likely_inputs([content for content in own if content not in shared])
    stops = (stops - _computed_from_another(stops, reference, own)) | also_inputs
    used = ancestry([reference], stops)
    inputs = [content for content in used if content in stops or not content.step]
    return Computation(
        inputs=inputs,
        contents=[content for content in used if content.step and content not in stops],
        unshared=[content for content in inputs if content not in shared],
        other=[content for content in others if content not in shared],
    )


def first_source(content: Content) -> Content | None:
    """The random or outside data of which this is only a scaled copy."""
    while source := _prepared_from(content):
        content = source
    return None if content.step else content


def may_start_from_a_result(computation: Computation, values: Values) -> bool:
    """Data from outside is as likely a rounded result as an input, unless the other side has it too."""
    return any(
        first.origin is Origin.OUTSIDE
        and is_rounded(first.dtype)
        and values.storage(first).nbytes() > first.dtype.itemsize  # one number is a constant
        and not _has_twin(first, computation.other, values)
        for first in filter(None, map(first_source, computation.unshared))
    )


def other_draws_numbers(computation: Computation, other: Content, values: Values) -> bool:
    own = ancestry(computation.inputs)
    filler = first_source(other)  # of a buffer that a kernel wrote to out of sight
    drawn = (c for c in computation.other if c.origin is Origin.RANDOM and c is not filler)
    return not all(_has_twin(content, own, values) for content in drawn)


def _prepared_from(content: Content) -> Content | None:
    sources = content.sources()
    return sources[0] if content.name in _PREPARATIONS and len(sources) == 1 else None


def _is_widened(source: Content, reader: Content) -> bool:
    if not is_rounded(source.dtype):
        return is_rounded(reader.dtype)
    return reader.name in _COPIES and is_rounded(reader.dtype) and is_finer(reader.dtype, source.dtype)


def _likely_inputs(unshared: list[Content]) -> set[Content]:
    """What a kernel that works out of sight was given: prepared data that the test still holds."""
    released: set[Content] = set()
    likely: set[Content] = set()
    for content in unshared:
        if not content.step or _prepared_from(content) in released:
            (likely if content.is_in_use() else released).add(content)
    return likely


def _computed_from_another(stops: set[Content], reference: Content, own: list[Content]) -> set[Content]:
    """A rounded result is not exact beside what it came from: a kernel may compute it again."""
    dropped: set[Content] = set()
    while True:
        kept = stops - dropped
        inputs = kept | {content for content in ancestry([reference], kept) if not content.step}
        derived = {content for content in descendants(inputs, own) & kept if is_rounded(content.dtype)}
        if not derived:
            return dropped
        dropped |= derived


def _has_twin(content: Content, among: list[Content], values: Values) -> bool:
    """The same seed, or the same array, gives the two sides equal tensors."""

    def as_bytes(content: Content) -> torch.Tensor:
        storage = values.storage(content)
        return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage).cpu()

    return content.storage() is not None and any(
        torch.equal(as_bytes(content), as_bytes(twin))
        for twin in among
        if not twin.step and twin.dtype == content.dtype and twin.storage() is not None
    )
