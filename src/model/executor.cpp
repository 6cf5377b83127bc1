#include "model/executor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "model/parallel.h"
#include "model/partial.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr int64_t kWorkerMemory = 48 << 20;  // for all workers, out of the 64 MB that a check may add
constexpr int64_t kVector = 16;              // elements that a uniform tile holds
constexpr int64_t kStrandTiles = 8;          // tiles that a thread takes at once

bool is_bfloat16_input(const Plan& plan, int id) {
  while (plan.node(id).kind == Primitive::view) id = plan.node(id).operands[0];
  return plan.node(id).kind == Primitive::source && plan.node(id).dtype == DType::bfloat16;
}

template <class T>
Tile<T> uniform(Tile<T> out, T value, T variance) {
  std::fill_n(out.value, kVector, value);
  if (out.variance) std::fill_n(out.variance, kVector, variance);
  out.uniform = true;
  return out;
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

template <class T>
void wrap_integers(DType dtype, T* x, int64_t count) {
  const auto lowest = static_cast<T>(format(dtype).lowest);
  const auto highest = static_cast<T>(format(dtype).highest);
  int outside = 0;
  for (int64_t i = 0; i < count; ++i)
    outside |= static_cast<int>(x[i] < lowest) | static_cast<int>(x[i] > highest);
  if (outside != 0) std::transform(x, x + count, x, [=](T v) { return static_cast<T>(round_to(dtype, v)); });
}

}  // namespace

template <class T>
Executor<T>::Executor(const Plan& plan, const Run& run, const Executor* base)
    : plan_(plan), run_(run), states_(static_cast<size_t>(plan.output) + 1) {
  if (run.pass == Pass::replica) replica_.emplace(run.replica, run.conditions);
  const bool flushes_inputs =
      replica_ && replica_->flushes() && has(run.conditions.precision, Precision::flush_float16);
  for (int id = 0; id <= plan.output; ++id) {
    const Node& node = plan.node(id);
    NodeState& s = states_[static_cast<size_t>(id)];
    s.rule = rule_for(plan.program, node, run.conditions, id == plan.stored, kDType<T>);
    s.noisy = s.rule.noisy() ||
              std::ranges::any_of(node.operands, [&](int operand) { return state(operand).noisy; });
    s.changed = !base || run.fault.at(id, node) || (s.noisy && (replica_ || run.pass <= Pass::errors)) ||
                flushes_inputs ||
                std::ranges::any_of(node.operands, [&](int operand) { return state(operand).changed; });
    if (node.kind == Primitive::view) s.layout.emplace(node.shape, node.strides);
  }
  for (const Region& region : plan.regions) prepare(region, base);
}

template <class T>
Memory Executor<T>::memory(int id) const {
  const Node& node = plan_.node(id);
  if (node.kind == Primitive::source)
    return {plan_.inputs[static_cast<size_t>(node.index)].data, nullptr, node.dtype};
  const Kept<T>& kept = *state(id).kept;
  return {kept.value.data(), has_variance(id) ? kept.variance.data() : nullptr, kDType<T>};
}

template <class T>
void Executor<T>::prepare(const Region& region, const Executor* base) {
  const bool last = &region == &plan_.last();
  NodeState& root = states_[static_cast<size_t>(region.root)];
  if (!last && base && !root.changed) {
    root.kept = base->state(region.root).kept;
    return;
  }
  for (const Step& step : region.steps) {
    const Node& node = plan_.node(step.node);
    if (step.loads || node.kind != Primitive::contract) continue;
    auto& packed = states_[static_cast<size_t>(step.node)].packed;
    if (base && !state(node.operands[1]).changed) {
      packed = base->state(step.node).packed;
      continue;
    }
    const Node& view = plan_.node(node.operands[1]);
    const bool estimates = run_.pass == Pass::estimate;
    const PackOptions options{.pairs = estimates && is_bfloat16_input(plan_, node.operands[0]) &&
                                       is_bfloat16_input(plan_, node.operands[1]),
                              .profiles = estimates,
                              .flushes = replica_ && replica_->flushes() && view.dtype == DType::float16 &&
                                         has(run_.conditions.precision, Precision::flush_float16)};
    packed = std::make_shared<Packed<T>>(pack<T>(node, view, memory(view.operands[0]), options));
  }
  if (!last) root.kept = keep(region);
}

