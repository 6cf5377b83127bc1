#pragma once

#include <array>
#include <string>
#include <vector>

#include "roundoff/check.h"

namespace roundoff {

/// Where an output's errors lie, and how they compare with a right kernel's.
struct Picture {
  static constexpr int64_t kMostRows = 24;
  static constexpr int64_t kMostColumns = 48;
  using Histogram = std::array<double, Evidence::kUlps.size() + 1>;

  Shape shape;  // of the output
  /// The last axis runs along the columns, and all others along the rows.
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<double> cells;  // the largest error over its allowance, in each block of elements
  /// Shares of the elements, in the bins of Evidence::histogram.
  Histogram observed = {};
  Histogram predicted = {};
};

/// `actual` is the output that the verdict is about.
Picture picture_of(const Verdict& verdict, const TensorView& actual, const Graph& graph, const Views& inputs);
/// Each cell is a digit: 0 up to 1/8 of the allowance, and each further one twice as much, so 4 and more are
/// beyond it; 9 is a wrong infinity or NaN.
std::string to_json(const Picture& picture);

}  // namespace roundoff
