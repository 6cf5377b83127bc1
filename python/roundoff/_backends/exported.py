"""The first stage of the backends that take an exported program."""

import gc
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
import torch._export.utils

from roundoff._backends.base import Program
from roundoff._backends.modules import module_of


def remember(owner: Any, name: str) -> None:
    """PyTorch's exporters build these tables anew for each model, which is most of a small one's time."""
    setattr(owner, name, staticmethod(cache(getattr(owner, name))))


remember(torch._export.utils, "_materialize_cpp_cia_ops")
# An export makes some 10^5 objects. At the usual threshold, searching them for cycles is 30% of its time.
gc.set_threshold(200_000)


def dense(inputs: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """Such runtimes take row-major inputs that share no memory."""
    return tuple(x.clone(memory_format=torch.contiguous_format) for x in inputs)


def exported(
    program: Program, inputs: Sequence[torch.Tensor], constants: Sequence[int] = ()
) -> tuple[Any, Callable[..., tuple[Any, ...]]]:
    """`constants` are the places of inputs that become the model's parameters."""
    module, pick = module_of(program, "cpu", {place: dense([inputs[place]])[0] for place in constants})
    program.stage("export")
    return torch.export.export(module, dense(pick(*inputs))), pick
