#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "judge/reference.h"
#include "judge/sample.h"

namespace roundoff {

/// One mistake that a kernel's author might make.
struct Change {
  /// The sample's values before they are stored, with the mistake made by the given amount.
  std::function<Column(double amount)> values;
  /// A small amount, at which the effect is nearly linear; 0 if the mistake has no amount but 1.
  double probe = 0;
  std::function<std::string(double amount)> describe;
  /// For 16-bit running sums, which are imprecise and no fault: the terms that they take at once.
  int64_t sum_chunk = 0;
  double least = -INFINITY;  // of the amounts that make sense
};

/// The sample's values from a kernel that keeps its running sums in 16 bits, and rounds nothing else.
Column with_half_sums(const Reference& reference, const Sample& sample, int64_t chunk);

/// The mistakes that could apply to this output, the most specific first, for about `budget` operations in
/// all. `exact` are the sample's values by `base`. The result refers to all of the arguments.
template <class T>
std::vector<Change> changes_of(const Reference& reference, const Executor<T>& base, const Sample& sample,
                               const Column& exact, double budget);

}  // namespace roundoff
