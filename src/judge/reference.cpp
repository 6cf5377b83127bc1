#include "judge/reference.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/lower.h"
#include "model/parallel.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

// Below this many operations, a few tens of microseconds, there is nothing to gain by short cuts.
constexpr double kSmallCost = 3e4;
// A sum this long may be off by 0.425 * sqrt(256 / 2) = 5 unit roundoffs, beside which ours are small.
constexpr int64_t kLongSum = 256;
// Hours on a large machine, and several times a 70B model's pass over 4,096 tokens.
constexpr double kMostCost = 0x1p48;
constexpr int64_t kExactInFloat = 1 << 24;

bool float_is_enough(const Reference& reference) {
  const Plan& plan = reference.plan();
  bool long_sum = false;
  for (const int id : reference.live_nodes()) {
    const Node& node = plan.node(id);
    const bool wide_integer = !is_floating(node.dtype) && !holds(DType::float32, node.dtype);
    const bool makes_integers = node.kind == Primitive::map && node.function != Function::add &&
                                node.function != Function::sub && node.function != Function::copy &&
                                info(node.function).behaviour != Behaviour::selecting;
    const bool counts_far =
        (node.kind == Primitive::iota && node.shape[0] > kExactInFloat) ||
        std::ranges::any_of(node.indexed, [](IndexedAxis axis) { return axis.size > kExactInFloat; });
    if (node.dtype == DType::float64 || (wide_integer && makes_integers) || counts_far) return false;
    const Shape* terms = node.sums() ? &plan.node(node.operands[0]).shape : nullptr;
    long_sum |= terms && !terms->empty() && terms->back() >= kLongSum;
  }
  const DType dtype = reference.store().dtype;
  return is_floating(dtype) && (size_of(dtype) <= 2 || long_sum);
}

}  // namespace

Problem::Problem(const Graph& graph, std::vector<Value> outputs, Views inputs)
    : graph(graph), calls(graph.calls()), outputs(std::move(outputs)), inputs(std::move(inputs)) {}

Program Problem::lowered(Precision precision) const {
  Program program = lower(calls, outputs, inputs, precision);
  for (Node& node : program.nodes) {
    const auto own = std::ranges::find(followed, node.call, &Followed::call);
    if (node.kind != Primitive::select || !node.positions || own == followed.end()) continue;
    node = {.kind = Primitive::table,
            .dtype = node.dtype,
            .shape = node.shape,
            .call = node.call,
            .numbers = own->picks};
  }
  return program;
}

Reference::Reference(const Problem& problem, int output, const Conditions& conditions,
                     std::shared_ptr<const Program> program)
    : problem_(problem),
      output_(output),
      conditions_(conditions),
      program_(program ? std::move(program)
                       : std::make_shared<Program>(problem.lowered(conditions.precision))),
      plan_(*program_, program_->outputs[static_cast<size_t>(output)], problem.inputs),
      store_(plan_.node(plan_.output).dtype, conditions.precision),
      estimates_(plan_.cost > kSmallCost),
      quick_in_float_(estimates_ && conditions.overflow == Overflow::never && float_is_enough(*this)) {
  if (plan_.cost > kMostCost)
    throw Error(fmt::format("the computation takes {:.2g} operations: the limit is 2^48", plan_.cost));
}

std::vector<int> Reference::live_nodes() const {
  std::vector<bool> live(static_cast<size_t>(plan_.output) + 1);
  live.back() = true;
  std::vector<int> found;
  for (int id = plan_.output; id >= 0; --id) {
    if (!live[static_cast<size_t>(id)]) continue;
    found.push_back(id);
    for (const int operand : plan_.node(id).operands) live[static_cast<size_t>(operand)] = true;
  }
  std::ranges::reverse(found);
  return found;
}

template <class T>
Reference::Lazy<T>& Reference::lazy_quick() const {
  if constexpr (std::is_same_v<T, float>) {
    return floats_;
  } else {
    return estimates_ ? doubles_ : precise_;
  }
}

template <class T>
const Executor<T>& Reference::made(Lazy<T>& lazy, Pass pass) const {
  const std::scoped_lock lock(mutex_);
  if (!lazy.executor) {
    const FlushSubnormals flush(std::is_same_v<T, float>);
    lazy.executor.emplace(plan_, Run{pass, conditions_});
  }
  return *lazy.executor;
}

template <class T>
const Executor<T>& Reference::quick() const {
  return made(lazy_quick<T>(), estimates_ ? Pass::estimate : Pass::errors);
}

const Executor<double>& Reference::precise() const { return made(precise_, Pass::errors); }

template <class T>
void Reference::memorise_in() {
  const FlushSubnormals flush(std::is_same_v<T, float>);
  lazy_quick<T>().whole = quick<T>().keep(plan_.last());
}

void Reference::memorise() { quick_in_float_ ? memorise_in<float>() : memorise_in<double>(); }

template <class T>
Tile<T> Reference::memorised() const {
  const auto& whole = lazy_quick<T>().whole;
  return whole ? Tile<T>{whole->value.data(), whole->variance.data()} : Tile<T>{};
}

template const Executor<float>& Reference::quick<float>() const;
template const Executor<double>& Reference::quick<double>() const;
template Tile<float> Reference::memorised<float>() const;
template Tile<double> Reference::memorised<double>() const;

}  // namespace roundoff
