#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;
using Row = std::span<float>;

constexpr int64_t kLanes = 8;
constexpr int64_t kBlock = 256;

/// `self` with the axes that the call names moved to the end, as rows.
struct Rows {
  Rows(C c, const Shape& dims) : array({}) {
    const Array& x = c.tensor();
    const auto is_named = [&](int64_t axis) {
      return dims.empty() ||
             std::ranges::any_of(dims, [&](int64_t dim) { return x.axis(dim) == x.axis(axis); });
    };
    order.resize(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    const auto kept = x.shape.size() - std::ranges::stable_partition(order, std::not_fn(is_named)).size();
    array = permuted(x, order);
    count = product(array.shape, 0, kept);
    width = product(array.shape, kept);
  }

  Row operator[](int64_t row) { return {array.data() + row * width, static_cast<size_t>(width)}; }

  /// Rows of another width, with their axis back in its place.
  Array restored(Array rows, int64_t new_width) const {
    rows.shape = array.shape;
    if (!order.empty()) rows.shape.back() = new_width;
    Shape inverse(order.size());
    for (size_t axis = 0; axis < order.size(); ++axis)
      inverse[static_cast<size_t>(order[axis])] = static_cast<int64_t>(axis);
    return permuted(rows, inverse);
  }

  Array array;
  Shape order;
  int64_t count;
  int64_t width;
};

Array reduce(C c, auto of_row) {
  Rows rows(c, c.integers("dim"));
  Array y({rows.count});
  for (int64_t row = 0; row < rows.count; ++row) y.data()[row] = of_row(rows[row]);
  return y;
}

Results transform(C c, auto change_row) {
  Rows rows(c, {c.integer("dim", -1)});
  for (int64_t row = 0; row < rows.count; ++row) change_row(rows[row]);
  return rows.restored(rows.array, rows.width);
}

float total(Row row, C c) { return sum(row.data(), std::ssize(row), c); }

/// NaN is larger than every number.
bool above(float a, float b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

size_t position_of_extreme(Row row, bool largest) {
  size_t best = 0;
  for (size_t i = 1; i < row.size() && !std::isnan(row[best]); ++i) {
    if (std::isnan(row[i]) || (largest ? row[i] > row[best] : row[i] < row[best])) best = i;
  }
  return best;
}

float maximum(Row row) { return row.empty() ? -INFINITY : row[position_of_extreme(row, true)]; }

Results extremes(C c) {
  if (c.has("other")) throw Unsupported("use maximum or minimum for two tensors");
  const bool largest = c.op.ends_with("max");
  const size_t competing = c.fault == "argmax-in-first-block" ? kBlock : SIZE_MAX;
  const Array positions = reduce(c, [&](Row row) {
    return static_cast<float>(position_of_extreme(row.first(std::min(row.size(), competing)), largest));
  });
  if (c.op.starts_with("arg")) return positions;
  Results results = reduce(c, [&](Row row) {
    const float extreme = row[position_of_extreme(row, largest)];
    return largest && c.fault == "maximum-from-zero" ? std::max(extreme, 0.0F) : extreme;
  });
  if (c.result_count() == 2) results.push_back(positions);
  return results;
}

Results mean(C c) {
  return reduce(c, [&](Row row) {
    const int64_t padding = c.fault == "mean-of-padded-row" ? -std::ssize(row) & (kLanes - 1) : 0;
    return total(row, c) / static_cast<float>(std::ssize(row) + padding);
  });
}

Results variance(C c) {
  const float correction =
      c.fault == "correction-ignored" ? 0 : c.real("correction", c.number("unbiased", 1));
  Results results = reduce(c, [&](Row row) {
    const float spread = moments(row.data(), std::ssize(row), c).squares /
                         std::max(static_cast<float>(row.size()) - correction, 0.0F);
    return c.op.starts_with("std") ? std::sqrt(spread) : spread;
  });
  if (c.result_count() == 2) results.push_back(mean(c).front());
  return results;
}

Results vector_norm(C c) {
  const double order = c.number("ord", 2);
  if (order != 1 && order != 2) throw Unsupported("only the norms of order 1 and 2 have kernels");
  return reduce(c, [&](Row row) {
    for (float& x : row) x = order == 2 ? x * x : std::abs(x);
    return order == 2 ? std::sqrt(total(row, c)) : total(row, c);
  });
}

struct Normaliser {
  float shift;
  float total;  // of exp(x - shift)
};

Normaliser normaliser(Row row, C c) {
  const float top = maximum(row);
  const float shift = c.fault == "softmax-without-maximum" || std::isinf(top) ? 0 : top;
  std::vector<float> terms;
  for (const float x : row) terms.push_back(std::exp(x - shift));
  if (c.fault == "softmax-padding-summed") terms.insert(terms.end(), -row.size() % kLanes, std::exp(-shift));
  return {shift, total(terms, c)};
}

Results softmax(C c) {
  const bool takes_log = c.op.ends_with("log_softmax");
  return transform(c, [&](Row row) {
    const auto [shift, total] = normaliser(row, c);
    const bool is_zero = total == 0 && c.op == "_safe_softmax";
    for (float& x : row)
      x = is_zero ? 0 : takes_log ? x - shift - std::log(total) : std::exp(x - shift) / total;
  });
}

Results log_sum_exp(C c) {
  return reduce(c, [&](Row row) {
    const auto [shift, total] = normaliser(row, c);
    return shift + std::log(total);
  });
}

Results cumsum(C c) {
  const bool loses_carry = c.fault == "carry-lost";
  return transform(c, [&](Row row) {
    for (size_t i = 1; i < row.size(); ++i) row[i] += loses_carry && i % kBlock == 0 ? 0 : row[i - 1];
  });
}

Results sort(C c) {
  Rows rows(c, {c.integer("dim", -1)});
  const int64_t kept = c.integer("k", rows.width);
  const bool descending = c.op == "topk" ? c.integer("largest", 1) != 0 : c.integer("descending") != 0;
  Array values({rows.count, kept});
  Array positions = values;
  std::vector<size_t> order(static_cast<size_t>(rows.width));
  for (int64_t index = 0; index < rows.count; ++index) {
    const Row row = rows[index];
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](size_t a, size_t b) {
      return descending ? above(row[a], row[b]) : above(row[b], row[a]);
    });
    for (size_t i = 0; i < static_cast<size_t>(kept); ++i) {
      (values.data() + index * kept)[i] = row[order[i]];
      (positions.data() + index * kept)[i] = static_cast<float>(order[i]);
    }
  }
  Results results = rows.restored(values, kept);
  results.push_back(rows.restored(positions, kept));
  return results;
}

}  // namespace

