#pragma once

#include <optional>
#include <string>

#include "judge/replicas.h"

namespace roundoff {

struct Signature {
  std::string cause;  // in the user's terms
  bool is_half_sums = false;
  /// Its size was fitted, or only its direction matched, so a lower precision may explain the output as well.
  bool is_fitted = false;
  Column effect = {};  // on the ensemble's sample, if it is fitted
  double misfit = 0;   // that is left
};

/// An element that is zero, although nearly all the others are the rounded exact value.
std::optional<Signature> find_unwritten(const Reference& reference, const Survey& survey);

/// The third stage. A fault can hide inside the allowance and still be plain, because one named change to the
/// exact computation reproduces the output. To name the fault in an output that is known to be wrong takes
/// less evidence.
std::optional<Signature> find_signature(const Ensemble& ensemble, const Strided& actual,
                                        bool known_wrong = false);

/// For an output that the quick tests passed: a cheap look at whether any change could reproduce it.
bool may_have_signature(const Reference& reference, const Strided& actual, const Survey& survey);

}  // namespace roundoff
