#pragma once

#include <vector>

#include "judge/sample.h"
#include "judge/store.h"

namespace roundoff {

/// Weighted least squares on a sample. Elements that are not finite have no weight. It refers to its
/// arguments.
class Regression {
 public:
  Regression(const Store& store, const Column& exact, const Column& variances, const Column& actual,
             int64_t count);

  double dot(const Column& a, const Column& b) const;
  double misfit(const Column& predicted) const;
  /// The part of the misfit of the exact values that the store does not explain, but `predicted` does.
  double explained(const Column& predicted) const;
  /// Whether `predicted` accounts for half of what is wrong, by size or by count.
  bool promising(const Column& predicted) const {
    return explained(predicted) > 0.5 || 2 * mismatches(predicted) < mismatches(exact_);
  }
  /// Whether the misfit that a change leaves is a right kernel's error, or next to nothing of a large one. A
  /// large change has other allowances than the exact values, on which the weights rest.
  bool accounts_for(double misfit) const {
    return misfit < 1.5 * count() + 4 || misfit < 1e-3 * exact_misfit_;
  }
  size_t mismatches(const Column& predicted) const;
  /// How far `output` is from `from` along `direction`.
  double projection(const Column& output, const Column& from, const Column& direction) const {
    return dot(combined(output, from, -1), direction) / dot(direction, direction);
  }
  /// The squared error of `output` without its worst fiftieth, in which a fault in a few elements lies.
  double trimmed_error(const Column& output) const;
  /// The share of `output`'s squared error that no multiple of `direction` explains.
  double share_across(const Column& output, const Column& direction) const;

  /// (a + factor * b) * scale.
  static Column combined(const Column& a, const Column& b, double factor, double scale = 1);

  const Column& exact() const { return exact_; }
  const Column& actual() const { return actual_; }
  double count() const { return static_cast<double>(used_.size()); }

 private:
  const Column& exact_;
  const Column& actual_;
  std::vector<double> weights_;
  std::vector<size_t> used_;
  std::vector<double> half_ulps_;  // of the used elements
  double of_store_ = 0;
  double exact_misfit_ = 0;
};

}  // namespace roundoff
