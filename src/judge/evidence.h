#pragma once

#include <span>

#include "judge/store.h"
#include "roundoff/verdict.h"

namespace roundoff {

struct Pair {
  double exact;
  double actual;
};

/// Pairs with an infinity or NaN in them are left out.
Evidence evidence_of(const Store& store, std::span<const Pair> pairs);

}  // namespace roundoff
