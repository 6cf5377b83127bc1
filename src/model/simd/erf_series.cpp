#include "model/simd/erf_series.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace roundoff {
namespace {

template <class T>
ErfSeries<T> interpolate() {
  using Wide = long double;
  constexpr size_t kCount = ErfSeries<T>().size();
  std::array<Wide, kCount> nodes{};
  std::array<Wide, kCount> series{};
  for (size_t i = 0; i < kCount; ++i) {
    nodes[i] = std::cos(std::numbers::pi_v<Wide> * (static_cast<Wide>(i) + 0.5L) / kCount);
    const Wide x = kErfGain / (nodes[i] + kErfShift) - kErfPole;
    series[i] = std::erfc(x) * std::exp(x * x);
  }
  // Newton's divided differences, and then his form multiplied out.
  for (size_t order = 1; order < kCount; ++order) {
    for (size_t i = kCount - 1; i >= order; --i)
      series[i] = (series[i] - series[i - 1]) / (nodes[i] - nodes[i - order]);
  }
  for (size_t order = kCount - 1; order-- > 0;) {
    for (size_t i = order; i + 1 < kCount; ++i) series[i] -= nodes[order] * series[i + 1];
  }
  ErfSeries<T> rounded{};
  std::ranges::transform(series, rounded.begin(), [](Wide term) { return static_cast<T>(term); });
  return rounded;
}

}  // namespace

template <class T>
const ErfSeries<T>& erf_series() {
  static const ErfSeries<T> series = interpolate<T>();
  return series;
}

template const ErfSeries<float>& erf_series<float>();
template const ErfSeries<double>& erf_series<double>();

}  // namespace roundoff
