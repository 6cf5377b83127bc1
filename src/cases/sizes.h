#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "roundoff/tensor.h"

namespace roundoff::cases {

/// The size of one axis: a product of named sizes and a number, over a number, plus a number.
struct Extent {
  /// Nothing if the division leaves a rest or the result is negative.
  std::optional<int64_t> at(const Shape& sizes) const;

  std::vector<size_t> names = {};  // positions in the list of named sizes
  int64_t times = 1;
  int64_t over = 1;
  int64_t plus = 0;
};

using Extents = std::vector<Extent>;

/// Such as "k", "3", "2*d", "h*d", "k/64" or "n+1". A name that is new is added to `names`.
Extent parse_extent(std::string_view text, std::vector<std::string>& names);
/// Extents separated by spaces or commas. "_" keeps one axis of `example` as it is, and "..." any number.
Extents parse_extents(std::string_view text, const Shape& example, std::vector<std::string>& names);
Extents fixed_extents(const Shape& shape);
std::optional<Shape> shape_at(const Extents& extents, const Shape& sizes);

/// The named sizes at which each list of extents gives its shape. Throws if there are none.
Shape solve_sizes(const std::vector<Extents>& extents, const std::vector<Shape>& shapes,
                  const std::vector<std::string>& names);

/// The parts of `text` between any of the `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " ");

}  // namespace roundoff::cases
