#pragma once

#include <vector>

#include "model/executor.h"

namespace roundoff {

/// One number for each element of a sample, and kSlack more.
using Column = std::vector<double>;

struct Exact {
  Column values;
  Column variances;
};

/// Some of an output's elements: all that the slower stages look at.
class Sample {
 public:
  Sample() = default;
  explicit Sample(std::vector<Range> ranges);

  /// Whole rows of the plan, evenly spread, with the first and the last: at most about `elements`, and at
  /// most `cost` operations, but at least `least_rows` rows.
  static Sample spread(const Plan& plan, int64_t elements, double cost, int64_t least_rows);

  /// All of the output, in parts that fit in memory.
  static std::vector<Sample> in_parts(const Plan& plan);

  /// The ends of its runs.
  Sample with_runs_up_to(int64_t elements) const;

  const std::vector<Range>& ranges() const { return ranges_; }
  int64_t count() const { return count_; }
  /// The position in the output of the sample's i-th element.
  int64_t element(int64_t i) const;
  Column column() const { return Column(static_cast<size_t>(count_ + kSlack)); }

  Column load(const Strided& tensor) const;
  template <class T>
  Exact evaluate(const Executor<T>& executor) const;

 private:
  std::vector<Range> ranges_;  // in order, and apart
  int64_t count_ = 0;
};

}  // namespace roundoff
