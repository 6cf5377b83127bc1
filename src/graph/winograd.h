#pragma once

#include <optional>

#include "graph/expr.h"

namespace roundoff {

/// Convolves images [N, groups, channels, positions...] with filters [groups, outputs, channels, 3, 3] by
/// Winograd's F(size x size, 3 x 3), where size is 2 or 4. The result is [N, groups, outputs, positions].
Expr winograd(Expr images, Expr filters, const Window& window, int64_t size);

}  // namespace roundoff
