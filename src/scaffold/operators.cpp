#include "scaffold/operators.h"

#include <fmt/format.h>

#include <algorithm>

#include "roundoff/error.h"

namespace roundoff::scaffold {
namespace {

constexpr Operator unary(std::string_view name, std::string_view formula,
                         std::string_view schema = "Tensor self") {
  return {name, "elementwise", schema, formula, "tensor(5, 19)"};
}

constexpr Operator of_positive(std::string_view name, std::string_view formula) {
  return {name, "elementwise", "Tensor self", formula, "tensor(5, 19).abs_()"};
}

constexpr Operator binary(std::string_view name, std::string_view formula,
                          std::string_view schema = "Tensor self, Tensor other") {
  return {name, "elementwise", schema, formula, "tensor(5, 19), tensor(19)"};
}

constexpr Operator reduction(std::string_view name, std::string_view formula) {
  return {name, "reduction", "Tensor self, int[1] dim=[], bool keepdim=False", formula,
          "tensor(3, 5, 19), [0, 2]"};
}

constexpr Operator softmax(std::string_view name, std::string_view formula) {
  return {name, "softmax", "Tensor self, int dim", formula, "tensor(3, 19, 5), 1"};
}

constexpr Operator norm(std::string_view name, std::string_view formula, std::string_view schema) {
  return {name, "norm", schema, formula, "tensor(5, 19), [19], tensor(19)"};
}

constexpr Operator product(std::string_view name, std::string_view schema, std::string_view example) {
  return {name, "matmul", schema, "", example};
}

constexpr std::string_view kScaled = "Tensor self, Tensor|Scalar other, *, Scalar alpha=1";
constexpr std::string_view kTensorOrNumber = "Tensor self, Tensor|Scalar other";

// The formulas use only functions that C++, OpenCL C, CUDA and Metal all have, and keep a NaN.
constexpr Operator kOperators[] = {
    unary("relu", "x < 0 ? 0 : x"),
    unary("leaky_relu", "x < 0 ? x * p->negative_slope : x", "Tensor self, Scalar negative_slope=0.01"),
    unary("gelu", "0.5f * x * (1 + erf(0.707106781f * x))", "Tensor self, *, str approximate='none'"),
    unary("silu", "x / (1 + exp(-x))"),
    unary("sigmoid", "1 / (1 + exp(-x))"),
    unary("tanh", "tanh(x)"),
    unary("exp", "exp(x)"),
    of_positive("log", "log(x)"),
    of_positive("sqrt", "sqrt(x)"),
    of_positive("rsqrt", "1 / sqrt(x)"),
    unary("reciprocal", "1 / x"),
    unary("sin", "sin(x)"),
    unary("cos", "cos(x)"),
    unary("abs", "fabs(x)"),
    unary("neg", "-x"),
    binary("add", "x + p->alpha * y", kScaled),
    binary("sub", "x - p->alpha * y", kScaled),
    binary("mul", "x * y", kTensorOrNumber),
    binary("div", "x / y", kTensorOrNumber),
    binary("maximum", "x > y || isnan(x) ? x : y"),
    binary("minimum", "x < y || isnan(x) ? x : y"),
    reduction("sum", "x + y"),
    reduction("mean", "x + y"),
    reduction("amax", "x > y || isnan(x) ? x : y"),
    reduction("amin", "x < y || isnan(x) ? x : y"),
    softmax("softmax", "exp(x - largest) / total"),
    softmax("log_softmax", "x - largest - log(total)"),
    norm("layer_norm", "(x - mean) * scale",
         "Tensor input, int[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05"),
    norm("rms_norm", "x * scale",
         "Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None"),
    product("mm", "Tensor self, Tensor mat2", "tensor(5, 19), tensor(19, 7)"),
    product("bmm", "Tensor self, Tensor mat2", "tensor(2, 5, 19), tensor(2, 19, 7)"),
    product("matmul", "Tensor self, Tensor other", "tensor(2, 1, 5, 19), tensor(3, 19, 7)"),
    product("linear", "Tensor input, Tensor weight, Tensor? bias=None",
            "tensor(2, 5, 19), tensor(7, 19), tensor(7)"),
};

}  // namespace

const Operator& find_operator(std::string_view name) {
  const auto* found = std::ranges::find(kOperators, name, &Operator::name);
  if (found != std::end(kOperators)) return *found;
  std::string names;
  for (const Operator& known : kOperators) names += fmt::format(" {}", known.name);
  throw Error(fmt::format("there is no template for '{}': give --like the nearest of{}", name, names));
}

std::string list_operators() {
  std::string text;
  std::string_view family;
  for (const Operator& op : kOperators) {
    if (op.family != family) text += fmt::format("\n  {:<12}", op.family);
    family = op.family;
    text += fmt::format(" {}", op.name);
  }
  return text.substr(1);
}

}  // namespace roundoff::scaffold
