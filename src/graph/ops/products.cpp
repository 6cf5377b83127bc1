#include <fmt/format.h>

#include "graph/operators.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

Expr matmul(Expr a, Expr b) {
  if (a.rank() == 0 || b.rank() == 0) throw Error("expected operands with at least one axis");
  const Expr product = multiply(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  Shape shape = product.shape();
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return reshape(product, shape);
}

/// beta * addend + alpha * lhs @ rhs. With beta 0, even NaN in the addend is ignored.
Expr add_product(const Arguments& a, Expr addend, Expr lhs, Expr rhs) {
  const double alpha = a.number("alpha", 1);
  const double beta = a.number("beta", 1);
  return multiply(lhs, rhs, beta == 0 ? std::nullopt : std::optional(addend * beta),
                  alpha == 1 ? std::nullopt : std::optional(alpha));
}

Results addmv(const Arguments& a) {
  const Expr mat = ranked(a, "mat", 2);
  return reshape(add_product(a, unsqueeze(a.self(), -1), mat, unsqueeze(ranked(a, "vec", 1), 1)),
                 {mat.size(0)});
}

Results addbmm(const Arguments& a) {
  const Expr lhs = merge_last(ranked(a, "batch1", 3), {0, 2});
  return add_product(a, a.self(), lhs, transpose(merge_last(ranked(a, "batch2", 3), {0, 1}), 0, 1));
}

}  // namespace

Expr ranked(const Arguments& a, std::string_view name, int64_t rank) {
  const Expr x = a.tensor(name);
  if (x.rank() != rank) {
    throw Error(fmt::format("expected {} axes for '{}', got shape {}", rank, name, to_string(x.shape())));
  }
  return x;
}

Expr linear(Expr x, Expr weight, std::optional<Expr> bias) {
  if (weight.rank() == 1) return bias ? matmul(x, weight) + *bias : matmul(x, weight);
  if (x.rank() == 0 || weight.rank() != 2 || x.size(-1) != weight.size(1)) {
    throw Error(fmt::format("expected input [..., K] and weight [N, K], got {} and {}", to_string(x.shape()),
                            to_string(weight.shape())));
  }
  Shape shape = x.shape();
  shape.back() = weight.size(0);
  if (bias) bias = expand(*bias, shape);
  const int64_t rows = element_count(reduced_shape(x, {-1}, false));
  if (bias) bias = reshape(*bias, {rows, weight.size(0)});
  return reshape(multiply(reshape(x, {rows, x.size(-1)}), transpose(weight, 0, 1), bias), shape);
}

Operators product_operators() {
  using A = const Arguments&;
  return {
      {"matmul", "self other", [](A a) -> Results { return matmul(a.self(), a.tensor("other")); }},
      {"mm", "self mat2",
       [](A a) -> Results { return multiply(ranked(a, "self", 2), ranked(a, "mat2", 2)); }},
      {"bmm", "self mat2",
       [](A a) -> Results { return multiply(ranked(a, "self", 3), ranked(a, "mat2", 3)); }},
      {"mv", "self vec", [](A a) -> Results { return matmul(ranked(a, "self", 2), ranked(a, "vec", 1)); }},
      {"dot", "self tensor",
       [](A a) -> Results { return matmul(ranked(a, "self", 1), ranked(a, "tensor", 1)); }},
      {"addmm", "self mat1 mat2 beta alpha",
       [](A a) -> Results { return add_product(a, a.self(), ranked(a, "mat1", 2), ranked(a, "mat2", 2)); }},
      {"baddbmm", "self batch1 batch2 beta alpha",
       [](A a) -> Results {
         return add_product(a, a.self(), ranked(a, "batch1", 3), ranked(a, "batch2", 3));
       }},
      {"addbmm", "self batch1 batch2 beta alpha", addbmm},
      {"addmv", "self mat vec beta alpha", addmv},
      {"linear", "input weight bias",
       [](A a) -> Results {
         return linear(a.tensor("input"), a.tensor("weight"), a.optional_tensor("bias"));
       }},
  };
}

}  // namespace roundoff
