#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace roundoff {

/// The elementwise functions. Truth values are 0 and 1.
enum class Function : uint8_t {
  // clang-format off
  copy, add, sub, mul, div, square, neg, abs, maximum, minimum, where,  // arithmetic
  exp, expm1, log, log1p, sqrt, rsqrt, sigmoid, tanh, erf, sin, cos,
  exp2, log2, log10, tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh, erfc, lgamma, pow, atan2, hypot,
  floor, ceil, trunc, round, sign, signbit, copysign, fmod, remainder, floor_divide, trunc_divide,
  eq, ne, lt, le, isnan, isinf, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right,
  convert,  // to a float8, an integer or a bool: part of the computation, not a rounding
  // clang-format on
};

enum class Behaviour : uint8_t {
  selecting,  // its result needs no rounding
  smooth,
  jumping,  // a derivative does not describe it
};

/// How far a right implementation may be off, beyond rounding its result.
struct FunctionError {
  double ulps = 0;             // of the working precision, float32 or float64
  double absolute = 0;         // in unit roundoffs of the working precision
  int argument_roundings = 0;  // in the working precision, as when exp(x) is exp2(x * log2(e))
  int steps = 0;               // inner results that may be rounded to the node's dtype, like the result
  int steps_near_one = 0;      // the same for inner results near 1, from which 1 is then taken
};

struct FunctionInfo {
  Function function;
  std::string_view name;
  int arity;
  Behaviour behaviour;
  double (*value)(double a, double b, double c);
  FunctionError error = {};
  FunctionError fast_math = {};  // added under that precision

  /// Whether it is approximated, unlike arithmetic and square roots.
  bool is_transcendental() const { return error.ulps >= 2; }
};

const FunctionInfo& info(Function function);
std::span<const FunctionInfo> all_functions();

}  // namespace roundoff
