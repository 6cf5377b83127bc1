// Expressions that combine elements along an axis.

#include <fmt/format.h>

#include "graph/expr.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

std::vector<bool> chosen_axes(Expr x, const Shape& dims) {
  std::vector<bool> chosen(x.shape().size() + 1, dims.empty());
  for (const int64_t dim : dims) {
    if (chosen[x.axis(dim)]) throw Error(fmt::format("dim {} appears twice in {}", dim, to_string(dims)));
    chosen[x.axis(dim)] = true;
  }
  return chosen;
}

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

}  // namespace

Expr merge_last(Expr x, const Shape& dims) {
  const std::vector<bool> chosen = chosen_axes(x, dims);
  Shape order;
  int64_t merged = 1;
  for (const bool last : {false, true}) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (chosen[static_cast<size_t>(axis)] != last) continue;
      order.push_back(axis);
      if (last) merged *= x.size(axis);
    }
  }
  Shape shape = reduced_shape(x, dims, false);
  shape.push_back(merged);
  return reshape(permute(x, order), shape);
}

Shape reduced_shape(Expr x, const Shape& dims, bool keep) {
  const std::vector<bool> chosen = chosen_axes(x, dims);
  Shape shape;
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (!chosen[axis] || keep) shape.push_back(chosen[axis] ? 1 : x.shape()[axis]);
  }
  return shape;
}

Expr reduce(Expr x, Fold fold) {
  Shape shape = reduced_shape(x, {-1}, true);
  if (x.size(-1) == 0) {
    if (fold == Fold::max || fold == Fold::min)
      throw Error("an empty axis has no largest or smallest element");
    return constant(x.program(), fold == Fold::sum ? 0 : 1, x.dtype(), shape);
  }
  return append(
      x.program(),
      {.kind = Primitive::reduce, .dtype = x.dtype(), .shape = shape, .operands = {x.id()}, .fold = fold});
}

Expr scan(Expr x, Fold fold) {
  return append(
      x.program(),
      {.kind = Primitive::scan, .dtype = x.dtype(), .shape = x.shape(), .operands = {x.id()}, .fold = fold});
}

Expr along(Expr x, int64_t dim, const std::function<Expr(Expr)>& function) {
  if (x.rank() == 0) return reshape(function(reshape(x, {x.size(dim)})), {});
  return move_axis(function(move_axis(x, dim, -1)), -1, dim);
}

Expr sum_to(Expr x, const Shape& shape) {
  Shape dims;
  for (int64_t dim = -x.rank(); dim < 0; ++dim) {
    if (x.size(dim) != 1 && (-dim > std::ssize(shape) || shape.end()[dim] == 1)) dims.push_back(dim);
  }
  return reshape(dims.empty() ? x : reduce(merge_last(x, dims), Fold::sum), shape);
}

Expr mean(Expr x) { return times_exactly(reduce(x, Fold::sum), 1 / static_cast<double>(x.size(-1))); }

Expr softmax(Expr x) {
  return append(x.program(),
                {.kind = Primitive::softmax, .dtype = x.dtype(), .shape = x.shape(), .operands = {x.id()}});
}

Expr contract(Expr lhs, Expr rhs, std::optional<Expr> addend, std::optional<double> scale) {
  if (lhs.rank() < 2 || rhs.rank() < 2 || lhs.size(-1) != rhs.size(-2)) {
    throw Error(fmt::format("cannot multiply {} by {}: the inner sizes differ", to_string(lhs.shape()),
                            to_string(rhs.shape())));
  }
  if (lhs.dtype() != rhs.dtype()) {
    throw Error(
        fmt::format("expected operands of one dtype, got {} and {}", name(lhs.dtype()), name(rhs.dtype())));
  }
  Program& program = lhs.program();
  const Shape batch = broadcast_shapes(Shape(lhs.shape().begin(), lhs.shape().end() - 2),
                                       Shape(rhs.shape().begin(), rhs.shape().end() - 2));
  Node node{.kind = Primitive::contract,
            .dtype = lhs.dtype(),
            .shape = with_matrix(batch, lhs.size(-2), rhs.size(-1)),
            .scale = scale};
  if (addend) addend = expand(cast(*addend, node.dtype), node.shape);
  if (lhs.size(-1) == 0) return addend ? *addend : constant(program, 0, node.dtype, node.shape);

  Node matrices = as_view(rhs);
  matrices.shape.insert(matrices.shape.begin(), node.shape.size() - matrices.shape.size(), 1);
  matrices.strides.insert(matrices.strides.begin(), node.shape.size() - matrices.strides.size(), 0);
  for (size_t axis = 0; axis < batch.size(); ++axis) {
    if (matrices.strides[axis] == 0) matrices.shape[axis] = 1;  // so that a repeated matrix is packed once
  }
  node.operands = {expand(lhs, with_matrix(batch, lhs.size(-2), lhs.size(-1))).id(),
                   append(program, std::move(matrices)).id()};
  if (addend) node.operands.push_back(addend->id());
  return append(program, std::move(node));
}

Expr multiply(Expr lhs, Expr rhs, std::optional<Expr> addend, std::optional<double> scale) {
  constexpr int64_t kFewRows = 8;            // one vector of the product kernel
  constexpr int64_t kLargeMatrix = 1 << 14;  // a smaller one is packed in a few microseconds
  const Expr product = contract(lhs, rhs, addend, scale);
  if (lhs.size(-2) > kFewRows || rhs.size(-1) <= kFewRows || rhs.size(-2) * rhs.size(-1) < kLargeMatrix ||
      as_view(rhs).strides.end()[-2] != 1)
    return product;
  if (addend) addend = transpose(expand(*addend, product.shape()), -1, -2);
  return transpose(contract(transpose(rhs, -1, -2), transpose(lhs, -1, -2), addend, scale), -1, -2);
}

}  // namespace roundoff
