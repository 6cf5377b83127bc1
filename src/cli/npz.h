#pragma once

#include <optional>
#include <string>

#include "roundoff/tensor.h"

namespace roundoff::cli {

/// `name` may be empty if the file holds just one array.
Tensor load_npz(const std::string& path, const std::string& name, std::optional<DType> raw_dtype);

}  // namespace roundoff::cli
