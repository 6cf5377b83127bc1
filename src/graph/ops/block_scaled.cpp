// Narrow floats with block scales: the MX formats, NVFP4, and PyTorch's scaled products.

#include <fmt/format.h>

#include <cmath>

#include "graph/ops/codes.h"
#include "graph/ops/quantized.h"
#include "roundoff/error.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

using F = Function;

constexpr int64_t kMxBlock = 32;
constexpr int64_t kNvBlock = 16;
constexpr int64_t kWideBlock = 128;  // of float32 scales

/// The largest magnitude in each block of the last axis.
Expr block_maxima(Expr x, int64_t block) {
  if (block < 1 || block > (1 << 30) || x.rank() == 0) {
    throw Error(fmt::format("cannot cut shape {} into blocks of {}", to_string(x.shape()), block));
  }
  Shape shape = x.shape();
  shape.back() = ceil_div(x.size(-1), block);
  const Expr padded = pad(map(F::abs, {x}), -1, 0, shape.back() * block - x.size(-1), 0);
  return reshape(reduce(reshape(padded, {element_count(shape), block}), Fold::max), shape);
}

/// The factor by which rounding a block's maximum to the nearest power of two follows the named rule.
double factor_of_rule(std::string_view rule, const CodeFormat& codes) {
  constexpr double kTie = 1.5;                  // which rounds up
  constexpr double kBelowTie = kTie - 0x1p-30;  // nearer to it than any other float32
  const double top_binade = std::ldexp(1.0, std::ilogb(codes.highest));
  if (rule == "floor") return kTie / 2 / top_binade;
  if (rule == "ceil") return kBelowTie / top_binade;
  if (rule == "rceil") return kBelowTie / codes.highest;
  if (rule == "even") return (kTie + 0x1p-30) / (2 - std::ldexp(0.5, -codes.fraction_bits)) / top_binade;
  throw Error(
      fmt::format("expected 'floor', 'ceil', 'rceil' or 'even' for 'scale_rounding', got '{}'", rule));
}

Results mx_quantize(const Arguments& a) {
  const CodeFormat codes = code_format(a.text("format", "float8_e4m3fn"));
  if (!is_floating(codes.holder) || codes.lowest > 0) {
    throw Error(fmt::format("expected a signed floating format, got {}", codes.name));
  }
  const int64_t block = a.integer("block_size", kMxBlock);
  // Powers of two scale exactly. In float64 the model sees that too, and leaves no tie open.
  const Expr x = cast(a.self(), DType::float64);
  const double factor = factor_of_rule(a.text("scale_rounding", "floor"), codes);
  const Expr scale = cast(block_maxima(x, block) * factor, DType::float8_e8m0fnu);
  const Expr inverse = cast(like(x, 1) / cast(scale, x.dtype()), scale.dtype());
  return {round_to_codes(by_blocks(F::mul, x, inverse, block), codes), scale};
}

Results nvfp4_quantize(const Arguments& a) {
  const CodeFormat codes = code_format("float4_e2m1fn");
  const CodeFormat scales = code_format("float8_e4m3fn");
  const int64_t block = a.integer("block_size", kNvBlock);
  const Expr x = cast(a.self(), DType::float32);
  const Expr global = a.has("global_scale") ? reshape(a.tensor("global_scale"), {}) : like(x, 1);
  const Expr wanted = block_maxima(x, block) / codes.highest / global;
  const Expr scale = round_to_codes(map(F::maximum, {wanted, like(x, a.number("min_scale", 0))}), scales);
  const Expr step = cast(scale, x.dtype()) * global;
  // A block whose scale is 0 has the codes 0.
  return {round_to_codes(by_blocks(F::div, x, where(step > 0, step, like(x, INFINITY)), block), codes),
          scale};
}

/// PyTorch's float4_e2m1fn_x2 arrives as the bytes that it is.
Expr elements_of(Expr rows) {
  if (rows.dtype() == DType::uint8) return unpack(rows, code_format("float4_e2m1fn"));
  if (!is_8_bit_float(rows.dtype())) {
    throw Error(fmt::format("expected float8 or float4 operands, got {}", name(rows.dtype())));
  }
  return rows;
}

/// An operand with a float8 scale for each `block` elements of a row. cuBLAS wants the scales swizzled:
/// padded to tiles of 128 rows and 4 columns, with rows 32 apart side by side.
Quantized with_narrow_scales(Expr codes, Expr scale, int64_t block, bool swizzled) {
  const int64_t rows = codes.size(0);
  const int64_t blocks = ceil_div(codes.size(1), block);
  const Shape padded = swizzled ? Shape{round_up(rows, 128), round_up(blocks, 4)} : Shape{rows, blocks};
  if (scale.count() != element_count(padded)) {
    throw Error(fmt::format("expected {} scales for {} rows of {} blocks, got shape {}", to_string(padded),
                            rows, blocks, to_string(scale.shape())));
  }
  if (swizzled) scale = permute(reshape(scale, {padded[0] / 128, padded[1] / 4, 32, 4, 4}), {0, 3, 2, 1, 4});
  return {.codes = codes,
          .scale = slice(slice(reshape(scale, padded), 0, 0, rows), 1, 0, blocks),
          .block = block};
}

