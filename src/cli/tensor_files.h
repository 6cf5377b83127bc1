#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "roundoff/tensor.h"

// Tensors as the command line names them.
namespace roundoff::cli {

bool names_a_tensor(std::string_view text);
Tensor load_tensor(const std::string& text, std::optional<DType> raw_dtype);
std::vector<Tensor> load_tensors(const std::vector<std::string>& texts, std::optional<DType> raw_dtype);

}  // namespace roundoff::cli
