"""Branches, loops and sequences. Only the path that the inputs take is stated."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from roundoff._builder import Tensor, call, results
from roundoff._core import Unsupported
from roundoff._onnx.converters import CONVERTERS, constant, converts, ints, number

Body = Callable[..., list[Any]]
_MAX_ITERATIONS = 10_000

CONVERTERS.update(
    If=lambda condition, *, then_branch, else_branch: tuple(then_branch() if condition else else_branch()),
    SequenceConstruct=lambda *items: list(items),
    SequenceEmpty=lambda *, dtype=1: [],
    SequenceAt=lambda items, position: items[int(number(position))],
    SequenceLength=lambda items: constant(len(items)),
    ConcatFromSequence=lambda items, *, axis, new_axis=0: call("stack" if new_axis else "cat", items, axis),
    Optional=lambda item=None, *, type=None: item,
    OptionalHasElement=lambda item=None: constant(item is not None, bool),
    OptionalGetElement=lambda item: item,
)


@converts("SequenceInsert")
def inserted(items: list[Tensor], item: Tensor, position: Tensor | None = None) -> list[Tensor]:
    at = len(items) if position is None else int(number(position))
    return [*items[:at], item, *items[at:]]


@converts("SequenceErase")
def erased(items: list[Tensor], position: Tensor | int = -1) -> list[Tensor]:
    kept = list(items)
    del kept[int(number(position))]
    return kept


@converts("SplitToSequence")
def parts(x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1) -> list[Tensor]:
    if split is None:
        return results("split", x, 1, axis) if keepdims else results("unbind", x, axis)
    return (
        results("split_with_sizes", x, ints(split), axis)
        if split.ndim
        else results("split", x, ints(split)[0], axis)
    )


def _columns(rows: list[list[Tensor]]) -> list[tuple[Tensor, ...]]:
    return list(zip(*rows, strict=True))


@converts("Loop")
def loop(limit: Tensor | None, condition: Tensor | None = None, *state: Any, body: Body) -> tuple[Any, ...]:
    carried, rows = list(state), []
    going = constant(True, bool) if condition is None else condition
    for iteration in count() if limit is None else range(int(number(limit))):
        if condition is not None and not going:
            break
        if iteration == _MAX_ITERATIONS:
            raise Unsupported(f"the loop runs more than {_MAX_ITERATIONS} times")
        going, *made = body(constant(iteration), going, *carried)
        carried = made[: len(state)]
        rows.append(made[len(state) :])
    return *carried, *(call("stack", column) for column in _columns(rows))


@converts("Scan")
def scan(
    *inputs: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Any, ...]:
    def setting(values: Sequence[int], index: int) -> int:
        return values[index] if values else 0

    if inputs[0] is None:
        raise Unsupported("the batched form of opset 8 has no error rule")
    carried, rows, sequences = list(inputs[:-num_scan_inputs]), [], []
    for i, x in enumerate(inputs[-num_scan_inputs:]):
        steps = results("unbind", x, setting(scan_input_axes, i))
        sequences.append(steps[::-1] if setting(scan_input_directions, i) else steps)
    for step in _columns(sequences):
        made = body(*carried, *step)
        carried = made[: len(carried)]
        rows.append(made[len(carried) :])
    return *carried, *(
        call(
            "stack",
            column[::-1] if setting(scan_output_directions, i) else column,
            setting(scan_output_axes, i),
        )
        for i, column in enumerate(_columns(rows))
    )
