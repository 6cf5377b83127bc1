#include "graph/functions.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace roundoff {
namespace {

using enum Behaviour;

int64_t bits(double x) { return std::abs(x) < 0x1p63 ? static_cast<int64_t>(x) : 0; }
int shift_count(double x) { return std::abs(x) < 64 ? static_cast<int>(x) : 64; }
double number(int64_t x) { return static_cast<double>(x); }
double truth(bool x) { return x ? 1 : 0; }

double remainder_like_divisor(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes a global
}

// A function's ulps are the largest that CUDA's and Metal's precise functions are specified to have, up to 4:
// an element may be off by twice that. The absolute parts are for approximations that hold an absolute
// error only, such as MLX's erf, which is off by 5e-7, or 8 unit roundoffs.
constexpr FunctionError kOrdinary{.ulps = 4};
constexpr FunctionError kExponential{.ulps = 4, .argument_roundings = 2};
constexpr FunctionError kBounded{.ulps = 4, .absolute = 8};
constexpr FunctionError kPeriodic{.ulps = 4, .absolute = 2};
// 1 / (1 + exp(-x)) rounds twice on the way, each time at worst 1.35 times a mean rounding.
constexpr FunctionError kSigmoid{.ulps = 4, .absolute = 2, .argument_roundings = 2, .steps = 3};
// 2 * sigmoid(2x) - 1 rounds exp, the sum and the quotient, all near 1 or 2.
constexpr FunctionError kTanh{.ulps = 4, .absolute = 4, .steps_near_one = 3};
// Metal's fast exp is within 3 + 2|x| ulps, its sin within 2^-13 and its log within 2^-21; CUDA's fast tanh
// is within 2^-11. A third of 2|x| ulps has the variance of 10 roundings of the argument.
// The hyperbolic functions may be taken by their formulas, through exp or log.
constexpr FunctionError kFastExp{.argument_roundings = 10};
constexpr FunctionError kFastExpm1{.absolute = 6, .argument_roundings = 10};  // exp(x) - 1, with 3 ulps of 1
constexpr FunctionError kFastLog{.absolute = 0x1p3};
constexpr FunctionError kFastSin{.absolute = 0x1p11};
constexpr FunctionError kFastTanh{.ulps = 0x1p12};

// The macro keeps each function to one line. a, b and c are the operands.
#define ROW(name, arity, behaviour, formula, ...)                                                         \
  FunctionInfo {                                                                                          \
    Function::name, #name, arity, behaviour,                                                              \
        [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { return formula; }, \
        __VA_ARGS__                                                                                       \
  }

constexpr std::array kFunctions{
    ROW(copy, 1, smooth, a),
    ROW(add, 2, smooth, a + b),
    ROW(sub, 2, smooth, a - b),
    ROW(mul, 2, smooth, (a * b)),
    ROW(div, 2, smooth, a / b, {.ulps = 1, .steps = 1}, {.ulps = 1.5}),  // the step is 1 / b
    ROW(square, 1, smooth, (a * a)),
    ROW(neg, 1, selecting, -a),
    ROW(abs, 1, selecting, std::abs(a)),
    ROW(maximum, 2, selecting, a > b || std::isnan(a) ? a : b),
    ROW(minimum, 2, selecting, a < b || std::isnan(a) ? a : b),
    ROW(where, 3, selecting, a > 0.5 ? b : c),
    ROW(exp, 1, smooth, std::exp(a), kExponential, kFastExp),
    ROW(expm1, 1, smooth, std::expm1(a), kExponential, kFastExpm1),
    ROW(log, 1, smooth, std::log(a), kOrdinary, kFastLog),
    ROW(log1p, 1, smooth, std::log1p(a), kOrdinary, kFastLog),
    ROW(sqrt, 1, smooth, std::sqrt(a), {.ulps = 1}, {.ulps = 2}),
    ROW(rsqrt, 1, smooth, 1 / std::sqrt(a), {.ulps = 2, .steps = 1}),  // the step is sqrt
    ROW(sigmoid, 1, smooth, 1 / (1 + std::exp(-a)), kSigmoid, kFastExp),
    ROW(tanh, 1, smooth, std::tanh(a), kTanh, kFastTanh),
    ROW(erf, 1, smooth, std::erf(a), kBounded),
    ROW(sin, 1, smooth, std::sin(a), kPeriodic, kFastSin),
    ROW(cos, 1, smooth, std::cos(a), kPeriodic, kFastSin),
    ROW(exp2, 1, smooth, std::exp2(a), kExponential, kFastExp),
    ROW(log2, 1, smooth, std::log2(a), kOrdinary, kFastLog),
    ROW(log10, 1, smooth, std::log10(a), kOrdinary, kFastLog),
    ROW(tan, 1, smooth, std::tan(a), kOrdinary, kFastSin),
    ROW(asin, 1, smooth, std::asin(a), kOrdinary),
    ROW(acos, 1, smooth, std::acos(a), kOrdinary),
    ROW(atan, 1, smooth, std::atan(a), kOrdinary),
    ROW(sinh, 1, smooth, std::sinh(a), kExponential, kFastExpm1),
    ROW(cosh, 1, smooth, std::cosh(a), kExponential, kFastExp),
    ROW(asinh, 1, smooth, std::asinh(a), kOrdinary, kFastLog),
    ROW(acosh, 1, smooth, std::acosh(a), kOrdinary, kFastLog),
    ROW(atanh, 1, smooth, std::atanh(a), kOrdinary, kFastLog),
    ROW(erfc, 1, smooth, std::erfc(a), kBounded),
    ROW(lgamma, 1, smooth, log_gamma(a), kBounded),
    ROW(pow, 2, smooth, std::pow(a, b), kExponential, kFastExp),
    ROW(atan2, 2, smooth, std::atan2(a, b), kOrdinary),
    ROW(hypot, 2, smooth, std::hypot(a, b), kOrdinary),
    ROW(floor, 1, jumping, std::floor(a)),
    ROW(ceil, 1, jumping, std::ceil(a)),
    ROW(trunc, 1, jumping, std::trunc(a)),
    ROW(round, 1, jumping, std::nearbyint(a)),
    ROW(sign, 1, jumping, truth(a > 0) - truth(a < 0)),
    ROW(signbit, 1, jumping, truth(std::signbit(a))),
    ROW(copysign, 2, jumping, std::copysign(a, b)),
    ROW(fmod, 2, jumping, std::fmod(a, b)),
    ROW(remainder, 2, jumping, remainder_like_divisor(a, b)),
    ROW(floor_divide, 2, jumping, std::floor(a / b)),
    ROW(trunc_divide, 2, jumping, std::trunc(a / b)),
    ROW(eq, 2, jumping, truth(a == b)),
    ROW(ne, 2, jumping, truth(a != b)),
    ROW(lt, 2, jumping, truth(a < b)),
    ROW(le, 2, jumping, truth(a <= b)),
    ROW(isnan, 1, jumping, truth(std::isnan(a))),
    ROW(isinf, 1, jumping, truth(std::isinf(a))),
    ROW(bitwise_and, 2, jumping, number(bits(a) & bits(b))),
    ROW(bitwise_or, 2, jumping, number(bits(a) | bits(b))),
    ROW(bitwise_xor, 2, jumping, number(bits(a) ^ bits(b))),
    ROW(shift_left, 2, jumping, b < 0 ? 0 : std::ldexp(a, shift_count(b))),
    ROW(shift_right, 2, jumping, std::floor(std::ldexp(a, b < 0 ? -64 : -shift_count(b)))),
    ROW(convert, 1, jumping, a),
};

#undef ROW

static_assert(kFunctions.back().function == Function::convert &&
              std::ranges::is_sorted(kFunctions, {}, &FunctionInfo::function) &&
              kFunctions.size() == static_cast<size_t>(Function::convert) + 1);

}  // namespace

const FunctionInfo& info(Function function) { return kFunctions[static_cast<size_t>(function)]; }
std::span<const FunctionInfo> all_functions() { return kFunctions; }

}  // namespace roundoff
