#pragma once

// What the executor asks of each primitive: one tile of one node.

#include <cmath>
#include <numeric>
#include <span>
#include <type_traits>

#include "model/buffer.h"
#include "model/replica.h"
#include "model/run.h"
#include "tensor/load.h"

namespace roundoff {

/// A tensor in memory: an input, or the planes of a kept one.
struct Memory {
  const void* value = nullptr;
  const void* variance = nullptr;
  DType dtype = DType::float32;

  Strided plane(const void* data, const Layout& layout, int64_t offset) const {
    return {static_cast<const std::byte*>(data) + offset * static_cast<int64_t>(size_of(dtype)), dtype,
            layout};
  }
};

template <class T>
constexpr DType kDType = std::is_same_v<T, float> ? DType::float32 : DType::float64;

/// An index that may be off by more than this says nothing about the element that it takes.
constexpr double kFarthestRival = 1024;
/// The variance of an index is the square of the distance to its farthest rival.
inline int64_t reach_of_index(double variance) {
  return static_cast<int64_t>(std::ceil(std::sqrt(variance) - 0.01));
}

template <class T>
struct Operation {
  int id;
  const Node& node;
  const Rule& rule;
  const Replica* replica;  // null unless this is one
  const Fault* fault;      // null unless this node has one
  bool imagined;           // the run is a replica, or has a fault somewhere
  Range elements;
  std::span<const Tile<T>> in;  // the streamed operands; only a map's may be uniform
  int64_t in_length;            // of the first one's last axis
  const Tile<T>& out;           // has a variance if one is wanted

  int64_t count() const { return elements.size(); }
  int64_t length() const { return node.shape.empty() ? 1 : node.shape.back(); }
  double fault_amount(Fault::Kind kind) const { return fault && fault->kind == kind ? fault->amount : 0; }

  /// What a fault adds to the sum of these terms.
  double miscount(const T* terms, int64_t count) const {
    if (!fault) return 0;
    const auto [last, times] = fault->miscounted(count);
    return std::accumulate(terms + count - last, terms + count, 0.0) * (times - 1);
  }

  /// In a replica, rounds; otherwise does nothing.
  void round(const Grid& grid, T* x, int64_t n, int step = 0) const {
    if constexpr (std::is_same_v<T, double>) {
      if (replica) replica->round(id, rule, grid, x, n, step);
    }
  }
};

// Each leaves the rounding of its result to the executor, unless its kernel adds that variance in passing.

template <class T>
void evaluate_map(const Operation<T>& op, Buffer<T>& scratch);
template <class T>
void evaluate_softmax(const Operation<T>& op, Buffer<T>& scratch);
template <class T>
void evaluate_reduce(const Operation<T>& op);
template <class T>
void evaluate_scan(const Operation<T>& op);
template <class T>
void evaluate_scatter(const Operation<T>& op, int64_t updates);
template <class T>
void evaluate_select(const Operation<T>& op);
template <class T>
void evaluate_concat(const Operation<T>& op, std::span<const int64_t> lengths);
/// `takes_rows` says that no index changes along the last axis.
template <class T>
void evaluate_gather(const Operation<T>& op, const Memory& table, bool takes_rows, Buffer<int64_t>& scratch);

}  // namespace roundoff
