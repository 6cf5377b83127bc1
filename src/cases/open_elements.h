#pragma once

#include <vector>

#include "cases/recipe.h"

namespace roundoff::cases {

/// Right kernels differ on some elements: those with no defined value, and some that depend on NaN or an
/// infinity. Gives `actual` with the exact value in each of them.
std::vector<Tensor> with_open_elements_exact(const std::vector<Tensor>& actual, const Drawn& drawn,
                                             const Recipe& recipe);

/// A running softmax gives NaN for a row whose first tile is masked, and there are several conventions for a
/// row that is masked throughout. Gives `actual` with the exact value wherever that may be what happened.
std::vector<Tensor> with_masked_rows_exact(const std::vector<Tensor>& actual, const Drawn& drawn,
                                           bool all_masked);

}  // namespace roundoff::cases
