#pragma once

#include <vector>

#include "model/plan.h"

namespace roundoff {

struct Noisy {
  double value = 0;
  double variance = 0;
};

/// The plan's output by plain float64 loops over whole tensors, with none of the plan's regions or the
/// executor's code. It shares only the table of functions and the rules' coefficients.
std::vector<Noisy> oracle(const Plan& plan);

}  // namespace roundoff
