#include "judge/store.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tensor/formats.h"

namespace roundoff {

Store::Store(DType dtype, Precision precision) : dtype(dtype) {
  if (!is_floating(dtype)) return;
  const Format& f = format(dtype);
  grid = grid_of(dtype, precision);
  relative_ulp = 2 * f.unit_roundoff();
  least_ulp = f.min_normal() * relative_ulp;
  free_ulps = 0.5;
  if (grid.may_flush) {
    tiny = f.min_normal();
    tiny_variance = grid.least_variance;
  }
  if (dtype == DType::float64) {
    // The variances of values this small underflow, so little can be said of them.
    tiny_variance = std::numeric_limits<double>::min();
    tiny = std::sqrt(tiny_variance) / f.unit_roundoff();
  }
}

double Store::ulp(double exact, double actual) const {
  constexpr uint64_t kExponent = uint64_t{0x7FF} << 52;
  const double larger = std::max(std::abs(exact), std::isfinite(actual) ? std::abs(actual) : 0);
  return std::max(least_ulp,
                  std::bit_cast<double>(std::bit_cast<uint64_t>(larger) & kExponent) * relative_ulp);
}

double Store::allowance(double exact, double variance, double actual, double sigmas) const {
  if (std::isnan(variance)) return std::numeric_limits<double>::infinity();
  return free_ulps * ulp(exact, actual) + sigmas * std::sqrt(variance + added_variance(exact));
}

double Store::share(double exact, double variance, double actual, double sigmas) const {
  if (exact == actual) return 0;
  if (std::isfinite(exact) && std::isfinite(actual))
    return std::abs(actual - exact) / allowance(exact, variance, actual, sigmas);
  return accepts_non_finite(exact, variance, actual) ? 0 : std::numeric_limits<double>::infinity();
}

bool Store::accepts_non_finite(double exact, double variance, double actual) const {
  if (std::isnan(exact)) return std::isnan(actual);
  if (std::isfinite(exact) && !std::isfinite(variance)) return true;
  const double reach =
      std::isinf(exact) ? exact : exact + std::copysign(kSigmas * std::sqrt(variance), exact);
  const double stored = round_to(dtype, reach);
  return !std::isfinite(stored) && (stored == actual || (std::isnan(stored) && std::isnan(actual)));
}

}  // namespace roundoff
