"""PyTorch functions that choose a fused kernel before they dispatch an operator, restated."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from roundoff._torch import recurrent
from roundoff._torch.tensors import Tensors

_DIFFERENTIATING = (
    torch.autograd.grad,
    torch.autograd.backward,
    torch.Tensor.backward,
    torch.Tensor.requires_grad_,
)
_ATTENTION = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa")


class NeedsAutograd(BaseException):
    """`fn` differentiates something. No `except Exception` in `fn` may swallow this."""


class Functions(TorchFunctionMode):
    """While a mode is on, the transformer modules also leave their fused path."""

    def __init__(self, tensors: Tensors, with_autograd: bool) -> None:
        super().__init__()
        self._tensors = tensors
        self._with_autograd = with_autograd

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in recurrent.CELLS:
            return recurrent.run(func, *args, **kwargs)
        if not self._with_autograd:
            if func in _DIFFERENTIATING:
                raise NeedsAutograd
        elif func is F.scaled_dot_product_attention:
            given = dict(zip(_ATTENTION, args, strict=False)) | kwargs
            operands = [_autocast(given.pop(name, None)) for name in _ATTENTION[:4]]
            return _Attention.apply(self._tensors, given, *operands)
        elif func is F.multi_head_attention_forward:
            with self:
                return _without_override(func)(*args, **kwargs)
        return func(*args, **kwargs)


@cache
def _without_override(func: FunctionType) -> Callable[..., Any]:
    """A mode is off inside the function that it handles, unless that never asks for it."""
    names = func.__globals__ | {"has_torch_function": lambda _: False}
    return FunctionType(func.__code__, names, argdefs=func.__defaults__)


def _autocast(x: torch.Tensor | None) -> torch.Tensor | None:
    if x is None or not x.is_floating_point() or x.dtype == torch.float64:
        return x
    return x.to(torch.get_autocast_dtype(x.device.type)) if torch.is_autocast_enabled(x.device.type) else x


class _Attention(torch.autograd.Function):
    """Keeps attention whole under autograd, which would pick a device's kernel or widen it to float32."""

    @staticmethod
    def forward(ctx: Any, tensors: Tensors, options: dict[str, Any], *operands: Any) -> torch.Tensor:
        values = [None if x is None else tensors.read(x) for x in operands]
        ctx.stated = tensors, values, options
        return tensors.fresh(tensors.graph.call("sdpa", [*values], options)[0], operands[0].device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        tensors, values, options = ctx.stated
        results = tensors.graph.call("sdpa_backward", [tensors.read(gradient), *values], options)
        return (None, None, *(tensors.fresh(value, gradient.device) for value in results), None)[:6]
