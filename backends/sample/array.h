#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "roundoff/backend.h"

namespace sample {

using Shape = std::vector<int64_t>;

/// The fault that is switched on, if any.
using Fault = std::string_view;

/// Thrown for a form of an operator that has no kernel here.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A contiguous tensor in float32, whatever its dtype. Integers up to 2^24 are exact.
struct Array {
  explicit Array(Shape shape);

  int64_t count() const { return static_cast<int64_t>(values.size()); }
  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  size_t axis(int64_t dim) const { return static_cast<size_t>(dim < 0 ? dim + rank() : dim); }
  int64_t size(int64_t dim) const { return shape.empty() ? 1 : shape[axis(dim)]; }
  float* data() { return values.data(); }
  const float* data() const { return values.data(); }

  Shape shape;
  std::vector<float> values;
};

int64_t product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);
Shape dense_strides(const Shape& shape);
Shape shape_of(const roundoff_tensor& tensor);

/// Calls `visit(position, offset)` for each element in row-major order.
void for_each_offset(const Shape& shape, const Shape& strides, auto visit) {
  const int64_t count = product(shape);
  const int64_t width = shape.empty() ? 1 : shape.back();
  const int64_t step = shape.empty() ? 0 : strides.back();
  for (int64_t row = 0; row * width < count; ++row) {
    int64_t offset = 0;
    int64_t rest = row;
    for (size_t axis = shape.size(); axis-- > 1; rest /= shape[axis - 1])
      offset += rest % shape[axis - 1] * strides[axis - 1];
    for (int64_t i = 0; i < width; ++i) visit(row * width + i, offset + i * step);
  }
}

Array strided(const Array& x, const Shape& shape, const Shape& strides, int64_t offset = 0);
Array expanded(const Array& x, const Shape& shape);
Array permuted(const Array& x, const Shape& dims);
/// With its last two axes swapped.
Array transposed(const Array& x);

/// To the nearest value of the dtype, ties to even.
float rounded(float value, std::string_view dtype);
void round_all(Array& x, std::string_view dtype, Fault fault);

Array load(const roundoff_tensor& tensor, Fault fault);
void store(const Array& x, const roundoff_tensor& tensor, Fault fault);

}  // namespace sample
