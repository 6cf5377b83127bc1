"""Values nested in tuples, lists and dicts."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Path = tuple[object, ...]


def leaves(nest: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(nest, tuple | list):
        for index, item in enumerate(nest):
            yield from leaves(item, (*path, index))
    elif isinstance(nest, Mapping):
        for key, item in nest.items():
            yield from leaves(item, (*path, key))
    else:
        yield path, nest


def mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """`nest` with `function` applied to each leaf. Containers keep their types."""
    if isinstance(nest, tuple | list):
        items = [mapped(function, item) for item in nest]
        return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)
    if isinstance(nest, Mapping):
        entries = {key: mapped(function, item) for key, item in nest.items()}
        if not isinstance(nest, dict):
            return entries
        same_type = copy.copy(nest)
        for key, item in entries.items():
            same_type[key] = item
        return same_type
    return function(nest)


def describe(path: Path) -> str:
    return "output" + "".join(f"[{step!r}]" for step in path)
