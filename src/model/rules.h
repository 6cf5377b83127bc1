#pragma once

#include <bit>
#include <cmath>

#include "graph/program.h"
#include "roundoff/precision.h"

namespace roundoff {

/// An element may be off by this many standard deviations: chance exceeds it twice in 10^9.
constexpr double kSigmas = 6;

/// The rms relative error of a rounding, in unit roundoffs, for values spread evenly in the logarithm:
/// sqrt((1/3) * (3/4) / (2 ln 2)).
constexpr double kRounding = 0.425;

/// Truncation loses half an ulp in the mean: 1 / (2 ln 2) unit roundoffs of the value.
constexpr double kTruncationLoss = 0.72;

constexpr double square(double x) { return x * x; }
/// The unit roundoff, 2^-precision.
constexpr double unit(int precision) {
  return std::bit_cast<double>(static_cast<uint64_t>(1023 - precision) << 52);
}

/// Which intermediates become infinite beyond their dtype's range.
enum class Overflow : uint8_t { never, float32, elementwise, everywhere };

/// The kernel that is being imagined.
struct Conditions {
  Precision precision = Precision::standard;
  Overflow overflow = Overflow::never;
  // What a precision leaves open is pinned when the question is whether an output fits it.
  int64_t sum_chunk = 0;               // terms that a 16-bit running sum takes at once; 0 for any number
  std::optional<bool> truncates = {};  // TF32 operands, or sums on a tensor core
  bool wide_constants = false;         // under `fused`, constants stay in float32 too
};

/// A kernel that rounds nothing but its result, whose bits can therefore be told.
inline Conditions plainest(Precision declared) {
  return {.precision = declared | Precision::fused, .wide_constants = true};
}

/// A format that a value may be rounded to.
struct Grid {
  DType dtype = DType::float64;
  int precision = 0;          // 0 if there is no rounding
  double deviation = 0;       // of one rounding, as a share of the power of two below the value
  double relative = 0;        // the same as a share of the value, in the mean
  double least_variance = 0;  // of one rounding among the subnormals
  double min_normal = 0;
  bool may_flush = false;
};

Grid grid_of(DType dtype, Precision precision);
/// Zeroes the subnormals of the grid's format, if a kernel may.
void flush_subnormals(const Grid& grid, double* x, int64_t count);

/// A running sum is rounded, or truncated, to `precision` bits after every `chunk` terms.
struct Accumulator {
  int precision = 53;
  int64_t chunk = 1;
  bool truncates = false;
};

/// The variance of a sum's error is of_squares * Q + of_total * S^2, for total S and sum of squares Q.
struct SumError {
  double of_squares = 0;
  double of_total = 0;
  double least = 0;     // among the subnormals
  double of_start = 0;  // times the square of what the running sum starts from
};

/// Variances that a function adds: relative * y^2 + absolute + argument * (x * slope)^2.
struct OwnError {
  double relative = 0;
  double absolute = 0;
  double argument = 0;
};

/// What a right kernel may do at one node.
struct Rule {
  Grid result;         // how the result may be rounded
  Grid step;           // how values inside the node may be rounded
  Grid working;        // the arithmetic of the kernel: float32 or float64
  OwnError math;       // approximation error of a function
  OwnError own;        // that, and the roundings of its inner steps
  double highest = 0;  // results beyond this overflow; 0 if they never do

  int sum_precision = 0;          // bits of a running sum; 0 for an exact sum
  double sum_least_variance = 0;  // of one addition among the subnormals of a 16-bit sum
  int64_t sum_chunk = 0;          // terms that a 16-bit running sum takes at once, if that is known
  int truncated_precision = 0;    // the same on a tensor core, if one may be used
  int64_t truncated_block = 0;    // the terms that it adds at once
  int operand_precision = 0;      // bits that the operands of products keep; 0 for all
  double operand_variance = 0;    // relative, of each product
  double gain_variance = 0;       // relative, of the whole sum
  double inflation = 1;           // 2 where our own arithmetic is no finer than the kernel's

  bool noisy() const { return result.precision != 0 || own.relative != 0 || sum_precision != 0; }
  SumError sum_error(double terms) const;
};

inline SumError Rule::sum_error(double terms) const {
  if (sum_precision == 0) return {};
  // Adding in order, the k-th partial sum has a mean square of (kS/K)^2 + Qk(K - k)/K^2, whose sum over k is
  // K(S^2/3 + Q/6). Q/2 covers the sums that wander further than the mean. The last Q rounds the products.
  const double rounding = inflation * square(kRounding * unit(sum_precision));
  const double additions = sum_chunk != 0 ? std::ceil(terms / static_cast<double>(sum_chunk)) : terms;
  SumError error{.of_squares = rounding * (additions / 2 + (sum_chunk > 1 ? 0 : 1)) + operand_variance,
                 .of_total = rounding * additions * (1.0 / 3) + gain_variance,
                 .least = 2 * additions * sum_least_variance,
                 .of_start = rounding * additions};
  if (truncated_precision != 0) {
    // Each truncation shrinks the partial sum, which is S/2 in the mean and wanders by sqrt(Q/12) about that.
    const double shrinkage = terms / static_cast<double>(truncated_block) * unit(truncated_precision);
    error.of_total += square(shrinkage * kTruncationLoss / 2);
    error.of_squares += square(shrinkage) / 12;
  }
  return error;
}

/// `stored` says that the node's result is the output, whose rounding the judge accounts for.
/// `arithmetic` is the format that roundoff itself computes in.
Rule rule_for(const Program& program, const Node& node, const Conditions& conditions, bool stored,
              DType arithmetic);

/// How far rounding to the grid moves a constant.
double constant_error(double number, const Grid& grid);

}  // namespace roundoff
