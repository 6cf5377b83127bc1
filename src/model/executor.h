#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "model/packed.h"
#include "model/plan.h"
#include "model/run.h"

namespace roundoff {

/// A whole tensor. It has no variance if none is wanted, or there is none.
template <class T>
struct Kept {
  Buffer<T> value;
  Buffer<T> variance;
};

/// Evaluates a plan, in float or double arithmetic. Constructing it evaluates all but the last region.
template <class T>
class Executor {
  struct NodeState;

 public:
  /// Whatever `run` does not change is shared with `base`, an executor of the same plan.
  Executor(const Plan& plan, const Run& run, const Executor* base = nullptr);

  /// One thread's memory for the tiles of a region.
  class Worker {
   public:
    explicit Worker(const Executor& executor) : Worker(executor, executor.plan_.last()) {}
    Worker(const Executor& executor, const Region& region);

    /// At most a tile's rows. The result is not uniform, and lasts until the next call.
    Tile<T> evaluate(Range rows, bool with_variances = true);

   private:
    struct Stage {
      const Step& step;
      const Node& node;
      const NodeState& state;
      Primitive kind;              // a view, if it loads
      std::array<Tile<T>, 2> out;  // without variances, and with them
      int64_t in_length;
      const Fault* fault;
      bool plain;  // its values are final as its kernel gives them
      Memory source = {};
    };

    void fill_constant(Stage& stage) const;
    void evaluate_view(const Stage& stage, Range elements, Tile<T>& out) const;
    void compute(const Stage& stage, Range elements, const Tile<T>& out);
    std::optional<Strided> unread_operand(const Step& contraction) const;
    void spell_out(size_t step, int64_t rows);

    const Executor& executor_;
    const Region& region_;
    Buffer<T> memory_;
    std::vector<Stage> stages_;
    std::vector<Tile<T>> tiles_;  // by step
    std::vector<Tile<T>> operands_;
    Buffer<T> scratch_;
    Buffer<int64_t> offsets_;
    ContractScratch<T> contract_scratch_;
  };

  const Plan& plan() const { return plan_; }
  const Run& run() const { return run_; }
  /// Whether float arithmetic has divided by an infinity, which may have been its own overflow.
  bool divided_by_infinity() const { return divided_by_infinity_; }
  /// Evaluates all of a region.
  std::shared_ptr<const Kept<T>> keep(const Region& region) const;
  /// How many workers may run at once within the memory that a check is allowed.
  static int64_t max_workers(const Region& region);

 private:
  struct NodeState {
    Rule rule;
    bool noisy = false;    // a right kernel's result may differ from the exact one
    bool changed = false;  // its values are not those of the base
    std::optional<Layout> layout;
    std::shared_ptr<const Kept<T>> kept;
    std::shared_ptr<const Packed<T>> packed;
  };

  const NodeState& state(int id) const { return states_[static_cast<size_t>(id)]; }
  bool has_variance(int id) const { return run_.pass <= Pass::errors && state(id).noisy; }
  const Replica* replica() const { return replica_ ? &*replica_ : nullptr; }
  Memory memory(int id) const;
  void prepare(const Region& region, const Executor* base);

  void fold(const Region& region, Tile<T> out) const;
  void finish(int id, Tile<T> tile, int64_t count, bool rounding_added) const;

  const Plan& plan_;
  Run run_;
  std::optional<Replica> replica_;
  std::vector<NodeState> states_;
  mutable std::atomic<bool> divided_by_infinity_ = false;
};

}  // namespace roundoff