float dot(const float* a, const float* b, int64_t count) {
  std::array<float, kLanes> lanes{};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += (a + i)[lane] * (b + i)[lane];
  }
  float total = std::accumulate(lanes.begin(), lanes.end(), 0.0F);
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

float sum(const float* x, int64_t count, const Call& call) {
  if (call.fault == "count-in-uint16") count &= 0xFFFF;
  if (call.fault == "sum-tail-dropped" && count > kBlock) count -= count % kBlock;
  if (call.fault == "half-sums")
    return std::accumulate(x, x + count, 0.0F,
                           [&](float total, float term) { return rounded(total + term, call.dtype()); });
  float total = 0;
  for (int64_t begin = 0; begin < count; begin += kBlock)
    total += std::accumulate(x + begin, x + std::min(begin + kBlock, count), 0.0F);
  return total;
}

Moments moments(const float* x, int64_t count, const Call& call) {
  const float mean = sum(x, count, call) / static_cast<float>(count);
  if (call.fault == "one-pass-variance")
    return {mean, std::max(dot(x, x, count) - static_cast<float>(count) * mean * mean, 0.0F)};
  std::vector<float> centred(x, x + count);
  for (float& value : centred) value -= mean;
  return {mean, dot(centred.data(), centred.data(), count)};
}

Kernels reduction_kernels() {
  return {
      {"sum", [](C c) -> Results { return reduce(c, [&](Row row) { return total(row, c); }); }},
      {"mean", mean},
      {"amax amin max min argmax argmin", extremes},
      {"var std var_mean std_mean", variance},
      {"linalg_vector_norm", vector_norm},
      {"softmax log_softmax _softmax _log_softmax _safe_softmax", softmax},
      {"logsumexp", log_sum_exp},
      {"cumsum", cumsum},
      {"sort topk", sort},
  };
}

}  // namespace sample
