#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

/// A position as Python's slices read it.
int64_t clamped_position(int64_t position, int64_t size) {
  return std::clamp<int64_t>(position < 0 ? position + size : position, 0, size);
}

Expr select(Expr x, int64_t dim, int64_t index) {
  return reshape(slice(x, dim, index < 0 ? index + x.size(dim) : index, 1), reduced_shape(x, {dim}, false));
}

Results python_slice(const Arguments& a) {
  const int64_t dim = a.integer("dim", 0);
  const int64_t size = a.self().size(dim);
  const int64_t step = a.integer("step", 1);
  if (step <= 0) throw Error(fmt::format("expected a positive step, got {}", step));
  const int64_t start = clamped_position(a.integer("start", 0), size);
  const int64_t end = std::max(start, clamped_position(a.integer("end", size), size));
  return slice(a.self(), dim, start, ceil_div(end - start, step), step);
}

Results squeeze(const Arguments& a) {
  const Expr x = a.self();
  if (a.has("dim") && a.integers("dim").empty()) return x;
  std::vector<bool> chosen(x.shape().size() + 1, !a.has("dim"));
  for (const int64_t dim : a.integers("dim")) chosen[x.axis(dim)] = true;
  Shape shape;
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (!chosen[axis] || x.shape()[axis] != 1) shape.push_back(x.shape()[axis]);
  }
  return reshape(x, shape);
}

Results split_with_sizes(Expr x, const Shape& sizes, int64_t dim) {
  Results parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, dim, start, size));
    start += size;
  }
  if (start != x.size(dim)) {
    throw Error(fmt::format("the sizes {} do not add up to {}", to_string(sizes), x.size(dim)));
  }
  return parts;
}

Results split(const Arguments& a) {
  constexpr int64_t kMaxParts = 1 << 20;
  const int64_t dim = a.integer("dim", 0);
  const int64_t total = a.self().size(dim);
  const int64_t size = a.op() == "unbind" ? 1 : a.integer("split_size");
  if (total > 0 && (size <= 0 || total / size > kMaxParts)) {
    throw Error(fmt::format("cannot split {} into parts of {}: at most 2^20 parts are allowed", total, size));
  }
  Shape sizes;
  for (int64_t left = total; left > 0; left -= size) sizes.push_back(std::min(left, size));
  Results parts = split_with_sizes(a.self(), sizes, dim);
  if (a.op() != "unbind") return total == 0 ? a.self() : parts;
  for (Expr& part : parts) part = select(part, dim, 0);
  return parts;
}

Results cat(const Arguments& a) {
  std::vector<Expr> parts = a.tensors("tensors");
  const DType dtype = common_dtype(parts);
  std::erase_if(parts, [](Expr part) { return part.shape() == Shape{0}; });  // these join any shape
  if (parts.empty()) return constant(a.program(), 0, dtype, {0});
  return cast(concat(parts, a.integer("dim", 0)), dtype);
}

Results stack(const Arguments& a) {
  std::vector<Expr> parts = a.tensors("tensors");
  for (Expr& part : parts) part = unsqueeze(part, a.integer("dim", 0));
  return concat(parts, a.integer("dim", 0));
}

Results repeat(const Arguments& a) {
  const Shape repeats = a.integers("repeats");
  Expr x = a.self();
  if (std::ssize(repeats) < x.rank()) throw Error("expected a count of repeats for each axis");
  while (x.rank() < std::ssize(repeats)) x = unsqueeze(x, 0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape();
    Shape spread = shape;
    const int64_t count = repeats[static_cast<size_t>(axis)];
    spread.insert(spread.begin() + axis, count);
    x = expand(unsqueeze(x, axis), spread);
    shape[static_cast<size_t>(axis)] *= count;
    x = reshape(x, shape);
  }
  return x;
}

Results diagonal(const Arguments& a) {
  const int64_t offset = a.integer("offset", 0);
  const size_t first = a.self().axis(a.integer("dim1", 0));
  const size_t second = a.self().axis(a.integer("dim2", 1));
  if (first == second) throw Error("expected two different dims");
  Node view = as_view(a.self());
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  view.shape.push_back(std::max<int64_t>(std::min(view.shape[first] - row, view.shape[second] - column), 0));
  view.strides.push_back(view.strides[first] + view.strides[second]);
  if (view.shape.back() > 0) view.offset += row * view.strides[first] + column * view.strides[second];
  for (const size_t axis : {std::max(first, second), std::min(first, second)}) {
    view.shape.erase(view.shape.begin() + static_cast<int64_t>(axis));
    view.strides.erase(view.strides.begin() + static_cast<int64_t>(axis));
  }
  return append_view(a.program(), std::move(view));
}

