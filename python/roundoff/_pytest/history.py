"""How each tensor's memory came to hold what it does.

A history hangs on the storage, not the tensor, so a view needs no record and no tensor is kept alive.
"""

import math
import weakref
from collections import deque
from collections.abc import Callable, Container, Iterable
from enum import Enum, auto
from itertools import count
from typing import Any, NamedTuple

import torch

from roundoff._torch.tensors import Layout

_clock = count()


class Origin(Enum):
    COMPUTED = auto()
    RANDOM = auto()
    OUTSIDE = auto()  # from NumPy, a file or compiled code, or from before the recording


class Content:
    """What a storage holds from one write to the next."""

    __slots__ = ("device", "dtype", "is_kept", "origin", "read_out_at", "step", "storage", "time")

    def __init__(
        self, storage: torch.UntypedStorage, tensor: torch.Tensor, origin: Origin, step: "Step | None"
    ) -> None:
        self.storage: Callable[[], torch.UntypedStorage | None] = weakref.ref(storage)
        self.dtype = tensor.dtype
        self.device = tensor.device
        self.origin = origin
        self.step = step
        self.time = next(_clock)
        self.is_kept = False  # it cannot be computed again, so it is copied before it is overwritten
        self.read_out_at = math.inf  # when `.item()` first made a Python number of it

    @property
    def name(self) -> str:
        return self.step.name if self.step else ""

    def note_read_out(self) -> None:
        self.read_out_at = min(self.read_out_at, next(_clock))

    def sources(self) -> list["Content"]:
        return [view.content for view in self.step.reads] if self.step else []

    def is_in_use(self) -> bool:
        """Whether a tensor of the suite still has this content."""
        storage = self.storage()
        return storage is not None and torch._C._storage_Use_Count(storage._cdata) > 1

    def move_to(self, storage: torch.UntypedStorage | None) -> None:
        self.storage = (lambda: None) if storage is None else weakref.ref(storage)

    def forget(self) -> None:
        if self.step:
            self.origin, self.step = Origin.OUTSIDE, None


class View(NamedTuple):
    """A tensor, as it was at one time."""

    content: Content
    size: torch.Size
    stride: tuple[int, ...]
    offset: int
    dtype: torch.dtype

    def layout(self) -> Layout:
        return Layout(self.size, self.stride, self.offset)

    def on(self, storage: torch.UntypedStorage) -> torch.Tensor:
        blank = torch.empty(0, dtype=self.dtype, device=storage.device)
        return blank.set_(storage, self.offset, self.size, self.stride)


class Side(NamedTuple):
    """One of two compared tensors."""

    name: str
    view: View
    values: torch.Tensor  # a copy: the test may go on to change it


class Step:
    """One call of an operator, with views in place of its tensors."""

    __slots__ = ("args", "kwargs", "operator", "reads", "results", "writes")

    def __init__(self, operator: Any) -> None:
        self.operator = operator
        self.args: list[Any] = []
        self.kwargs: dict[str, Any] = {}
        self.reads: list[View] = []  # the arguments whose values matter
        self.results: list[View | None] = []  # None for what is not a new tensor
        self.writes: list[tuple[View, Content]] = []  # each changed argument, and what its storage then held

    @property
    def name(self) -> str:
        """The operator's, as in "add" for `aten.add_.Tensor`."""
        return str(self.operator._schema.name).removeprefix("aten::").removesuffix("_")

    @property
    def is_repeatable(self) -> bool:
        return is_repeatable(self.operator)

    def arguments(self, convert: Callable[[View], Any]) -> tuple[list[Any], dict[str, Any]]:
        def converted(argument: Any) -> Any:
            if isinstance(argument, list):
                return [converted(item) for item in argument]
            return convert(argument) if isinstance(argument, View) else argument

        return converted(self.args), {name: converted(value) for name, value in self.kwargs.items()}


class Log:
    """Owns what was recorded for one test or one fixture, and bounds it."""

    MOST_CONTENTS = 20_000
    MOST_BYTES = 512 << 20

    def __init__(self) -> None:
        self.contents: list[Content] = []
        self._kept: deque[tuple[torch.UntypedStorage, int]] = deque()
        self._bytes = 0

    def keep(self, content: Content, storage: torch.UntypedStorage) -> None:
        size = storage.nbytes()
        content.is_kept = size <= self.MOST_BYTES
        if content.is_kept:
            self._kept.append((storage, size))
            self._bytes += size
            while self._bytes > self.MOST_BYTES:
                self._bytes -= self._kept.popleft()[1]

    def forget(self) -> None:
        for content in self.contents:
            content.forget()
        self.contents, self._bytes = [], 0
        self._kept.clear()


def is_repeatable(operator: Any) -> bool:
    """Whether running it again is harmless and gives the same. A suite's own operator is never run again."""
    return operator.namespace == "aten" and torch.Tag.nondeterministic_seeded not in operator.tags


def ancestry(last: Iterable[Content], stops: Container[Content] = ()) -> list[Content]:
    """These contents and all that they came from, oldest first, without looking behind `stops`."""
    found = set(last)
    pending = list(found)
    while pending:
        content = pending.pop()
        if content not in stops:
            new = set(content.sources()) - found
            found |= new
            pending += new
    return sorted(found, key=lambda content: content.time)


def descendants(firsts: Container[Content], among: list[Content]) -> set[Content]:
    """Those of `among`, which is oldest first, that came from any of `firsts`."""
    found: set[Content] = set()
    for content in among:
        if any(source in firsts or source in found for source in content.sources()):
            found.add(content)
    return found
