#pragma once

#include <vector>

#include "cases/result.h"

namespace roundoff::cases {

/// Several calls at the same sizes as one, whose outputs are theirs stacked, and which is yet to be judged. A
/// bias or a wrong store shows only among many elements.
Result pooled(const std::vector<Result>& calls);

}  // namespace roundoff::cases
