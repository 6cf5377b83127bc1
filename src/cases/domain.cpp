#include "cases/domain.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/formats.h"

namespace roundoff::cases {
namespace {

using Kind = Domain::Kind;
using Values = std::vector<double>;

// The mildest number that stands for minus infinity in common additive masks is -1e4, or -9984 in bfloat16.
constexpr double kMasksOut = -9000;

bool in_every_row(const Values& values, int64_t width, auto holds) {
  for (auto row = values.begin(); row != values.end(); row += width) {
    if (!holds(row, row + width)) return false;
  }
  return true;
}

bool is_mask(const Values& values, double low, double high) {
  const bool two_values = std::ranges::all_of(values, [&](double x) { return x == low || x == high; });
  return two_values && ((high == 1 && (low == 0 || low == -1)) || (high == 0 && low < kMasksOut));
}

void measure_usual_values(Values values, Domain& domain) {
  std::erase_if(values, [](double x) { return !(x > kMasksOut && std::isfinite(x)); });
  if (values.empty()) return;
  const auto count = static_cast<double>(values.size());
  domain.centre = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double x : values) squares += (x - domain.centre) * (x - domain.centre);
  const auto [low, high] = std::ranges::minmax(values);
  domain.spread = low < high ? std::sqrt(squares / count) : low != 0 ? std::abs(low) / 2 : 1;
}

}  // namespace

Domain domain_of(const TensorView& example) {
  if (example.dtype == DType::boolean) return {.kind = Kind::mask};
  Values values = values_of(example);
  const int64_t width = example.shape.empty() ? 1 : example.shape.back();
  std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, 0);
  if (values.empty()) return {.kind = is_floating(example.dtype) ? Kind::real : Kind::integer, .high = 0};

  const auto [low, high] = std::ranges::minmax(values);
  Domain domain{.low = low, .high = high};
  const auto is_sorted = [](auto first, auto last) {
    return std::is_sorted(first, last) && *first < last[-1];
  };
  const auto sums_to_one = [&](auto first, auto last) {
    return std::abs(std::accumulate(first, last, 0.0) - 1) <= 4 * ulp(example.dtype, 1);
  };
  if (is_floating(example.dtype) && low >= 0 && width > 1 && values.size() > 3 &&
      in_every_row(values, width, sums_to_one)) {
    domain.kind = Kind::distribution;
    domain.one_hot = is_mask(values, low, high);
  } else if (is_mask(values, low, high) && (is_floating(example.dtype) || low == 0)) {
    domain.kind = Kind::mask;
  } else if (is_floating(example.dtype)) {
    domain.sorted = in_every_row(values, width, is_sorted);
    measure_usual_values(std::move(values), domain);
  } else {
    domain.kind = Kind::integer;
    domain.sorted = width > 2 && in_every_row(values, width, is_sorted);
    domain.nonzero = low < 0 && std::ranges::count(values, 0.0) == 0;
  }
  return domain;
}

}  // namespace roundoff::cases
