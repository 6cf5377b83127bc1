"""Integer, float8 and block-scaled formats."""

import torch
import torch.nn.functional as F
from corpus import weight
from torch import Tensor

from families.op import Fn, Inputs, Op, shaped
from families.style import Tuned

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
E4M3_MAX = 448


def spread(scales: Tensor, k: int) -> Tensor:
    return scales.repeat_interleave(k // scales.shape[1], 1)


def read_scales(s: Tuned, scales: Tensor, k: int) -> Tensor:
    if s.fault == "last-row-scale-stale":
        scales = torch.cat([scales[:-1], scales[-2:-1]])
    if s.fault == "last-group-scale-stale":
        scales = torch.cat([scales[:, :-1], scales[:, -2:-1]], 1)
    if s.fault == "scales-transposed":
        scales = scales.T.reshape(scales.shape)
    each = spread(scales, k)
    return torch.cat([each[:, :1], each[:, :-1]], 1) if s.fault == "late-group-switch" else each


def grouped_product(
    s: Tuned, x: Tensor, codes: Tensor, scales: Tensor, offsets: Tensor | None = None
) -> Tensor:
    k = x.shape[1]
    if s.form == "scale-after":
        xs, qs = (t.unflatten(1, (scales.shape[1], -1)).transpose(0, 1) for t in (x, codes))
        sums = s.dot(xs, qs.mT) * scales.T[:, None]
        return (sums if offsets is None else sums + s.sum(xs) * offsets.T[:, None]).sum(0)
    values = s.step(codes * read_scales(s, scales, k))
    return s.dot(x, (values if offsets is None else s.step(values + spread(offsets, k))).T)


def integer_weights(
    s: Tuned, x: Tensor, codes: Tensor, scales: Tensor, offsets: Tensor | None = None
) -> Tensor:
    if s.fault == "sign-not-extended":
        codes = codes.view(torch.uint8)
    if s.fault == "lowest-code-clamped":
        codes = codes.clamp(min=-127)
    if s.fault == "last-offset-missing":
        offsets = F.pad(offsets[:, :-1], (0, 1))
    if s.fault == "top-bit-lost-in-last-word":
        codes = torch.cat([codes[:, :-1], codes[:, -1:] % 8], 1)
    return grouped_product(s, x, codes.float(), scales, offsets)


def dequantized_linear(x: Tensor, codes: Tensor, scales: Tensor, offsets: Tensor | None = None) -> Tensor:
    values = codes.to(x.dtype) * spread(scales, x.shape[1])
    return F.linear(x, values if offsets is None else values + spread(offsets, x.shape[1]))


def product_op(name: str, fn: Fn, kernel: Fn, inputs: Fn, *faults: str) -> Op:
    return Op(name, fn, kernel, inputs, faults, adds="products", forms=("scale-after",))


def int8_op(m: int, n: int, k: int, groups: int, *faults: str) -> Op:
    def inputs(data: Fn) -> Inputs:
        return (
            data(m, k),
            torch.randint(-128, 128, (n, k), dtype=torch.int8),
            (1 + torch.rand(n, groups)) / 2000,
        )

    faults = "sign-not-extended", "lowest-code-clamped", "last-row-scale-stale", *faults
    return product_op(f"int8_weights/{groups}-groups", dequantized_linear, integer_weights, inputs, *faults)


def affine_op(m: int, n: int, k: int, group: int) -> Op:
    def inputs(data: Fn) -> Inputs:
        scales = (1 + torch.rand(n, k // group)) / 100
        offsets = scales * (torch.randn_like(scales) - 7.5)
        return data(m, k), torch.randint(0, 16, (n, k), dtype=torch.uint8), scales, offsets

    faults = "late-group-switch", "last-offset-missing", "top-bit-lost-in-last-word"
    return product_op(f"uint4_affine/{m}x{k}x{n}", dequantized_linear, integer_weights, inputs, *faults)


def nibbles(packed: Tensor) -> Tensor:
    return torch.stack([packed & 15, packed >> 4], -1).flatten(1).long()


def float4_weights(s: Tuned, x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    codes = nibbles(packed)
    if s.fault == "last-nibbles-swapped":
        codes = torch.cat([codes[:, :-2], codes[:, -2:].flip(1)], 1)
    values = E2M1[codes]
    if s.fault in ("subnormal-flushed", "subnormal-as-normal"):
        values = torch.where(
            values.abs() == 0.5, values * (0 if s.fault == "subnormal-flushed" else 1.5), values
        )
    return grouped_product(s, x, values, scales)


def float4_op(name: str, m: int, n: int, k: int, block: int, scale_dtype: torch.dtype) -> Op:
    def inputs(data: Fn) -> Inputs:
        scales = torch.exp2(-3 - 3 * torch.rand(n, k // block)).to(scale_dtype).float()
        return data(m, k), torch.randint(0, 256, (n, k // 2), dtype=torch.uint8), scales

    def fn(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
        return dequantized_linear(x, E2M1[nibbles(packed)], scales)

    faults = "last-nibbles-swapped", "subnormal-flushed", "subnormal-as-normal", "scales-transposed"
    return product_op(name, fn, float4_weights, inputs, *faults, "last-group-scale-stale")


def to_int8(x: Tensor) -> Tensor:
    return x.round().clamp(-127, 127)


def to_float8(x: Tensor) -> Tensor:
    return x.clamp(-E4M3_MAX, E4M3_MAX).to(torch.float8_e4m3fn).to(x.dtype)


HIGHEST = {to_int8: 127, to_float8: E4M3_MAX}
WRONG_CODES: dict[str, Fn] = {
    "codes-truncated": torch.trunc,
    "half-added-then-truncated": lambda x: (x + 0.5).trunc(),
    "mantissa-truncated": lambda x: to_float8((x.view(torch.int32) & -(2**20)).view(torch.float32)),
    "e5m2-codes": lambda x: x.to(torch.float8_e5m2).float(),
    "fnuz-range": lambda x: to_float8(x.clamp(-240, 240)),
}


def quantize(x: Tensor, to_codes: Fn, block: int) -> tuple[Tensor, Tensor]:
    """Codes and scales, both in float32 or better, as libraries compute them."""
    blocks = x.to(torch.promote_types(x.dtype, torch.float32)).unflatten(1, (-1, block))
    scales = blocks.abs().amax(-1, keepdim=True).clamp(min=1e-6) / HIGHEST[to_codes]
    return to_codes(blocks / scales).flatten(1), scales[..., 0]


def quantize_kernel(s: Tuned, x: Tensor, to_codes: Fn, block: int) -> tuple[Tensor, Tensor]:
    blocks = x.unflatten(1, (-1, block))
    seen = {"last-element-unseen": blocks[..., :-1].abs(), "abs-missing": blocks}.get(s.fault, blocks.abs())
    scales = s.divide(
        seen.amax(-1, keepdim=True).clamp(min=1e-6), HIGHEST[to_codes] + (s.fault == "range-off-by-one")
    )
    return WRONG_CODES.get(s.fault, to_codes)(s.divide(blocks, scales)).flatten(1), scales[..., 0]


def round_trip_op(name: str, to_codes: Fn, block: int, *faults: str) -> Op:
    def fn(x: Tensor) -> Tensor:
        codes, scales = quantize(x, to_codes, block)
        return (codes * spread(scales, x.shape[1])).to(x.dtype)

    def kernel(s: Tuned, x: Tensor) -> Tensor:
        codes, scales = quantize_kernel(s, x, to_codes, block)
        return codes * read_scales(s, scales, x.shape[1])

    faults = "last-element-unseen", "abs-missing", "last-row-scale-stale", *faults
    return Op(name, fn, kernel, shaped((19, 256)), faults, forms=("reciprocal",))


def dynamic_op(name: str, to_codes: Fn, *faults: str) -> Op:
    """Quantises each row of the input, and multiplies by codes with a scale for each row."""
    m, n, k = 9, 40, 384

    def fn(x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
        rows, row_scales = quantize(x, to_codes, k)
        return (F.linear(rows, codes.to(rows.dtype)) * row_scales * scales.T).to(x.dtype)

    def kernel(s: Tuned, x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
        rows, row_scales = quantize_kernel(s, x, to_codes, k)
        return s.dot(rows, codes.T) * (row_scales * read_scales(s, scales, 1).T)

    def inputs(data: Fn) -> Inputs:
        return data(m, k), *quantize(weight(n, k), to_codes, k)

    return Op(
        name, fn, kernel, inputs, ("last-row-scale-stale", "abs-missing", *faults), forms=("reciprocal",)
    )


OPS = [
    int8_op(5, 48, 640, 1),
    int8_op(1, 64, 1024, 8, "late-group-switch"),
    affine_op(1, 72, 1536, 64),
    affine_op(11, 30, 192, 32),
    float4_op("mxfp4_weights/blocks", 6, 40, 512, 32, torch.float8_e8m0fnu),
    float4_op("nvfp4_weights/blocks", 3, 56, 320, 16, torch.float8_e4m3fn),
    round_trip_op("int8_round_trip/rows", to_int8, 256, "half-added-then-truncated", "range-off-by-one"),
    round_trip_op("float8_round_trip/blocks", to_float8, 128, "mantissa-truncated", "fnuz-range"),
    dynamic_op("int8_dynamic/rows", to_int8, "codes-truncated", "range-off-by-one"),
    dynamic_op("float8_dynamic/rows", to_float8, "mantissa-truncated", "e5m2-codes"),
]
