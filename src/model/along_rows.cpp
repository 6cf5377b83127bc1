// Reductions, scans, selections and softmax: the primitives that take a row at a time.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "model/operation.h"
#include "model/partial.h"
#include "model/simd/kernels.h"

namespace roundoff {
namespace {

/// Softmax as a kernel takes it, for replicas and faults.
template <class T>
void softmax_in_steps(const Operation<T>& op, const T* x, T* out, int64_t count, T* shifted) {
  const T top = row_kernels<T>().largest(x, count, 1);
  if (op.node.zero_if_masked && std::isinf(top) && top < 0)
    return static_cast<void>(std::fill_n(out, count, 0));
  std::transform(x, x + count, shifted, [=](T v) { return v - top; });
  op.round(op.rule.step, shifted, count);
  static const Node exp{.kind = Primitive::map, .dtype = kDType<T>, .shape = {}, .function = Function::exp};
  const Tile<T> argument{shifted};
  map_kernels<T>().map(exp, op.rule, &argument, {out}, count);
  if constexpr (std::is_same_v<T, double>) {
    if (op.replica) op.replica->approximate(op.id, op.rule, Function::exp, shifted, out, count);
  }
  op.round(op.rule.step, out, count);

  const double zeros = op.fault_amount(Fault::Kind::zero_terms);
  const Folding folding(Fold::sum, op.rule, op.replica);
  Partial sum;
  folding.add(sum, Tile<T>{out}, count);
  shifted[0] =
      static_cast<T>(folding.value_of(sum) + (count == op.length() ? op.miscount(out, count) : 0) +
                     (zeros != 0 ? zeros * std::exp(-top) : 0) + op.fault_amount(Fault::Kind::extra_term));
  op.round(op.rule.step, shifted, 1);
  shifted[0] = 1 / shifted[0];
  op.round(op.rule.step, shifted, 1);
  std::transform(out, out + count, out, [inverse = shifted[0]](T e) { return e * inverse; });
}

/// The variance of the element at `rank`: neighbours within reach of it may take its place.
template <class T>
T variance_at_rank(Tile<T> row, std::span<const int64_t> order, int64_t rank, bool of_position) {
  const int64_t own = order[static_cast<size_t>(rank)];
  double variance = of_position ? 0 : row.variance[own];
  for (const int64_t side : {-1, 1}) {
    constexpr int64_t kNeighbours = 32;  // bounds the search among equal values
    for (int64_t other = rank + side;
         other >= 0 && other < std::ssize(order) && std::abs(other - rank) <= kNeighbours; other += side) {
      const int64_t rival = order[static_cast<size_t>(other)];
      const double gap = row.value[own] - row.value[rival];
      if (!(gap * gap < kSigmas * kSigmas * (row.variance[own] + row.variance[rival]))) break;
      const auto distance = static_cast<double>(own - rival);
      variance = std::max<double>(variance, of_position ? distance * distance : row.variance[rival]);
    }
  }
  return static_cast<T>(variance);
}

}  // namespace

template <class T>
void evaluate_reduce(const Operation<T>& op) {
  const int64_t length = op.in_length;
  const Fold fold = op.node.fold;
  const bool is_plain = !op.out.variance && !op.fault && (!op.replica || op.rule.sum_precision == 0);
  if (is_plain && length <= kShortRows && fold != Fold::product)
    return row_kernels<T>().fold_short_rows(fold, op.in[0].value, length, op.out.value, op.count());
  const Folding folding(fold, op.rule, op.replica);
  for (int64_t row = 0; row < op.count(); ++row) {
    const Tile<T> terms = op.in[0].from(row * length);
    if (is_plain && fold == Fold::sum) {
      op.out.value[row] = static_cast<T>(row_kernels<T>().total_only(terms, length).total);
      continue;
    }
    Partial partial;
    folding.add(partial, op.node.noiseless ? Tile<T>{terms.value} : terms, length);
    if (op.fault && fold == Fold::sum) folding.add(partial, op.miscount(terms.value, length), 0);
    folding.write(partial, op.out, row);
  }
}

template <class T>
void evaluate_scan(const Operation<T>& op) {
  const Tile<T> x = op.in[0];
  const Tile<T> out = op.out;
  const int64_t length = op.length();
  const Folding folding(op.node.fold, op.rule, op.replica);
  for (int64_t start = 0; start < op.count(); start += length) {
    if (op.node.fold == Fold::sum && !out.variance && !op.replica) {
      double total = -0.0;
      for (int64_t i = start; i < start + length; ++i) out.value[i] = static_cast<T>(total += x.value[i]);
      continue;
    }
    Partial partial;
    for (int64_t i = start; i < start + length; ++i) {
      folding.add(partial, x.value[i], x.variance ? x.variance[i] : 0);
      folding.write(partial, out, i);
    }
  }
}

template <class T>
void evaluate_select(const Operation<T>& op) {
  const int64_t taken = op.length();
  std::vector<int64_t> order(static_cast<size_t>(op.in_length));
  for (int64_t row = 0; row < op.count() / taken; ++row) {
    const Tile<T> x = op.in[0].from(row * op.in_length);
    // NaN counts as the largest value.
    const bool nan_first = op.node.fold == Fold::max || op.node.nan_first;
    const auto before = [&](int64_t i, int64_t j) {
      const T a = x.value[i];
      const T b = x.value[j];
      if (std::isnan(a) != std::isnan(b)) return std::isnan(a) == nan_first;
      return a == b || std::isnan(a) ? i < j : (a > b) == (op.node.fold == Fold::max);
    };
    const int64_t ranked =
        std::min(op.in_length, taken + (x.variance ? 8 : 0));  // a few rivals beyond the cut
    if (ranked * 4 < op.in_length) {
      const auto heap = std::span(order).first(static_cast<size_t>(ranked));
      std::iota(heap.begin(), heap.end(), 0);
      std::ranges::make_heap(heap, before);
      const T sign = op.node.fold == Fold::max ? 1 : -1;
      for (int64_t i = ranked; i < op.in_length; ++i) {
        const T cut = sign * x.value[heap.front()];
        while (i < op.in_length && sign * x.value[i] <= cut) ++i;
        if (i == op.in_length || !before(i, heap.front())) continue;
        std::ranges::pop_heap(heap, before);
        heap.back() = i;
        std::ranges::push_heap(heap, before);
      }
      std::ranges::sort_heap(heap, before);
    } else {
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, before);
    }
    for (int64_t rank = 0; rank < taken; ++rank) {
      const int64_t pick = order[static_cast<size_t>(rank)];
      op.out.value[row * taken + rank] = op.node.positions ? static_cast<T>(pick) : x.value[pick];
      if (!op.out.variance) continue;
      op.out.variance[row * taken + rank] = variance_at_rank<T>(
          x, std::span(order).first(static_cast<size_t>(ranked)), rank, op.node.positions);
    }
  }
}

