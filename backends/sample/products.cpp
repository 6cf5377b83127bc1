#include <algorithm>
#include <bit>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;

constexpr int64_t kTile = 64;  // terms
constexpr int64_t kVector = 8;

Array with_shape(Array x, Shape shape) {
  x.shape = std::move(shape);
  return x;
}

Array as_tf32(Array x) {
  for (float& value : x.values)
    value = std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1FFFU);
  return x;
}

/// [..., M, K] times the transpose of [..., N, K], whose leading axes are the same.
Array times_transposed(C c, const Array& a, const Array& b) {
  const int64_t batches = product(a.shape, 0, a.shape.size() - 2);
  const int64_t m = a.size(-2);
  const int64_t n = b.size(-2);
  const int64_t k = a.size(-1);
  int64_t terms = k;
  if (c.fault == "k-tail-dropped" && k > kTile && k % kTile == 1) --terms;
  if (c.fault == "gemv-tail-dropped" && m == 1) terms -= k % kVector;
  implementation = m == 1 ? "gemv" : "gemm";
  Array y({batches, m, n});
  for (int64_t row = 0; row < batches * m; ++row) {
    for (int64_t column = 0; column < n; ++column)
      y.data()[row * n + column] = dot(a.data() + row * k, b.data() + (row / m * n + column) * k, terms);
  }
  return y;
}

/// With matmul's rules for vectors and for broadcasting.
Array multiply(C c, std::string_view first, std::string_view second) {
  Array a = c.tensor(first);
  Array b = transposed(c.tensor(second));
  if (c.fault == "alias-means-gram" && c.address(first) && c.address(first) == c.address(second) &&
      a.shape == b.shape)
    b = a;
  if (c.fault == "tf32-operands") a = as_tf32(a), b = as_tf32(b);
  const size_t rank = std::max({a.shape.size(), b.shape.size(), size_t{2}});
  for (Array* x : {&a, &b}) x->shape.insert(x->shape.begin(), rank - x->shape.size(), 1);
  Shape a_shape = a.shape;
  Shape b_shape = b.shape;
  for (size_t axis = 0; axis + 2 < rank; ++axis)
    a_shape[axis] = b_shape[axis] = a.shape[axis] == 1 ? b.shape[axis] : a.shape[axis];
  return times_transposed(c, expanded(a, a_shape), expanded(b, b_shape));
}

Results add_product(C c, std::string_view first, std::string_view second) {
  Array y = multiply(c, first, second);
  const Array addend = c.spread("self", c.shape());
  const float alpha = c.real("alpha", 1);
  const float beta = c.real("beta", 1);
  const bool reads_addend = beta != 0 || c.fault == "beta-zero-reads-addend";
  for (size_t i = 0; i < y.values.size(); ++i)
    y.values[i] = alpha * y.values[i] + (reads_addend ? beta * addend.values[i] : 0);
  return y;
}

Array rows_times(C c, const Array& weight) {
  const Array& x = c.tensor("input");
  return times_transposed(c, with_shape(x, {product(x.shape, 0, x.shape.size() - 1), x.size(-1)}), weight);
}

Results linear(C c) {
  const Array* weight = &c.tensor("weight");
  if (weight->rank() != 2) throw Unsupported("linear needs a matrix of weights");
  if (c.fault == "weights-cached-by-address" && c.address("weight")) {
    Array& packed = c.state.packed_weights.try_emplace(c.address("weight"), *weight).first->second;
    if (packed.shape != weight->shape) packed = *weight;
    weight = &packed;
  }
  Array y = rows_times(c, *weight);
  if (!c.has("bias")) return y;
  const Array bias = c.spread("bias", c.shape());
  const int64_t n = weight->size(0);
  const int64_t skipped = c.fault == "last-bias-missing" ? n - 1 : n;
  for (int64_t i = 0; i < y.count(); ++i) y.data()[i] += i % n == skipped ? 0 : bias.data()[i];
  return y;
}

Results int4_linear(C c) {
  Array weight = c.tensor("codes");
  const Array& scales = c.tensor("scales");
  const Array& zeros = c.tensor("zeros");
  const int64_t size = weight.size(1) / scales.size(1);
  const bool is_late = c.fault == "int4-late-group-switch";
  for (int64_t group = 0; group < scales.count(); ++group) {
    float* codes = weight.data() + group * size;
    for (int64_t i = 0; i < size; ++i) {
      const int64_t used = is_late && i == 0 && group % scales.size(1) > 0 ? group - 1 : group;
      codes[i] = (codes[i] - 8) * scales.data()[used] + zeros.data()[used];
    }
  }
  Array y = rows_times(c, weight);
  const int64_t n = weight.size(0);
  for (int64_t i = 1; i < y.count() && c.fault == "int4-column-tail"; ++i) {
    if (i % n >= n / 4 * 4) y.data()[i] = y.data()[i - 1];
  }
  return y;
}

}  // namespace

Kernels product_kernels() {
  return {
      {"matmul", [](C c) -> Results { return multiply(c, "self", "other"); }},
      {"mm bmm", [](C c) -> Results { return multiply(c, "self", "mat2"); }},
      {"mv", [](C c) -> Results { return multiply(c, "self", "vec"); }},
      {"dot", [](C c) -> Results { return multiply(c, "self", "tensor"); }},
      {"addmm", [](C c) { return add_product(c, "mat1", "mat2"); }},
      {"addmv", [](C c) { return add_product(c, "mat", "vec"); }},
      {"baddbmm", [](C c) { return add_product(c, "batch1", "batch2"); }},
      {"linear", linear},
      {"int4_linear", int4_linear},
  };
}

}  // namespace sample
