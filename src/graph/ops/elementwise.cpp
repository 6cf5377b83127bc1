#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

using F = Function;

/// The function that has the operator's name.
Function namesake(const Arguments& a) {
  return std::ranges::find(all_functions(), a.op(), &FunctionInfo::name)->function;
}

Expr truth(Expr x) { return cast(x, DType::boolean); }
Expr test(Function function, const std::vector<Expr>& operands) {
  return map(function, operands, DType::boolean);
}
Expr negation(Expr x) {
  return where(x, constant(x.program(), 0, DType::boolean), constant(x.program(), 1, DType::boolean));
}
Expr other(const Arguments& a) { return a.tensor("other"); }

/// Both operands, of which at least one is floating.
std::vector<Expr> floating_pair(const Arguments& a) {
  const bool already = is_floating(common_dtype({a.self(), other(a)}));
  return {already ? a.self() : floating(a.self()), other(a)};
}

Expr scaled(Expr x, const Arguments& a, std::string_view factor) {
  return a.number(factor, 1) == 1 ? x : x * a.tensor(factor);
}

Results whole_quotient(Expr x, Expr y, bool floor) {
  if (!is_floating(common_dtype({x, y}))) return map(floor ? F::floor_divide : F::trunc_divide, {x, y});
  return map(floor ? F::floor : F::trunc, {x / y});
}

Results divide(const Arguments& a) {
  const std::string_view mode = a.text("rounding_mode", "");
  if (mode.empty()) return a.self() / other(a);
  if (mode != "floor" && mode != "trunc") {
    throw Error(fmt::format("expected 'floor' or 'trunc' for 'rounding_mode', got '{}'", mode));
  }
  return whole_quotient(a.self(), other(a), mode == "floor");
}

Results power(const Arguments& a) {
  const Expr exponent = a.tensor("exponent");
  const Expr x = cast(a.self(), common_dtype({a.self(), exponent}));
  if (!a.is_tensor("exponent")) {
    // Kernels take these short cuts, whose steps may be rounded.
    const double n = a.number("exponent");
    if (n == 2) return x * x;
    if (n == 3) return x * x * x;
    if (n == 0.5) return map(F::sqrt, {x});
    if (n == -0.5) return map(F::rsqrt, {x});
    if (n == -1 && is_floating(x.dtype())) return like(x, 1) / x;
    if (n == -2 && is_floating(x.dtype())) return like(x, 1) / (x * x);
  }
  return map(F::pow, {x, exponent}, x.dtype());
}

Results clamp_between(const Arguments& a) {
  Expr x = a.self();
  if (a.has("min")) x = map(F::maximum, {x, a.tensor("min")});
  if (a.has("max")) x = map(F::minimum, {x, a.tensor("max")});
  return x;
}

Results round_decimals(const Arguments& a) {
  if (!is_floating(a.self().dtype())) return a.self();
  const double factor = std::pow(10, a.number("decimals", 0));
  return map(F::round, {a.self() * factor}) / factor;
}

Results replace_non_finite(const Arguments& a) {
  const Expr x = a.self();
  if (!is_floating(x.dtype())) return x;
  const Format& f = format(x.dtype());
  const Expr limit = where(x > 0, constant(a.program(), a.number("posinf", f.highest), x.dtype()),
                           constant(a.program(), a.number("neginf", f.lowest), x.dtype()));
  return where(test(F::isnan, {x}), like(x, a.number("nan", 0)), where(test(F::isinf, {x}), limit, x));
}

Results bitwise(const Arguments& a, Function function) {
  if (is_floating(common_dtype({a.self(), other(a)}))) throw Error("expected integer or bool operands");
  return map(function, {a.self(), other(a)});
}

}  // namespace

