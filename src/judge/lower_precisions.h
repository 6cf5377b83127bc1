#pragma once

#include <optional>
#include <string>

#include "judge/signatures.h"

namespace roundoff {

// Correlated errors reach some tens of the model's sigma: a sum of K equal terms, sqrt(K) / 2 of it.
constexpr double kHopeless = 25;

struct LowerPrecision {
  std::string cause;
  std::optional<Precision> accepted_by;  // none for an overflow, which no precision excuses
};

/// The fourth stage: the lower precision, if any, whose errors the output's are like. `failed` is the
/// ensemble that rejected it. A `rival` explanation wins unless this precision's errors tend to look like it.
/// With `any_that_contains`, it is the first whose tests the output passes, like it or not.
std::optional<LowerPrecision> find_lower_precision(const Ensemble& failed, const Strided& actual,
                                                   const std::optional<Signature>& rival,
                                                   bool any_that_contains);

/// Other formulas that round no more than the textbook one, and so need no declaring. They apply to this
/// output.
std::vector<Precision> equal_formulas(const Reference& reference);

}  // namespace roundoff
