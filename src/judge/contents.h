#pragma once

#include <string>

#include "judge/quick.h"

namespace roundoff {

/// What the wrong elements hold instead: nothing that was written, or the results of other positions. Empty
/// if neither.
std::string contents_of_wrong(const Reference& reference, const Strided& actual, const Survey& survey);

/// The range of an elementwise input to which the wrong elements keep, if there is one.
std::string inputs_of_wrong(const Reference& reference, const Survey& survey);

}  // namespace roundoff
