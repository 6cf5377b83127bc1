// The evaluation of one tile. Tiles are small, so whatever does not depend on the tile is settled beforehand.

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/executor.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr int64_t kVector = 16;  // elements that a uniform tile holds

template <class T>
void make_uniform(Tile<T>& tile, T value, T variance) {
  std::fill_n(tile.value, kVector, value);
  if (tile.variance) std::fill_n(tile.variance, kVector, variance);
  tile.uniform = true;
}

template <class T>
bool divides_by_infinity(const Operation<T>& op) {
  const Function function = op.node.function;
  if (function != Function::div && function != Function::rsqrt && function != Function::pow) return false;
  const Tile<T>& divisor = op.in[function == Function::div ? 1 : 0];
  const auto largest = [&](T sign) {
    return row_kernels<T>().largest(divisor.value, divisor.uniform ? 1 : op.count(), sign);
  };
  return std::isinf(largest(1)) || std::isinf(largest(-1));
}

bool takes_rows(const Plan& plan, const Node& gather) {
  return !gather.shape.empty() && gather.shape.back() >= kVector &&
         std::all_of(gather.operands.begin() + 1, gather.operands.end(), [&](int id) {
           return plan.node(id).kind == Primitive::view && plan.node(id).strides.back() == 0;
         });
}

}  // namespace

template <class T>
Executor<T>::Worker::Worker(const Executor& executor, const Region& region)
    : executor_(executor), region_(region), tiles_(region.steps.size()) {
  // The odd number of vectors keeps planes from falling on the same cache sets.
  const auto plane = [&](int64_t width) {
    return round_up(width * std::min(region.tile_rows, region.rows), kSlack) + kSlack + kVector;
  };
  int64_t total = 0;
  for (const int64_t width : region.slot_widths) total += plane(width);
  T* next = memory_.reserve(2 * total);
  std::vector<T*> slots;
  for (const int64_t width : region.slot_widths) slots.push_back(std::exchange(next, next + plane(width)));

  const Fault& fault = executor.run_.fault;
  stages_.reserve(region.steps.size());
  for (const Step& step : region.steps) {
    const Node& node = executor.plan_.node(step.node);
    const NodeState& state = executor.state(step.node);
    T* const slot = slots[static_cast<size_t>(step.slot)];
    const Shape& first = node.operands.empty() ? node.shape : executor.plan_.node(node.operands[0]).shape;
    const bool faulty = fault.at(step.node, node);
    stages_.push_back(
        {.step = step,
         .node = node,
         .state = state,
         .kind = step.loads ? Primitive::view : node.kind,
         .out = {Tile<T>{slot}, Tile<T>{slot, executor.has_variance(step.node) ? slot + total : nullptr}},
         .in_length = first.empty() ? 1 : first.back(),
         .fault = faulty ? &fault : nullptr,
         .plain = is_floating(node.dtype) && !executor.replica_ && state.rule.highest == 0 && !faulty});
    Stage& stage = stages_.back();
    if (step.loads && !state.kept) stage.source = executor.memory(node.operands[0]);
    if (stage.kind == Primitive::constant) fill_constant(stage);
    operands_.resize(std::max(operands_.size(), step.operands.size()));
  }
}

template <class T>
void Executor<T>::Worker::fill_constant(Stage& stage) const {
  const Rule& rule = stage.state.rule;
  const double number = stage.node.number;
  const double error = constant_error(number, rule.result);
  const bool rounds = executor_.replica_ && rule.result.precision != 0;
  double value = rounds ? executor_.replica_->constant(stage.step.node, rule, number) : number;
  if (stage.fault) value *= 1 + stage.fault->amount;
  for (Tile<T>& out : stage.out) make_uniform(out, static_cast<T>(value), static_cast<T>(error * error));
}

template <class T>
Tile<T> Executor<T>::Worker::evaluate(Range rows, bool with_variances) {
  const bool defers = executor_.run_.pass == Pass::estimate;
  for (size_t index = 0; index < stages_.size(); ++index) {
    const Stage& stage = stages_[index];
    const Step& step = stage.step;
    Tile<T>& out = tiles_[index] = stage.out[with_variances ? 1 : 0];
    if (stage.kind == Primitive::constant || (step.deferred && defers)) continue;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const auto operand = static_cast<size_t>(step.operands[i]);
      if (stage.kind != Primitive::map && tiles_[operand].uniform) spell_out(operand, rows.size());
      operands_[i] = tiles_[operand];
    }
    const Range elements{rows.begin * step.width, rows.end * step.width};
    if (stage.kind == Primitive::view) {
      evaluate_view(stage, elements, out);
    } else {
      compute(stage, elements, out);
    }
  }
  if (tiles_.back().uniform) spell_out(tiles_.size() - 1, rows.size());
  return tiles_.back();
}