template <class T>
void evaluate_softmax(const Operation<T>& op, Buffer<T>& scratch) {
  const int64_t length = op.length();
  for (int64_t start = 0; start < op.count(); start += length) {
    const Tile<T> x = op.in[0].from(start);
    const Tile<T> out = op.out.from(start);
    int64_t seen = length;
    if (op.node.causal != Causal::no)
      seen = std::min(length, (op.elements.begin + start) / length % op.node.shape.end()[-2] + 1);
    if (op.replica || op.fault) {
      softmax_in_steps(op, x.value, out.value, seen, scratch.reserve(length));
    } else {
      row_kernels<T>().softmax(op.rule, op.node.zero_if_masked, x, out, seen);
    }
    if (out.variance) std::fill(out.variance + seen, out.variance + length, 0);
    std::fill(out.value + seen, out.value + length, 0);
  }
}

template void evaluate_reduce(const Operation<float>&);
template void evaluate_reduce(const Operation<double>&);
template void evaluate_scan(const Operation<float>&);
template void evaluate_scan(const Operation<double>&);
template void evaluate_select(const Operation<float>&);
template void evaluate_select(const Operation<double>&);
template void evaluate_softmax(const Operation<float>&, Buffer<float>&);
template void evaluate_softmax(const Operation<double>&, Buffer<double>&);

}  // namespace roundoff
