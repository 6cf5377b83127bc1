#pragma once

#include <memory>
#include <vector>

#include "roundoff/error.h"
#include "roundoff/graph.h"
#include "roundoff/precision.h"
#include "roundoff/tensor.h"
#include "roundoff/tolerance.h"
#include "roundoff/verdict.h"

namespace roundoff {

/// One view for each of a graph's inputs, or for each of its outputs.
using Views = std::vector<TensorView>;

struct Options {
  Precision precision = Precision::standard;
  Views baseline = {};      // a second implementation's outputs
  bool allow_weak = false;  // for assert_correct
};

Verdict check(const Views& actual, const Graph& graph, const Views& inputs, const Options& options = {});
inline Verdict check(const TensorView& actual, const Graph& graph, const Views& inputs,
                     const Options& options = {}) {
  return check(Views{actual}, graph, inputs, options);
}

/// Thrown by assert_correct, with the verdict's explanation.
class Incorrect : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws Incorrect if the verdict fails, or is weak and `options.allow_weak` is not set.
Verdict assert_correct(const Views& actual, const Graph& graph, const Views& inputs,
                       const Options& options = {});
inline Verdict assert_correct(const TensorView& actual, const Graph& graph, const Views& inputs,
                              const Options& options = {}) {
  return assert_correct(Views{actual}, graph, inputs, options);
}

/// Exact values and allowed errors, computed once. It owns a copy of the inputs, and is thread-safe.
class Expected {
 public:
  /// The verdict that `roundoff::check` gives.
  Verdict check(const Views& actual, const Views& baseline = {}) const;
  Verdict check(const TensorView& actual) const { return check(Views{actual}); }
  const std::vector<Tensor>& inputs() const;
  /// The narrowest tolerance around the exact values that no right kernel fails.
  Tolerance tolerance() const;
  Audit audit(Tolerance tolerance) const;

 private:
  friend Expected expect(const Graph& graph, const Views& inputs, Precision precision);
  struct State;
  std::shared_ptr<const State> state_;
};

Expected expect(const Graph& graph, const Views& inputs, Precision precision = Precision::standard);

/// The exact values of `value`, in float64. `inputs` are those of its graph.
Tensor exact_values(Value value, const Views& inputs);

/// Limits the threads that roundoff uses; 0 means all cores. Verdicts do not depend on it.
void set_thread_count(int count);

}  // namespace roundoff
