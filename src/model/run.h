#pragma once

#include "model/rules.h"

namespace roundoff {

enum class Pass : uint8_t {
  estimate,  // values and variances; in products, row and column norms stand in for the variances' sums
  errors,    // values and variances
  values,    // values alone
  replica,   // the values of one imagined kernel; float64 only
};

/// One change to the computation, at one node.
struct Fault {
  enum class Kind : uint8_t {
    gain,        // the result times 1 + amount
    shift,       // the result plus amount
    last_term,   // the last term of each sum counts 1 + amount times
    extra_term,  // the denominator of a softmax is larger by amount
  };
  static constexpr int kEverySum = -2;

  bool at(int id, const Node& changed) const { return node == id || (node == kEverySum && changed.sums()); }

  int node = -1;
  Kind kind = Kind::gain;
  double amount = 0;
};

/// One evaluation of a plan.
struct Run {
  Pass pass = Pass::errors;
  Conditions conditions = {};
  int replica = 0;
  Fault fault = {};  // for Pass::values
};

}  // namespace roundoff
