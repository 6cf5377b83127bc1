"""How to run and record an operator, read once from its schema."""

from typing import Any

import torch

from roundoff._pytest.history import is_repeatable
from roundoff._pytest.transparency import with_inner_dispatch

_OVERWRITING = ("copy_", "fill_", "zero_")


class Plan:
    def __init__(self, operator: Any) -> None:
        self._operator = operator  # plans are found by its id, which must stay taken
        self.run = operator._op if type(operator) is torch._ops.OpOverload else operator
        self.is_skipped = True
        if not isinstance(operator, torch._ops.OpOverload):
            return  # such as torch.cond: its results count as made outside
        self.is_skipped = operator.is_view or torch.Tag.inplace_view in operator.tags
        arguments = operator._schema.arguments
        name = operator._schema.name.removeprefix("aten::")
        is_aten = operator.namespace == "aten"

        if not is_aten or name.startswith("_foreach"):
            self.run = with_inner_dispatch(
                self.run, autocast=not is_aten, versions=not _counts_writes(operator)
            )
        self.run_complex = with_inner_dispatch(self.run, autocast=False, versions=False)

        self.writes = [
            argument.name if argument.kwarg_only else place
            for place, argument in enumerate(arguments)
            if argument.alias_info and argument.alias_info.is_write
        ]
        self.outs = {argument.name for argument in arguments if argument.is_out and is_aten}
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags
        # It uses its first argument's shape, and not its values.
        self.is_blind = is_aten and (
            name in _OVERWRITING
            or name.endswith("_like")
            or name.startswith("new_")
            or (self.is_random and name.endswith("_"))
        )
        self.is_repeatable = is_repeatable(operator)
        self.gives_number = name == "_local_scalar_dense"
        self.is_copy = name == "copy_"

    def written(self, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor]:
        tensors: list[torch.Tensor | None] = []
        for place in self.writes:
            for argument in [kwargs.get(place)] if isinstance(place, str) else args[place : place + 1]:
                tensors += argument if isinstance(argument, list) else [argument]
        return [tensor for tensor in tensors if tensor is not None]


def _counts_writes(operator: Any) -> bool:
    """Whether it has told autograd of its writes already."""
    key = torch._C.DispatchKey.ADInplaceOrView
    return torch._C._dispatch_has_kernel(operator.name()) and bool(operator.has_kernel_for_dispatch_key(key))
