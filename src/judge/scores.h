#pragma once

#include <vector>

#include "judge/slices.h"
#include "judge/tally.h"

namespace roundoff {

enum class Test : uint8_t {
  non_finite,  // NaN and infinity in the right places
  element,     // each element within its allowance
  spread,      // the mean of z^2
  slice,       // the same, in the worst slice along one axis
  bias,        // the correlation of z with 1
  shrinkage,   // with the sign of the exact value
  gain,        // with its size
};

/// One statistic of an output's errors.
struct Score {
  Test test;
  double level;  // signed for a correlation; independent errors stay within -1 and 1
  double size;   // what it measured: an rms of z, a mean of z, or a relative gain
  int axis = -1;
  Range first = {};  // the first elements of the worst slice

  bool is_correlation() const { return test >= Test::bias; }
};

/// Outputs of one shape get the same list of tests. `counts` is null if every element was tallied.
std::vector<Score> scores_of(const Totals& totals, const Slices& z2,
                             const std::vector<Slices::Sums>* counts = nullptr);

/// How many standard deviations a correlation over `count` independent elements may have.
double correlation_limit(double count);

}  // namespace roundoff
