#pragma once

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

/// With several outputs, the verdict is that of the worst.
struct Verdict {
  Kind kind = Kind::rounding;
  bool passed = true;
  bool weak = false;   // an all-zero output would have passed too
  std::string reason;  // why, in a sentence
  std::string cause;   // the lower precision or the one change that reproduces the output, if one does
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

  double visible_error = 0;  // a typical element that is off by more than this is seen
  double visible_gain = 0;   // so is a relative error of this size in the whole output

  std::optional<BaselineComparison> baseline;

  explicit operator bool() const { return passed; }
  /// The verdict in about ten lines.
  std::string explain() const;
};

std::ostream& operator<<(std::ostream& stream, const Verdict& verdict);

}  // namespace roundoff
