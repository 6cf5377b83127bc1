"""Runs the operators on the CPU: many at once, so that Inductor compiles seldom."""

import io
import warnings
from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
import mlx.core as mx
import numpy as np
import onnxruntime
import torch
from families.op import Fn, Inputs
from torch import Tensor

from real.operators import Operator

Work = dict[Operator, Inputs]
Outputs = dict[Operator, Tensor]


def by_way_of_numpy(function: Callable, to_array: Callable, to_float32: Callable, inputs: Inputs) -> Tensor:
    """Float32 holds the values of every dtype here, so nothing is rounded on the way."""
    dtype = str(inputs[0].dtype).removeprefix("torch.")
    result = function(
        *(
            to_array(x.float().numpy(), dtype) if x.is_floating_point() else to_array(x.numpy(), "int32")
            for x in inputs
        )
    )
    assert str(result.dtype).endswith(dtype), result.dtype
    return torch.from_numpy(np.array(to_float32(result))).to(inputs[0].dtype)


def in_jax(work: Work) -> Outputs:
    return {
        op: by_way_of_numpy(jax.jit(op.jax), jnp.asarray, lambda y: y.astype("float32"), inputs)
        for op, inputs in work.items()
    }


def in_mlx(work: Work) -> Outputs:
    def to_array(x: np.ndarray, dtype: str) -> mx.array:
        return mx.array(x).astype(getattr(mx, dtype))

    mx.set_default_device(mx.cpu)
    return {
        op: by_way_of_numpy(op.mlx, to_array, lambda y: y.astype(mx.float32), inputs)
        for op, inputs in work.items()
    }


class Module(torch.nn.Module):
    def __init__(self, fn: Fn) -> None:
        super().__init__()
        self.fn = fn

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.fn(*inputs).to(inputs[0].dtype)


def in_onnx_runtime(work: Work) -> Outputs:
    def run(op: Operator, inputs: Inputs) -> Tensor:
        model, names = io.BytesIO(), [f"x{i}" for i in range(len(inputs))]
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(Module(op.fn), inputs, model, input_names=names, opset_version=20, dynamo=False)
        session = onnxruntime.InferenceSession(model.getvalue())
        return torch.from_numpy(
            session.run(None, {n: x.numpy() for n, x in zip(names, inputs, strict=True)})[0]
        )

    def has_kernel(op: Operator, dtype: torch.dtype) -> bool:
        return dtype == torch.float32 or (dtype == torch.float16 and op.name != "indexing/scatter_add")

    onnxruntime.set_default_logger_severity(3)
    return {
        op: run(op, inputs) for op, inputs in work.items() if op.exports and has_kernel(op, inputs[0].dtype)
    }


@cache
def compiled(fns: tuple[Fn, ...]) -> Callable[[list[Inputs]], list[Tensor]]:
    def run_all(inputs: list[Inputs]) -> list[Tensor]:
        return [fn(*given) for fn, given in zip(fns, inputs, strict=True)]

    return torch.compile(run_all, fullgraph=True, dynamic=False)


def in_inductor(work: Work) -> Outputs:
    ops = [op for op in work if op.exports]
    return dict(zip(ops, compiled(tuple(op.fn for op in ops))([work[op] for op in ops]), strict=True))


BACKENDS = {"inductor": in_inductor, "onnxruntime": in_onnx_runtime, "jax": in_jax, "mlx": in_mlx}
