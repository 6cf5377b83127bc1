#pragma once

#include <optional>
#include <string>

#include "judge/replicas.h"

namespace roundoff {

/// The third stage. A fault can hide inside the allowance and still be plain, because one named change to the
/// exact computation reproduces the output. Returns that change, in the user's terms.
std::optional<std::string> find_signature(const Ensemble& ensemble, const Strided& actual);

/// For an output that the quick tests passed: a cheap look at whether any change could reproduce it.
bool may_have_signature(const Reference& reference, const Strided& actual, const Survey& survey);

}  // namespace roundoff
