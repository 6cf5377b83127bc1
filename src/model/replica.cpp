#include "model/replica.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "model/simd/kernels.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93U;
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93U;
  return x ^ (x >> 32);
}

uint64_t key(int number, int node, int purpose) {
  return mix((static_cast<uint64_t>(number + 1) << 48) ^ (static_cast<uint64_t>(node) << 8) ^
             static_cast<uint64_t>(purpose));
}

/// In [0, 1).
double uniform(uint64_t key) { return static_cast<double>(static_cast<int64_t>(mix(key) >> 11)) * 0x1p-53; }

/// Uniform, with mean 0 and variance 1.
double noise(uint64_t key) { return (2 * uniform(key) - 1) * std::numbers::sqrt3; }

}  // namespace

Replica::Replica(int number, const Conditions& conditions)
    : number_(number),
      truncates_(conditions.truncates),
      sum_scale_(number < kSumsOnTrueGrid ? 1 : std::exp2(uniform(key(number, 0, 255)) - 0.5)) {}

double Replica::scale(int step) const {
  return number_ < kOnTrueGrids && step == 0 ? 1 : std::exp2(uniform(key(number_, 0, step)) - 0.5);
}

bool Replica::rounds_narrowly(int node) const {
  return number_ == 0 || number_ >= kOnTrueGrids || (number_ > 1 && uniform(key(number_, node, 254)) < 0.5);
}

void Replica::round(int node, const Rule& rule, const Grid& grid, double* x, int64_t count, int step) const {
  if (grid.precision == 0 || number_ == kSumsOnly) return;
  const Grid& used = rounds_narrowly(node) ? grid : rule.working;
  round_to_grid(x, count, used, scale(step), step == 0);
  if (flushes()) flush_subnormals(used, x, count);
}

void Replica::store(const Grid& grid, double* x, int64_t count) const {
  // A grid of its own: a value that a last step has put on the replica's grid must still meet the store.
  round_to_grid(x, count, grid, number_ < kOnTrueGrids ? 1 : scale(253), true);
  if (flushes()) flush_subnormals(grid, x, count);
}

void Replica::approximate(int node, const Rule& rule, Function function, const double* x, double* y,
                          int64_t count) const {
  const FunctionError& error = info(function).error;
  if (rule.math.relative == 0 || number_ == kSumsOnly) return;
  // An approximation errs alike for similar arguments. So half of the variance is shared: by all arguments,
  // by those of one sign (a logarithm has it in its result), and by those within a quarter of a binade.
  const uint64_t seed = key(number_, node, 252);
  const std::array<double, 2> by_sign{noise(seed) + noise(seed + 1), noise(seed) + noise(seed + 2)};
  const bool exponential = function != Function::sigmoid && function != Function::pow;
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(y[i]) || !std::isfinite(x[i])) continue;
    const double relative = rule.math.relative + (exponential ? rule.math.argument * x[i] * x[i] : 0);
    const double deviation = std::sqrt((relative * y[i] * y[i] + rule.math.absolute) / 2);
    const auto bits = std::bit_cast<uint64_t>(x[i]);
    const double shared = (by_sign[std::signbit(x[i]) || y[i] < 0 ? 1 : 0] + noise(seed + 3 + (bits >> 50))) *
                          std::numbers::inv_sqrt3;
    y[i] += deviation * (shared + noise(seed ^ bits));
  }
  for (int step = 1; step <= error.steps && function != Function::div; ++step)
    round(node, rule, rule.step, y, count, step);
  for (int step = 1; step <= error.steps_near_one; ++step) {
    std::for_each(y, y + count, [](double& v) { v += 1; });
    round(node, rule, rule.step, y, count, step);
    std::for_each(y, y + count, [](double& v) { v -= 1; });
  }
}

double Replica::constant(int node, const Rule& rule, double number) const {
  const double error = constant_error(number, rounds_narrowly(node) ? rule.step : rule.working);
  return number + (number_ < kOnTrueGrids ? error : std::copysign(error, noise(key(number_, node, 251))));
}

double Replica::folded_constant(int node, const Rule& rule, double number) const {
  if (rule.step.precision == 0) return number;
  std::array<double, kSlack> held{number};
  round_to_grid(held.data(), 1, rounds_narrowly(node) ? rule.step : rule.working, scale(0), false);
  return held[0];
}

Accumulator Replica::accumulator(const Rule& rule) const {
  if (rule.sum_precision == 0) return {};
  if (rule.sum_precision < rule.working.precision) {
    return {rule.sum_precision, rule.sum_chunk != 0 ? rule.sum_chunk : int64_t{1} << (number_ / 2 % 3 * 2)};
  }
  if (rule.truncated_precision != 0 && truncates_.value_or(number_ / 2 % 2 == 0)) {
    return {rule.truncated_precision, rule.truncated_block, true};
  }
  return {rule.sum_precision};
}

Accumulator Replica::operand_rounding(const Rule& rule) const {
  if (rule.operand_precision == 0) return {};
  return {.precision = rule.operand_precision, .truncates = truncates_.value_or(number_ / 4 % 2 == 1)};
}

}  // namespace roundoff
