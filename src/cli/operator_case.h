#pragma once

#include <optional>
#include <string>
#include <vector>

#include "roundoff/io.h"

namespace roundoff::cli {

/// The graph and inputs of one call. `assignments` are NAME=VALUE, and `files` fill the other parameters in
/// order. The first `output_count` results are the outputs.
Case operator_case(const std::string& op, const std::vector<std::string>& files,
                   const std::vector<std::string>& assignments, size_t output_count,
                   std::optional<DType> raw_dtype);

}  // namespace roundoff::cli
