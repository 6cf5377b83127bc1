#pragma once

#include <filesystem>

#include "cases/examiner.h"

namespace roundoff::cases {

/// The simplest and smallest recipe found that fails in the same way. What is left in it is the trigger.
Result shrink(Examiner& examiner, Result failure);

/// Writes a case file. Throws if the failure has no output that fits the computation.
void save(const Result& failure, const std::filesystem::path& path);

}  // namespace roundoff::cases