Results unfold(const Arguments& a) {
  if (a.self().rank() == 0) return slice(unsqueeze(a.self(), 0), 0, 0, a.integer("size"));
  return windows(a.self(), a.integer("dimension"), a.integer("size"), a.integer("step"), 1);
}

Results constant_pad(const Arguments& a) {
  const Shape amounts = a.integers("pad");
  if (amounts.size() % 2 != 0) throw Error("expected two amounts of padding for each axis");
  Expr x = a.self();
  for (size_t i = 0; i < amounts.size(); i += 2) {
    x = pad(x, -1 - static_cast<int64_t>(i / 2), amounts[i], amounts[i + 1], a.number("value", 0));
  }
  return x;
}

Results flip_dims(const Arguments& a) {
  Expr x = a.self();
  for (const int64_t dim : a.integers("dims")) x = flip(x, dim);
  return x;
}

}  // namespace

Expr strided(Expr x, const Shape& shape, const Shape& strides, int64_t offset) {
  const Expr flat = reshape(x, {-1});
  Node view = as_view(flat);
  const int64_t step = view.strides[0];
  view.shape = shape;
  view.strides = strides;
  if (view.strides.size() != view.shape.size()) throw Error("expected a stride for each size");
  if (element_count(view.shape) == 0) return constant(x.program(), 0, flat.dtype(), view.shape);
  auto last = static_cast<double>(offset);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;
    last += static_cast<double>(view.shape[axis] - 1) * static_cast<double>(view.strides[axis]);
  }
  const bool backwards = offset < 0 || std::ranges::any_of(view.strides, [](int64_t s) { return s < 0; });
  if (backwards || last >= static_cast<double>(flat.count())) {
    throw Error(fmt::format("the view reaches outside its tensor of {} elements", flat.count()));
  }
  view.offset += offset * step;
  for (int64_t& stride : view.strides) stride *= step;
  return append_view(x.program(), std::move(view));
}

Expr windows(Expr x, int64_t dim, int64_t size, int64_t step, int64_t dilation) {
  if (size < 0 || step <= 0 || dilation <= 0 || size - 1 > (x.size(dim) - 1) / dilation) {
    throw Error(fmt::format("windows of {} with step {} and dilation {} do not fit a size of {}", size, step,
                            dilation, x.size(dim)));
  }
  Node view = as_view(x);
  const size_t axis = x.axis(dim);
  view.shape[axis] = (x.size(dim) - dilation * (size - 1) - 1) / step + 1;
  view.shape.push_back(size);
  view.strides.push_back(view.strides[axis] * dilation);
  view.strides[axis] *= view.shape[axis] > 1 ? step : 0;
  return append_view(x.program(), std::move(view));
}

Operators view_operators() {
  using A = const Arguments&;
  return {
      {"alias clone contiguous detach lift_fresh lift_fresh_copy", "self",
       [](A a) -> Results { return a.self(); }},
      {"view _unsafe_view", "self size",
       [](A a) -> Results { return reshape(a.self(), a.integers("size")); }},
      {"reshape", "self shape", [](A a) -> Results { return reshape(a.self(), a.integers("shape")); }},
      {"permute", "self dims", [](A a) -> Results { return permute(a.self(), a.integers("dims")); }},
      {"transpose", "self dim0 dim1",
       [](A a) -> Results { return transpose(a.self(), a.integer("dim0"), a.integer("dim1")); }},
      {"t", "self", [](A a) -> Results { return transpose(a.self(), 0, -1); }},
      {"expand", "self size", [](A a) -> Results { return expand(a.self(), a.integers("size")); }},
      {"unsqueeze", "self dim", [](A a) -> Results { return unsqueeze(a.self(), a.integer("dim")); }},
      {"squeeze", "self dim", squeeze},
      {"slice", "self dim start end step", python_slice},
      {"select", "self dim index",
       [](A a) -> Results { return select(a.self(), a.integer("dim"), a.integer("index")); }},
      {"split unsafe_split", "self split_size dim", split},
      {"unbind", "self dim", split},
      {"split_with_sizes", "self split_sizes dim",
       [](A a) { return split_with_sizes(a.self(), a.integers("split_sizes"), a.integer("dim", 0)); }},
      {"as_strided", "self size stride storage_offset",
       [](A a) -> Results {
         return strided(a.self(), a.integers("size"), a.integers("stride"), a.integer("storage_offset", 0));
       }},
      {"diagonal", "self offset dim1 dim2", diagonal},
      {"unfold", "self dimension size step", unfold},
      {"flip", "self dims", flip_dims},
      {"repeat", "self repeats", repeat},
      {"cat", "tensors dim", cat},
      {"stack", "tensors dim", stack},
      {"constant_pad_nd", "self pad value", constant_pad},
  };
}

}  // namespace roundoff
