"""Finds tensors that a module makes in another dtype than its own, and then computes with."""

import copy
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from roundoff import _nests

# These take a tensor of another dtype on purpose.
_CONVERSIONS = frozenset({"to", "type_as", "copy_", "__setitem__", "expand_as", "view_as", "reshape_as"})
_LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parent))


def _tensors(nest: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in _nests.leaves(nest) if isinstance(leaf, torch.Tensor)]


def _users_line() -> str:
    frame = next(
        frame for frame in reversed(traceback.extract_stack()) if not frame.filename.startswith(_LIBRARIES)
    )
    return f"{frame.filename}:{frame.lineno}"


class _Watch(TorchFunctionMode):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype
        self._origins: dict[
            int, tuple[torch.Tensor, str]
        ] = {}  # of each stray tensor, which this keeps alive
        self.warnings: dict[str, str] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = _tensors((args, kwargs))
        floating = [tensor for tensor in given if tensor.is_floating_point()]
        # A tensor without axes takes the dtype of what it meets.
        strays = [
            self._origins[id(tensor)] for tensor in floating if id(tensor) in self._origins and tensor.dim()
        ]
        name = getattr(func, "__name__", "")
        if strays and name not in _CONVERSIONS and any(tensor.dtype == self._dtype for tensor in floating):
            stray, origin = strays[0]
            made, own = (str(dtype).removeprefix("torch.") for dtype in (stray.dtype, self._dtype))
            self.warnings.setdefault(
                origin,
                f"{origin} makes a {made} tensor, which meets {own} ones in {name} at {_users_line()}; "
                "give it the input's dtype",
            )
        result = func(*args, **(kwargs or {}))
        if all(id(tensor) in self._origins for tensor in floating):
            for tensor in _tensors(result):
                if tensor.is_floating_point() and tensor.dtype != self._dtype:
                    self._origins[id(tensor)] = (
                        tensor,
                        self._origins[id(floating[0])][1] if floating else _users_line(),
                    )
        return result


def find_stray_dtypes(
    fn: Callable[..., Any], inputs: tuple[torch.Tensor, ...], dtype: torch.dtype
) -> list[str]:
    """Runs a copy of `fn`. If that fails, tracing it will say why."""
    watch = _Watch(dtype)
    with suppress(Exception):
        twin, copies = copy.deepcopy((fn, inputs))
        with torch.no_grad(), watch:
            twin(*copies)
    return list(watch.warnings.values())
