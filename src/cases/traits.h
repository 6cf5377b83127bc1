#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "roundoff/check.h"

namespace roundoff::cases {

/// A computation on particular operands. Its inputs may include other tensors, such as a module's weights.
struct Statement {
  Graph graph;
  Views inputs;
  Precision precision = Precision::standard;
  std::shared_ptr<void> owner = {};  // of the inputs that are not operands
};

/// What a computation's primitives say about the inputs worth trying.
struct Traits {
  Traits(const Statement& statement, const std::vector<Tensor>& operands);

  struct OfOperand {
    std::optional<int64_t> axis_size;  // of the shortest axis that it indexes, or is a position on
    bool is_index = false;
    bool is_elementwise = true;  // each element bears only on the output at its own position
    bool is_score = false;       // it reaches a softmax or a maximum, and not through a product
  };

  std::vector<OfOperand> operands;
  std::vector<std::vector<size_t>>
      operands_of_input;  // none for a captured tensor; several if they are equal
  std::vector<double> constants;
  double work = 0;          // elements computed, with 16 multiply-adds counted as one
  double output_count = 0;  // of elements
  bool has_floating_outputs = true;
  bool computes = false;  // it does more than move elements
  bool sums = false;
  bool has_softmax = false;
  bool sorts = false;
  bool has_domain = false;            // some function in it is not defined for all reals
  bool overwrites = false;            // it scatters, and the last of two writes to one place would win
  bool may_multiply_by_zero = false;  // right kernels may weigh terms by 0 where it leaves them out
};

/// What becomes of a computation's intermediate results.
struct Breakdown {
  bool strains_float16 = false;  // one in float16 overflows, or comes so near that a part of it might
  bool undefined =
      false;  // finite operands give NaN, a value beyond float32, or scores that even float32 blurs
  bool blurs_scores = false;  // rounding a softmax's computed scores can change their weights by half or more
  bool starts_masked = false;  // a row of a softmax or a maximum starts with minus infinity
  bool all_masked = false;     // one has nothing else
};

Breakdown find_breakdown(const Statement& statement);

}  // namespace roundoff::cases