template <class T>
int64_t Executor<T>::max_workers(const Region& region) {
  constexpr int64_t kPlanes = 3;  // value, variance, and about as much again for products
  const int64_t width = std::reduce(region.slot_widths.begin(), region.slot_widths.end());
  return std::max<int64_t>(
      2, kWorkerMemory / (width * region.tile_rows * kPlanes * static_cast<int64_t>(sizeof(T))));
}

template <class T>
std::shared_ptr<const Kept<T>> Executor<T>::keep(const Region& region) const {
  const int64_t count = element_count(plan_.node(region.root).shape);
  auto kept = std::make_shared<Kept<T>>();
  const Tile<T> whole{kept->value.reserve(count),
                      has_variance(region.root) ? kept->variance.reserve(count) : nullptr};
  if (region.folds) {
    fold(region, whole);
    return kept;
  }
  const int64_t strand = region.tile_count() > kStrandTiles * kStrandTiles ? kStrandTiles : 1;
  const auto work = [&](Jobs& jobs) {
    Worker worker(*this, region);
    for (int64_t job = 0; jobs.next(job);) {
      for (int64_t index = job * strand; index < std::min(region.tile_count(), (job + 1) * strand); ++index) {
        const Range rows = region.tile(index);
        const Tile<T> tile = worker.evaluate(rows);
        const Tile<T> to = whole.from(rows.begin * region.width());
        std::copy_n(tile.value, rows.size() * region.width(), to.value);
        if (to.variance) std::copy_n(tile.variance, rows.size() * region.width(), to.variance);
      }
    }
  };
  share_jobs(ceil_div(region.tile_count(), strand), work,
             std::min(max_workers(region), worthwhile_threads(region.cost())));
  return kept;
}

template <class T>
void Executor<T>::fold(const Region& region, Tile<T> out) const {
  const Node& node = plan_.node(region.root);
  const int64_t rows = element_count(node.shape);
  const int64_t length = region.rows * region.width() / rows;
  const Partial empty(node.fold, state(region.root).rule, replica());
  // A replica adds in order. Otherwise the strands depend on shapes alone, and merge in order.
  const int64_t strand = replica_ ? region.tile_count() : kStrandTiles * kStrandTiles;
  const auto first_row = [&](int64_t job) {
    return region.tile(job * strand).begin * region.width() / length;
  };
  std::vector<std::vector<Partial>> parts(static_cast<size_t>(ceil_div(region.tile_count(), strand)));
  const auto work = [&](Jobs& jobs) {
    Worker worker(*this, region);
    for (int64_t job = 0; jobs.next(job);) {
      std::vector<Partial>& own = parts[static_cast<size_t>(job)];
      for (int64_t index = job * strand; index < std::min(region.tile_count(), (job + 1) * strand); ++index) {
        Tile<T> tile = worker.evaluate(region.tile(index));
        if (node.noiseless) tile.variance = nullptr;
        const Range elements{region.tile(index).begin * region.width(),
                             region.tile(index).end * region.width()};
        for (int64_t at = elements.begin, next = 0; at < elements.end; at = next) {
          next = std::min(elements.end, (at / length + 1) * length);
          own.resize(static_cast<size_t>(at / length - first_row(job) + 1), empty);
          own.back().add(tile.from(at - elements.begin), next - at);
        }
      }
    }
  };
  share_jobs(std::ssize(parts), work, max_workers(region));

  std::vector<Partial> totals(static_cast<size_t>(rows), empty);
  for (size_t job = 0; job < parts.size(); ++job) {
    auto total = totals.begin() + first_row(static_cast<int64_t>(job));
    for (const Partial& part : parts[job]) (total++)->merge(part);
  }
  for (int64_t row = 0; row < rows; ++row) totals[static_cast<size_t>(row)].write(out, row);
  finish(region.root, out, rows, false);
}

