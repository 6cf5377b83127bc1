#include "judge/regression.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace roundoff {
namespace {

constexpr double kNearTie = 0x1p-7;  // ulps: covers float32's error beside a 16-bit store

}  // namespace

Regression::Regression(const Store& store, const Column& exact, const Column& variances, const Column& actual,
                       int64_t count)
    : exact_(exact), actual_(actual), weights_(static_cast<size_t>(count)) {
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (!std::isfinite(exact[i] + variances[i] + actual[i])) continue;
    const double of_store = square(store.ulp(exact[i], 0)) / 12;
    weights_[i] = 1 / (variances[i] + of_store + store.added_variance(exact[i]));
    of_store_ += of_store * weights_[i];
    used_.push_back(i);
    half_ulps_.push_back(store.ulp(exact[i], actual[i]) * (0.5 + kNearTie));
  }
  exact_misfit_ = misfit(exact);
}

double Regression::dot(const Column& a, const Column& b) const {
  double sum = 0;
  for (const size_t i : used_) sum += std::isfinite(a[i] * b[i]) ? a[i] * weights_[i] * b[i] : 0;
  return sum;
}

double Regression::misfit(const Column& predicted) const {
  double sum = 0;
  for (const size_t i : used_) sum += square(actual_[i] - predicted[i]) * weights_[i];
  return sum;
}

double Regression::explained(const Column& predicted) const {
  return (exact_misfit_ - misfit(predicted)) / std::max(exact_misfit_ - of_store_, 0.05 * of_store_);
}

size_t Regression::mismatches(const Column& predicted) const {
  size_t count = 0;
  for (size_t k = 0; k < used_.size(); ++k)
    count += std::abs(actual_[used_[k]] - predicted[used_[k]]) <= half_ulps_[k] ? 0 : 1;
  return count;
}

double Regression::trimmed_error(const Column& output) const {
  std::vector<double> squares;
  for (const size_t i : used_)
    squares.push_back(std::isfinite(output[i]) ? square(output[i] - exact_[i]) * weights_[i] : 0);
  const auto end = squares.end() - (squares.size() < 8 ? 0 : 1 + std::ssize(squares) / 50);
  std::ranges::nth_element(squares, end);
  return std::accumulate(squares.begin(), end, 0.0);
}

double Regression::share_across(const Column& output, const Column& direction) const {
  const Column error = combined(output, exact_, -1);
  return 1 - square(dot(error, direction)) / dot(direction, direction) / dot(error, error);
}

Column Regression::combined(const Column& a, const Column& b, double factor, double scale) {
  Column sum(a.size());
  std::ranges::transform(a, b, sum.begin(), [=](double x, double y) { return (x + factor * y) * scale; });
  return sum;
}

}  // namespace roundoff
