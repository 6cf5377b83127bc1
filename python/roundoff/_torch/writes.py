"""Finds the operands that `fn` changes in place."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from roundoff import _nests
from roundoff._torch.tensors import Traced
from roundoff._torch.trace import trace


class _Watched(nn.Module):
    """A module, so that the tracer treats a module inside it as it would treat that one alone."""

    def __init__(self, fn: Callable[..., Any], written: list[int], finds: bool) -> None:
        super().__init__()
        self.fn = fn
        self.note = written.append
        self.written = written
        self.finds = finds

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        operands = [leaf for _, leaf in _nests.leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        result = self.fn(*args, **kwargs)
        if not self.finds:
            return result, [operands[index] for index in self.written]
        for index, operand in enumerate(operands):
            if isinstance(operand, Traced) and operand.memory.version > 0:
                self.note(index)
        return ()


def with_written_operands(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], list[int]]:
    """`fn`, made to return them after its result if there are any, and their places among the tensors."""
    found: list[int] = []
    trace(_Watched(fn, found, finds=True), args, kwargs)
    written = sorted(set(found))
    return (_Watched(fn, written, finds=False) if written else fn), written
