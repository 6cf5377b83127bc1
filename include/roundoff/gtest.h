#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <ostream>
#include <utility>

#include "roundoff/check.h"

namespace roundoff {

/// Matches a TensorView, a Tensor or Views whose verdict passes. Bad input, such as a wrong shape, throws.
class CorrectnessMatcher {
 public:
  using is_gtest_matcher = void;

  CorrectnessMatcher(std::function<Verdict(const Views&)> judge, bool allow_weak)
      : judge_(std::move(judge)), allow_weak_(allow_weak) {}

  bool MatchAndExplain(const Views& actual, std::ostream* explanation) const {
    const Verdict verdict = judge_(actual);
    const bool refused_as_weak = verdict.passed && verdict.weak && !allow_weak_;
    if (explanation != nullptr) {
      *explanation << "whose verdict is\n" << verdict.explain();
      if (refused_as_weak) *explanation << "\nA weak pass does not match without allow_weak.";
    }
    return verdict.passed && !refused_as_weak;
  }
  bool MatchAndExplain(const TensorView& actual, std::ostream* explanation) const {
    return MatchAndExplain(Views{actual}, explanation);
  }

  void DescribeTo(std::ostream* stream) const { *stream << "is correct up to rounding"; }
  void DescribeNegationTo(std::ostream* stream) const { *stream << "is not correct up to rounding"; }

 private:
  std::function<Verdict(const Views&)> judge_;
  bool allow_weak_;
};

/// EXPECT_THAT(actual, roundoff::IsCorrect(graph, {a, b}));
inline CorrectnessMatcher IsCorrect(const Graph& graph, const Views& inputs, const Options& options = {}) {
  return {[=](const Views& actual) { return check(actual, graph, inputs, options); }, options.allow_weak};
}

/// The Options that can still be chosen once an Expected is computed.
struct MatchOptions {
  Views baseline = {};
  bool allow_weak = false;
};

inline CorrectnessMatcher IsCorrect(const Expected& expected, const MatchOptions& options = {}) {
  return {[=](const Views& actual) { return expected.check(actual, options.baseline); }, options.allow_weak};
}

// Without these, GoogleTest prints a tensor as the bytes of its struct.
inline void PrintTo(const TensorView& view, std::ostream* stream) {
  *stream << name(view.dtype) << ' ' << to_string(view.shape);
}
inline void PrintTo(const Tensor& tensor, std::ostream* stream) { PrintTo(tensor.view(), stream); }

}  // namespace roundoff
