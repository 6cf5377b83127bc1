#pragma once

#include <vector>

#include "judge/evidence.h"
#include "judge/reference.h"
#include "judge/scores.h"

namespace roundoff {

struct Element {
  int64_t index = -1;
  double actual = 0;
  double exact = 0;
  double allowance = 0;
  double share = -1;  // of the allowance that it uses; infinite for a wrong NaN or infinity
};

/// What one pass over the whole output shows.
struct Survey {
  Totals totals;
  std::vector<Score> scores;
  Element worst;
  std::vector<Range> doubted;  // tiles with an element beyond its allowance, worst first
  int64_t wrong_non_finite = 0;
  int64_t unjudged = 0;  // elements whose allowance is infinite
  bool in_float = false;
  std::vector<Range> wrong;  // runs of elements that are well beyond their allowance
  bool all_wrong_known = true;
  std::vector<Pair> pairs;  // of a few thousand evenly spread elements

  /// Up to `count` of the wrong elements, evenly spread.
  Shape some_wrong(int64_t count) const;

  /// Whether a statistical test objects, even with its limit so many times wider.
  bool objects(double factor = 1) const;
};

Survey survey(const Reference& reference, const Strided& actual);

}  // namespace roundoff
