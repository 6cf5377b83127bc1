#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/expr.h"
#include "roundoff/graph.h"
#include "roundoff/precision.h"

namespace roundoff {

/// A call's arguments, as a builder reads them. One that is missing or of the wrong type is an Error.
class Arguments {
 public:
  /// `nodes` has the node of each of the graph's values.
  Arguments(const Call& call, Program& program, std::span<const int> nodes, Precision precision)
      : call_(call), program_(program), nodes_(nodes), precision_(precision) {}

  std::string_view op() const { return call_.op; }
  Program& program() const { return program_; }
  /// Some precisions are other formulas.
  Precision precision() const { return precision_; }

  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool is_tensor(std::string_view name) const;
  bool is_text(std::string_view name) const;
  /// A number counts as a tensor.
  Expr tensor(std::string_view name) const;
  std::optional<Expr> optional_tensor(std::string_view name) const;
  std::vector<Expr> tensors(std::string_view name) const;
  Expr self() const { return tensor("self"); }
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  /// Empty if missing. One integer counts as a list.
  Shape integers(std::string_view name) const;
  /// One for each of `count` axes; a single one stands for all.
  Shape per_axis(std::string_view name, int64_t count, std::optional<int64_t> fallback = {}) const;
  std::vector<double> numbers(std::string_view name) const;
  std::string_view text(std::string_view name, std::string_view fallback) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;

 private:
  const Argument* find(std::string_view name) const;
  [[noreturn]] void reject(std::string_view name, std::string_view expected) const;

  const Call& call_;
  Program& program_;
  std::span<const int> nodes_;
  Precision precision_;
};

struct Results : std::vector<Expr> {
  using std::vector<Expr>::vector;
  Results(Expr only) : std::vector<Expr>{only} {}  // NOLINT(google-explicit-constructor)
};

/// One builder serves all of an operator's ATen overloads, and tells them apart by their parameters.
struct Operator {
  std::string_view names;       // the name and its aliases, separated by spaces
  std::string_view parameters;  // in positional order, separated by spaces
  Results (*build)(const Arguments& a);
};

using Operators = std::vector<Operator>;

Operators elementwise_operators();
Operators activation_operators();
Operators creation_operators();
Operators view_operators();
Operators reduction_operators();
Operators product_operators();
Operators convolution_operators();
Operators norm_operators();
Operators attention_operators();
Operators indexing_operators();
Operators quantized_operators();
Operators pooling_operators();
Operators resampling_operators();
Operators sorting_operators();
Operators grid_sampling_operators();

// Pieces that several families use.

/// A tensor argument that must have `rank` axes.
Expr ranked(const Arguments& a, std::string_view name, int64_t rank);
/// The digit in the operator's name. `x` must have that many axes after its channels.
int64_t spatial_axes(const Arguments& a, Expr x);
Shape last_sizes(Expr x, int64_t count);
Expr log_softmax(Expr x);
/// The mean along the last axis, as a kernel that goes on to the variance may take it.
Expr running_mean(Expr x);
/// Along the last axis. The divisor is the count less `correction`.
Expr variance(Expr x, Expr average, double correction, Precision precision);
Expr linear(Expr x, Expr weight, std::optional<Expr> bias);
Expr clamp(Expr x, double low, double high);
/// The first `count` elements of the last axis, sorted so that the max or the min comes first.
Expr select_first(Expr x, int64_t count, Fold first, bool positions);
/// Windows along `dim`, with their taps on a new last axis.
Expr windows(Expr x, int64_t dim, int64_t size, int64_t step, int64_t dilation);
/// A view of the row-major elements of `x`.
Expr strided(Expr x, const Shape& shape, const Shape& strides, int64_t offset);
/// `x` with the axes in `dims` replaced by the indices' common shape, which is put at axis `at`.
Expr take(Expr x, const Shape& dims, const std::vector<Expr>& indices, int64_t at);
Expr gather(Expr x, int64_t dim, Expr index);
Expr index_select(Expr x, int64_t dim, Expr index);
Expr scatter(Expr x, Expr positions, Expr updates, Fold fold);
/// `positions` count along the last axis, and have the other axes of `x`.
Expr scatter_rows(Expr x, Expr positions, Expr updates, Fold fold);

}  // namespace roundoff
