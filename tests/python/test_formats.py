"""Quantised formats: each with a right kernel that was written apart from roundoff, and with faulty ones."""

import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # registers quantized_decomposed
import torch.nn.functional as F
from support import assert_tells_apart, randn

import roundoff
from roundoff import ops

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW_FLOATS = ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"]
RANDOM = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def nearest(x, format):
    """Saturating, by ml_dtypes."""
    highest = float(ml_dtypes.finfo(format).max)
    return np.clip(x.astype(np.float32), -highest, highest).astype(format)


def kind(actual, fn, *inputs, precision=None, **kwargs):
    verdict = roundoff.check(actual, fn, *inputs, kwargs=kwargs, precision=precision)
    assert not verdict.weak
    return verdict.kind


@pytest.mark.parametrize("format", FLOAT8 + NARROW_FLOATS)
def test_every_float16_rounds_as_in_ml_dtypes(format):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[~np.isnan(x)]
    (ours,) = roundoff.exact("quantize", x, kwargs={"format": format})
    np.testing.assert_array_equal(ours, nearest(x, format).astype(np.float64))


@pytest.mark.parametrize("format", [*FLOAT8, "float8_e8m0fnu", *NARROW_FLOATS, "int4", "uint4", "int2"])
def test_every_bit_pattern_unpacks_as_in_ml_dtypes_and_packs_back(format):
    bits = (ml_dtypes.iinfo if "int" in format else ml_dtypes.finfo)(format).bits
    patterns = np.arange(2**bits, dtype=np.uint8)
    packed = np.packbits(
        np.unpackbits(patterns[:, None], 1, count=bits, bitorder="little"), bitorder="little"
    )
    values = patterns.view(format)
    np.testing.assert_array_equal(roundoff.exact("unpack", packed, format)[0], values.astype(np.float64))
    again = roundoff.exact("pack", values, format)[0].astype(np.uint8)
    np.testing.assert_array_equal(roundoff.exact("unpack", again, format)[0], values.astype(np.float64))
    assert (again != packed).sum() == {"float8_e4m3fn": 1, "float8_e5m2": 5}.get(format, 0)  # NaNs but one


def test_words_may_be_wide_signed_and_filled_from_the_high_end():
    word = np.array([0xF1234567], np.uint32)
    assert roundoff.exact("unpack", word.view(np.int32), "uint4")[0].tolist() == [7, 6, 5, 4, 3, 2, 1, 15]
    assert roundoff.exact("unpack", word, "int4", True)[0].tolist() == [-1, 1, 2, 3, 4, 5, 6, 7]
    codes = np.array([-1, 1, 2, 3, 4, 5, 6, 7], np.int8)
    roundoff.assert_correct(word.view(np.int32), "pack", codes, "int4", "int32", True)
    roundoff.assert_correct(word.view(ml_dtypes.float8_e5m2), "bitcast", word, "float8_e5m2")


@pytest.mark.parametrize("format", FLOAT8)
def test_a_cast_to_float8_is_part_of_the_computation(format):
    dtype, x = getattr(torch, format), randn(40, 64, dtype=torch.bfloat16)

    def fn(x):
        return (x.float() * 7.3).to(dtype)

    roundoff.assert_correct(fn(x), fn, x)
    truncated = (fn(x).view(torch.uint8) - (fn(x).float().abs() > (x.float() * 7.3).abs()).byte()).view(dtype)
    assert kind(truncated, fn, x) == "bug"
    assert kind(x.float() * 7.3, lambda x: fn(x).float(), x) == "bug"


