"""Runs `fn` once on tensors without data, to learn what it computes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from roundoff import _arrays, _nests
from roundoff._statement import Statement
from roundoff._torch import modules
from roundoff._torch.functions import Functions, NeedsAutograd
from roundoff._torch.tensors import Tensors
from roundoff._torch.tracer import Tracer


def trace(fn: Callable[..., Any], inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Statement:
    arguments = _nests.mapped(_from_numpy, (inputs, kwargs))
    try:
        # Autograd would split linear and the norms before the tracer saw them.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return _trace(fn, arguments, with_autograd=False)
    except NeedsAutograd:
        pass
    return _trace(fn, arguments, with_autograd=True)


def _from_numpy(leaf: Any) -> Any:
    if not isinstance(leaf, np.ndarray):
        return leaf
    bits = np.array(leaf, leaf.dtype.newbyteorder("="), order="C").view(f"i{leaf.itemsize}")
    return torch.from_numpy(bits).view(getattr(torch, _arrays.dtype_name(leaf)))


def _trace(fn: Callable[..., Any], arguments: Any, with_autograd: bool) -> Statement:
    tensors = Tensors()
    given: list[torch.Tensor] = []

    def stand_in(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        given.append(leaf)
        traced = tensors.stand_in(leaf)
        return traced.requires_grad_() if leaf.requires_grad else traced

    args, kwargs = _nests.mapped(stand_in, arguments)
    fn = modules.stand_in(fn, given, tensors)
    with Functions(tensors, with_autograd), Tracer(tensors):
        result = fn(*args, **kwargs)
    outputs = {
        path: tensors.read(leaf) for path, leaf in _nests.leaves(result) if isinstance(leaf, torch.Tensor)
    }
    return Statement(tensors.graph, tensors.inputs, outputs, tensors.on_cuda)
