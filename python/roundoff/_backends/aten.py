"""A call as one of PyTorch's operators. Names and parameters are ATen's, so its schemas are the table."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch

from roundoff._backends.base import Call, Value
from roundoff._core import Unsupported

aten = torch.ops.aten

_ALIASES = {"sdpa": "scaled_dot_product_attention"}
# Where ATen's lower operators have no default, and the core takes that of the operator above them.
_DEFAULTS: dict[str, Any] = {
    "stride": 1,
    "padding": 0,
    "dilation": 1,
    "output_padding": 0,
    "groups": 1,
    "transposed": False,
    "ceil_mode": False,
    "count_include_pad": True,
    "align_corners": False,
    "half_to_float": False,
    "momentum": 0.1,
    "eps": 1e-5,
    "cudnn_enabled": True,
    "output_mask": [True] * 3,
}


class Step(NamedTuple):
    target: Callable[..., Any]
    args: list[Any]
    kwargs: dict[str, Any]


def _kind(argument: Any) -> str:
    if isinstance(argument, list):
        return _kind(argument[0]) + "s" if argument else "ints"
    return "tensor" if isinstance(argument, Value) else type(argument).__name__


def _takes(parameter: Any, kind: str) -> bool:
    wanted = str(parameter.real_type).replace("Optional[", "").replace("SymInt", "int").rstrip("]")
    accepted = {
        "Tensor": "tensor",
        "List[Tensor": "tensors ints",
        "List[int": "int ints",
        "List[float": "floats ints",
        "number": "int float bool",
        "float": "int float",
        "int": "int bool",
        "ScalarType": "str",
    }
    return kind in accepted.get(wanted, wanted).split()


def _is_optional(parameter: Any) -> bool:
    return bool(parameter.has_default_value()) or isinstance(parameter.type, torch.OptionalType)


@cache
def _overload(name: str, kinds: tuple[tuple[str, str], ...], with_out: bool) -> tuple[Any, list[Any]] | None:
    """The one that takes these arguments and needs the fewest others, and its parameters."""
    packet = getattr(aten, name, None)
    found = []
    for overload in [getattr(packet, form) for form in packet.overloads()] if packet else []:
        parameters = {p.name: p for p in overload._schema.arguments}
        others = [p for p in parameters.values() if p.name not in dict(kinds) and not p.is_out]
        if (
            any(p.is_out for p in parameters.values()) == with_out
            and all(key in parameters and _takes(parameters[key], kind) for key, kind in kinds)
            and all(_is_optional(p) or p.name in _DEFAULTS for p in others)
        ):
            found.append(
                (sum(not p.has_default_value() for p in others), overload, list(parameters.values()))
            )
    return min(found, key=lambda item: item[0])[1:] if found else None


def _converted(parameter: Any, argument: Any) -> Any:
    wanted = str(parameter.real_type)
    if "ScalarType" in wanted:
        return getattr(torch, argument)
    return [argument] * (parameter.N or 1) if "List[" in wanted and isinstance(argument, int) else argument


def aten_step(name: str, arguments: dict[str, Any], device: str, with_out: bool = False) -> Step | None:
    found = _overload(name, tuple((key, _kind(value)) for key, value in arguments.items()), with_out)
    if not found:
        return None
    overload, parameters = found
    args, kwargs = [], {}
    for p in parameters:
        if p.name in arguments:
            value = _converted(p, arguments[p.name])
        elif p.name == "device" and not any(isinstance(item, Value) for item in arguments.values()):
            value = torch.device(device)
        elif p.is_out or (p.kwarg_only and p.has_default_value()):
            continue
        elif p.has_default_value():
            value = p.default_value if "MemoryFormat" not in str(p.real_type) else torch.contiguous_format
        else:
            value = None if _is_optional(p) else _converted(p, _DEFAULTS[p.name])
        if p.kwarg_only:
            kwargs[p.name] = value
        else:
            args.append(value)
    return Step(overload, args, kwargs)


def _int4_linear(input: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor, zeros: torch.Tensor) -> Any:
    group = codes.shape[1] // scales.shape[1]
    both = torch.stack([scales, zeros], -1).transpose(0, 1).contiguous()
    if input.is_cpu:
        packed = aten._convert_weight_to_int4pack_for_cpu(codes.int().contiguous(), 1)
        return aten._weight_int4pack_mm_for_cpu(input.contiguous(), packed, group, both)
    pairs = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8).contiguous()
    return aten._weight_int4pack_mm(
        input.contiguous(), aten._convert_weight_to_int4pack(pairs, 2), group, both
    )


def _on_own_storage(name: str) -> Callable[..., Any]:
    """The core's strides are over a tensor's elements, and ATen's over its storage."""
    operator = getattr(torch, name)
    return lambda self, **rest: operator(self.clone(memory_format=torch.contiguous_format), **rest)


def step_of(call: Call, device: str) -> Step:
    name, arguments = _ALIASES.get(call.op, call.op), dict(call.arguments)
    if name == "int4_linear":
        rows, terms = arguments["codes"].shape
        if rows % 16 or not terms:
            raise Unsupported("PyTorch's int4 kernels take output features in multiples of 16")
        return Step(_int4_linear, [], arguments)
    if name in ("as_strided", "as_strided_scatter"):
        return Step(_on_own_storage(name), [], arguments)
    if name.endswith("empty_strided"):
        arguments.setdefault("stride", list(torch.empty(arguments["size"], device="meta").stride()))
    if name == "empty_permuted":
        arguments.setdefault("physical_layout", list(range(len(arguments["size"]))))
    if name.endswith("_no_training"):
        arguments.pop("training", None)
    if name == "convolution_backward":
        arguments.setdefault("bias_sizes", list(call.results[-1].shape))
    if name.startswith("conv") and not name[-2].isdigit():
        for key in ("stride", "padding", "dilation", "output_padding"):
            size = arguments.get(key, _DEFAULTS[key])
            arguments[key] = [size] * (len(arguments["weight"].shape) - 2) if isinstance(size, int) else size
    step = aten_step(name, arguments, device)
    if not step:
        raise Unsupported(f"PyTorch has no {name}({', '.join(arguments)})")
    return step
