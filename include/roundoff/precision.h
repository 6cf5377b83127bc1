#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace roundoff {

/// What a right kernel may do. Combine with `|`.
enum class Precision : uint32_t {
  standard = 0,                 // float32 sums in any order; steps may be rounded to their dtype
  fused = 1U << 0,              // intermediates stay in float32
  half_sums = 1U << 1,          // running sums in the 16-bit dtype
  tf32 = 1U << 2,               // float32 operands of products keep 10 fraction bits
  fast_math = 1U << 3,          // the fast functions of Metal and CUDA
  tensor_core = 1U << 4,        // sums of products are truncated block by block
  hopper_fp8 = 1U << 5,         // the same, to 13 fraction bits, for float8 operands
  one_pass_variance = 1U << 6,  // variance as E[x^2] - E[x]^2
  flush_float16 = 1U << 7,      // float16 subnormals become zero
  rounded_steps = 1U << 8,      // 16-bit steps, even where they can lose the whole result
  tf32_sums = 1U << 9,          // TF32 for the terms of any sum, as when it is taken as a product with ones
  half_math = 1U << 16,         // math functions are computed in the 16-bit dtype, to an ulp or two

  // Other formulas. An output is judged against the formula, whose errors replace the textbook form's.
  factored_scales = 1U << 10,    // quantised products as scale * sum(x * q) + bias * sum(x)
  folded_batch_norm = 1U << 11,  // a batch norm's scale goes into the weights before it
  winograd = 1U << 12,           // 3x3 convolutions by F(2x2, 3x3)
  winograd_4 = 1U << 13,         // the same by F(4x4, 3x3)
  flash_backward = 1U << 14,     // attention's backward pass takes rowsum(dO * O) for rowsum(dP * P)
  rounded_counts = 1U << 15,     // a mean multiplies by 1 / N, rounded to 16 bits
};

constexpr Precision operator|(Precision a, Precision b) {
  return static_cast<Precision>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}
constexpr Precision without(Precision set, Precision part) {
  return static_cast<Precision>(static_cast<uint32_t>(set) & ~static_cast<uint32_t>(part));
}
constexpr bool has(Precision set, Precision part) { return without(set, part) != set; }

/// Names joined by '+' or ',', as in "fused+tf32". "default" is Precision::standard.
Precision parse_precision(std::string_view names);
std::string to_string(Precision precision);

}  // namespace roundoff
