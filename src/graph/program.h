#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/functions.h"
#include "roundoff/tensor.h"

namespace roundoff {

/// The few things that the model knows. Whatever works along an axis works along the last.
enum class Primitive : uint8_t {
  source,    // the memory of input `index`; only views and gathers read it
  constant,  // `number` everywhere
  iota,      // 0, 1, 2, ...
  table,     // `numbers`
  view,      // operand 0 at `offset` + sum(position * `strides`), counted in its row-major elements
  gather,    // a view to whose offsets each further operand, an index, is added along one of `indexed`
  concat,
  scatter,  // operand 0, with operand 2 folded in at the positions in operand 1
  map,
  reduce,  // keeps the axis, with size 1
  scan,
  softmax,
  select,    // the first elements of a stable sort, or their positions
  contract,  // [..., M, K] times a view [..., K, N] whose leading axes may be 1, plus an optional operand 2
};

enum class Fold : uint8_t { assign, sum, product, max, min };

/// Row i of an attention matrix has only columns 0 to i.
enum class Causal : uint8_t { no, columns, terms };

/// What a node is to its operator, so that a change to it can be named.
enum class Role : uint8_t { none, mean, variance, normaliser };

/// Makes a contraction a convolution. The view is [..., channels, positions...], and K is (taps, channels).
struct Window {
  Shape kernel;
  Shape stride;
  Shape padding;  // before the first position; negative crops
  Shape dilation;
  Shape spread;  // the distance at which input positions are laid out, with zeros between
  Shape output;
};

struct IndexedAxis {
  int64_t size;
  int64_t stride;
};

struct Node {
  Primitive kind;
  DType dtype;  // the dtype that the result has in `fn`
  Shape shape;
  std::vector<int> operands = {};
  int call = -1;  // the operator that it came from
  Role role = Role::none;

  int index = 0;
  double number = 0;
  std::shared_ptr<const std::vector<double>> numbers = {};
  bool unrounded = false;  // it is no step of the kernel's, but a way to state an error
  bool weak = false;       // a constant that takes the dtype of the tensor it meets

  Shape strides = {};
  int64_t offset = 0;
  std::vector<IndexedAxis> indexed = {};

  Function function = Function::copy;
  Fold fold = Fold::sum;   // for a selection, max or min comes first
  bool positions = false;  // a selection gives positions, not values
  bool nan_first = false;  // even when the min comes first
  bool noiseless = false;  // whatever its own error, that cancels later, as a shift before exp does

  Causal causal = Causal::no;
  bool zero_if_masked = false;       // a softmax of nothing but -inf is 0, not NaN
  std::optional<double> scale = {};  // of a contraction; a kernel may apply it to an operand instead
  std::optional<Window> window = {};

  double parameter = 0;  // for a variance: its eps

  /// Whether it adds up the last axis of its first operand.
  bool sums() const {
    return kind == Primitive::contract || kind == Primitive::softmax ||
           (kind == Primitive::reduce && fold == Fold::sum);
  }
};

/// Nodes in an order in which each follows its operands.
struct Program {
  std::deque<Node> nodes;  // a deque, so that builders can keep references
  std::vector<int> outputs;
  int current_call = -1;
  bool rounds_counts = false;
};

}  // namespace roundoff
