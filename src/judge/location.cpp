#include "judge/location.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/layout.h"

namespace roundoff {
namespace {

constexpr double kUnlikely = -9;  // the logarithm of a chance that is taken for a pattern: 10^-4
constexpr int64_t kWidestBorder = 4;

/// The indices along each axis that hold a wrong element.
std::vector<Shape> indices_of(std::span<const Range> wrong, const Shape& shape) {
  const Shape strides = contiguous_strides(shape);
  std::vector<Shape> all(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<bool> hit(static_cast<size_t>(shape[axis]));
    for (const Range run : wrong) {
      const int64_t first = run.begin / strides[axis];
      const int64_t last = std::min((run.end - 1) / strides[axis], first + shape[axis] - 1);
      for (int64_t i = first; i <= last; ++i) hit[static_cast<size_t>(i % shape[axis])] = true;
    }
    for (int64_t i = 0; i < shape[axis]; ++i) {
      if (hit[static_cast<size_t>(i)]) all[axis].push_back(i);
    }
  }
  return all;
}

/// For a tail that starts at `first`: the smallest tile that leaves it over, if one does.
std::string after_tiles(int64_t first, int64_t size) {
  int64_t tile = 2;
  while (tile <= size - first) tile *= 2;
  return first % tile == 0 && size - first > 1 ? fmt::format(" (the tail after whole tiles of {})", tile)
                                               : "";
}

std::string describe_axis(const Shape& indices, const Shape& shape, size_t axis) {
  const int64_t size = shape[axis];
  const int64_t count = std::ssize(indices);
  const bool matrix = shape.size() > 1 && axis + 2 >= shape.size();
  const std::string one = shape.size() == 1          ? "element"
                          : !matrix                  ? "index"
                          : axis + 1 == shape.size() ? "column"
                                                     : "row";
  const std::string many = one == "index" ? "indices" : one + "s";
  const std::string of = one == "index" ? fmt::format(" of axis {}", axis) : "";
  const int64_t first = indices.front();
  const int64_t last = indices.back();
  if (last - first + 1 == count) {
    const std::string some = count == 1 ? one : fmt::format("{} {}", count, many);
    if (last == size - 1) return "the last " + some + of + after_tiles(first, size);
    if (first == 0) return "the first " + some + of;
    return (count == 1 ? fmt::format("{} {}", one, first) : fmt::format("{} {} to {}", many, first, last)) +
           of;
  }
  int64_t period = 0;
  for (const int64_t index : indices) period = std::gcd(period, index - first);
  if (count > 2 && period > 1 && count * period * 2 > size)
    return fmt::format("one {} in every {}{}, from {} on", one, period, of, first % period);
  int64_t head = 0;
  while (indices[static_cast<size_t>(head)] == head) ++head;
  if (head > 0 && indices[static_cast<size_t>(head)] == size - (count - head)) {
    return fmt::format("the border: the first {} and the last {} {}{}", head, count - head, many, of);
  }
  return count <= 4 ? fmt::format("{} {}{}", many, fmt::join(indices, ", "), of) : "";
}

/// The frame of the last two or three axes in which all wrong elements lie.
std::string describe_border(std::span<const Range> wrong, const Shape& shape, int64_t count) {
  for (size_t axes = 2; axes <= 3 && axes <= shape.size(); ++axes) {
    const std::span<const int64_t> sizes = std::span(shape).last(axes);
    int64_t width = 0;
    for (const Range run : wrong) {
      for (int64_t element = run.begin; element < run.end && width <= kWidestBorder; ++element) {
        int64_t depth = INT64_MAX;
        int64_t rest = element;
        for (size_t axis = axes; axis-- > 0; rest /= sizes[axis])
          depth = std::min({depth, rest % sizes[axis], sizes[axis] - 1 - rest % sizes[axis]});
        width = std::max(width, depth + 1);
      }
    }
    double inside = 1;
    for (const int64_t size : sizes)
      inside *= static_cast<double>(std::max<int64_t>(size - 2 * width, 0)) / static_cast<double>(size);
    if (width <= kWidestBorder && static_cast<double>(count) * std::log1p(-inside) < kUnlikely) {
      return fmt::format("only the border of the last {} axes, {} wide", axes, width);
    }
  }
  return "";
}

}  // namespace

std::string location_of(std::span<const Range> wrong, const Shape& shape) {
  int64_t count = 0;
  for (const Range run : wrong) count += run.size();
  const int64_t total = element_count(shape);
  if (count == 0 || count == total) return "";
  const int64_t first = wrong.front().begin;
  if (count == 1)
    return first == total - 1 ? "only the last element"
           : first == 0       ? "only the first element"
                              : "only element " + to_string(unravel(first, shape));
  if (wrong.size() == 1 && wrong[0].end == total && (count < shape.back() || count % shape.back() != 0)) {
    return fmt::format("only the last {} elements{}", count, after_tiles(first, total));
  }

  const std::vector<Shape> indices = indices_of(wrong, shape);
  std::vector<std::string> parts;
  size_t confined = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const double share = static_cast<double>(indices[axis].size()) / static_cast<double>(shape[axis]);
    const bool at_an_end =
        indices[axis].size() == 1 && (indices[axis][0] == 0 || indices[axis][0] == shape[axis] - 1);
    // Otherwise the first few wrong elements only say where to look.
    const auto free =
        static_cast<double>(at_an_end ? count : count - std::min<int64_t>(std::ssize(indices[axis]), 4));
    if (!(free * std::log(share) < kUnlikely)) continue;
    if (std::string part = describe_axis(indices[axis], shape, axis); !part.empty()) {
      parts.push_back(std::move(part));
      confined = axis;
    }
  }
  if (parts.empty()) return describe_border(wrong, shape, count);
  const bool columns =
      parts.size() == 1 && shape.size() > 1 && confined + 1 == shape.size() && parts[0].back() != ')';
  return fmt::format("only {}{}", fmt::join(parts, ", "),
                     columns && parts[0].starts_with("the ") ? " of each row" : "");
}

}  // namespace roundoff
