#pragma once

#include <string_view>

#include "graph/expr.h"

namespace roundoff {

/// A format in which quantised elements are stored. Those narrower than a byte are no dtype of their own:
/// they are held, one to an element, in a dtype that has all their values.
struct CodeFormat {
  std::string_view name;
  DType holder;
  int bits;
  double lowest;
  double highest;
  int fraction_bits = 0;  // of a floating format
  int min_exponent = 0;   // of its smallest normal number
};

CodeFormat code_format(std::string_view name);

/// `x`, whose values are those of codes already, in their holder. For integers NaN becomes 0.
Expr as_codes(Expr x, const CodeFormat& codes);
/// The nearest code of a floating format, with ties to even. Values beyond the range saturate.
Expr round_to_codes(Expr x, const CodeFormat& codes);

/// The last axis of `words` is a stream of bits, which starts at each word's low end unless `high_first`.
Expr unpack(Expr words, const CodeFormat& codes, bool high_first = false);
Expr pack(Expr values, const CodeFormat& codes, DType words, bool high_first = false);

}  // namespace roundoff
