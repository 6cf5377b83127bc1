#include "roundoff/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "roundoff/error.h"
#include "tensor/formats.h"
#include "tensor/layout.h"
#include "tensor/load.h"

namespace roundoff {

int64_t element_count(const Shape& shape) {
  // Leaves room to count the bytes of float64 elements, and their variances, in an int64.
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) throw Error(fmt::format("shape {} has a negative size", to_string(shape)));
    empty |= size == 0;
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) || product > kLimit) {
      throw Error(fmt::format("shape {} has too many elements: the limit is 2^56", to_string(shape)));
    }
  }
  return empty ? 0 : product;
}

Shape contiguous_strides(const Shape& shape) {
  element_count(shape);
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

TensorView::TensorView(const void* data, DType dtype, Shape shape, Shape strides)
    : data(data), dtype(dtype), shape(std::move(shape)), strides(std::move(strides)) {
  if (this->strides.empty()) this->strides = contiguous_strides(this->shape);
  if (this->strides.size() != this->shape.size()) {
    throw Error(fmt::format("a view of shape {} needs {} strides, not {}", to_string(this->shape),
                            this->shape.size(), this->strides.size()));
  }
}

Tensor::Tensor(DType dtype, Shape shape)
    : storage_(std::make_shared<std::vector<std::byte>>(static_cast<size_t>(element_count(shape)) *
                                                        size_of(dtype))),
      view_(storage_->data(), dtype, std::move(shape)) {}

Tensor Tensor::copy_of(const TensorView& view) {
  Tensor copy(view.dtype, view.shape);
  copy_elements(view.data, size_of(view.dtype), Layout(view.shape, view.strides), 0,
                element_count(view.shape), copy.bytes().data());
  return copy;
}

Tensor Tensor::from_values(DType dtype, Shape shape, std::span<const double> values) {
  if (element_count(shape) != std::ssize(values)) {
    throw Error(fmt::format("shape {} needs {} values, not {}", to_string(shape), element_count(shape),
                            values.size()));
  }
  Tensor tensor(dtype, std::move(shape));
  for (size_t i = 0; i < values.size(); ++i) encode(dtype, values[i], &tensor.bytes()[i * size_of(dtype)]);
  return tensor;
}

std::vector<double> values_of(const TensorView& view) {
  std::vector<double> values(static_cast<size_t>(element_count(view.shape)));
  load(Strided(view), 0, std::ssize(values), values.data());
  return values;
}

}  // namespace roundoff
