#pragma once

#include <algorithm>
#include <cmath>

#include "model/buffer.h"
#include "model/replica.h"

namespace roundoff {

/// A sum, product or extreme that is under way.
struct Partial {
  double value = 0;
  double variance = 0;  // the terms' own
  double squares = 0;
  int64_t terms = 0;  // that can cause rounding
  int64_t added = 0;
};

/// How one node advances its partials. What runs for each term is inline.
class Folding {
 public:
  static constexpr int64_t kShort = 8;  // below this many terms, vectors do not pay

  Folding(Fold fold, const Rule& rule, const Replica* replica);

  void add(Partial& to, double value, double variance) const {
    if (replica_) value = rounded(value * scale_, operands_) * inverse_scale_;
    combine(to, value, variance);
    to.squares += value * value;
    to.terms += value != 0 ? 1 : 0;
    if (replica_ && (accumulator_.chunk == 1 || to.added % accumulator_.chunk == 0)) to.value = value_of(to);
  }
  template <class T>
  void add(Partial& to, Tile<T> terms, int64_t count) const;
  void merge(Partial& to, const Partial& later) const;

  double value_of(const Partial& partial) const {
    return replica_ ? rounded(partial.value * scale_, accumulator_) * inverse_scale_ : partial.value;
  }
  /// All of the error but the rounding of the result.
  double variance_of(const Partial& partial) const {
    if (fold_ != Fold::sum && fold_ != Fold::product) return partial.variance;  // squares may be infinite
    if (partial.terms <= 1) return partial.variance + rule_.operand_variance * partial.squares;
    const SumError error = rule_.sum_error(static_cast<double>(partial.terms));
    const double total2 = partial.value * partial.value;
    // Each factor of a product rounds the whole of it, as each term does the start of a sum.
    if (fold_ == Fold::product) return partial.variance + error.of_start * total2;
    return partial.variance + error.least + error.of_squares * partial.squares + error.of_total * total2;
  }
  template <class T>
  void write(const Partial& partial, Tile<T> out, int64_t i) const {
    out.value[i] = static_cast<T>(value_of(partial));
    if (out.variance) out.variance[i] = static_cast<T>(variance_of(partial));
  }

 private:
  void combine(Partial& to, double value, double variance) const {
    if (to.added++ == 0 || fold_ == Fold::assign) {
      to.value = value;
      to.variance = variance;
    } else if (fold_ == Fold::sum) {
      to.value += value;
      to.variance += variance;
    } else if (fold_ == Fold::product) {
      to.variance = to.variance * (value * value + variance) + variance * to.value * to.value;
      to.value *= value;
    } else {
      const double lead = fold_ == Fold::max ? value - to.value : to.value - value;
      const bool wins = lead > 0 || std::isnan(value);
      const bool close = lead * lead < kSigmas * kSigmas * (variance + to.variance);
      to.variance = close ? std::max(variance, to.variance) : wins ? variance : to.variance;
      to.value = wins ? value : to.value;
    }
  }

  Fold fold_;
  const Rule& rule_;
  const Replica* replica_;
  Accumulator accumulator_;
  Accumulator operands_;
  double scale_ = 1;
  double inverse_scale_ = 1;
};

}  // namespace roundoff
