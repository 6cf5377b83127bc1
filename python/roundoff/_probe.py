"""probe: the core chooses the inputs, and this hands them to the kernel and to fn."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from importlib.util import find_spec
from typing import Any

import numpy as np

from roundoff import _arrays, _builder, _core, _nests
from roundoff._probe_report import ProbeReport
from roundoff._slots import Lender, Slot, array_of
from roundoff._statement import Function, Statement, _is_onnx, state
from roundoff._verbs import Keywords, Precision, _names

Shapes = str | Sequence[Any] | None


class Arguments:
    """The examples, with other arrays in the place of theirs."""

    def __init__(self, examples: tuple[Any, ...], kwargs: Keywords) -> None:
        self._nest = examples, dict(kwargs or {})
        found = [(path, leaf) for path, leaf in _nests.leaves(self._nest) if _arrays.is_array(leaf)]
        self.paths = [path for path, _ in found]
        self.arrays = [leaf for _, leaf in found]

    def holding(self, arrays: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        remaining = iter(arrays)
        args, kwargs = _nests.mapped(
            lambda leaf: next(remaining) if _arrays.is_array(leaf) else leaf, self._nest
        )
        return args, kwargs

    def shapes(self, shapes: Shapes) -> list[str]:
        """One for each array, from one for each example or each array. Those left out keep their sizes."""
        if shapes is None:
            return []
        given = dict(_nests.leaves([shapes] if isinstance(shapes, str) else shapes))
        if not all(shape is None or isinstance(shape, str) for shape in given.values()):
            raise _core.Error(f'expected names of axes for shapes, as in ("m k", "k n"), got {shapes!r}')
        positional = [path[1:] for path in self.paths if path[0] == 0]
        if len(given) in (len(self.arrays), len(positional)):
            listed = list(given.values())
        elif all(path in given for path in positional) and len(given) == len(
            dict(_nests.leaves(self._nest[0]))
        ):
            listed = [given[path] for path in positional]
        else:
            raise _core.Error(
                f"got {len(given)} shapes for {len(positional)} example tensors: expected one for each"
            )
        return [shape or "..." for shape in listed] + ["..."] * (len(self.arrays) - len(listed))


class Computation:
    """fn, stated for any operands. The operands that it changes count as further outputs."""

    def __init__(self, fn: Function, arguments: Arguments, precision: Precision) -> None:
        self._arguments = arguments
        self._precision = precision
        self._fn = fn
        self.written: list[int] = []
        if (
            callable(fn)
            and not isinstance(fn, _builder.Computation)
            and not _is_onnx(fn)
            and find_spec("torch")
        ):
            from roundoff._torch.writes import with_written_operands

            traceable = arguments.holding([_arrays.as_numpy(array) for array in arguments.arrays])
            with suppress(Exception):  # stating it raises the same, with advice
                self._fn, self.written = with_written_operands(fn, *traceable)
        self.of_examples = self._state(arguments.arrays)

    def _state(self, arrays: Sequence[Any]) -> Statement:
        return state(self._fn, *self._arguments.holding(arrays))

    def __call__(self, operands: list[Any]) -> tuple[_core.Graph, list[_core.Array], str] | str:
        arrays = [
            array_of(Slot(*slot), like) for slot, like in zip(operands, self._arguments.arrays, strict=True)
        ]
        try:
            statement = self._state(arrays)
        except Exception as error:
            return _described(error)
        if statement.outputs.keys() != self.of_examples.outputs.keys():
            return "fn returns other outputs than for the examples"
        return statement.graph, statement.inputs, _names(self._precision, statement.on_cuda)


class Caller:
    """Calls a kernel for the core, and gives its outputs, or whether it ran and what went wrong."""

    def __init__(
        self, kernel: Callable[..., Any], arguments: Arguments, computation: Computation, raises: bool
    ) -> None:
        self._kernel = kernel
        self._arguments = arguments
        self._computation = computation
        self._lender = Lender()
        self._raises = raises  # on the first call, which has the user's own examples
        self._uses_torch = any(map(_arrays.is_torch_tensor, arguments.arrays))
        self._calls = 0
        out = (
            None if computation.written else _free_out_parameter(kernel, *arguments.holding(arguments.arrays))
        )
        self.takes_out = out is not None
        self.needs_out = out is not None and out.default is out.empty

    def __call__(self, operands: list[Any], outputs: list[Any]) -> list[_core.Array] | tuple[bool, str]:
        examples = self._arguments.arrays
        first = examples[0].detach() if _arrays.is_torch_tensor(examples[0]) else examples[0]
        likes = [*examples, *[first] * len(outputs)]
        arrays = self._lender.lend(zip([Slot(*slot) for slot in operands + outputs], likes, strict=True))
        args, kwargs = self._arguments.holding(arrays)
        buffers = arrays[len(operands) :]
        if buffers and self.takes_out:
            kwargs["out"] = buffers[0] if len(buffers) == 1 else tuple(buffers)
        self._calls += 1
        try:
            with np.errstate(all="ignore"), self._poisoning():
                result = self._kernel(*args, **kwargs)
        except Exception as error:
            if self._raises and self._calls == 1:
                raise
            return False, _described(error)
        self._lender.take_back()
        if buffers and self.takes_out:
            return []
        if self._computation.written:
            result = result, [arrays[index] for index in self._computation.written]
        try:
            return [
                _arrays.to_core(array)
                for array in self._computation.of_examples.matched(result, "the kernel")
            ]
        except _core.Error as error:
            if self._raises and self._calls == 1:
                raise
            return True, str(error)

    def _poisoning(self) -> Any:
        """On every second call, because PyTorch then also prefers its deterministic algorithms."""
        if not self._uses_torch or self._calls % 2:
            return nullcontext()
        from roundoff._torch.poison import poisoned_allocations

        return poisoned_allocations()


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:300].encode(errors="replace").decode()


def _free_out_parameter(
    kernel: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> inspect.Parameter | None:
    try:
        signature = inspect.signature(kernel)
        given = signature.bind_partial(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return None
    out = signature.parameters.get("out")
    is_free = out and "out" not in given and out.kind in (out.POSITIONAL_OR_KEYWORD, out.KEYWORD_ONLY)
    return out if is_free and out and (out.default is None or out.default is out.empty) else None


def probe(
    kernel: Callable[..., Any],
    fn: Function,
    *examples: Any,
    shapes: Shapes = None,
    kwargs: Keywords = None,
    precision: Precision = None,
    baseline: Callable[..., Any] | None = None,
    seed: int = 0,
    layouts: bool = True,
    aliasing: bool = True,
    extremes: bool = True,
    non_finite: bool = True,
    strict_masks: bool = False,
    huge: bool = False,
    time_limit: float = 30,
    save: bool | str | os.PathLike[str] = True,
) -> ProbeReport:
    """Searches for inputs, like `examples`, on which `kernel` does not compute `fn`.

    `shapes` names each example's axes, as in ("m k", "k n"), so that sizes vary too. A kernel may raise for
    inputs that it does not support. One with a parameter `out` is also given buffers to write.
    `baseline` is a second kernel, which may excuse an imprecise one.
    `layouts`, `aliasing`, `extremes` and `non_finite` each allow one kind of input; `huge` adds offsets past
    2^31. With `strict_masks`, a softmax must be right for rows that start masked or are masked throughout.
    A failure is shrunk, and saved in a new folder under `save` or the directory for temporary files.
    """
    if not callable(kernel) or not (baseline is None or callable(baseline)):
        raise _core.Error("expected callables for kernel and baseline: probe calls them on inputs of its own")
    if not 0 <= seed < 2**64:
        raise _core.Error(f"expected a seed from 0 to 2^64 - 1, got {seed}")
    arguments = Arguments(examples, kwargs)
    if not arguments.arrays:
        raise _core.Error("expected at least one example tensor")
    on_device = any(_arrays.is_torch_tensor(array) and not array.is_cpu for array in arguments.arrays)
    if huge and on_device:
        raise _core.Error("huge=True needs examples on the CPU, where untouched memory costs nothing")
    options = _core.SearchOptions()
    options.shapes, options.seed, options.time_limit = arguments.shapes(shapes), seed, time_limit
    options.layouts, options.aliasing, options.extremes = layouts, aliasing, extremes
    options.non_finite, options.strict_masks, options.huge = non_finite, strict_masks, huge
    options.save = save is not False
    if not isinstance(save, bool):
        options.directory = save

    computation = Computation(fn, arguments, precision)
    caller = Caller(kernel, arguments, computation, raises=True)
    report = _core.probe(
        caller,
        baseline and Caller(baseline, arguments, computation, raises=False),
        computation,
        [_arrays.to_core(array) for array in arguments.arrays],
        computation.written,
        caller.takes_out,
        caller.needs_out,
        all(isinstance(array, np.ndarray) for array in arguments.arrays),
        options,
    )
    operands = [
        array_of(Slot(*slot), like) for slot, like in zip(report.operands, arguments.arrays, strict=False)
    ]
    return ProbeReport(report, arguments.holding(operands) if operands else None)
