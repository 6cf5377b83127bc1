#pragma once

#include <functional>
#include <string>
#include <vector>

namespace roundoff::report {

/// The old time over the new, with its 95% confidence interval.
struct Speedup {
  double median = 1;
  double low = 1;
  double high = 1;

  std::string to_string() const;
};

/// Timings of two kernels, taken in turns so that a busy machine slows both alike.
class Race {
 public:
  /// Each callable runs its kernel once, and gives the seconds. Several pairs combine in the geometric mean.
  void add(const std::function<double()>& old_time, const std::function<double()>& new_time);
  bool empty() const { return pairs_ == 0; }
  Speedup speedup() const;

 private:
  std::vector<double> log_ratios_;  // of each round, summed over the pairs
  int pairs_ = 0;
};

}  // namespace roundoff::report