Operators elementwise_operators() {
  using A = const Arguments&;
  return {
      {"add", "self other alpha", [](A a) -> Results { return a.self() + scaled(other(a), a, "alpha"); }},
      {"sub", "self other alpha", [](A a) -> Results { return a.self() - scaled(other(a), a, "alpha"); }},
      {"rsub", "self other alpha", [](A a) -> Results { return other(a) - scaled(a.self(), a, "alpha"); }},
      {"mul", "self other", [](A a) -> Results { return a.self() * other(a); }},
      {"div true_divide", "self other rounding_mode", divide},
      {"floor_divide", "self other", [](A a) { return whole_quotient(a.self(), other(a), true); }},
      {"pow", "self exponent", power},
      {"square neg abs sign", "self", [](A a) -> Results { return map(namesake(a), {a.self()}); }},
      {"floor ceil trunc", "self", [](A a) -> Results { return map(namesake(a), {a.self()}); }},
      {"round", "self decimals", round_decimals},
      {"reciprocal", "self", [](A a) -> Results { return like(a.self(), 1) / floating(a.self()); }},
      {"exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sigmoid erf erfc lgamma "
       "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
       "self", [](A a) -> Results { return map(namesake(a), {floating(a.self())}); }},
      {"atan2 hypot copysign", "self other",
       [](A a) -> Results { return map(namesake(a), floating_pair(a)); }},
      {"maximum minimum fmod remainder", "self other",
       [](A a) -> Results { return map(namesake(a), {a.self(), other(a)}); }},
      {"fmax fmin", "self other",
       [](A a) -> Results {
         const Expr both = map(a.op() == "fmax" ? F::maximum : F::minimum, {a.self(), other(a)});
         return where(test(F::isnan, {a.self()}), other(a),
                      where(test(F::isnan, {other(a)}), a.self(), both));
       }},
      {"clamp clip clamp_min", "self min max", clamp_between},
      {"clamp_max", "self max", clamp_between},
      {"addcmul", "self tensor1 tensor2 value",
       [](A a) -> Results {
         return a.self() + scaled(a.tensor("tensor1"), a, "value") * a.tensor("tensor2");
       }},
      {"addcdiv", "self tensor1 tensor2 value",
       [](A a) -> Results {
         return a.self() + scaled(a.tensor("tensor1"), a, "value") / a.tensor("tensor2");
       }},
      {"nan_to_num", "self nan posinf neginf", replace_non_finite},

      {"eq ne lt le", "self other", [](A a) -> Results { return test(namesake(a), {a.self(), other(a)}); }},
      {"gt", "self other", [](A a) -> Results { return test(F::lt, {other(a), a.self()}); }},
      {"ge", "self other", [](A a) -> Results { return test(F::le, {other(a), a.self()}); }},
      {"isnan isinf signbit", "self", [](A a) -> Results { return test(namesake(a), {a.self()}); }},
      {"logical_not", "self", [](A a) -> Results { return negation(a.self()); }},
      {"logical_and", "self other",
       [](A a) -> Results { return map(F::minimum, {truth(a.self()), truth(other(a))}); }},
      {"logical_or", "self other",
       [](A a) -> Results { return map(F::maximum, {truth(a.self()), truth(other(a))}); }},
      {"logical_xor", "self other",
       [](A a) -> Results { return test(F::ne, {truth(a.self()), truth(other(a))}); }},
      {"bitwise_and bitwise_or bitwise_xor", "self other", [](A a) { return bitwise(a, namesake(a)); }},
      {"bitwise_left_shift __lshift__", "self other", [](A a) { return bitwise(a, F::shift_left); }},
      {"bitwise_right_shift __rshift__", "self other", [](A a) { return bitwise(a, F::shift_right); }},
      {"bitwise_not", "self",
       [](A a) -> Results {
         return a.self().dtype() == DType::boolean ? negation(a.self()) : -1 - a.self();
       }},
      {"where", "condition self other",
       [](A a) -> Results { return where(a.tensor("condition"), a.self(), other(a)); }},
      {"masked_fill", "self mask value",
       [](A a) -> Results {
         return where(a.tensor("mask"), cast(a.tensor("value"), a.self().dtype()), a.self());
       }},

      {"to _to_copy", "self dtype other",
       [](A a) -> Results {
         return cast(a.self(), a.dtype("dtype", a.tensor(a.has("other") ? "other" : "self").dtype()));
       }},
      {"type_as", "self other", [](A a) -> Results { return cast(a.self(), other(a).dtype()); }},
      {"copy", "self src",
       [](A a) -> Results { return expand(cast(a.tensor("src"), a.self().dtype()), a.self().shape()); }},
  };
}

}  // namespace roundoff
