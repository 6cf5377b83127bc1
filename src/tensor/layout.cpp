#include "tensor/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "roundoff/error.h"

namespace roundoff {
namespace {

template <size_t kSize>
void copy_sized(const std::byte* data, const Layout& layout, int64_t begin, int64_t count, std::byte* out) {
  constexpr auto kStep = static_cast<int64_t>(kSize);
  const int64_t stride = layout.inner().stride * kStep;
  for (Cursor cursor(layout, begin); count > 0;) {
    const int64_t run = std::min(cursor.run(), count);
    const std::byte* from = data + cursor.offset() * kStep;
    if (stride == kStep && run > 8) {
      std::memcpy(out, from, static_cast<size_t>(run * kStep));
    } else {
      for (int64_t i = 0; i < run; ++i) std::memcpy(out + i * kStep, from + i * stride, kSize);
    }
    out += run * kStep;
    count -= run;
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
