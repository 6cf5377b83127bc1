#pragma once

// Pooling, interpolation and padding take a few positions along each axis for each output position.

#include <vector>

#include "graph/expr.h"

namespace roundoff {

struct Tap {
  int64_t position;
  double weight = 1;
};

/// For each output position along one axis, the input positions that it takes.
using Taps = std::vector<std::vector<Tap>>;

/// Throws if a table of so many taps would be unreasonably large.
Taps reserved_taps(int64_t outputs, int64_t each);
/// The taps of the backward pass.
Taps transposed(const Taps& taps, int64_t inputs);
/// [outputs, taps]. Short lists are filled up with `missing`, or else with their own first position.
Expr positions_of(Program& program, const Taps& taps, std::optional<int64_t> missing);
/// The last axes of `x`, one for each of `axes`, become [outputs..., taps]. Short lists are filled up with
/// `fill`, or else with their own first element.
Expr tapped(Expr x, const std::vector<Taps>& axes, std::optional<double> fill);
/// The weighted sum of the taps along `dim`. Each weight may be off by `weight_error`, a scalar.
Expr weighted(Expr x, int64_t dim, const Taps& taps, std::optional<Expr> weight_error = {});
/// The same for a finite `x`, where the roundings of the sum do not matter.
Expr roughly_weighted(Expr x, int64_t dim, const Taps& taps);

}  // namespace roundoff
