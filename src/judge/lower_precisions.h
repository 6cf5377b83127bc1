#pragma once

#include <optional>
#include <string>

#include "judge/replicas.h"

namespace roundoff {

struct LowerPrecision {
  std::string cause;
  std::optional<Precision> accepted_by;  // none for an overflow, which no precision excuses
};

/// The fourth stage: the lower precision, if any, whose errors the output's are like. `failed` is the
/// ensemble that rejected it. With `has_signature`, the precision must also leave no signature standing.
std::optional<LowerPrecision> find_lower_precision(const Ensemble& failed, const Strided& actual,
                                                   bool has_signature);

}  // namespace roundoff
