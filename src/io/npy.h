#pragma once

#include <optional>

#include "io/file.h"

namespace roundoff::io {

Tensor read_npy(InputFile& file, std::optional<DType> raw_dtype);

}  // namespace roundoff::io
