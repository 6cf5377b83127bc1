"""Traces the cases that Python files define, for the command to run: `python -m ... FOLDER FILE...`."""

import importlib.util
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from roundoff import _arrays, _core
from roundoff._cases import MARK, Definition, is_shape
from roundoff._statement import state
from roundoff._torch.stray_dtypes import find_stray_dtypes


def definitions(path: Path) -> Iterator[tuple[str, Any, Definition]]:
    """Those of the file itself, and not of what it imports."""
    spec = importlib.util.spec_from_file_location(f"roundoff_cases_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    torch.manual_seed(0)  # for example tensors
    spec.loader.exec_module(module)
    own = {
        id(value): value for value in vars(module).values() if getattr(value, "__module__", None) == spec.name
    }
    for target in own.values():
        marks = getattr(target, "__dict__", {}).get(MARK, [])
        for number, definition in enumerate(marks, 1):
            suffix = definition.name or (str(number) if len(marks) > 1 else "")
            yield ".".join(filter(None, [path.stem, target.__name__, suffix])), target, definition


def example(given: Any, dtype: torch.dtype) -> torch.Tensor:
    tensor = (
        torch.tensor(np.random.RandomState(0).standard_normal(given)) if is_shape(given) else given.detach()
    )
    return tensor.to("cpu", dtype if tensor.is_floating_point() else tensor.dtype, copy=True)


def instance(target: Any, definition: Definition, dtype: torch.dtype) -> tuple[Any, tuple[torch.Tensor, ...]]:
    """The module or function and its examples, the same in every process."""
    torch.manual_seed(0)  # for the weights
    fn = target(**definition.init).to(dtype).eval() if isinstance(target, type) else target
    return fn, tuple(example(given, dtype) for given in definition.inputs)


def export(
    target: Any, definition: Definition, dtype: torch.dtype, path: Path, entry: dict[str, Any]
) -> None:
    fn, inputs = instance(target, definition, dtype)
    entry["warnings"] = find_stray_dtypes(fn, inputs, dtype)
    statement = state(fn, inputs, None)
    names = {tensor.data_ptr(): f"input{index}" for index, tensor in enumerate(inputs)}
    entry["inputs"] = [names.get(_core.address(array), "") for array in statement.inputs]
    blanks = [
        torch.zeros(value.shape, dtype=getattr(torch, value.dtype)) for value in statement.outputs.values()
    ]
    _core.save_case(
        path, list(map(_arrays.to_core, blanks)), statement.graph, statement.inputs, "default", []
    )
    entry["file"] = path.name


def main(folder: Path, files: list[Path]) -> None:
    entries: list[dict[str, Any]] = []
    for file in files:
        for name, target, definition in definitions(file):
            for dtype in definition.dtypes:
                entry: dict[str, Any] = {
                    "name": name,
                    "source": str(file.resolve()),
                    "dtype": dtype,
                    "warnings": [],
                }
                try:
                    if any((other["name"], other["dtype"]) == (name, dtype) for other in entries):
                        raise _core.Error("another case has this name")
                    export(
                        target,
                        definition,
                        getattr(torch, dtype),
                        folder / f"{len(entries)}.safetensors",
                        entry,
                    )
                except Exception as error:  # the other cases still run
                    entry["error"] = f"{type(error).__name__}: {error}"
                entries.append(entry)
    (folder / "cases.json").write_text(json.dumps(entries))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(file) for file in sys.argv[2:]])
