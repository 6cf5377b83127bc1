#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace roundoff {

struct Tolerance {
  double atol = 0;
  double rtol = 0;

  bool accepts(double actual, double expected) const {
    return actual == expected || (std::isnan(actual) && std::isnan(expected)) ||
           (std::isfinite(expected) && std::abs(actual - expected) <= atol + rtol * std::abs(expected));
  }
};

/// What a tolerance does in a comparison with the exact values.
struct Audit {
  Tolerance tolerance;
  double exposed = 0;  // share of the elements whose allowance is beyond it
  int right_kernels_tried = 0;
  int right_kernels_failing = 0;
  std::vector<std::string> faults_passing = {};  // among those that roundoff would find

  bool right_kernels_can_fail() const { return exposed > 0 || right_kernels_failing > 0; }
  std::string explain() const;
};

}  // namespace roundoff
