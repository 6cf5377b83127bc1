#include "judge/evidence.h"

#include <algorithm>
#include <cmath>

namespace roundoff {

Evidence evidence_of(const Store& store, std::span<const Pair> pairs) {
  Evidence found;
  const auto finite = [](Pair pair) { return std::isfinite(pair.exact + pair.actual); };
  double ulps = 0;
  for (const auto [exact, actual] : pairs) {
    if (!finite({exact, actual})) continue;
    const double ulp = store.ulp(exact, 0);
    const double distance = std::abs(actual - exact) / ulp - 0.5;
    ++found.histogram[static_cast<size_t>(
        std::ranges::count_if(Evidence::kUlps, [=](int most) { return distance > most; }))];
    ++found.examined;
    if (distance > 0) ++(actual > exact ? found.too_high : found.too_low);
    found.exact_mean += exact;
    found.actual_mean += actual;
    found.bias_ulps += actual - exact;
    ulps += ulp;
  }
  if (found.examined == 0) return found;
  const auto count = static_cast<double>(found.examined);
  found.bias_ulps /= ulps;
  found.exact_mean /= count;
  found.actual_mean /= count;
  for (const Pair pair : pairs) {
    if (!finite(pair)) continue;
    found.exact_spread += (pair.exact - found.exact_mean) * (pair.exact - found.exact_mean);
    found.actual_spread += (pair.actual - found.actual_mean) * (pair.actual - found.actual_mean);
  }
  found.exact_spread = std::sqrt(found.exact_spread / count);
  found.actual_spread = std::sqrt(found.actual_spread / count);
  return found;
}

}  // namespace roundoff
