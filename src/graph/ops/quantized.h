#pragma once

#include <optional>

#include "graph/operators.h"

namespace roundoff {

/// Applies `function` to each element of `x` and the element of `parameter` that its block shares. Along each
/// axis `parameter` has one element for each block. With `block` the last one may be short.
Expr by_blocks(Function function, Expr x, Expr parameter, std::optional<int64_t> block);

/// Codes, and what turns them into (code - zero_point) * scale + offset. The parameters are as for
/// `by_blocks`.
struct Quantized {
  Expr codes;
  Expr scale;
  std::optional<Expr> zero_point = {};
  std::optional<Expr> offset = {};
  std::optional<int64_t> block = {};

  Expr values(DType dtype) const;
};

/// x [..., K] times weight [N, K], both quantised, times `gain`, plus `bias`.
Expr quantized_product(const Quantized& x, const Quantized& weight, std::optional<Expr> gain,
                       std::optional<Expr> bias, DType dtype, Precision precision);

Operators block_scaled_operators();

}  // namespace roundoff
