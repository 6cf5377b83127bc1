#pragma once

#include <functional>

#include "cases/examiner.h"
#include "roundoff/probe.h"

namespace roundoff::cases {

/// How a kernel gives its results.
enum class Delivery : uint8_t { returns, writes, either };

struct Scope {
  const SearchOptions& options;
  Delivery delivery;
  bool negative_strides;  // its tensors can have them
};

/// Runs the examples, then trials for each kind of fault in turn, and gives the first failure. `observe` sees
/// every result. A trial for which no time is left counts in `untried`.
std::optional<Result> search(Examiner& examiner, const Shape& sizes, const Traits& traits, const Scope& scope,
                             const std::function<void(const Result&)>& observe, int& untried);

}  // namespace roundoff::cases
