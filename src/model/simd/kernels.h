#pragma once

// The loops that are compiled for each instruction set. T is float or double. Arrays have kSlack.

#include "graph/program.h"
#include "model/buffer.h"
#include "model/rules.h"

namespace roundoff {

template <class T>
struct MapKernels {
  /// A map node's value and, if `out` has room for it, its variance.
  void (*map)(const Node& node, const Rule& rule, const Tile<T>* operands, Tile<T> out, int64_t count);
  /// Adds the variance of rounding to `grid`.
  void (*add_rounding)(const Grid& grid, Tile<T> tile, int64_t count);
};

struct RowSum {
  double total = 0;
  double squares = 0;
  double variance = 0;  // the terms' own
  double terms = 0;     // those that are not zero: adding zero is exact
};

/// Rows up to this length are best taken side by side, one in each lane.
constexpr int64_t kShortRows = 16;

template <class T>
struct RowKernels {
  RowSum (*sum)(Tile<T> row, int64_t count);
  RowSum (*total_only)(Tile<T> row, int64_t count);
  /// The largest of sign * x; NaN if any is.
  T (*largest)(const T* row, int64_t count, T sign);
  /// The sum, the largest or the smallest of each row.
  void (*fold_short_rows)(Fold fold, const T* terms, int64_t length, T* out, int64_t rows);
  void (*softmax)(const Rule& rule, bool zero_if_masked, Tile<T> row, Tile<T> out, int64_t count);
};

/// How the right operand of a product is held.
enum class Packing : uint8_t {
  wide,     // as T
  float32,  // as float, under double arithmetic
  pairs,    // two bfloat16 terms in each float, in both operands
};

/// out[i][j] = sum over k of lhs[i][k] * rhs[offsets[k] + j], for up to one panel of columns.
template <class T>
struct Product {
  const T* lhs;
  int64_t lhs_pitch;
  const void* rhs;
  const int64_t* offsets;
  Packing packing;
  T* out;
  int64_t out_pitch;
  int64_t rows;
  int64_t terms;
  int64_t columns;
  int64_t next_panel = 0;                    // how far off it is, for prefetching
  bool adds = false;                         // start from what `out` holds
  bool squares_rhs = false;                  // for variances
  const Accumulator* accumulator = nullptr;  // for replicas: add in order, with real rounding
  Accumulator rhs_rounding = {};             // and round the right operand like this
};

/// Turns sums of products into a node's result. The variance of a sum is
/// first_weight * first + second_weight * second + error.of_total * sum^2.
template <class T>
struct ProductRow {
  const T* first;
  const T* second;
  T first_weight;
  T second_weight;
  SumError error;
  bool estimates = false;
  const T* sum = nullptr;
  std::optional<double> scale = {};
  Tile<T> addend = {};
};

struct RowWeights {
  double first = 0;
  double second = 0;
};

template <class T>
struct ProductKernels {
  int64_t panel;   // columns that `multiply` makes at once
  bool has_pairs;  // the processor multiplies bfloat16 pairs
  void (*multiply)(const Product<T>& product);
  void (*finish)(const ProductRow<T>& row, const Rule& rule, Tile<T> out, int64_t count);
  /// The sums of (variance + of_squares * value^2) * first, and of (variance + value^2) * second.
  RowWeights (*weigh)(Tile<T> row, T of_squares, const T* first, const T* second, int64_t count);
  /// Adds each element of a matrix, or its square, to `columns`, and writes the sum of each row.
  void (*profile)(const T* matrix, int64_t rows, int64_t width, bool squared, T* columns, T* row_sums);
  /// out = variance + factor * value^2.
  void (*spread)(Tile<T> row, T factor, T* out, int64_t count);
  /// Joins bfloat16 values in pairs: those of two rows, or neighbours if `odd` is null. Has no slack.
  void (*pair)(const T* even, const T* odd, T* out, int64_t pairs);
};

/// For replicas: goes on with a running sum that has `added` terms, and rounds it as a kernel would.
double add_in_order(double total, int64_t added, const double* terms, int64_t count, double scale,
                    const Accumulator& operands, const Accumulator& accumulator);

/// For replicas: x becomes round(x * scale) / scale. With `spare_exact`, values of the format stay.
void round_to_grid(double* x, int64_t count, const Grid& grid, double scale, bool spare_exact);

template <class T>
const MapKernels<T>& map_kernels();
template <class T>
const RowKernels<T>& row_kernels();
template <class T>
const ProductKernels<T>& product_kernels();

}  // namespace roundoff
