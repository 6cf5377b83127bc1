// Constants, type promotion and elementwise expressions.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "graph/expr.h"
#include "roundoff/error.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

/// Makes `x` fit for arithmetic in `dtype`. Widening changes no value, so it needs no node.
Expr operand_in(Expr x, DType dtype) {
  const bool is_constant = x.node().kind == Primitive::constant;
  return holds(dtype, x.dtype()) && !is_constant ? x : cast(x, dtype);
}

Expr append_map(Function function, const std::vector<Expr>& operands, DType dtype) {
  Node node{.kind = Primitive::map, .dtype = dtype, .shape = {}, .function = function};
  for (const Expr operand : operands) node.shape = broadcast_shapes(node.shape, operand.shape());
  for (const Expr operand : operands) node.operands.push_back(expand(operand, node.shape).id());
  return append(operands.front().program(), std::move(node));
}

bool is_whole(Expr x, int depth = 0) {
  constexpr int kDeepest = 8;
  const Node& node = x.node();
  if (!is_floating(node.dtype)) return true;
  if (node.kind == Primitive::constant) return node.number == std::trunc(node.number);
  if (node.kind == Primitive::map && node.function >= Function::floor && node.function <= Function::sign)
    return true;
  const bool keeps =
      node.kind == Primitive::view ||
      (node.kind == Primitive::map && node.function <= Function::where && node.function != Function::div);
  return keeps && depth < kDeepest &&
         std::ranges::all_of(node.operands, [&](int id) { return is_whole({x.program(), id}, depth + 1); });
}

}  // namespace

size_t Expr::axis(int64_t dim) const {
  const int64_t axes = std::max<int64_t>(rank(), 1);
  if (dim < -axes || dim >= axes) {
    throw Error(fmt::format("dim {} is out of range for shape {}: expected {} to {}", dim, to_string(shape()),
                            -axes, axes - 1));
  }
  return static_cast<size_t>(dim < 0 ? dim + axes : dim);
}

int64_t Expr::size(int64_t dim) const {
  const size_t index = axis(dim);
  return shape().empty() ? 1 : shape()[index];
}

Expr append(Program& program, Node node) {
  element_count(node.shape);
  if (std::ssize(node.shape) > kMaxRank) throw Error(fmt::format("a tensor has more than {} axes", kMaxRank));
  node.call = program.current_call;
  program.nodes.push_back(std::move(node));
  return {program, static_cast<int>(program.nodes.size()) - 1};
}

Expr constant(Program& program, double number, DType dtype, Shape shape) {
  // Rounding to 16 bits or more is the kernel's choice; any other conversion is part of the computation.
  if (!is_floating(dtype) || is_8_bit_float(dtype)) number = round_to(dtype, number);
  return append(program,
                {.kind = Primitive::constant, .dtype = dtype, .shape = std::move(shape), .number = number});
}

Expr scalar(Program& program, double number, DType category) {
  return append(
      program, {.kind = Primitive::constant, .dtype = category, .shape = {}, .number = number, .weak = true});
}

Expr like(Expr x, double number) {
  return scalar(x.program(), number,
                number == std::trunc(number) && std::isfinite(number) ? DType::int64 : DType::float32);
}

Expr iota(Program& program, int64_t count) {
  return append(program, {.kind = Primitive::iota, .dtype = DType::int64, .shape = {count}});
}

Expr table(Program& program, std::vector<double> numbers, DType dtype, Shape shape) {
  return append(program, {.kind = Primitive::table,
                          .dtype = dtype,
                          .shape = std::move(shape),
                          .numbers = std::make_shared<std::vector<double>>(std::move(numbers))});
}

Expr rounding_errors(Program& program, std::vector<double> sizes, DType dtype) {
  for (double& size : sizes) size *= std::numbers::pi / 3;  // so that no format holds it
  const Expr exact = table(program, sizes, dtype, {std::ssize(sizes)});
  const Expr error = table(program, sizes, dtype, exact.shape()) - exact;
  exact.node().unrounded = error.node().unrounded = true;
  return error;
}

Expr with_error(Expr x, Expr error) {
  const Expr sum = append_map(Function::add, {x, error}, x.dtype());
  sum.node().unrounded = true;
  return sum;
}

DType common_dtype(const std::vector<Expr>& operands) {
  // Tensors with axes outrank those without, which outrank numbers, unless the category rises.
  std::array<std::optional<DType>, 3> by_rank;
  for (const Expr operand : operands) {
    auto& dtype = by_rank[operand.node().weak ? 2 : operand.rank() == 0 ? 1 : 0];
    dtype = promote(dtype.value_or(operand.dtype()), operand.dtype());
  }
  DType result = DType::boolean;
  for (const auto& dtype : by_rank) {
    if (dtype && format(*dtype).category > format(result).category) result = *dtype;
  }
  return result;
}

Expr cast(Expr x, DType dtype) {
  const Node& node = x.node();
  if (node.dtype == dtype && !node.weak) return x;
  if (node.kind == Primitive::constant && (node.weak || !is_floating(node.dtype))) {
    return constant(x.program(), node.number, dtype, node.shape);
  }
  const bool rounds = is_floating(dtype) && !is_8_bit_float(dtype);
  // A conversion would take any error in a whole number for a step down.
  const bool keeps = holds(dtype, node.dtype) || (format(dtype).category == Category::integer && is_whole(x));
  return append_map(rounds || keeps ? Function::copy : Function::convert, {x}, dtype);
}

Expr floating(Expr x) { return is_floating(x.dtype()) ? x : cast(x, DType::float32); }

Expr map(Function function, const std::vector<Expr>& operands, std::optional<DType> result) {
  const DType common = common_dtype(operands);
  std::vector<Expr> converted;
  for (const Expr operand : operands) {
    // A comparison sees a number that is out of an integer tensor's range as it is.
    const bool as_is = result == DType::boolean && !is_floating(common);
    converted.push_back(as_is ? operand : operand_in(operand, common));
  }
  return append_map(function, converted, result.value_or(common));
}

Expr where(Expr condition, Expr yes, Expr no) {
  const DType common = common_dtype({yes, no});
  return append_map(Function::where,
                    {cast(condition, DType::boolean), operand_in(yes, common), operand_in(no, common)},
                    common);
}

Expr operator+(Expr a, Expr b) { return map(Function::add, {a, b}); }
Expr operator-(Expr a, Expr b) { return map(Function::sub, {a, b}); }
Expr operator-(Expr x) { return map(Function::neg, {x}); }
Expr operator<(Expr a, Expr b) { return map(Function::lt, {a, b}, DType::boolean); }

Expr operator*(Expr a, Expr b) {
  return a.id() == b.id() ? map(Function::square, {a}) : map(Function::mul, {a, b});
}

Expr operator/(Expr a, Expr b) {
  return map(Function::div, {is_floating(common_dtype({a, b})) ? a : floating(a), b});
}

Expr times_exactly(Expr x, double factor) {
  if (factor == 1) return x;
  if (x.program().rounds_counts && is_16_bit_float(x.dtype()) && factor >= format(x.dtype()).min_normal())
    factor = round_to(x.dtype(), factor);
  const Expr wide = constant(x.program(), factor, promote(x.dtype(), DType::float32));
  return append_map(Function::mul, {x, wide}, x.dtype());
}

}  // namespace roundoff
