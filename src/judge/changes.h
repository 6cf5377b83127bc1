#pragma once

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
  /// The direction in which the mistake moves the values, if that is not `values(1)` less the exact ones.
  Column direction = {};
};

/// The mistakes that could apply to this output, the most specific first, for about `budget` operations in
/// all. `exact` are the sample's values by `base`. The result refers to all of the arguments.
template <class T>
std::vector<Change> changes_of(const Reference& reference, const Executor<T>& base, const Sample& sample,
                               const Column& exact, double budget);

}  // namespace roundoff
