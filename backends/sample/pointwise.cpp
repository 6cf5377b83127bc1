#include <algorithm>
#include <cmath>
#include <numbers>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;

Results unary(C c, auto function) {
  Array y = c.tensor();
  for (float& x : y.values) x = function(x);
  return y;
}

Results binary(C c, auto function, std::string_view second = "other") {
  Array y = c.spread("self", c.shape());
  const Array other = c.spread(second, y.shape);
  for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = function(y.values[i], other.values[i]);
  return y;
}

Results ternary(C c, std::string_view first, std::string_view second, std::string_view third, auto function) {
  Array y = c.spread(first, c.shape());
  const Array b = c.spread(second, y.shape);
  const Array d = c.spread(third, y.shape);
  for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = function(y.values[i], b.values[i], d.values[i]);
  return y;
}

// Unlike fmax and fmin, these keep NaN.
float larger(float a, float b) { return a > b || std::isnan(a) ? a : b; }
float smaller(float a, float b) { return a < b || std::isnan(a) ? a : b; }
float clamped(float x, float low, float high) { return smaller(larger(x, low), high); }
float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
float softplus(float x) { return larger(x, 0) + std::log1p(std::exp(-std::abs(x))); }
float elu(float x, float alpha, float scale, float input_scale) {
  return x > 0 ? x * scale : std::expm1(x * input_scale) * alpha * scale;
}

Results add(C c) {
  const float alpha = c.fault == "alpha-ignored" ? 1 : c.real("alpha", c.state.alpha);
  if (c.fault == "pollute") c.state.alpha = alpha;
  if (c.op == "rsub") return binary(c, [&](float a, float b) { return b - alpha * a; });
  return binary(c, [factor = c.op == "sub" ? -alpha : alpha](float a, float b) { return a + factor * b; });
}

Results divide(C c) {
  if (c.has("rounding_mode")) throw Unsupported("div has no rounding modes");
  return binary(c, [](float a, float b) { return a / b; });
}

Results remainder(C c) {
  const bool like_divisor = c.op == "remainder" && c.fault != "remainder-is-fmod";
  return binary(c, [&](float a, float b) {
    const float rest = std::fmod(a, b);
    return like_divisor && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  });
}

Results clamp(C c) {
  Array y = c.spread("self", c.shape());
  for (const std::string_view limit : {"min", "max"}) {
    if (!c.has(limit)) continue;
    const Array limits = c.spread(limit, y.shape);
    std::ranges::transform(y.values, limits.values, y.values.begin(), limit == "min" ? larger : smaller);
  }
  return y;
}

Results gelu(C c) {
  if (c.text("approximate") != "tanh" && c.fault != "gelu-tanh-form")
    return unary(c, [](float x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); });
  return unary(c,
               [](float x) { return x / 2 * (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x))); });
}

Results thresholded_softplus(C c) {
  const float beta = c.real("beta", 1);
  const float threshold = c.fault == "softplus-overflows" ? INFINITY : c.real("threshold", 20);
  return unary(c, [&](float x) { return x * beta > threshold ? x : std::log1p(std::exp(x * beta)) / beta; });
}

Results exponential(C c) {
  if (c.fault == "short-log2e") return unary(c, [](float x) { return std::exp2(x * 1.4427F); });
  return unary(c, [](float x) { return std::exp(x); });
}

Results tanh(C c) {
  if (c.fault == "tanh-overflows")
    return unary(c, [](float x) { return std::expm1(2 * x) / (std::exp(2 * x) + 1); });
  return unary(c, [](float x) { return std::tanh(x); });
}

Results round(C c) {
  if (c.has("decimals")) throw Unsupported("round has no decimals");
  return unary(c, [away = c.fault == "halves-round-away"](float x) {
    return away ? std::round(x) : std::nearbyint(x);
  });
}

Results relu(C c) {
  return unary(c, [drops = c.fault == "relu-drops-nan"](float x) {
    return drops ? std::fmax(x, 0.0F) : larger(x, 0);
  });
}

}  // namespace

