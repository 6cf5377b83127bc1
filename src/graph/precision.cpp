#include "roundoff/precision.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "roundoff/error.h"

namespace roundoff {
namespace {

constexpr std::string_view kDefault = "default";
// In the order of Precision's bits.
constexpr std::array<std::string_view, 17> kNames{
    "fused",           "half-sums",         "tf32",          "fast-math",     "tensor-core",
    "hopper-fp8",      "one-pass-variance", "flush-float16", "rounded-steps", "tf32-sums",
    "factored-scales", "folded-batch-norm", "winograd",      "winograd-4",    "flash-backward",
    "rounded-counts",  "half-math"};

Precision parse_one(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
  name = name.substr(0, name.find_last_not_of(' ') + 1);
  if (name == kDefault) return Precision::standard;
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw Error(fmt::format("unknown precision '{}': expected {} or any of {}, joined by '+'", name, kDefault,
                            fmt::join(kNames, ", ")));
  }
  return static_cast<Precision>(1U << (found - kNames.begin()));
}

}  // namespace

Precision parse_precision(std::string_view names) {
  const size_t end = names.find_first_of("+,");
  Precision precision = parse_one(names.substr(0, end));
  for (size_t at = end; at != std::string_view::npos;) {
    const size_t next = names.find_first_of("+,", at + 1);
    precision = precision | parse_one(names.substr(at + 1, next - at - 1));
    at = next;
  }
  return precision;
}

std::string to_string(Precision precision) {
  std::vector<std::string_view> names;
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if (has(precision, static_cast<Precision>(1U << bit))) names.push_back(kNames[bit]);
  }
  return names.empty() ? std::string(kDefault) : fmt::format("{}", fmt::join(names, "+"));
}

}  // namespace roundoff
