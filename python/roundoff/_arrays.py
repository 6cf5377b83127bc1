"""Other libraries' arrays as the core's, without a copy where possible."""

import sys
from typing import Any

import numpy as np

from roundoff._core import Array, Error


def is_torch_tensor(value: object) -> bool:
    # Whoever has a tensor has imported PyTorch; nobody else should have to.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return is_torch_tensor(value) or isinstance(value, np.ndarray)


def on_cuda(value: Any) -> bool:
    return is_torch_tensor(value) and bool(value.is_cuda)


def dtype_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.") if is_torch_tensor(array) else str(array.dtype.name)


def to_core(array: Any) -> Array:
    dtype = dtype_name(array)
    if not is_torch_tensor(array):
        if array.dtype.kind not in "biufV" or not array.dtype.isnative or not array.flags.aligned:
            return _converted(array)
        # The bits alone: the buffer protocol knows no bfloat16 or float8.
        return Array(array.view(f"u{array.itemsize}"), dtype)

    torch = sys.modules["torch"]
    if array.layout != torch.strided or array.is_nested or array.is_meta or array.is_quantized:
        raise Error("expected a dense tensor with data, got a sparse, nested, quantized or meta one")
    if array.requires_grad or not array.is_cpu or array.is_neg():
        array = array.detach().cpu().resolve_neg()
    if dtype.startswith("float8"):
        array = array.view(torch.uint8)
    return Array(torch.utils.dlpack.to_dlpack(array), dtype)


def _converted(array: Any) -> Array:
    if array.dtype.kind not in "biuf":
        raise Error(f"expected an array of real numbers or bools, got {array.dtype}")
    return to_core(array.astype(array.dtype.newbyteorder("=")))
