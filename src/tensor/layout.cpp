#include "tensor/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "roundoff/error.h"

namespace roundoff {
namespace {

constexpr int64_t kShortRun = 16;
constexpr int64_t kLargestWindow = 64;

/// The last axes of a layout, if they are short: a pooling window, or a few channels.
struct ShortAxes {
  explicit ShortAxes(const Layout& layout) : outer_axis(layout.rank - 1) {
    offsets[0] = 0;
    for (; outer_axis > 0; --outer_axis) {
      const Axis& axis = layout.axes[outer_axis];
      if (axis.size >= kShortRun || size * axis.size > kLargestWindow) break;
      for (int64_t i = size; i < size * axis.size; ++i) offsets[i] = offsets[i - size] + axis.stride;
      size *= axis.size;
    }
  }

  int outer_axis;
  int64_t size = 1;
  std::array<int64_t, kLargestWindow> offsets;
};

template <size_t kSize>
void copy_sized(const std::byte* data, const Layout& layout, int64_t begin, int64_t count, std::byte* out) {
  constexpr auto kStep = static_cast<int64_t>(kSize);
  const auto copy = [](const std::byte* from, int64_t stride, int64_t n, std::byte* to, int64_t pitch) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < n; ++i) std::memcpy(to + i * pitch * kStep, from + i * stride * kStep, kSize);
  };
  const ShortAxes window(layout);
  Cursor cursor(layout, begin);
  for (int64_t done = 0, run = 0; done < count; done += run, out += run * kStep) {
    const std::byte* from = data + cursor.offset() * kStep;
    if (window.size > 1 && count - done >= window.size && (begin + done) % window.size == 0) {
      const int64_t windows = std::min(cursor.left(window.outer_axis), (count - done) / window.size);
      for (int64_t tap = 0; tap < window.size; ++tap)
        copy(from + window.offsets[tap] * kStep, layout.axes[window.outer_axis].stride, windows,
             out + tap * kStep, window.size);
      run = windows * window.size;
      cursor.advance(windows, window.outer_axis);
      continue;
    }
    run = std::min(cursor.run(), count - done);
    if (layout.inner().stride == 1 && run > 8) {
      std::memcpy(out, from, static_cast<size_t>(run * kStep));
    } else {
      copy(from, layout.inner().stride, run, out, 1);
    }
    cursor.advance(run);
  }
}

}  // namespace

Layout::Layout(const Shape& shape, const Shape& strides) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (rank > 0 && inner().stride == strides[i] * shape[i]) {
      axes[rank - 1] = {inner().size * shape[i], strides[i]};
    } else {
      if (rank == kMaxRank) throw Error(fmt::format("a tensor has more than {} axes", kMaxRank));
      axes[rank++] = {shape[i], strides[i]};
    }
  }
  if (rank == 0) axes[rank++] = {1, 1};
}

void copy_elements(const void* data, size_t size, const Layout& layout, int64_t begin, int64_t count,
                   void* out) {
  if (count == 0) return;
  const auto copy = size == 1   ? copy_sized<1>
                    : size == 2 ? copy_sized<2>
                    : size == 4 ? copy_sized<4>
                                : copy_sized<8>;
  copy(static_cast<const std::byte*>(data), layout, begin, count, static_cast<std::byte*>(out));
}

Shape unravel(int64_t element, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return index;
}

}  // namespace roundoff
