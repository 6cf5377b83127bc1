"""Reductions, scans, picks and softmax."""

from collections.abc import Callable
from math import inf, prod

from roundoff._builder import Tensor, call, results
from roundoff._onnx.converters import Ints, Node, along, as_matrix, axis_of, converts, ints, number
from roundoff._onnx.shapes import pad_axis

Reduction = Callable[[Tensor, list[int]], Tensor]


def _extreme(op: str, identity: float) -> Reduction:
    def reduction(x: Tensor, axes: list[int]) -> Tensor:
        for axis in axes:
            if x.shape[axis] == 0 and (x.is_floating or x.dtype == "bool"):
                x = pad_axis(x, axis, 0, 1, identity if x.is_floating else identity > 0)
        return call(op, x, axes)

    return reduction


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceSum": lambda x, axes: x.sum(axes),
    "ReduceProd": lambda x, axes: x.prod(axes),
    "ReduceMean": lambda x, axes: (x if x.is_floating else x.to("float64")).mean(axes),
    "ReduceMax": _extreme("amax", -inf),
    "ReduceMin": _extreme("amin", inf),
    "ReduceL1": lambda x, axes: abs(x).sum(axes),
    "ReduceL2": lambda x, axes: (x * x).sum(axes).sqrt(),
    "ReduceSumSquare": lambda x, axes: (x * x).sum(axes),
    "ReduceLogSum": lambda x, axes: x.sum(axes).log(),
    "ReduceLogSumExp": lambda x, axes: x.logsumexp(axes),
}


@converts(*_REDUCTIONS)
def reduced(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0, node: Node
) -> Tensor:
    dims = [axis_of(x, axis) for axis in ints([] if axes is None else axes)]
    if not dims and noop_with_empty_axes:
        return _REDUCTIONS[node.op](x[..., None], [x.ndim]).to(x.dtype)
    dims = dims or list(range(x.ndim))
    y = _REDUCTIONS[node.op](x, dims).to(x.dtype)
    return y.reshape([1 if axis in dims else size for axis, size in enumerate(x.shape)]) if keepdims else y


@converts("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def pooled_globally(x: Tensor, *, p: int = 2, node: Node) -> Tensor:
    rows = x.reshape(*x.shape[:2], prod(x.shape[2:]))
    if node.op == "GlobalLpPool":
        y = rows.linalg_vector_norm(p, -1)
    else:
        y = rows.amax(-1) if node.op == "GlobalMaxPool" else rows.mean(-1)
    return y.reshape(*y.shape, *[1] * (x.ndim - 2))


@converts("ArgMax", "ArgMin")
def pick(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0, node: Node) -> Tensor:
    if select_last_index:
        return x.shape[axis] - 1 - pick(x.flip([axis]), axis=axis, keepdims=keepdims, node=node)
    return call(node.op.lower(), x, axis, bool(keepdims))


@converts("TopK")
def top_k(
    x: Tensor, k: Tensor | int, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, ...]:
    return tuple(results("topk", x, int(number(k)), axis, largest, sorted))


@converts("CumSum", "CumProd")
def running(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0, node: Node) -> Tensor:
    dim = int(number(axis))
    order = slice(None, None, -1 if reverse else 1)
    x = along(x, dim, order)
    if exclusive:
        x = pad_axis(x, dim, 1, -1, node.op == "CumProd")
    return along(call(node.op.lower(), x, dim, x.dtype), dim, order)


@converts("Softmax", "LogSoftmax", "Hardmax")
def softmax(x: Tensor, *, axis: int | None = None, node: Node) -> Tensor:
    # Before opset 13 these work on all the axes from `axis` on.
    rows, dim = (
        (as_matrix(x, 1 if axis is None else axis), -1)
        if node.opset < 13
        else (x, -1 if axis is None else axis)
    )
    if node.op == "Hardmax":
        return rows.zeros_like().scatter(dim, rows.argmax(dim, True), value=1).reshape(x.shape)
    return (rows.softmax(dim) if node.op == "Softmax" else rows.log_softmax(dim)).reshape(x.shape)
