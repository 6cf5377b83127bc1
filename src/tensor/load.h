#pragma once

#include "roundoff/tensor.h"
#include "tensor/layout.h"

namespace roundoff {

/// A view in the form that loops want.
struct Strided {
  Strided(const void* data, DType dtype, const Layout& layout)
      : data(static_cast<const std::byte*>(data)), dtype(dtype), layout(layout) {}
  explicit Strided(const TensorView& view) : Strided(view.data, view.dtype, {view.shape, view.strides}) {}

  const std::byte* data;
  DType dtype;
  Layout layout;
};

/// Converts `count` elements from row-major position `begin` on. Touches no memory beyond them.
void load(const Strided& source, int64_t begin, int64_t count, float* out);
void load(const Strided& source, int64_t begin, int64_t count, double* out);

}  // namespace roundoff
