#pragma once

#include <utility>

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
    tail,        // the terms of each sum after the last whole tile of `amount` are missing
    extra_term,  // the denominator of a softmax is larger by amount
    zero_terms,  // it has amount more terms, whose argument is zero
  };
  static constexpr int kEverySum = -2;

  bool at(int id, const Node& changed) const { return node == id || (node == kEverySum && changed.sums()); }

  /// The terms at the end of a sum that it miscounts, and how often each then counts.
  std::pair<int64_t, double> miscounted(int64_t terms) const {
    if (kind == Kind::tail)
      return {terms > static_cast<int64_t>(amount) ? terms % static_cast<int64_t>(amount) : 0, 0};
    return {kind == Kind::last_term ? 1 : 0, 1 + amount};
  }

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
