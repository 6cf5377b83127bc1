#pragma once

#include <span>
#include <vector>

#include "graph/program.h"
#include "roundoff/graph.h"
#include "roundoff/precision.h"

namespace roundoff {

/// The primitives of `calls`, reading `inputs` with the strides that they have.
/// Throws if the inputs are not those that the calls declare.
Program lower(std::span<const Call> calls, std::span<const Value> outputs, std::span<const TensorView> inputs,
              Precision precision);

}  // namespace roundoff
