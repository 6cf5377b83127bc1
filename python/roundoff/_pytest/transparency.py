"""Keeps a dispatch mode from changing what the suite's operators do."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._C._dynamo import eval_frame

_LAZY_VALUES = ("Conjugate", "Negative", "ZeroTensor")


def hidden_from_compiler(function: Callable[..., Any]) -> None:
    """As `torch.compiler.disable`, which takes a second to import and time on every call."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))


def with_inner_dispatch(run: Callable[..., Any], autocast: bool, versions: bool) -> Callable[..., Any]:
    """`run`, for an operator that calls others, with the dispatch keys back on that a mode turns off.

    Without them a complex `pinv` loses a conjugate, a custom operator's body ignores autocast, and
    `_foreach_add_` does not tell autograd that it wrote.
    """
    names = [*_LAZY_VALUES, *(["ADInplaceOrView"] if versions else [])]
    names += [name for name in DispatchKey.__members__ if autocast and name.startswith("Autocast")]
    keys = reduce(or_, (DispatchKeySet(getattr(DispatchKey, name)) for name in names))

    def restored(*args: Any, **kwargs: Any) -> Any:
        with torch._C._RestorePythonTLSSnapshot():  # type: ignore[attr-defined]
            turned_off = keys - torch._C._dispatch_tls_local_exclude_set()
        excluded = torch._C._dispatch_tls_local_exclude_set() - turned_off
        with torch._C._ForceDispatchKeyGuard(torch._C._dispatch_tls_local_include_set(), excluded):
            return run(*args, **kwargs)

    return restored
