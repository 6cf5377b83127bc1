#include "cases/sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "roundoff/error.h"

namespace roundoff::cases {
namespace {

constexpr int64_t kUnknown = -1;
constexpr int64_t kLargestNumber = int64_t{1} << 40;

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool valid = error == std::errc() && end == text.data() + text.size() && number <= kLargestNumber;
  return valid ? std::optional(number) : std::nullopt;
}

bool is_name(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c > 0x7F; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, is_letter);
}

/// Finds the extent's name, if exactly one is still unknown.
bool solve_one(const Extent& extent, int64_t size, Shape& sizes) {
  const auto is_unknown = [&](size_t name) { return sizes[name] == kUnknown; };
  if (std::ranges::count_if(extent.names, is_unknown) != 1) return false;
  Shape known{extent.times};
  for (const size_t name : extent.names) known.push_back(is_unknown(name) ? 1 : sizes[name]);
  if (element_count(known) == 0) return false;
  sizes[*std::ranges::find_if(extent.names, is_unknown)] =
      element_count({std::max<int64_t>(size - extent.plus, 0), extent.over}) / element_count(known);
  return true;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; (begin = text.find_first_not_of(separators, begin)) != std::string_view::npos;) {
    parts.push_back(text.substr(begin, text.find_first_of(separators, begin) - begin));
    begin += parts.back().size();
  }
  return parts;
}

std::optional<int64_t> Extent::at(const Shape& sizes) const {
  int64_t product = times;
  for (const size_t name : names) product = element_count({product, sizes[name]});
  const int64_t size = product / over + plus;
  return product % over == 0 && size >= 0 ? std::optional(size) : std::nullopt;
}

Extent parse_extent(std::string_view text, std::vector<std::string>& names) {
  Extent extent;
  char operation = '*';
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find_first_of("*/+-", begin), text.size());
    const std::string_view term = text.substr(begin, end - begin);
    const std::optional<int64_t> number = whole_number(term);
    const bool is_factor = extent.plus == 0 && operation == '*';
    if (is_factor && is_name(term)) {
      extent.names.push_back(static_cast<size_t>(std::ranges::find(names, term) - names.begin()));
      if (extent.names.back() == names.size()) names.emplace_back(term);
    } else if (is_factor && number) {
      extent.times = element_count({extent.times, *number});
    } else if (extent.plus == 0 && operation == '/' && number > 0) {
      extent.over = element_count({extent.over, *number});
    } else if (number && (operation == '+' || operation == '-')) {
      extent.plus += operation == '+' ? *number : -*number;
    } else {
      throw Error(
          fmt::format("cannot read the size '{}': expected one like k, 3, 2*d, h*d, k/64 or n+1", text));
    }
    operation = end < text.size() ? text[end] : '\0';
    begin = end + 1;
  }
  return extent;
}

Extents parse_extents(std::string_view text, const Shape& example, std::vector<std::string>& names) {
  std::vector<std::string_view> words = split(text, " ,");
  if (const auto dots = std::ranges::find(words, "...");
      dots != words.end() && words.size() <= example.size() + 1) {
    const size_t missing = example.size() + 1 - words.size();
    words.insert(words.erase(dots), missing, "_");
  }
  if (words.size() != example.size()) {
    throw Error(fmt::format("the shape '{}' names {} axes, but its example is {}", text, words.size(),
                            to_string(example)));
  }
  Extents extents = fixed_extents(example);
  for (size_t axis = 0; axis < words.size(); ++axis) {
    if (words[axis] != "_") extents[axis] = parse_extent(words[axis], names);
  }
  return extents;
}

Extents fixed_extents(const Shape& shape) {
  Extents extents;
  for (const int64_t size : shape) extents.push_back({.times = size});
  return extents;
}

std::optional<Shape> shape_at(const Extents& extents, const Shape& sizes) {
  Shape shape;
  for (const Extent& extent : extents) {
    const std::optional<int64_t> size = extent.at(sizes);
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

Shape solve_sizes(const std::vector<Extents>& extents, const std::vector<Shape>& shapes,
                  const std::vector<std::string>& names) {
  Shape sizes(names.size(), kUnknown);
  for (bool progress = true; std::exchange(progress, false);) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      for (size_t axis = 0; axis < shapes[i].size(); ++axis)
        progress |= solve_one(extents[i][axis], shapes[i][axis], sizes);
    }
  }
  std::string solution;
  for (size_t name = 0; name < names.size(); ++name) {
    if (sizes[name] == kUnknown)
      throw Error(fmt::format("the examples do not show the size '{}'", names[name]));
    solution += fmt::format(" {}={}", names[name], sizes[name]);
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shape_at(extents[i], sizes) == shapes[i]) continue;
    throw Error(fmt::format("example {} is {}, which does not fit its entry in shapes{}{}", i,
                            to_string(shapes[i]), solution.empty() ? "" : " with", solution));
  }
  return sizes;
}

}  // namespace roundoff::cases
