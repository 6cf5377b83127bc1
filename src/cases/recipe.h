#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cases/data.h"
#include "cases/placement.h"
#include "cases/sizes.h"
#include "cases/traits.h"

namespace roundoff::cases {

struct Operand {
  std::string name;
  DType dtype;
  Extents extents;
  Domain domain = {};
  std::optional<Tensor> example = {};
  Shape example_strides = {};
  bool is_written = false;  // the computation changes it
};

/// A computation, for any sizes and operands. `state` throws Error for those that it does not take.
struct Subject {
  std::vector<Operand> operands;
  std::vector<std::string> size_names;
  std::function<Statement(const Shape& sizes, const std::vector<Tensor>& operands)> state;
};

struct Choice {
  Data data = Data::usual;
  Arrangement arrangement = Arrangement::contiguous;

  bool operator==(const Choice&) const = default;
};

/// Two operands in one memory: `view` starts where `base` does.
struct Alias {
  size_t base;
  size_t view;
  Arrangement arrangement;

  bool operator==(const Alias&) const = default;
};

/// The kernel is first called with other values in one operand.
struct History {
  enum class Kind : uint8_t { other_tensor, same_tensor, two_swapped };
  Kind kind;
  size_t operand;

  bool operator==(const History&) const = default;
};

/// Everything that decides a trial's inputs.
struct Recipe {
  Shape sizes;
  std::vector<Choice> operands;
  uint64_t seed = 0;  // its remainder by kBands also picks the band
  std::optional<Arrangement> output =
      {};                 // of the buffers that the kernel is to write; none if it returns its own
  bool in_place = false;  // the first operand is the output's buffer
  std::optional<Alias> alias = {};
  std::optional<History> history = {};

  bool operator==(const Recipe&) const = default;
  bool has_data(bool (*is_such)(Data)) const;
};

/// What is special in it, in words.
std::string describe(const Recipe& recipe, const Subject& subject);

/// A trial's operands, contiguous, and the computation on them.
struct Drawn {
  std::vector<Tensor> operands;
  Statement statement;
  Traits traits;
};

/// Throws Error if the subject does not take such operands.
Drawn draw(const Subject& subject, const Recipe& recipe, const std::vector<double>& thresholds);
Shape shape_of(const Operand& operand, const Shape& sizes);
/// Only the example's own values are laid out as it is, because its elements may share a place.
Geometry geometry_of(const Operand& operand, const Shape& shape, Choice choice);
/// Whether two recipes differ only in where the values lie.
bool same_values(const Recipe& a, const Recipe& b);

}  // namespace roundoff::cases
