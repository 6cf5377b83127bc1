#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "roundoff/precision.h"
#include "roundoff/tensor.h"

namespace roundoff {

enum class Kind : uint8_t { rounding, imprecise, bug };

std::string_view name(Kind kind);

/// The element that uses the largest share of its allowance.
struct WorstElement {
  Shape index;
  double actual = 0;
  double exact = 0;
  double allowance = 0;  // the largest error that a right kernel may have here
  double ulp = 0;        // of the output's dtype at this element; 1 for integers
};

/// A second implementation's output, beside the kernel's. Distances are largest absolute differences.
struct BaselineComparison {
  Kind kind = Kind::rounding;  // the baseline's own verdict
  double kernel_to_exact = 0;
  double baseline_to_exact = 0;
  double kernel_to_baseline = 0;
  bool drift_envelope_passes = false;  // the answer of PyTorch's proposed rule; it decides nothing here
};

/// What people gather by hand to argue rounding against bug, from evenly spread finite elements.
struct Evidence {
  static constexpr std::array<int, 6> kUlps{0, 1, 2, 4, 16, 256};

  int64_t examined = 0;
  /// Elements by their distance from the rounded exact value: up to each of kUlps, and beyond.
  std::array<int64_t, kUlps.size() + 1> histogram = {};
  int64_t too_high = 0;
  int64_t too_low = 0;
  double bias_ulps = 0;  // sum of signed errors over sum of ulps
  double exact_mean = 0;
  double actual_mean = 0;
  double exact_spread = 0;  // standard deviation
  double actual_spread = 0;
};

/// With several outputs, the verdict is that of the worst.
struct Verdict {
  Kind kind = Kind::rounding;
  bool passed = true;
  bool weak = false;     // an all-zero output would have passed too
  std::string reason;    // why, in a sentence
  std::string cause;     // the lower precision or the one change that reproduces the output, if one does
  std::string location;  // the part of the output to which the wrong elements keep, if they do
  std::optional<Precision> accepted_by;  // for `imprecise`: the precision to declare
  Precision precision = Precision::standard;

  int output = 0;
  int output_count = 1;
  DType dtype = DType::float32;
  Shape shape;

  double mismatched = 0;           // share of elements that are not the exact value rounded to nearest
  double max_error = 0;            // largest absolute error
  double mean_error_ulps = 0;      // sum of errors over sum of ulps
  double mean_allowance_ulps = 0;  // the same for the allowance
  std::optional<WorstElement> worst;
  Evidence evidence;

  double visible_error = 0;  // a typical element that is off by more than this is seen
  double visible_gain = 0;   // so is a relative error of this size in the whole output

  std::optional<BaselineComparison> baseline;

  explicit operator bool() const { return passed; }
  /// The verdict in about ten lines.
  std::string explain() const;
};

std::ostream& operator<<(std::ostream& stream, const Verdict& verdict);

}  // namespace roundoff
