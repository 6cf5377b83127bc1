#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "judge/store.h"
#include "model/executor.h"
#include "roundoff/check.h"

namespace roundoff {

/// The kernel's own picks, which later steps take in place of those of an operator.
struct Followed {
  int call;
  std::shared_ptr<const std::vector<double>> picks;
};

/// A graph as it stood when the question was asked, with its inputs.
struct Problem {
  Problem(const Graph& graph, std::vector<Value> outputs, Views inputs);

  Program lowered(Precision precision) const;

  Graph graph;
  std::vector<Call> calls;
  std::vector<Value> outputs;
  Views inputs;
  std::vector<Followed> followed;
};

/// One non-empty output under one set of conditions, and its executors, which are made when first needed.
/// It is thread-safe.
class Reference {
 public:
  Reference(const Problem& problem, int output, const Conditions& conditions,
            std::shared_ptr<const Program> program = {});

  const Problem& problem() const { return problem_; }
  int output() const { return output_; }
  const Conditions& conditions() const { return conditions_; }
  const Plan& plan() const { return plan_; }
  const Store& store() const { return store_; }
  const Shape& shape() const { return plan_.node(plan_.output).shape; }
  int64_t count() const { return element_count(shape()); }
  /// The nodes that the output depends on, in order.
  std::vector<int> live_nodes() const;

  /// Whether float32 arithmetic is exact enough for the quick tests.
  bool quick_in_float() const { return quick_in_float_; }
  template <class T>
  const Executor<T>& quick() const;
  /// In float64, with nothing estimated.
  const Executor<double>& precise() const;

  /// Keeps the whole result of the quick executor, for judging many outputs.
  void memorise();
  template <class T>
  Tile<T> memorised() const;

 private:
  template <class T>
  struct Lazy {
    std::optional<Executor<T>> executor;
    std::shared_ptr<const Kept<T>> whole;
  };
  template <class T>
  Lazy<T>& lazy_quick() const;
  template <class T>
  const Executor<T>& made(Lazy<T>& lazy, Pass pass) const;
  template <class T>
  void memorise_in();

  const Problem& problem_;
  int output_;
  Conditions conditions_;
  std::shared_ptr<const Program> program_;
  Plan plan_;
  Store store_;
  bool estimates_;
  bool quick_in_float_;
  mutable std::mutex mutex_;
  mutable Lazy<float> floats_;
  mutable Lazy<double> doubles_;
  mutable Lazy<double> precise_;
};

}  // namespace roundoff
