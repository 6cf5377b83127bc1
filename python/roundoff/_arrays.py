"""Other libraries' arrays as the core's, without a copy where possible."""

import sys
from functools import cache
from typing import Any

import numpy as np

from roundoff._core import Array, Error

# Formats narrower than a byte, and the dtype in which the core holds their values.
HOLDERS = {
    "int2": "int8",
    "uint2": "uint8",
    "int4": "int8",
    "uint4": "uint8",
    "float4_e2m1fn": "float8_e4m3fn",
    "float6_e2m3fn": "float8_e4m3fn",
    "float6_e3m2fn": "float8_e4m3fn",
    "float4_e2m1fn_x2": "uint8",  # PyTorch's: two elements, packed
}


def _is(value: object, module: str, class_name: str) -> bool:
    # Whoever has a library's array has imported it; nobody else should have to.
    library = sys.modules.get(module)
    return library is not None and isinstance(value, getattr(library, class_name))


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # not by way of `_is`: small checks spend much of their time here
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return (
        is_torch_tensor(value)
        or isinstance(value, np.ndarray)
        or _is(value, "jax", "Array")
        or _is(value, "mlx.core", "array")
    )


def on_cuda(value: Any) -> bool:
    if is_torch_tensor(value):
        return bool(value.is_cuda)
    return _is(value, "jax", "Array") and any(device.platform == "gpu" for device in value.devices())


def format_name(dtype: Any) -> str:
    """The name of any library's dtype."""
    return (np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)).rpartition(".")[2]


@cache
def name_of_dtype(dtype: Any) -> str:
    """The core's dtype for any library's."""
    name = format_name(dtype)
    return HOLDERS.get(name, name)


def dtype_name(array: Any) -> str:
    return name_of_dtype(array.dtype)


def as_numpy(value: Any) -> Any:
    """A JAX or MLX array as NumPy's, and a narrow format in its holder. Anything else stays as it is."""
    if _is(value, "mlx.core", "array"):
        mlx = sys.modules["mlx.core"]
        if value.dtype != mlx.bfloat16:
            return np.asarray(value)
        import ml_dtypes

        return np.asarray(value.view(mlx.uint16)).view(ml_dtypes.bfloat16)
    if _is(value, "jax", "Array"):
        if _is(value, "jax.core", "Tracer"):
            raise Error("got a JAX tracer, which has no data: call roundoff outside jit, grad and vmap")
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and value.dtype.name in HOLDERS:
        return value.astype(np.float32).astype(HOLDERS[value.dtype.name])
    return value


def to_core(array: Any) -> Array:
    if not is_torch_tensor(array):
        return _from_numpy(as_numpy(array))
    torch = sys.modules["torch"]
    dtype = dtype_name(array)
    if array.layout != torch.strided or array.is_nested or array.is_meta or array.is_quantized:
        raise Error("expected a dense tensor with data, got a sparse, nested, quantized or meta one")
    if array.requires_grad or not array.is_cpu or array.is_neg():
        array = array.detach().cpu().resolve_neg()
    if array.dtype.itemsize == 1:
        array = array.view(torch.uint8)
    return Array(torch.utils.dlpack.to_dlpack(array), dtype)


def _from_numpy(array: Any) -> Array:
    if array.dtype.kind not in "biufV" or array.dtype.name.startswith("void") or array.itemsize > 8:
        raise Error(f"expected an array of real numbers or bools, got {array.dtype}")
    if not array.dtype.isnative or not array.flags.aligned:
        array = array.astype(array.dtype.newbyteorder("="))
    # The bits alone: the buffer protocol knows no bfloat16 or float8.
    return Array(array.view(f"u{array.itemsize}"), array.dtype.name)
