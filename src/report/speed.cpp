#include "report/speed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace roundoff::report {
namespace {

// Whatever their distribution, the median lies between the 3rd and the 10th of 12 values with a chance of
// 1 - 2 * (1 + 12 + 66) / 4096, or 96%.
constexpr size_t kRounds = 12;
constexpr size_t kOutside = 2;

}  // namespace

std::string Speedup::to_string() const {
  return fmt::format("{:.3g}x ({:.3g} to {:.3g})", median, low, high);
}

void Race::add(const std::function<double()>& old_time, const std::function<double()>& new_time) {
  if (!(old_time() > 0 && new_time() > 0)) return;  // this warms both up; a worker need not report times
  log_ratios_.resize(kRounds);
  ++pairs_;
  const auto log_of = [](const std::function<double()>& time) { return std::log(std::max(time(), 1e-9)); };
  for (double& sum : log_ratios_) {
    // Each goes once first and once second.
    sum += log_of(old_time) / 2;
    sum -= log_of(new_time) / 2;
    sum -= log_of(new_time) / 2;
    sum += log_of(old_time) / 2;
  }
}

Speedup Race::speedup() const {
  if (empty()) return {};
  std::vector<double> ratios;
  for (const double sum : log_ratios_) ratios.push_back(std::exp(sum / pairs_));
  std::ranges::sort(ratios);
  return {std::sqrt(ratios[kRounds / 2 - 1] * ratios[kRounds / 2]), ratios[kOutside],
          ratios[kRounds - 1 - kOutside]};
}

}  // namespace roundoff::report