def int8_codes(x, scale, zero_point, rounding=np.rint):
    return np.clip(rounding(x * (1 / scale)) + zero_point, -128, 127).astype(np.int8)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((), {}),
        ((24,), {"axis": 0}),
        ((100,), {}),
        ((24, 4), {}),
        ((24, 4), {"block_size": 32}),
        ((3, 2), {}),
    ],
    ids=["tensor", "rows", "columns", "groups", "ragged", "tiles"],
)
def test_int8_with_scales_for_each_tensor_channel_or_group(shape, options):
    x = normal(24, 100)
    scale = np.asarray(0.01 + np.abs(normal(*shape)) / 100)
    zero_point = np.asarray(20 * normal(*shape)).astype(np.int8)

    def spread(p):
        if p.ndim < 2:
            return p[:, None] if options else p
        return p.repeat(24 // len(p), 0).repeat(options.get("block_size", 100 // p.shape[1]), 1)[:, :100]

    s, z = spread(scale), spread(zero_point)
    codes = int8_codes(x, s, z)
    assert kind(codes, "quantize", x, scale, zero_point, **options) == "rounding"
    assert kind(int8_codes(x, s, z, np.trunc), "quantize", x, scale, zero_point, **options) == "bug"
    wrapped = (np.rint(x / s) + z).astype(np.int32).astype(np.int8)
    assert kind(wrapped, "quantize", x, scale, zero_point, **options) == "bug"
    values = (codes.astype(np.float32) - z) * s
    assert kind(values, "dequantize", codes, scale, zero_point, **options) == "rounding"
    assert kind((codes - z) * s, "dequantize", codes, scale, zero_point, **options) == "bug"  # wraps in int8


def mx_codes(x, format, rule):
    blocks = x.astype(np.float64).reshape(len(x), -1, 32)
    largest, info = np.abs(blocks).max(-1, keepdims=True), ml_dtypes.finfo(format)
    top = np.floor(np.log2(float(info.max)))
    with np.errstate(divide="ignore"):
        fraction, exponent = np.frexp(largest)
        exponents = {
            "floor": np.floor(np.log2(largest)) - top,
            "ceil": np.ceil(np.log2(largest)) - top,
            "rceil": np.ceil(np.log2(largest / float(info.max))),
            "even": np.floor(np.log2(np.floor(fraction * 2 ** (info.nmant + 1) + 0.5)))
            + exponent
            - info.nmant
            - 1
            - top,
        }
    scales = np.exp2(np.maximum(exponents[rule], -127))
    return nearest(blocks / scales, format).reshape(x.shape), scales[..., 0].astype(ml_dtypes.float8_e8m0fnu)


@pytest.mark.parametrize("format", ["float8_e4m3fn", "float8_e5m2", *NARROW_FLOATS])
def test_mx_quantisation_follows_the_named_rule_for_scales(format):
    x = (normal(64, 256) * np.exp2(np.arange(-32, 32))[:, None]).astype(ml_dtypes.bfloat16)
    x[0, :32], x[1, :32], x[2, :32] = 0, 4, 448
    for rule in ("floor", "ceil", "rceil", "even"):
        assert kind(mx_codes(x, format, rule), "mx_quantize", x, format, rule) == "rounding"
    assert kind(mx_codes(x, format, "rceil"), "mx_quantize", x, format) == "bug"
    scales = mx_codes(x, format, "floor")[1]
    ties_away = nearest(x.astype(np.float32) / scales.astype(np.float32).repeat(32, 1) * 1.0001, format)
    assert kind((ties_away, scales), "mx_quantize", x, format) == "bug"


def nvfp4_codes(x, global_scale, scales_rounded=True):
    blocks = x.astype(np.float32).reshape(len(x), -1, 16)
    wanted = np.abs(blocks).max(-1, keepdims=True) * np.float32(1 / 6) / global_scale
    scales = nearest(wanted, "float8_e4m3fn")
    step = (scales.astype(np.float32) if scales_rounded else wanted) * global_scale
    inverse = np.divide(1, step, out=np.zeros_like(step), where=step > 0)
    return nearest(blocks * inverse, "float4_e2m1fn").reshape(x.shape), scales[..., 0]


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_nvfp4_quantisation(dtype):
    x = normal(48, 256, dtype=dtype)
    x[0, :16] = 0
    global_scale = np.asarray(np.abs(x).max() / (6 * 448), np.float32)
    assert kind(nvfp4_codes(x, global_scale), "nvfp4_quantize", x, global_scale) == "rounding"
    assert kind(nvfp4_codes(x, global_scale, False), "nvfp4_quantize", x, global_scale) == "bug"


MLX_MODES = {
    "mxfp4": ("float4_e2m1fn", "float8_e8m0fnu"),
    "mxfp8": ("float8_e4m3fn", "float8_e8m0fnu"),
    "nvfp4": ("float4_e2m1fn", "float8_e4m3fn"),
}


@pytest.mark.parametrize("mode", MLX_MODES)
def test_the_block_scaled_kernels_of_mlx(mode):
    def unpacked(words, scales):
        return words.unpack(MLX_MODES[mode][0]), scales.unpack(MLX_MODES[mode][1])

    dequantize = ops.computation(lambda *weight: ops.dequantize(*unpacked(*weight), dtype="bfloat16"))
    product = ops.computation(lambda x, *weight: ops.quantized_linear(x, *unpacked(*weight)))
    x, (words, scales) = mx.array(normal(5, 256)), mx.quantize(mx.array(normal(40, 256)), mode=mode)
    late = mx.roll(scales, 1, 1)
    for read, wanted in ((scales, "rounding"), (late, "bug")):
        assert (
            kind(mx.dequantize(words, read, mode=mode, dtype=mx.bfloat16), dequantize, words, scales)
            == wanted
        )
        assert kind(mx.quantized_matmul(x, words, read, mode=mode), product, x, words, scales) == wanted


@pytest.mark.parametrize("bits", [2, 3, 4, 5, 6, 8])
def test_codes_times_scale_plus_bias_as_mlx_packs_them(bits):
    @ops.computation
    def product(x, words, scales, biases):
        return ops.quantized_linear(x, words.unpack(f"uint{bits}"), scales, offset=biases)

    x, weight = mx.array(normal(5, 256)), mx.quantize(mx.array(normal(40, 256)), 64, bits)
    assert kind(mx.quantized_matmul(x, *weight, group_size=64, bits=bits), product, x, *weight) == "rounding"
    late = *weight[:2], mx.roll(weight[2], 1, 1)
    assert kind(mx.quantized_matmul(x, *late, group_size=64, bits=bits), product, x, *weight) == "bug"


def factored(x, codes, scales, offsets):
    """scale * sum(x * code) + offset * sum(x) for each group, with every step in the input's dtype."""
    groups = x.unflatten(1, (scales.shape[1], -1))
    sums = torch.einsum("mgk,ngk->mng", groups.float(), codes.float().unflatten(1, groups.shape[1:]))
    return (sums.to(x.dtype) * scales + groups.sum(-1)[:, None] * offsets).sum(-1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_factored_scales_is_another_formula(dtype):
    x, codes = 4 + randn(6, 1024, dtype=dtype), torch.from_numpy(RANDOM.integers(0, 16, (48, 1024), np.uint8))
    scales = 0.05 + randn(48, 8, dtype=dtype).abs() / 20
    inputs = x, codes, scales, None, -7.5 * scales
    options = {"precision": "factored-scales"}
    actual = factored(x, codes, scales, -7.5 * scales)
    assert not roundoff.check(actual, "quantized_linear", *inputs)
    assert kind(actual, "quantized_linear", *inputs, **options) == "rounding"
    # In bfloat16 this errs about as much as 16-bit sums would, so it may be called either kind of failure.
    assert not roundoff.check(
        factored(x, codes, scales, -7.4 * scales), "quantized_linear", *inputs, **options
    )
    zeros = scales / 2
    assert (
        kind(
            factored(x, codes, scales, zeros - 8 * scales), "int4_linear", x, codes, scales, zeros, **options
        )
        == "rounding"
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_int8_weights_may_be_scaled_before_or_after_the_sum(dtype):
    fn = torch._weight_int8pack_mm
    x, scales = randn(8, 256, dtype=dtype).abs(), 0.01 + randn(32, dtype=dtype).abs() / 100
    codes = torch.from_numpy(RANDOM.integers(-60, 128, (32, 256), np.int8))
    for actual in (
        fn(x, codes, scales),
        F.linear(x, codes * scales[:, None]),
        F.linear(x, codes.to(dtype)) * scales,
    ):
        assert_tells_apart(actual, fn, x, codes, scales)
    assert kind(F.linear(x, codes.view(torch.uint8) * scales[:, None]), fn, x, codes, scales) == "bug"


def test_integer_products_are_exact():
    a, b = torch.from_numpy(RANDOM.integers(100, 128, (2, 24, 4096), np.int8))
    roundoff.assert_correct(torch._int_mm(a, b.T), torch._int_mm, a, b.T)
    assert kind((a.float() @ b.float().T).int(), torch._int_mm, a, b.T) == "bug"


def test_int8_activations_and_weights():
    a, b = RANDOM.integers(-128, 128, (2, 24, 512), np.int8)
    rows, columns, bias = np.abs(normal(3, 24)) / 100
    options = {
        "input_scale": rows,
        "input_zero_point": 3,
        "bias": bias.astype(np.float16),
        "dtype": "float16",
    }
    for zero_point, wanted in ((3, "rounding"), (0, "bug")):
        sums = ((a.astype(np.int32) - zero_point) @ b.T).astype(np.float32)
        actual = (sums * rows[:, None] * columns + options["bias"]).astype(np.float16)
        assert kind(actual, "quantized_linear", a, b, columns, **options) == wanted


SCALES, ZERO_POINTS = 0.02 + randn(24, dtype=torch.float32).abs() / 50, torch.arange(24, dtype=torch.int32)
GROUPS = 0.3 + randn(24, 2, dtype=torch.float32).abs() / 10, torch.ones(24, 2), -8, 7, torch.int8, 32
DECOMPOSED = torch.ops.quantized_decomposed
ROUND_TRIPS = {
    "fake, tensor": lambda x: torch.fake_quantize_per_tensor_affine(x, 0.02, 3, -128, 127),
    "fake, scale in a tensor": lambda x: torch.fake_quantize_per_tensor_affine(
        x, SCALES[:1], ZERO_POINTS[:1], 0, 255
    ),
    "fake, channel": lambda x: torch.fake_quantize_per_channel_affine(x, SCALES, ZERO_POINTS, 0, -64, 63),
    "decomposed, tensor": lambda x: DECOMPOSED.dequantize_per_tensor(
        DECOMPOSED.quantize_per_tensor(x, 0.02, 3, -128, 127, torch.int8), 0.02, 3, -128, 127, torch.int8
    ),
    "decomposed, channel": lambda x: DECOMPOSED.dequantize_per_channel(
        DECOMPOSED.quantize_per_channel(x, *(p := (SCALES, ZERO_POINTS, 0, -128, 127, torch.int8))), *p
    ),
    "decomposed, group": lambda x: DECOMPOSED.dequantize_per_channel_group(
        DECOMPOSED.quantize_per_channel_group(x, *GROUPS), *GROUPS, torch.float32
    ),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_the_quantising_operators_of_pytorch(name):
    fn, x = ROUND_TRIPS[name], randn(24, 64, dtype=torch.float32)
    assert_tells_apart(fn(x), fn, x)
    assert kind(fn(x - 0.002), fn, x) == "bug"


def float8(*shape, format="float8_e4m3fn"):
    return randn(*shape).to(getattr(torch, format))


@pytest.mark.parametrize("format", FLOAT8)
@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_scaled_mm_with_scales_for_each_tensor_or_row(format, by_row, dtype):
    def fn(a, b, scale_a, scale_b, bias):
        return torch._scaled_mm(a, b.T, scale_a, scale_b, bias, out_dtype=dtype)

    scales = 0.1 + randn(32, 32, dtype=torch.float32).abs()
    scale_a, scale_b = (scales[:, :1].clone(), scales[:1].clone()) if by_row else scales[0, :2]
    a, b, bias = float8(32, 256, format=format), float8(64, 256, format=format)[:32], randn(32, dtype=dtype)
    assert_tells_apart(fn(a, b, scale_a, scale_b, bias), fn, a, b, scale_a, scale_b, bias)
    scaled_bias = (((a.float() @ b.float().T) + bias) * scale_a * scale_b).to(dtype)
    assert kind(scaled_bias, fn, a, b, scale_a, scale_b, bias) == "bug"


def block_product(a, b, scale_a, scale_b, block):
    """Scales the sum of each block, as tensor cores do. The scales are [rows, blocks]."""
    parts = zip(
        a.float().split(block, 1),
        b.float().split(block, 1),
        scale_a.float().T,
        scale_b.float().T,
        strict=True,
    )
    return sum((x @ y.T) * (s[:, None] * t) for x, y, s, t in parts).bfloat16()


def test_scaled_mm_with_scales_for_tiles_of_128():
    a, b = float8(20, 320), float8(200, 320)
    scale_a, scale_b = randn(20, 3, dtype=torch.float32).abs(), randn(2, 3, dtype=torch.float32).abs()
    right = block_product(a, b, scale_a, scale_b.repeat_interleave(128, 0)[:200], 128)
    wrong = block_product(a, b, scale_a, scale_b.repeat_interleave(100, 0), 128)
    recipes = F.ScalingType.BlockWise1x128, F.ScalingType.BlockWise128x128
    for fn in (
        lambda: torch._scaled_mm(a, b.T, scale_a, scale_b.T, out_dtype=torch.bfloat16),
        lambda: F.scaled_mm(a, b.T, scale_a, recipes[0], F.pad(scale_b, (0, 1)).T, recipes[1]),
    ):
        assert [kind(right, fn), kind(wrong, fn)] == ["rounding", "bug"]


def swizzled(scales):
    """cuBLAS's layout, by the offset of each scale."""
    rows, columns = np.indices(scales.shape)
    across = -(-scales.shape[1] // 4)
    offsets = (
        (rows // 128 * across + columns // 4) * 512 + rows % 32 * 16 + rows % 128 // 32 * 4 + columns % 4
    )
    flat = np.zeros(-(-len(scales) // 128) * across * 512, np.uint8)
    flat[offsets] = scales.view(np.uint8)
    return as_torch(flat, scales.dtype.name)


def as_torch(array, dtype):
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, dtype))


@pytest.mark.parametrize("mode", ["mxfp8", "mxfp4", "nvfp4"])
def test_scaled_mm_with_swizzled_narrow_scales(mode):
    format, block = MLX_MODES[mode][0], 16 if mode == "nvfp4" else 32
    operands = [normal(rows, 160) * np.exp2(np.arange(160) // 32, dtype=np.float32) for rows in (20, 150)]
    codes, scales = zip(
        *(nvfp4_codes(x, 1) if mode == "nvfp4" else mx_codes(x, format, "floor") for x in operands),
        strict=True,
    )
    bits = [c.view(np.uint8) for c in codes]
    a, b = (
        as_torch(x, format) if mode == "mxfp8" else as_torch(x[:, ::2] | x[:, 1::2] << 4, f"{format}_x2")
        for x in bits
    )
    wide = [torch.from_numpy(x.astype(np.float32)) for x in (*codes, *scales)]
    scale_a, scale_b = map(swizzled, scales)
    recipe, swizzle = getattr(F.ScalingType, f"BlockWise1x{block}"), F.SwizzleType.SWIZZLE_32_4_4
    for fn in (
        lambda: torch._scaled_mm(a, b.T, scale_a, scale_b, out_dtype=torch.bfloat16),
        lambda: F.scaled_mm(a, b.T, scale_a, recipe, scale_b, recipe, swizzle, swizzle),
    ):
        assert kind(block_product(*wide, block), fn) == "rounding"
        assert kind(block_product(*wide[:3], wide[3].roll(32, 0), block), fn) == "bug"


def test_sums_that_keep_13_bits_are_named():
    a, b, one = float8(32, 4096), float8(48, 4096), torch.tensor(1.0)
    total = torch.zeros(32, 48)
    for x, y in zip(a.double().split(32, 1), b.double().split(32, 1), strict=True):
        total = ((total + x @ y.T).float().view(torch.int32) & -(2**10)).view(torch.float32)
    verdict = roundoff.check(total, lambda: torch._scaled_mm(a, b.T, one, one, out_dtype=torch.float32))
    assert (verdict.kind, verdict.accepted_by) == ("imprecise", "hopper-fp8")


X = normal(4, 100)
BAD_CALLS = {
    r"shape \[4, 3\] among equal blocks of shape \[4, 100\]: give block_size": ("quantize", X, X[:, :3]),
    "unknown format 'fp4': expected one of .*float4_e2m1fn": ("mx_quantize", X, "fp4"),
    "codes from -8 to 7, got -127 and 7": ("quantize", X, 1, 0, None, "int4", None, None, -127),
    "expected a signed floating format": ("mx_quantize", X, "int8"),
    "'scale_rounding', got 'up'": ("mx_quantize", X, "float8_e5m2", "up"),
    "packed words of an integer dtype": ("unpack", X, "int4"),
    "cannot cut 3 elements of 4 bits": ("pack", np.zeros(3, np.int8), "int4"),
    "or an input_scale": ("quantized_linear", X.astype(np.int8), X.astype(np.int8), X[:, 0]),
    "the bits of float32 have no error rule": ("bitcast", X, "int32"),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_an_error_that_names_the_cause(message):
    with pytest.raises(roundoff.Error, match=message):
        roundoff.exact(*BAD_CALLS[message])
