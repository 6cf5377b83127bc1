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
constexpr int64_t kStrandTiles = 8;          // tiles that a thread takes at once

bool is_bfloat16_input(const Plan& plan, int id) {
  while (plan.node(id).kind == Primitive::view) id = plan.node(id).operands[0];
  return plan.node(id).kind == Primitive::source && plan.node(id).dtype == DType::bfloat16;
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
    s.noisy = !node.noiseless && (s.rule.noisy() || std::ranges::any_of(node.operands, [&](int operand) {
                                    return state(operand).noisy;
                                  }));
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
  const Folding folding(node.fold, state(region.root).rule, replica());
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
          own.resize(static_cast<size_t>(at / length - first_row(job) + 1));
          folding.add(own.back(), tile.from(at - elements.begin), next - at);
        }
      }
    }
  };
  share_jobs(std::ssize(parts), work, max_workers(region));

  std::vector<Partial> totals(static_cast<size_t>(rows));
  for (size_t job = 0; job < parts.size(); ++job) {
    auto total = totals.begin() + first_row(static_cast<int64_t>(job));
    for (const Partial& part : parts[job]) folding.merge(*total++, part);
  }
  for (int64_t row = 0; row < rows; ++row) folding.write(totals[static_cast<size_t>(row)], out, row);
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

template class Executor<float>;
template class Executor<double>;

}  // namespace roundoff
