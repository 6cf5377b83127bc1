"""MLX. Its arrays get the case's strides, offsets and sharing."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import ml_dtypes  # noqa: F401 (for bfloat16 in NumPy)
import mlx.core as mx
import numpy as np

from roundoff._backends.base import Backend, Call, Kernel, Program
from roundoff._backends.mlx_operators import OPERATORS, dtype_of
from roundoff._core import Error, Unsupported


def _to_mlx(array: Any) -> Any:
    if array.size == 0:
        return mx.zeros(array.shape, dtype_of(array.dtype.name))
    strides = [stride // array.itemsize for stride in array.strides]
    extent = 1 + sum((size - 1) * stride for size, stride in zip(array.shape, strides, strict=True))
    if extent >= 2**31:
        raise Unsupported("an axis of an MLX array has fewer than 2^31 elements")
    span = np.lib.stride_tricks.as_strided(array.view(f"u{array.itemsize}"), [extent], [array.itemsize])
    offset = array.ctypes.data % 64 // array.itemsize  # as far from an aligned address as the array is
    storage = mx.array(np.concatenate([np.zeros(offset, span.dtype), span])).view(dtype_of(array.dtype.name))
    return mx.as_strided(storage, array.shape, strides, offset)


def _apply(call: Call, arguments: dict[str, Any]) -> Any:
    return OPERATORS[call.op](**arguments)


class Mlx(Backend):
    version = mx.__version__
    operators = tuple(OPERATORS)
    dtypes = ("float32", "float16", "bfloat16", "bool", "uint8", "int8", "int32", "int64")

    def __init__(self, device: str) -> None:
        device = device or mx.default_device().type.name
        if device not in ("cpu", "gpu") or not mx.is_available(mx.Device(getattr(mx, device))):
            raise Error(
                f"this MLX has no device '{device}': pip install 'roundoff[mlx]' on a machine with one"
            )
        self.name = f"mlx:{device}"
        mx.set_default_device(getattr(mx, device))

    def compile(self, program: Program, inputs: Sequence[Any]) -> Kernel:
        for call in program.calls:
            try:
                signature(OPERATORS[call.op]).bind(**call.arguments)
            except TypeError as error:
                raise Unsupported(f"MLX has no such form of {call.op}: {error}") from None
        program.implementation = self.name

        def run(*inputs: Any) -> Any:
            outputs = program.evaluate(_apply, list(map(_to_mlx, inputs)))
            mx.eval(outputs)
            return outputs

        return run
