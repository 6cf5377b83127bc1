#pragma once

#include <functional>
#include <string>
#include <vector>

#include "judge/reference.h"

namespace roundoff {

/// A mistake in reading an input or in following the statement. It gives another problem.
struct Slip {
  std::string cause;
  /// Changes a copy of the problem. Tensors that it makes go to the second argument, which keeps them alive.
  std::function<void(Problem&, std::vector<Tensor>&)> make;
  int64_t copied = 0;  // elements
};

/// Arguments that are ignored or misread, steps that are left out, and other operators of the same family.
std::vector<Slip> slips_in_calls(const Reference& reference);
/// Inputs that are swapped, transposed, shifted, or cut short.
std::vector<Slip> slips_in_inputs(const Reference& reference);

/// The operator's name, with its place if the graph has several of that name.
std::string name_of_call(const Problem& problem, int call);

}  // namespace roundoff
