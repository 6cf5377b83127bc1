// Expressions that move data. A view of a view is folded into one wherever strides can say it.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/expr.h"
#include "roundoff/error.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

Node whole(Expr x) {
  return {.kind = Primitive::view,
          .dtype = x.dtype(),
          .shape = x.shape(),
          .operands = {x.id()},
          .strides = contiguous_strides(x.shape())};
}

/// The strides that walk `layout` in the given shape, if there are any.
std::optional<Shape> restrided(const Layout& layout, const Shape& shape) {
  Shape strides(shape.size(), 0);
  int axis = layout.rank;
  Axis left{1, 1};
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    if (left.size == 1) left = layout.axes[--axis];
    if (left.size % shape[i] != 0) return std::nullopt;
    strides[i] = left.stride;
    left = {left.size / shape[i], left.stride * shape[i]};
  }
  return strides;
}

}  // namespace

Node as_view(Expr x) { return x.node().kind == Primitive::view ? x.node() : whole(x); }

Expr append_view(Program& program, Node view) {
  const Node& base = Expr(program, view.operands[0]).node();
  if (base.kind != Primitive::constant) return append(program, std::move(view));
  Node spread = base;
  spread.shape = std::move(view.shape);
  return append(program, std::move(spread));
}

Expr reshape(Expr x, Shape shape) {
  const Shape asked = shape;
  const auto inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end()) {
    *inferred = 1;
    *inferred = x.count() / std::max<int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != x.count()) {
    throw Error(fmt::format("cannot reshape {} to {}", to_string(x.shape()), to_string(asked)));
  }
  if (shape == x.shape()) return x;
  Node view = as_view(x);
  auto strides = x.count() == 0 ? std::nullopt : restrided(Layout(view.shape, view.strides), shape);
  if (!strides) view = whole(x);
  view.strides = strides ? *std::move(strides) : contiguous_strides(shape);
  view.shape = std::move(shape);
  return append_view(x.program(), std::move(view));
}

Expr permute(Expr x, const Shape& order) {
  Shape axes;
  for (const int64_t dim : order) axes.push_back(static_cast<int64_t>(x.axis(dim)));
  Shape identity(x.shape().size());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::ranges::is_permutation(axes, identity)) {
    throw Error(
        fmt::format("{} is not an order of the axes of shape {}", to_string(order), to_string(x.shape())));
  }
  if (axes == identity) return x;
  Node view = as_view(x);
  const Shape strides = view.strides;
  for (size_t i = 0; i < axes.size(); ++i) {
    view.shape[i] = x.size(axes[i]);
    view.strides[i] = strides[static_cast<size_t>(axes[i])];
  }
  return append_view(x.program(), std::move(view));
}

Expr transpose(Expr x, int64_t a, int64_t b) {
  if (x.axis(a) == x.axis(b)) return x;
  Shape order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.axis(a)], order[x.axis(b)]);
  return permute(x, order);
}

Expr move_axis(Expr x, int64_t from, int64_t to) {
  if (x.axis(from) == x.axis(to)) return x;
  Shape order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::erase(order, x.axis(from));
  order.insert(order.begin() + static_cast<int64_t>(x.axis(to)), from);
  return permute(x, order);
}

Expr expand(Expr x, const Shape& shape) {
  if (shape == x.shape()) return x;
  const auto mismatch = [&] {
    return Error(fmt::format("cannot broadcast {} to {}", to_string(x.shape()), to_string(shape)));
  };
  const int64_t added = std::ssize(shape) - x.rank();
  if (added < 0) throw mismatch();
  Node view = as_view(x);
  view.shape.insert(view.shape.begin(), static_cast<size_t>(added), 1);
  view.strides.insert(view.strides.begin(), static_cast<size_t>(added), 0);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == -1 || shape[i] == view.shape[i]) continue;
    if (view.shape[i] != 1) throw mismatch();
    view.shape[i] = shape[i];
    view.strides[i] = 0;
  }
  return append_view(x.program(), std::move(view));
}

Expr unsqueeze(Expr x, int64_t dim) {
  if (dim < -x.rank() - 1 || dim > x.rank()) {
    throw Error(fmt::format("cannot add an axis at {} to shape {}", dim, to_string(x.shape())));
  }
  Shape shape = x.shape();
  shape.insert(shape.begin() + (dim < 0 ? dim + x.rank() + 1 : dim), 1);
  return reshape(x, shape);
}

Expr slice(Expr x, int64_t dim, int64_t start, int64_t length, int64_t step) {
  const int64_t size = x.size(dim);
  if (length <= 1) step = 1;
  const bool inside =
      start >= 0 && start < size && step != 0 &&
      std::max<int64_t>(length, 1) - 1 <= (step > 0 ? (size - 1 - start) / step : -(start / step));
  if (x.rank() == 0 || length < 0 || (length > 0 && !inside)) {
    throw Error(fmt::format("cannot take {} elements from {} on along dim {} of shape {}", length, start, dim,
                            to_string(x.shape())));
  }
  if (length == size && step == 1) return x;
  Node view = as_view(x);
  if (length > 0) view.offset += start * view.strides[x.axis(dim)];
  view.shape[x.axis(dim)] = length;
  view.strides[x.axis(dim)] *= step;
  return append_view(x.program(), std::move(view));
}

Expr flip(Expr x, int64_t dim) {
  return x.size(dim) <= 1 ? x : slice(x, dim, x.size(dim) - 1, x.size(dim), -1);
}

Expr concat(const std::vector<Expr>& parts, int64_t dim) {
  if (parts.empty() || parts.front().rank() == 0) throw Error("expected at least one tensor with an axis");
  const size_t axis = parts.front().axis(dim);
  Shape shape = parts.front().shape();
  shape[axis] = 0;
  const int64_t outer = element_count(Shape(shape.begin(), shape.begin() + static_cast<int64_t>(axis)));
  Node node{.kind = Primitive::concat, .dtype = common_dtype(parts), .shape = {outer, 0}};
  for (const Expr part : parts) {
    Shape others = part.shape();
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) {
      throw Error(fmt::format("cannot join shapes {} and {} along dim {}", to_string(parts.front().shape()),
                              to_string(part.shape()), dim));
    }
    shape[axis] += part.size(dim);
    if (part.count() == 0) continue;
    node.shape[1] += part.count() / outer;
    node.operands.push_back(reshape(cast(part, node.dtype), {outer, -1}).id());
  }
  Program& program = parts.front().program();
  if (node.operands.empty()) return constant(program, 0, node.dtype, shape);
  return reshape(node.operands.size() == 1 ? Expr(program, node.operands[0]) : append(program, node), shape);
}

Expr pad(Expr x, int64_t dim, int64_t before, int64_t after, double value) {
  const auto border = [&](int64_t amount) {
    Shape shape = x.shape();
    shape.at(x.axis(dim)) = std::max<int64_t>(amount, 0);
    return constant(x.program(), value, x.dtype(), shape);
  };
  if (x.rank() == 0) throw Error("cannot pad a scalar");
  const Expr padded = before > 0 || after > 0 ? concat({border(before), x, border(after)}, dim) : x;
  return slice(padded, dim, -std::min<int64_t>(before, 0), x.size(dim) + before + after);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 1; i <= shorter.size(); ++i) {
    int64_t& size = result[result.size() - i];
    const int64_t other = shorter[shorter.size() - i];
    if (size != other && size != 1 && other != 1) {
      throw Error(fmt::format("shapes {} and {} do not broadcast", to_string(a), to_string(b)));
    }
    if (size == 1) size = other;
  }
  return result;
}

}  // namespace roundoff
