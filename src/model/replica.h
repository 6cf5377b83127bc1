#pragma once

#include <bit>
#include <cmath>

#include "model/rules.h"

namespace roundoff {

/// One imagined right kernel, with real rounding. Its grids are those of the formats, rescaled by one factor,
/// and its other errors are keyed on the value. So errors are correlated as a kernel's would be: equal values
/// round alike, and a row shares the error of its denominator. It depends on nothing but its number.
class Replica {
 public:
  static constexpr int kCount = 16;
  /// The first replicas keep the true grids, whose steps at powers of two cause biases of their own: the
  /// first rounds every step, the second none, and the others some.
  static constexpr int kOnTrueGrids = 4;

  /// Where terms lie on a lattice, as quantised ones do, its step may happen to suit the true grid so that
  /// all roundings of a sum lean one way. So two replicas sum on it: one from zero, and one from the addend.
  static constexpr int kSumsOnTrueGrid = 2;

  /// Not one of those: it rounds its running sums, on the true grid, and nothing else.
  static constexpr int kSumsOnly = -1;

  Replica(int number, const Conditions& conditions);

  /// Rounds a node's result. `step` 1 and up round values inside the node, each on a grid of its own.
  void round(int node, const Rule& rule, const Grid& grid, double* x, int64_t count, int step = 0) const;
  /// Rounds the output.
  void store(const Grid& grid, double* x, int64_t count) const;
  /// Gives y = f(x) the errors of an approximate function that is computed in steps.
  void approximate(int node, const Rule& rule, Function function, const double* x, double* y,
                   int64_t count) const;
  /// A constant as the kernel holds it.
  double constant(int node, const Rule& rule, double number) const;
  /// The scale of a product, into which the kernel may have folded other constants.
  double folded_constant(int node, const Rule& rule, double number) const;

  Accumulator accumulator(const Rule& rule) const;
  Accumulator operand_rounding(const Rule& rule) const;
  /// Sums have a factor of their own: on the true grid, all replicas add alike.
  double sum_scale() const { return sum_scale_; }
  bool starts_from_addend() const { return number_ % 2 == 1; }
  bool flushes() const { return number_ % 4 == 3; }

 private:
  bool rounds_narrowly(int node) const;
  double scale(int step) const;

  int number_;
  std::optional<bool> truncates_;
  double sum_scale_;
};

/// `x` with the precision of an accumulator.
inline double rounded(double x, const Accumulator& to) {
  const int shift = 53 - to.precision;
  if (shift == 0 || std::isnan(x)) return x;
  const auto bits = std::bit_cast<uint64_t>(x);
  const uint64_t to_even = (uint64_t{1} << (shift - 1)) - 1 + ((bits >> shift) & 1);
  return std::bit_cast<double>((bits + (to.truncates ? 0 : to_even)) >> shift << shift);
}

}  // namespace roundoff
