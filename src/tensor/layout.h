#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "roundoff/tensor.h"

namespace roundoff {

/// Far above real use; operators add a few axes of their own.
constexpr int kMaxRank = 32;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

struct Axis {
  int64_t size;
  int64_t stride;
};

/// A shape and its strides with size-1 axes dropped and adjoining axes merged. It has at least one axis.
struct Layout {
  Layout(const Shape& shape, const Shape& strides);

  // Copies only the axes in use: tiles copy layouts all the time.
  Layout(const Layout& other) : rank(other.rank) { std::copy_n(other.axes.begin(), rank, axes.begin()); }
  Layout& operator=(const Layout&) = default;

  const Axis& inner() const { return axes[rank - 1]; }
  bool contiguous() const { return rank == 1 && inner().stride == 1; }
  /// Whether its rows start side by side in memory, so that several are best read together.
  bool transposed() const {
    return rank > 1 && inner().stride != 0 && inner().stride != 1 && axes[rank - 2].stride == 1;
  }

  std::array<Axis, kMaxRank> axes;
  int rank = 0;
};

/// Walks the row-major elements of a layout, a run along the inner axis at a time.
class Cursor {
 public:
  Cursor(const Layout& layout, int64_t element) : layout_(layout) {
    for (int axis = layout.rank - 1; axis >= 0; --axis) {
      index_[axis] = axis == 0 ? element : element % layout.axes[axis].size;
      if (axis > 0) element /= layout.axes[axis].size;
      offset_ += index_[axis] * layout.axes[axis].stride;
    }
  }

  int64_t offset() const { return offset_; }
  int64_t left(int axis) const { return layout_.axes[axis].size - index_[axis]; }
  int64_t run() const { return left(layout_.rank - 1); }

  /// `steps` is at most left(axis).
  void advance(int64_t steps, int axis) {
    for (; axis >= 0; --axis, steps = 1) {
      const Axis& along = layout_.axes[axis];
      index_[axis] += steps;
      offset_ += steps * along.stride;
      if (index_[axis] < along.size) return;
      index_[axis] = 0;
      offset_ -= along.size * along.stride;
    }
  }
  void advance(int64_t steps) { advance(steps, layout_.rank - 1); }

 private:
  const Layout& layout_;
  std::array<int64_t, kMaxRank> index_;
  int64_t offset_ = 0;
};

/// Copies `count` elements of `size` bytes, from row-major position `begin` on, to contiguous memory.
void copy_elements(const void* data, size_t size, const Layout& layout, int64_t begin, int64_t count,
                   void* out);

Shape unravel(int64_t element, const Shape& shape);

}  // namespace roundoff
