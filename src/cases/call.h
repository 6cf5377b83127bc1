#pragma once

#include "cases/kernel.h"
#include "cases/result.h"

namespace roundoff::cases {

/// What came of calling a kernel, before its numbers are judged.
struct Called {
  Result result;                 // a pass, if nothing is wrong so far
  bool repeats_earlier = false;  // the output is that of the recipe's earlier call
};

/// Lays the operands out in guarded memory, calls the kernel, and looks at what else it touched.
/// There is one item for each distinct result.
std::vector<Called> call(const Kernel& kernel, const Subject& subject, const Recipe& recipe,
                         std::shared_ptr<const Drawn> drawn);

/// How many elements of the buffers that the kernel was given still hold their poison.
int64_t unwritten_elements(const Result& result);

/// The operands as the kernel gets them.
std::vector<Placed> placed_operands(const Subject& subject, const Recipe& recipe,
                                    const std::vector<Tensor>& values);

}  // namespace roundoff::cases
