#pragma once

// The sums that the statistical tests need, with z = error / sigma and w = exact value / sigma.

#include <span>

#include "judge/store.h"
#include "model/buffer.h"

namespace roundoff {

struct Totals {
  double count = 0;
  double z2 = 0;
  double z = 0;
  double z_sign = 0;  // z times the sign of the exact value
  double z_w = 0;
  double w2 = 0;
  double errors = 0;
  double ulps = 0;
  double allowances = 0;
  double mismatches = 0;
  double max_error = 0;
  double max_share = 0;   // of its allowance that an element uses; approximate
  double max_signal = 0;  // the same for an output of zeros
  bool exceeds = false;   // some element is beyond its allowance

  void merge(const Totals& other);
  bool finite() const;
};

template <class T>
struct Comparison {
  Tile<T> exact;
  const T* actual;
  int64_t count;
  /// Correlate the distance from the rounded exact value, not from the exact value. A store rounds equal
  /// values alike, which the quick tests would take for a bias.
  bool from_rounded;
  T* z2;      // receives each element's
  T* shares;  // the same
};

/// The totals are not finite if any element is not.
Totals tally(const Store& store, const Comparison<float>& comparison);
Totals tally(const Store& store, const Comparison<double>& comparison);

/// The totals that need no variance: errors, ulps, mismatches and the largest error. The positions of the
/// mismatches go to `mismatched`. It gives up, with totals that are not finite, if they do not fit.
Totals sift(const Store& store, const float* exact, const float* actual, int64_t count,
            std::span<int> mismatched);

/// to[i] += from[i], touching nothing beyond them. Returns the sum of `from`. `to` may be null.
double accumulate(const float* from, int64_t count, float* to);
double accumulate(const double* from, int64_t count, float* to);

}  // namespace roundoff
