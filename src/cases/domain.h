#pragma once

#include <optional>
#include <vector>

#include "roundoff/tensor.h"

namespace roundoff::cases {

/// The values that an operand may take.
struct Domain {
  enum class Kind : uint8_t {
    real,
    positive,
    interval,      // from `low` to `high`
    distribution,  // positive, with a sum of 1 along the last axis
    mask,          // `low` for off and `high` for on
    integer,       // from `low` to `high`
    fixed,         // only those of its example
  };
  /// How integers follow the size of the axis that they index, or with whose positions they are compared.
  enum class Bound : uint8_t { none, below_size, up_to_size };

  Kind kind = Kind::real;
  double low = 0;
  double high = 1;
  double centre = 0;  // of its usual values
  double spread = 1;

  Bound bound = Bound::none;
  bool sorted = false;    // along the last axis; integers then run from `low` to `high`
  bool distinct = false;  // as far as the range allows
  bool nonzero = false;
  bool one_hot = false;                // a distribution with all its weight in one place
  std::optional<size_t> ends_at = {};  // the named size at which sorted offsets end
  std::vector<double> markers = {};    // negative values among indices, such as an ignored label

  /// Whether the elements can be chosen one by one.
  bool is_free() const { return kind != Kind::fixed && kind != Kind::distribution && !sorted && !distinct; }
};

/// What the example alone shows. Whether a floating operand may leave its range depends on the computation.
Domain domain_of(const TensorView& example);

}  // namespace roundoff::cases
