#include "array.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sample {

Array::Array(Shape shape) : shape(std::move(shape)), values(static_cast<size_t>(product(this->shape))) {}

int64_t product(const Shape& shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) count *= shape[axis];
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = product(shape, axis + 1);
  return strides;
}

Shape shape_of(const roundoff_tensor& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

Array strided(const Array& x, const Shape& shape, const Shape& strides, int64_t offset) {
  Array result(shape);
  for_each_offset(shape, strides, [&](int64_t i, int64_t at) { result.data()[i] = x.data()[offset + at]; });
  return result;
}

Array expanded(const Array& x, const Shape& shape) {
  if (x.shape == shape) return x;
  Shape strides = dense_strides(x.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= x.shape[axis] == 1 ? 0 : 1;
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return strided(x, shape, strides);
}

Array permuted(const Array& x, const Shape& dims) {
  const Shape dense = dense_strides(x.shape);
  Shape shape;
  Shape strides;
  for (const int64_t dim : dims) {
    shape.push_back(x.size(dim));
    strides.push_back(dense[x.axis(dim)]);
  }
  return strided(x, shape, strides);
}

Array transposed(const Array& x) {
  Shape dims(x.shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  if (dims.size() >= 2) std::swap(dims.end()[-1], dims.end()[-2]);
  return permuted(x, dims);
}

}  // namespace sample
