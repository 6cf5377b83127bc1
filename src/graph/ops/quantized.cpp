#include <fmt/format.h>

#include "graph/operators.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

Results int4_linear(const Arguments& a) {
  const Expr x = a.tensor("input");
  const Expr codes = ranked(a, "codes", 2);
  const Expr scales = ranked(a, "scales", 2);
  const Expr zeros = ranked(a, "zeros", 2);
  const int64_t groups = scales.size(1);
  if (scales.size(0) != codes.size(0) || groups == 0 || codes.size(1) % groups != 0 ||
      zeros.shape() != scales.shape()) {
    throw Error(
        fmt::format("for codes [N, K], expected scales and zeros [N, K / group size]; got {}, {} and {}",
                    to_string(codes.shape()), to_string(scales.shape()), to_string(zeros.shape())));
  }
  const Expr grouped = reshape(cast(codes, x.dtype()) - 8, {codes.size(0), groups, codes.size(1) / groups});
  const Expr weight = grouped * unsqueeze(scales, -1) + unsqueeze(zeros, -1);
  return linear(x, reshape(cast(weight, x.dtype()), codes.shape()), std::nullopt);
}

}  // namespace

Operators quantized_operators() {
  return {
      {"int4_linear", "input codes scales zeros", int4_linear},
  };
}

}  // namespace roundoff
