#pragma once

#include <span>
#include <string>

#include "model/buffer.h"
#include "roundoff/tensor.h"

namespace roundoff {

/// The part of a tensor to which the `wrong` elements keep, as in "only the last column of each row". Empty
/// if chance could have put them so. The runs are in order, and apart.
std::string location_of(std::span<const Range> wrong, const Shape& shape);

}  // namespace roundoff
