#pragma once

#include <span>
#include <string_view>

#include "cases/domain.h"

namespace roundoff::cases {

/// Kinds of data, each of which shows some faults that the others hide. On masks and integers each has the
/// nearest meaning: `zeros` is all off or the lowest integer, `rising` is left padding.
enum class Data : uint8_t {
  // clang-format off
  example, usual, centred, positive, negative,
  // Special
  integers, edges, outliers, sparse, zeros, zero_rows, constant, ties,
  halves, thresholds, band, rising, falling, uneven_rows, wide, small, tiny, minute,
  // Extremes
  broad, large, vast, large_mean, vast_mean, far_below, farthest_below,
  // Not finite
  nan, infinite, masked, masked_start, masked_rows,
  // clang-format on
};

std::string_view name(Data data);
std::string_view description(Data data);
inline bool is_special(Data data) { return data >= Data::integers; }
inline bool is_non_finite(Data data) { return data >= Data::nan; }
/// Minus infinity where it means "leave this out".
inline bool is_masking(Data data) { return data >= Data::masked; }

/// Data::band covers -12 to 12 in so many stretches.
constexpr int kBands = 16;

struct Draw {
  Data data;
  uint64_t seed;
  int band = 0;                             // from 0 to kBands - 1
  std::span<const double> thresholds = {};  // the computation's constants
};

/// Values within `domain`, which depend on nothing but the arguments.
Tensor generate(DType dtype, const Shape& shape, const Domain& domain, const Draw& draw);

}  // namespace roundoff::cases
