"""The unit of the probe benchmark: one kernel whose true status is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from case import Label
from torch import Tensor


@dataclass(frozen=True)
class Subject:
    name: str
    label: Label
    kernel: Callable[..., Any]
    fn: Callable[..., Any]
    examples: tuple[Tensor, ...]
    shapes: tuple[str, ...] | None = None
