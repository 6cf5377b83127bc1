#pragma once

#include <span>

#include "roundoff/backend.h"

namespace sample {

/// What roundoff_get_backend returns. The folder also builds as a shared library.
const roundoff_backend* backend();

std::span<const roundoff_fault> faults();

}  // namespace sample