template <class T>
void Executor<T>::Worker::spell_out(size_t step, int64_t rows) {
  Tile<T>& tile = tiles_[step];
  const int64_t count = rows * region_.steps[step].width;
  std::fill_n(tile.value, count, T{tile.value[0]});
  if (tile.variance) std::fill_n(tile.variance, count, T{tile.variance[0]});
  tile.uniform = false;
}

template <class T>
void Executor<T>::Worker::evaluate_view(const Stage& stage, Range elements, Tile<T>& out) const {
  const NodeState& state = stage.state;
  const bool loads = stage.step.loads;
  if (loads && state.kept) {
    out = Tile<T>{state.kept->value.data(), out.variance ? state.kept->variance.data() : nullptr}.from(
        elements.begin);
    return;
  }
  // Within a region each row reads its namesake, so every tile is read like the first.
  const Memory from = loads ? stage.source : Memory{operands_[0].value, operands_[0].variance, kDType<T>};
  const int64_t begin = loads ? elements.begin : 0;
  const int64_t offset = stage.node.offset;
  const Axis& inner = state.layout->inner();
  const bool repeats = inner.stride == 0 && begin % inner.size + elements.size() <= inner.size;
  const int64_t count = repeats ? 1 : elements.size();
  load(from.plane(from.value, *state.layout, offset), begin, count, out.value);
  if (out.variance) load(from.plane(from.variance, *state.layout, offset), begin, count, out.variance);
  if constexpr (std::is_same_v<T, double>) {
    if (loads && executor_.replica_ && executor_.replica_->flushes() && is_floating(stage.node.dtype)) {
      flush_subnormals(grid_of(stage.node.dtype, executor_.run_.conditions.precision), out.value, count);
    }
  }
  if (repeats) make_uniform(out, out.value[0], out.variance ? out.variance[0] : 0);
}

template <class T>
std::optional<Strided> Executor<T>::Worker::unread_operand(const Step& contraction) const {
  const Stage& lhs = stages_[static_cast<size_t>(contraction.operands[0])];
  if (!lhs.step.deferred || executor_.run_.pass != Pass::estimate) return std::nullopt;
  return lhs.source.plane(lhs.source.value, *lhs.state.layout, lhs.node.offset);
}

template <class T>
void Executor<T>::Worker::compute(const Stage& stage, Range elements, const Tile<T>& out) {
  const Plan& plan = executor_.plan_;
  const Node& node = stage.node;
  const Operation<T> op{.id = stage.step.node,
                        .node = node,
                        .rule = stage.state.rule,
                        .replica = executor_.replica(),
                        .fault = stage.fault,
                        .imagined = executor_.replica_ || executor_.run_.fault.node != -1,
                        .elements = elements,
                        .in = std::span(operands_).first(stage.step.operands.size()),
                        .in_length = stage.in_length,
                        .out = out};
  switch (node.kind) {
    case Primitive::iota:
      for (int64_t i = 0; i < elements.size(); ++i) out.value[i] = static_cast<T>(elements.begin + i);
      return;
    case Primitive::table:
      std::copy_n(node.numbers->begin() + elements.begin, elements.size(), out.value);
      if (out.variance) std::fill_n(out.variance, elements.size(), 0);
      break;
    case Primitive::map:
      if (std::is_same_v<T, float> && divides_by_infinity(op)) executor_.divided_by_infinity_ = true;
      evaluate_map(op, scratch_);
      break;
    case Primitive::softmax:
      evaluate_softmax(op, scratch_);
      break;
    case Primitive::contract:
      evaluate_contract(op, plan.node(node.operands[1]), *stage.state.packed, unread_operand(stage.step),
                        contract_scratch_);
      break;
    case Primitive::reduce:
      evaluate_reduce(op);
      break;
    case Primitive::scan:
      evaluate_scan(op);
      break;
    case Primitive::select:
      evaluate_select(op);
      break;
    case Primitive::scatter:
      evaluate_scatter(op, plan.node(node.operands[1]).shape.back());
      break;
    case Primitive::gather:
      evaluate_gather(op, executor_.memory(node.operands[0]), takes_rows(plan, node), offsets_);
      break;
    default:
      Shape lengths;
      for (const int part : node.operands) lengths.push_back(plan.node(part).shape.back());
      evaluate_concat(op, lengths);
  }
  const bool rounding_added =
      node.kind == Primitive::map || node.kind == Primitive::softmax || node.kind == Primitive::contract;
  if (!stage.plain || (out.variance && !rounding_added))
    executor_.finish(op.id, out, elements.size(), rounding_added);
}

template class Executor<float>::Worker;
template class Executor<double>::Worker;

}  // namespace roundoff
