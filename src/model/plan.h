#pragma once

#include <span>
#include <vector>

#include "graph/program.h"
#include "model/buffer.h"

namespace roundoff {

/// The evaluation of one node for one tile.
struct Step {
  int node;
  bool loads = false;              // it reads memory: an input, or a tensor kept from an earlier region
  std::vector<int> operands = {};  // earlier steps
  int64_t width = 0;               // elements for each of the region's rows
  bool deferred = false;  // it loads long rows for one product, which can read them a part at a time instead
  int slot = 0;           // its memory, which it may inherit from a finished step
};

/// Nodes that are evaluated together. Each is seen as [rows, width], and needs only the same row of the
/// others.
struct Region {
  int root = 0;
  bool folds =
      false;  // the root is a reduction of long rows, which takes in the last step's tiles one by one
  int64_t rows = 0;
  int64_t tile_rows = 1;
  double pass_cost = 0;  // of reading the right operands of its products once
  double row_cost = 0;   // in elementwise operations
  std::vector<Step> steps;
  std::vector<int64_t> slot_widths;

  int64_t width() const { return steps.back().width; }
  double cost() const { return row_cost * static_cast<double>(rows); }
  /// Of evaluating `elements` of the result, in `pieces` runs.
  double cost_of(int64_t elements, int64_t pieces) const {
    const double arithmetic = row_cost * static_cast<double>(elements) / static_cast<double>(width());
    return std::max(arithmetic, pass_cost * static_cast<double>(pieces));
  }
  int64_t tile_count() const { return (rows + tile_rows - 1) / tile_rows; }
  Range tile(int64_t index) const { return {index * tile_rows, std::min(rows, (index + 1) * tile_rows)}; }
};

/// The node whose result reaches the output with nothing but moves on the way.
int stored_node(const Program& program, int output);

/// How one non-empty output is computed. It depends on shapes and strides alone, and owns nothing.
struct Plan {
  Plan(const Program& program, int output, std::span<const TensorView> inputs);

  const Node& node(int id) const { return program.nodes[static_cast<size_t>(id)]; }
  const Region& last() const { return regions.back(); }

  const Program& program;
  std::span<const TensorView> inputs;
  int output;
  int stored = -1;              // the node whose rounding is the output's
  std::vector<Region> regions;  // each but the last has its root kept whole
  double earlier_cost = 0;      // of all but the last
  double packing_cost = 0;      // of the last region's right operands
  double cost = 0;
};

}  // namespace roundoff