template <class T>
void Executor<T>::finish(int id, Tile<T> tile, int64_t count, bool rounding_added) const {
  const Node& node = plan_.node(id);
  const Rule& rule = state(id).rule;
  T* const x = tile.value;
  if (!is_floating(node.dtype)) wrap_integers(node.dtype, x, count);
  if (tile.variance && !rounding_added && rule.result.precision != 0)
    map_kernels<T>().add_rounding(rule.result, tile, count);
  if constexpr (std::is_same_v<T, double>) {
    if (replica_) replica_->round(id, rule, rule.result, x, count);
  }
  for (int64_t i = 0; rule.highest != 0 && i < count; ++i) {
    if (!(std::abs(x[i]) > rule.highest)) continue;
    x[i] *= std::numeric_limits<T>::infinity();
    if (tile.variance) tile.variance[i] = 0;
  }
  const Fault& fault = run_.fault;
  if (fault.node != id || fault.kind > Fault::Kind::shift) return;
  const auto amount = static_cast<T>(fault.amount);
  std::transform(x, x + count, x,
                 [&](T v) { return v + (fault.kind == Fault::Kind::gain ? v * amount : amount); });
}

template <class T>
Executor<T>::Worker::Worker(const Executor& executor, const Region& region)
    : executor_(executor), region_(region), tiles_(region.steps.size()) {
  // The odd number of vectors keeps planes from falling on the same cache sets.
  const auto plane = [&](int64_t width) {
    return round_up(width * std::min(region.tile_rows, region.rows), kSlack) + kSlack + kVector;
  };
  int64_t total = 0;
  for (const int64_t width : region.slot_widths) total += 2 * plane(width);
  T* next = memory_.reserve(total);
  for (const int64_t width : region.slot_widths) {
    slots_.push_back({next, next + plane(width)});
    next += 2 * plane(width);
  }
}

template <class T>
Tile<T> Executor<T>::Worker::evaluate(Range rows, bool with_variances) {
  with_variances_ = with_variances;
  for (size_t step = 0; step < tiles_.size(); ++step) tiles_[step] = evaluate_step(region_.steps[step], rows);
  spell_out(static_cast<int>(tiles_.size()) - 1, rows.size());
  return tiles_.back();
}

template <class T>
void Executor<T>::Worker::spell_out(int step, int64_t rows) {
  Tile<T>& tile = tiles_[static_cast<size_t>(step)];
  if (!tile.uniform) return;
  const int64_t count = rows * region_.steps[static_cast<size_t>(step)].width;
  std::fill_n(tile.value, count, T{tile.value[0]});
  if (tile.variance) std::fill_n(tile.variance, count, T{tile.variance[0]});
  tile.uniform = false;
}

template <class T>
Tile<T> Executor<T>::Worker::evaluate_step(const Step& step, Range rows) {
  const Node& node = executor_.plan_.node(step.node);
  const Range elements{rows.begin * step.width, rows.end * step.width};
  Tile<T> out = slots_[static_cast<size_t>(step.slot)];
  if (!with_variances_ || !executor_.has_variance(step.node)) out.variance = nullptr;

  operands_.clear();
  for (const int operand : step.operands) {
    if (node.kind != Primitive::map) spell_out(operand, rows.size());
    operands_.push_back(tiles_[static_cast<size_t>(operand)]);
  }
  if (step.deferred && executor_.run_.pass == Pass::estimate) return out;
  if (step.loads || node.kind == Primitive::view) return evaluate_view(step, elements, out);
  if (node.kind == Primitive::iota) {
    for (int64_t i = 0; i < elements.size(); ++i) out.value[i] = static_cast<T>(elements.begin + i);
    return out;
  }
  if (node.kind != Primitive::constant) return compute(step, elements, out);

  const Rule& rule = executor_.state(step.node).rule;
  const double error = constant_error(node.number, rule.result);
  const bool rounds = executor_.replica_ && rule.result.precision != 0;
  double value = rounds ? executor_.replica_->constant(step.node, rule, node.number) : node.number;
  if (executor_.run_.fault.node == step.node) value *= 1 + executor_.run_.fault.amount;
  return uniform(out, static_cast<T>(value), static_cast<T>(error * error));
}

