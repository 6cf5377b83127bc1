#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/program.h"

namespace roundoff {

/// A node under construction. Operators are written with the functions here, which check shapes.
class Expr {
 public:
  Expr(Program& program, int id) : program_(&program), id_(id) {}

  Program& program() const { return *program_; }
  int id() const { return id_; }
  Node& node() const { return program_->nodes[static_cast<size_t>(id_)]; }
  DType dtype() const { return node().dtype; }
  const Shape& shape() const { return node().shape; }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t count() const { return element_count(shape()); }
  /// A negative `dim` counts from the end. A scalar has the one axis 0, of size 1.
  size_t axis(int64_t dim) const;
  int64_t size(int64_t dim) const;

 private:
  Program* program_;
  int id_;
};

Expr append(Program& program, Node node);
Expr constant(Program& program, double number, DType dtype, Shape shape = {});
/// A number as Python gives it: it takes the dtype of the tensor that it meets.
Expr scalar(Program& program, double number, DType category);
Expr iota(Program& program, int64_t count);
/// Numbers that come from shapes. A kernel holds them in `dtype`.
Expr table(Program& program, std::vector<double> numbers, DType dtype, Shape shape);
/// Zeros, with the error of rounding numbers of these sizes to `dtype`.
Expr rounding_errors(Program& program, std::vector<double> sizes, DType dtype);

// Elementwise.

DType common_dtype(const std::vector<Expr>& operands);
Expr cast(Expr x, DType dtype);
/// Integers and bools become float32.
Expr floating(Expr x);
/// Broadcasts and promotes. The result has the common dtype unless `result` is given.
Expr map(Function function, const std::vector<Expr>& operands, std::optional<DType> result = {});
Expr where(Expr condition, Expr yes, Expr no);
/// A constant to combine with `x`.
Expr like(Expr x, double number);
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);
Expr operator-(Expr x);
Expr operator<(Expr a, Expr b);
inline Expr operator+(Expr a, double b) { return a + like(a, b); }
inline Expr operator-(Expr a, double b) { return a - like(a, b); }
inline Expr operator-(double a, Expr b) { return like(b, a) - b; }
inline Expr operator*(Expr a, double b) { return b == 1 ? a : a * like(a, b); }
inline Expr operator/(Expr a, double b) { return b == 1 ? a : a / like(a, b); }
inline Expr operator<(Expr a, double b) { return a < like(a, b); }
inline Expr operator>(Expr a, double b) { return like(a, b) < a; }
/// `x` times a factor that comes from counting, and so is rounded to 16 bits only under `rounded-counts`.
Expr times_exactly(Expr x, double factor);

/// `x` plus `error`, whose exact value is zero.
Expr with_error(Expr x, Expr error);

// Moving data.

/// `x` as a view node that is not yet in the program, to be changed and passed to `append_view`.
Node as_view(Expr x);
Expr append_view(Program& program, Node view);
/// One size may be -1.
Expr reshape(Expr x, Shape shape);
Expr permute(Expr x, const Shape& order);
Expr transpose(Expr x, int64_t a, int64_t b);
Expr move_axis(Expr x, int64_t from, int64_t to);
Expr expand(Expr x, const Shape& shape);
Expr unsqueeze(Expr x, int64_t dim);
Expr slice(Expr x, int64_t dim, int64_t start, int64_t length, int64_t step = 1);
Expr flip(Expr x, int64_t dim);
Expr concat(const std::vector<Expr>& parts, int64_t dim);
/// Negative amounts crop.
Expr pad(Expr x, int64_t dim, int64_t before, int64_t after, double value);
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Along axes.

/// Moves `dims` (all, if empty) to the end and merges them.
Expr merge_last(Expr x, const Shape& dims);
/// The shape that is left of `x` when `dims` (all, if empty) are reduced.
Shape reduced_shape(Expr x, const Shape& dims, bool keep);
/// Along the last axis, which stays with size 1.
Expr reduce(Expr x, Fold fold);
Expr scan(Expr x, Fold fold);
Expr mean(Expr x);
Expr softmax(Expr x);

/// Applies a function of the last axis along `dim`.
Expr along(Expr x, int64_t dim, const std::function<Expr(Expr)>& function);
/// Sums over the axes along which `shape` was broadcast.
Expr sum_to(Expr x, const Shape& shape);

/// lhs [..., M, K] times rhs [..., K, N], with broadcast leading axes, plus `addend`.
Expr contract(Expr lhs, Expr rhs, std::optional<Expr> addend = {}, std::optional<double> scale = {});
/// The same, but the result may be a view: with few rows, a large `rhs` is streamed as the left operand.
Expr multiply(Expr lhs, Expr rhs, std::optional<Expr> addend = {}, std::optional<double> scale = {});

}  // namespace roundoff
