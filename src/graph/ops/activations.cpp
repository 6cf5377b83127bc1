// A right kernel may round each step of an activation, so each is written in its steps.

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

using F = Function;

Expr sigmoid(Expr x) { return map(F::sigmoid, {x}); }
Expr relu(Expr x) { return map(F::maximum, {x, like(x, 0)}); }
Expr negative_part(Expr x) { return map(F::minimum, {x, like(x, 0)}); }
Expr real_self(const Arguments& a) { return floating(a.self()); }

/// log(1 + exp(x)). Its error covers that of the form which does not overflow, relu(x) + softplus(-|x|).
Expr softplus(Expr x) {
  constexpr double kLinear = 36;  // beyond this it is x, in float64 too
  return map(F::maximum, {map(F::log1p, {map(F::exp, {map(F::minimum, {x, like(x, kLinear)})})}), x});
}

Expr elu(Expr x, double alpha, double scale, double input_scale) {
  // exp(x) - 1 is as common in kernels as expm1, and has the larger error.
  const Expr negative = (map(F::exp, {negative_part(x) * input_scale}) - 1) * alpha;
  // A kernel may round each of the two constants.
  return scale == 1 ? where(x > 0, x, negative) : where(x > 0, x, negative) * scale;
}

Results gelu(const Arguments& a) {
  const Expr x = real_self(a);
  const std::string_view form = a.text("approximate", "none");
  if (form == "none") return x * 0.5 * (map(F::erf, {x * (1 / std::numbers::sqrt2)}) + 1);
  if (form == "sigmoid") return x * sigmoid(x * 1.702);
  if (form != "tanh") {
    throw Error(fmt::format("expected 'none', 'tanh' or 'sigmoid' for 'approximate', got '{}'", form));
  }
  const Expr inner = x * (x * x * 0.044715 + 1) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (map(F::tanh, {inner}) + 1);
}

Results thresholded_softplus(const Arguments& a) {
  const Expr x = real_self(a);
  const double beta = a.number("beta", 1);
  const Expr scaled = x * beta;
  return where(scaled > a.number("threshold", 20), x, softplus(scaled) / beta);
}

Results glu(const Arguments& a) {
  const Expr x = real_self(a);
  const int64_t dim = a.integer("dim", -1);
  const int64_t half = x.size(dim) / 2;
  if (2 * half != x.size(dim))
    throw Error(fmt::format("expected an even size to halve, got {}", x.size(dim)));
  return slice(x, dim, 0, half) * sigmoid(slice(x, dim, half, half));
}

/// Both usual forms cancel, one for each sign of the logit. This has the roundings of each.
Results logistic_loss(const Arguments& a) {
  const Expr x = real_self(a);
  const Expr target = a.tensor("target");
  const auto positive = a.optional_tensor("pos_weight");
  Expr loss = (x - x * target) + (positive ? softplus(-x) * ((*positive - 1) * target + 1) : softplus(-x));
  // PyTorch rounds 1 - target before it multiplies. And where softplus is just its argument, the sum above
  // cancels exactly, although it has lost what the other form keeps.
  const Expr exact_rest = 1 - target;
  const Expr rest_error = (1 - target) - exact_rest;
  exact_rest.node().unrounded = rest_error.node().unrounded = true;
  const DType wide = promote(x.dtype(), DType::float32);
  const Expr relative = with_error(rest_error, reshape(rounding_errors(a.program(), {1}, wide), {}));
  loss = with_error(loss, clamp(x, format(x.dtype()).lowest, format(x.dtype()).highest) * relative);
  if (const auto weight = a.optional_tensor("weight")) loss = loss * *weight;
  const int64_t reduction = a.integer("reduction", 1);
  const Expr all = merge_last(loss, {});
  return cast(reduction == 0 ? loss : reshape(reduction == 1 ? mean(all) : reduce(all, Fold::sum), {}),
              target.dtype());
}

/// 1 / cosh(x)^2 is as common as 1 - y^2, and has twice the error of a math function even where y is small.
Results tanh_backward(const Arguments& a) {
  const Expr y = a.tensor("output");
  const Expr result = a.tensor("grad_output") * (1 - y * y);
  const Expr finite = clamp(result, format(result.dtype()).lowest, format(result.dtype()).highest);
  return with_error(
      result,
      map(F::mul,
          {finite, reshape(rounding_errors(a.program(), {8}, promote(y.dtype(), DType::float32)), {})},
          promote(y.dtype(), DType::float32)));
}

Results dropout(const Arguments& a) {
  if (a.flag("train", true) && a.number("p") != 0) {
    throw Error("dropout in training mode is random: call eval() on the module first");
  }
  return a.tensor("input");
}

}  // namespace

Expr clamp(Expr x, double low, double high) {
  return map(F::minimum, {map(F::maximum, {x, constant(x.program(), low, x.dtype())}),
                          constant(x.program(), high, x.dtype())});
}

Operators activation_operators() {
  using A = const Arguments&;
  return {
      {"relu", "self", [](A a) -> Results { return relu(a.self()); }},
      {"relu6", "self", [](A a) -> Results { return clamp(a.self(), 0, 6); }},
      {"hardtanh", "self min_val max_val",
       [](A a) -> Results { return clamp(a.self(), a.number("min_val", -1), a.number("max_val", 1)); }},
      {"leaky_relu", "self negative_slope",
       [](A a) -> Results {
         return where(a.self() > 0, a.self(), real_self(a) * a.number("negative_slope", 0.01));
       }},
      {"_prelu_kernel", "self weight",
       [](A a) -> Results { return where(a.self() > 0, a.self(), a.self() * a.tensor("weight")); }},
      {"elu", "self alpha scale input_scale",
       [](A a) -> Results {
         return elu(real_self(a), a.number("alpha", 1), a.number("scale", 1), a.number("input_scale", 1));
       }},
      {"celu", "self alpha",
       [](A a) -> Results { return elu(real_self(a), a.number("alpha", 1), 1, 1 / a.number("alpha", 1)); }},
      {"selu", "self",
       [](A a) -> Results { return elu(real_self(a), 1.6732632423543772, 1.0507009873554805, 1); }},
      {"gelu", "self approximate", gelu},
      {"silu", "self", [](A a) -> Results { return a.self() * sigmoid(real_self(a)); }},
      {"mish", "self", [](A a) -> Results { return a.self() * map(F::tanh, {softplus(real_self(a))}); }},
      {"softplus", "self beta threshold", thresholded_softplus},
      {"log_sigmoid", "self", [](A a) -> Results { return -softplus(-real_self(a)); }},
      {"hardsigmoid", "self", [](A a) -> Results { return clamp(real_self(a) + 3, 0, 6) / 6; }},
      {"hardswish", "self", [](A a) -> Results { return a.self() * clamp(real_self(a) + 3, 0, 6) / 6; }},
      {"binary_cross_entropy_with_logits", "self target weight pos_weight reduction", logistic_loss},
      {"tanh_backward", "grad_output output", tanh_backward},
      {"glu", "self dim", glu},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", "input p train", dropout},
  };
}

}  // namespace roundoff