// Each keeps a kernel to one line.
#define UNARY(name, formula) {name, [](C c) { return unary(c, [&](float x) -> float { return formula; }); }}
#define BINARY(name, formula) \
  {name, [](C c) { return binary(c, [&](float a, float b) -> float { return formula; }); }}
#define LIBRARY(name) UNARY(#name, std::name(x))

Kernels pointwise_kernels() {
  return {
      // clang-format off
      LIBRARY(abs), LIBRARY(floor), LIBRARY(ceil), LIBRARY(trunc), LIBRARY(sqrt), LIBRARY(exp2), LIBRARY(expm1),
      LIBRARY(log), LIBRARY(log2), LIBRARY(log10), LIBRARY(log1p), LIBRARY(erf), LIBRARY(erfc), LIBRARY(sin),
      LIBRARY(cos), LIBRARY(tan), LIBRARY(asin), LIBRARY(acos), LIBRARY(atan), LIBRARY(sinh), LIBRARY(cosh),
      LIBRARY(asinh), LIBRARY(acosh), LIBRARY(atanh), LIBRARY(isnan), LIBRARY(isinf), LIBRARY(signbit),
      // clang-format on
      {"exp", exponential},
      {"tanh", tanh},
      {"round", round},
      UNARY("neg", -x),
      UNARY("square", (x * x)),
      UNARY("sign", (x > 0) - (x < 0)),
      UNARY("reciprocal", 1 / x),
      UNARY("rsqrt", 1 / std::sqrt(x)),
      UNARY("sigmoid", sigmoid(x)),
      UNARY("logical_not", x == 0),

      {"relu", relu},
      {"gelu", gelu},
      {"softplus", thresholded_softplus},
      UNARY("relu6", clamped(x, 0, 6)),
      UNARY("hardtanh", clamped(x, c.real("min_val", -1), c.real("max_val", 1))),
      UNARY("leaky_relu", x > 0 ? x : x * c.real("negative_slope", 0.01)),
      UNARY("elu", elu(x, c.real("alpha", 1), c.real("scale", 1), c.real("input_scale", 1))),
      UNARY("celu", elu(x, c.real("alpha", 1), 1, 1 / c.real("alpha", 1))),
      UNARY("selu", elu(x, 1.6732632424F, 1.0507009874F, 1)),
      UNARY("silu", (x * sigmoid(x))),
      UNARY("mish", (x * std::tanh(softplus(x)))),
      UNARY("log_sigmoid", -softplus(-x)),
      UNARY("hardsigmoid", clamped(x + 3, 0, 6) / 6),
      UNARY("hardswish", (x * clamped(x + 3, 0, 6) / 6)),

      {"add sub rsub", add},
      {"div true_divide", divide},
      {"fmod remainder", remainder},
      {"clamp clip clamp_min clamp_max", clamp},
      {"pow", [](C c) { return binary(c, [](float a, float b) { return std::pow(a, b); }, "exponent"); }},
      BINARY("mul", (a * b)),
      BINARY("maximum", larger(a, b)),
      BINARY("minimum", smaller(a, b)),
      BINARY("atan2", std::atan2(a, b)),
      BINARY("hypot", std::hypot(a, b)),
      BINARY("copysign", std::copysign(a, b)),
      BINARY("eq", a == b),
      BINARY("ne", a != b),
      BINARY("lt", a < b),
      BINARY("le", a <= b),
      BINARY("gt", a > b),
      BINARY("ge", a >= b),
      BINARY("logical_and", a != 0 && b != 0),
      BINARY("logical_or", a != 0 || b != 0),
      BINARY("logical_xor", (a != 0) != (b != 0)),

      {"where",
       [](C c) {
         return ternary(c, "condition", "self", "other",
                        [](float is, float a, float b) { return is != 0 ? a : b; });
       }},
      {"masked_fill",
       [](C c) {
         return ternary(c, "mask", "value", "self",
                        [](float is, float a, float b) { return is != 0 ? a : b; });
       }},
      {"addcmul addcdiv",
       [](C c) {
         return ternary(c, "self", "tensor1", "tensor2",
                        [value = c.real("value", 1), divides = c.op == "addcdiv"](float x, float a, float b) {
                          return x + value * (divides ? a / b : a * b);
                        });
       }},
  };
}

}  // namespace sample
