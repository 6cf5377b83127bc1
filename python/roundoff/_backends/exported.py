"""The first stage of the backends that take an exported program."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from roundoff._backends.base import Program


def dense(inputs: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """Such runtimes take row-major inputs that share no memory."""
    return tuple(x.clone(memory_format=torch.contiguous_format) for x in inputs)


def exported(program: Program, inputs: Sequence[torch.Tensor]) -> tuple[Any, Callable[..., tuple[Any, ...]]]:
    module, pick = program.module()
    program.stage("export")
    return torch.export.export(module, dense(pick(*inputs))), pick