template <class T>
Tile<T> Executor<T>::Worker::evaluate_view(const Step& step, Range elements, Tile<T> out) const {
  const Node& node = executor_.plan_.node(step.node);
  const NodeState& state = executor_.state(step.node);
  if (step.loads && state.kept) {
    return Tile<T>{state.kept->value.data(), out.variance ? state.kept->variance.data() : nullptr}.from(
        elements.begin);
  }
  // Within a region each row reads its namesake, so every tile is read like the first.
  const Memory from = step.loads ? executor_.memory(node.operands[0])
                                 : Memory{operands_[0].value, operands_[0].variance, kDType<T>};
  const int64_t begin = step.loads ? elements.begin : 0;
  const Axis& inner = state.layout->inner();
  const bool repeats = inner.stride == 0 && begin % inner.size + elements.size() <= inner.size;
  const int64_t count = repeats ? 1 : elements.size();
  load(from.plane(from.value, *state.layout, node.offset), begin, count, out.value);
  if (out.variance) load(from.plane(from.variance, *state.layout, node.offset), begin, count, out.variance);
  if constexpr (std::is_same_v<T, double>) {
    if (step.loads && executor_.replica_ && executor_.replica_->flushes() && is_floating(node.dtype)) {
      flush_subnormals(grid_of(node.dtype, executor_.run_.conditions.precision), out.value, count);
    }
  }
  return repeats ? uniform(out, out.value[0], out.variance ? out.variance[0] : 0) : out;
}

template <class T>
std::optional<Strided> Executor<T>::Worker::unread_operand(const Step& contraction) const {
  const Step& lhs = region_.steps[static_cast<size_t>(contraction.operands[0])];
  if (!lhs.deferred || executor_.run_.pass != Pass::estimate) return std::nullopt;
  const Node& view = executor_.plan_.node(lhs.node);
  const Memory input = executor_.memory(view.operands[0]);
  return input.plane(input.value, *executor_.state(lhs.node).layout, view.offset);
}

template <class T>
Tile<T> Executor<T>::Worker::compute(const Step& step, Range elements, Tile<T> out) {
  const Plan& plan = executor_.plan_;
  const Node& node = plan.node(step.node);
  const Shape& first = plan.node(node.operands[0]).shape;
  const Fault& fault = executor_.run_.fault;
  const Operation<T> op{.id = step.node,
                        .node = node,
                        .rule = executor_.state(step.node).rule,
                        .replica = executor_.replica(),
                        .fault = fault.at(step.node, node) ? &fault : nullptr,
                        .elements = elements,
                        .in = operands_,
                        .in_length = first.empty() ? 1 : first.back(),
                        .out = out};
  bool rounding_added = false;
  switch (node.kind) {
    case Primitive::map:
      if (std::is_same_v<T, float> && divides_by_infinity(op)) executor_.divided_by_infinity_ = true;
      evaluate_map(op, scratch_);
      rounding_added = true;
      break;
    case Primitive::softmax:
      evaluate_softmax(op, scratch_);
      rounding_added = true;
      break;
    case Primitive::contract:
      evaluate_contract(op, plan.node(node.operands[1]), *executor_.state(step.node).packed,
                        unread_operand(step), contract_scratch_);
      rounding_added = true;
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
      evaluate_scatter(op, element_count(plan.node(node.operands[1]).shape));
      break;
    case Primitive::gather:
      evaluate_gather(op, executor_.memory(node.operands[0]));
      break;
    default:
      Shape lengths;
      for (const int part : node.operands) lengths.push_back(plan.node(part).shape.back());
      evaluate_concat(op, lengths);
  }
  executor_.finish(step.node, out, elements.size(), rounding_added);
  return out;
}

template class Executor<float>;
template class Executor<double>;

}  // namespace roundoff
