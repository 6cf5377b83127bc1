#pragma once

#include <span>

#include "roundoff/backend.h"

namespace sample {

/// What a backend in a shared library would return from roundoff_get_backend.
const roundoff_backend* backend();

std::span<const roundoff_fault> faults();

}  // namespace sample
