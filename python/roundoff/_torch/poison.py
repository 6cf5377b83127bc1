"""Makes an output that a kernel allocates, and then leaves unwritten, show."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def poisoned_allocations() -> Iterator[None]:
    """In its deterministic mode, PyTorch fills the result of `empty` with NaN, in C++ callers too."""
    if torch.are_deterministic_algorithms_enabled():
        yield
        return
    # The public switch imports the compiler, which takes over a second.
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(False, warn_only=False)