struct Operands {
  explicit Operands(const Arguments& a)
      : lhs(elements_of(ranked(a, "self", 2))), rhs(elements_of(transpose(ranked(a, "mat2", 2), 0, 1))) {}

  Expr lhs;  // [M, K]
  Expr rhs;  // [N, K]
};

Expr scaled_product(const Arguments& a, const Quantized& lhs, const Quantized& rhs,
                    std::optional<Expr> gain) {
  return quantized_product(lhs, rhs, gain, a.optional_tensor("bias"), a.dtype("out_dtype", lhs.codes.dtype()),
                           a.precision());
}

Results scaled_mm(const Arguments& a) {
  const auto [lhs, rhs] = Operands(a);
  if (a.has("scale_result") && is_8_bit_float(a.dtype("out_dtype", lhs.dtype()))) {
    throw Unsupported(
        "PyTorch's backends disagree on scale_result: scale a float32 result and cast it instead");
  }
  const auto operand = [](Expr codes, Expr scale, bool transposed) -> Quantized {
    if (is_8_bit_float(scale.dtype())) {
      return with_narrow_scales(codes, scale, scale.dtype() == DType::float8_e8m0fnu ? kMxBlock : kNvBlock,
                                true);
    }
    if (scale.count() != 1 && scale.rank() != 2) {
      throw Error(
          fmt::format("expected one scale or a matrix of them, got shape {}", to_string(scale.shape())));
    }
    return {.codes = codes, .scale = transposed ? transpose(scale, 0, -1) : scale, .block = kWideBlock};
  };
  return scaled_product(a, operand(lhs, a.tensor("scale_a"), false), operand(rhs, a.tensor("scale_b"), true),
                        {});
}

/// PyTorch's ScalingType.
enum class Recipe : uint8_t { tensor, row, block_16, block_32, block_128, tile_128 };

Results scaled_mm_by_recipe(const Arguments& a) {
  if (!a.integers("contraction_dim").empty()) throw Unsupported("contraction_dim has no error rule");
  std::optional<Expr> gain;
  const auto operand = [&](Expr codes, const std::string& side) -> Quantized {
    const std::vector<Expr> scales = a.tensors("scale_" + side);
    const Shape recipes = a.integers("recipe_" + side);
    const Shape swizzles = a.integers("swizzle_" + side);
    const int64_t swizzle = swizzles.empty() ? 0 : swizzles[0];
    if (recipes.size() != scales.size() || recipes[0] < 0 ||
        recipes[0] > static_cast<int>(Recipe::tile_128) || (swizzle != 0 && swizzle != 1)) {
      throw Unsupported(
          fmt::format("the recipe {} with swizzle {} has no error rule", to_string(recipes), swizzle));
    }
    for (size_t level = 1; level < scales.size(); ++level) {
      gain = gain ? *gain * reshape(scales[level], {}) : reshape(scales[level], {});
    }
    Expr scale = scales[0];
    const auto recipe = static_cast<Recipe>(recipes[0]);
    if (recipe == Recipe::block_16 || recipe == Recipe::block_32) {
      return with_narrow_scales(codes, scale, recipe == Recipe::block_16 ? kNvBlock : kMxBlock, swizzle == 1);
    }
    if (recipe == Recipe::row) scale = reshape(scale, {codes.size(0), 1});
    // These come as [K / 128, rows / 128], with the first axis padded.
    if (recipe == Recipe::tile_128)
      scale = transpose(slice(scale, 0, 0, ceil_div(codes.size(1), kWideBlock)), 0, 1);
    return {.codes = codes, .scale = scale, .block = kWideBlock};
  };
  const auto [lhs, rhs] = Operands(a);
  const Quantized left = operand(lhs, "a");
  const Quantized right = operand(rhs, "b");
  return scaled_product(a, left, right, gain);
}

}  // namespace

Operators block_scaled_operators() {
  return {
      {"mx_quantize", "self format scale_rounding block_size", mx_quantize},
      {"nvfp4_quantize", "self global_scale min_scale block_size", nvfp4_quantize},
      {"_scaled_mm", "self mat2 scale_a scale_b bias scale_result out_dtype use_fast_accum", scaled_mm},
      {"_scaled_mm_v2",
       "self mat2 scale_a recipe_a swizzle_a scale_b recipe_b swizzle_b bias out_dtype contraction_dim "
       "use_fast_accum",
       scaled_mm_by_recipe},
  };
}

}  // namespace roundoff
