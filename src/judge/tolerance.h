#pragma once

#include <span>

#include "judge/reference.h"

namespace roundoff {

Tolerance tightest_tolerance(std::span<const Reference* const> references);
Audit audit(std::span<const Reference* const> references, Tolerance tolerance);

}  // namespace roundoff
