"""A copy of the user's module for `fn` to run on, so that the original stays as it was."""

import copy
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch
from torch import nn

from roundoff._torch.tensors import Tensors

NARROW = (torch.float16, torch.bfloat16)


def _judged_dtype(module: nn.Module, inputs: list[torch.Tensor]) -> torch.dtype | None:
    """The dtype to which a float32 module is converted, if it has 16-bit inputs and autocast is off."""
    narrow = {tensor.dtype for tensor in inputs if tensor.dtype in NARROW}
    if len(narrow) != 1 or any(torch.is_autocast_enabled(tensor.device.type) for tensor in inputs):
        return None
    is_float32 = all(p.dtype == torch.float32 for p in module.parameters() if p.is_floating_point())
    return narrow.pop() if is_float32 else None


def stand_in(fn: Callable[..., Any], inputs: list[torch.Tensor], tensors: Tensors) -> Callable[..., Any]:
    """`fn`, or if it is a module or a module's method, the same on a copy that holds traced tensors."""
    if isinstance(fn, MethodType) and isinstance(fn.__self__, nn.Module):
        return MethodType(fn.__func__, stand_in(fn.__self__, inputs, tensors))
    if not isinstance(fn, nn.Module):
        return fn
    fn = getattr(fn, "_orig_mod", fn)  # what torch.compile wraps
    if isinstance(fn, torch.jit.ScriptModule):
        return fn  # its state is in C++; its tensors count as captured
    dtype = _judged_dtype(fn, inputs)

    def traced(tensor: torch.Tensor) -> torch.Tensor:
        converted = tensor.detach().to(dtype) if dtype and tensor.is_floating_point() else tensor
        stand_in = tensors.stand_in(converted)
        stand_in.requires_grad = tensor.requires_grad
        return stand_in

    return copy_of(fn, traced)


def copy_of(original: nn.Module, convert: Callable[[torch.Tensor], torch.Tensor]) -> nn.Module:
    """A module that shares no submodule, hook or container with the original."""
    copies: dict[int, Any] = {}

    def copied(part: Any) -> Any:
        if id(part) in copies:
            return copies[id(part)]
        if isinstance(part, torch.Tensor):
            copies[id(part)] = convert(part)
        elif isinstance(part, nn.Module):
            twin = copies[id(part)] = object.__new__(type(part))
            for name, member in vars(part).items():
                if name in ("_parameters", "_buffers", "_modules"):
                    member = {key: copied(item) for key, item in member.items()}
                elif isinstance(member, list | dict | set):
                    member = copy.copy(member)
                elif isinstance(member, MethodType) and member.__self__ is part:
                    member = MethodType(member.__func__, twin)
                vars(twin)[name] = member
            vars(twin)["_compiled_call_impl"] = None
        return copies.get(id(part), part)

    module: nn.Module = copied(original)
    return module
