#pragma once

#include <cmath>

#include "model/rules.h"

namespace roundoff {

/// The output's format, as the tests see it.
struct Store {
  Store(DType dtype, Precision precision);

  double ulp(double exact, double actual) const;
  double added_variance(double exact) const { return std::abs(exact) < tiny ? tiny_variance : 0; }
  /// The largest error that a right kernel may have.
  double allowance(double exact, double variance, double actual, double sigmas = kSigmas) const;
  /// The part of its allowance that an element uses; 0 or infinity if it has an infinity or NaN in it.
  double share(double exact, double variance, double actual, double sigmas = kSigmas) const;
  /// Whether a pair with an infinity or NaN in it is right.
  bool accepts_non_finite(double exact, double variance, double actual) const;

  DType dtype;
  Grid grid = {};  // none for integers
  double relative_ulp = 0;
  double least_ulp = 1;
  double free_ulps = 0;  // of error, for the rounding itself
  double tiny = 0;       // a smaller value has `tiny_variance` on top of its own
  double tiny_variance = 0;
};

}  // namespace roundoff
