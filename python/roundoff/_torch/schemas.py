"""What the tracer needs to know of a PyTorch operator, read once from its schema."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from roundoff._core import has_operator

# These say where and how a result is held, not what it is.
_NO_BEARING = frozenset(
    [
        "memory_format",
        "layout",
        "device",
        "pin_memory",
        "non_blocking",
        "copy",
        "implicit",
        "cudnn_enable",
        "cudnn_enabled",
    ]
)


@dataclass(frozen=True)
class Schema:
    name: str  # without the underscore of an in-place form
    parameters: tuple[str, ...]
    defaults: dict[str, Any]
    outs: tuple[str, ...]
    is_known: bool  # the core has an operator of this name
    is_in_place: bool
    changes_layout: bool  # an in-place view, such as t_
    may_alias: bool
    returns_list: bool

    def keywords(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Every argument that bears on the result, by name: that is how the core tells overloads apart."""
        given = self.defaults | dict(zip(self.parameters, args, strict=False)) | kwargs
        return {name: value for name, value in given.items() if value is not None and name not in _NO_BEARING}


@cache
def schema_of(func: Any) -> Schema:
    schema = func._schema
    namespace, name = schema.name.split("::")
    is_in_place = name.endswith("_") and not name.endswith("__")
    name = name.removesuffix("_") if is_in_place else name
    if name in ("__ilshift__", "__irshift__"):
        name, is_in_place = name.replace("__i", "__"), True
    if (name, schema.overload_name) == ("view", "dtype"):
        name = "bitcast"
    return Schema(
        name=name,
        parameters=tuple(argument.name for argument in schema.arguments),
        # A schema gives a dtype's default as a number, and the core has the same defaults.
        defaults={
            a.name: a.default_value for a in schema.arguments if a.has_default_value() and a.name != "dtype"
        },
        outs=tuple(argument.name for argument in schema.arguments if argument.is_out),
        is_known=namespace == "aten" and has_operator(name),
        is_in_place=is_in_place,
        changes_layout=torch.Tag.inplace_view in func.tags,
        may_alias=name != "bitcast" and any(result.alias_info is not None for result in schema.returns),
        returns_list=len(schema.returns) == 1 and isinstance(schema.returns[0].type, torch.ListType),
    )
