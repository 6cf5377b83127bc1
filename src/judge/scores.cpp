#include "judge/scores.h"

#include <algorithm>
#include <cmath>

namespace roundoff {
namespace {

// Sums of two 16-bit values are ties half of the time, and then have 1.5 times the variance of a rounding.
constexpr double kVarianceMargin = 1.5;
// Chance fails a test of z^2 once in e^10 times; the replicas then get a second look.
constexpr double kSurprise = 10;

/// Laurent and Massart's bound on the largest of `slices` means of `count` squared normal deviates.
double mean_square_limit(double count, double slices) {
  const double t = (kSurprise + std::log(slices)) / count;
  return kVarianceMargin * (1 + 2 * std::sqrt(t) + 2 * t);
}

Score worst_slice(const Slices::Sums& z2, double elements, const Slices::Sums* counts) {
  Score worst{.test = Test::slice, .level = 0, .size = 0, .axis = z2.axis};
  const auto slices = static_cast<double>(z2.values.size());
  double count = elements / slices;
  double limit = mean_square_limit(count, slices) * count;
  for (size_t i = 0; i < z2.values.size(); ++i) {
    if (z2.values[i] == 0) continue;
    if (counts && counts->values[i] != count) {
      count = counts->values[i];
      limit = mean_square_limit(count, slices) * count;
    }
    if (z2.values[i] <= worst.level * limit) continue;
    const auto begin = static_cast<int64_t>(i) * z2.step;
    worst = {Test::slice,
             z2.values[i] / limit,
             std::sqrt(z2.values[i] / count),
             z2.axis,
             {begin, begin + z2.step}};
  }
  worst.level = std::sqrt(worst.level);
  return worst;
}

}  // namespace

double correlation_limit(double count) {
  // Beyond 2^15 elements the limit stays at 3% of sigma: the model is not exact to a finer degree than that.
  constexpr double kMostElements = 1 << 15;
  return 5 * std::sqrt(std::max(1.0, count / kMostElements));
}

std::vector<Score> scores_of(const Totals& totals, const Slices& z2,
                             const std::vector<Slices::Sums>* counts) {
  const double n = totals.count;
  const double limit = correlation_limit(n);
  const double w2 = std::max(totals.w2, 1e-300);
  std::vector<Score> scores{
      {Test::spread, std::sqrt(totals.z2 / n / mean_square_limit(n, 1)), std::sqrt(totals.z2 / n)},
      {Test::gain, totals.z_w / std::sqrt(w2) / limit, totals.z_w / w2},
      {Test::shrinkage, totals.z_sign / std::sqrt(n) / limit, totals.z_sign / n},
      {Test::bias, totals.z / std::sqrt(n) / limit, totals.z / n},
  };
  const std::vector<Slices::Sums> sums = z2.sums();
  for (size_t i = 0; i < sums.size(); ++i)
    scores.push_back(worst_slice(sums[i], n, counts ? &(*counts)[i] : nullptr));
  return scores;
}

}  // namespace roundoff
