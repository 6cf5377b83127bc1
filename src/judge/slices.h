#pragma once

#include <vector>

#include "model/buffer.h"
#include "roundoff/tensor.h"

namespace roundoff {

/// Sums of a quantity over each slice of a tensor: over each index of each axis, and over each line.
/// A line is a run of consecutive elements: the last axis, or as many of the last as fill a few vectors.
class Slices {
 public:
  struct Sums {
    int axis;      // -1 for the lines
    int64_t step;  // elements from one slice's start to the next
    std::vector<double> values;
  };

  /// Holds only what falls into `part`.
  Slices(const Shape& shape, Range part);

  template <class T>
  void add(int64_t begin, const T* values, int64_t count);
  void merge(const Slices& other);
  std::vector<Sums> sums() const;
  int64_t line() const { return line_; }
  /// Elements of memory that every part needs.
  int64_t overhead() const { return std::ssize(positions_); }

 private:
  const Shape* shape_;
  int64_t line_;
  int64_t first_line_;
  std::vector<float> lines_;
  std::vector<float> positions_;  // within a line; empty if lines are too long
};

}  // namespace roundoff
