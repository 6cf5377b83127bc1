#include "judge/signatures.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "judge/changes.h"
#include "judge/regression.h"
#include "model/parallel.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

// Operations that the search may spend: a few milliseconds, or a share of what the quick tests cost.
constexpr double kBudget = 4e7;
constexpr double kSmallCost = 2e6;
constexpr double kScreeningShare = 1.0 / 24;

// Fewer mismatches than this come from float32 sums that fall near a tie.
constexpr double kLeastMismatched = 0.02;
// A chance fit of this many distinct wrong values, each at odds of 1 in 4 or less, is negligible.
constexpr size_t kLeastEvidence = 8;
// So many pin a change's size to about a hundredth of an ulp. If the size was not fitted, no shared rounding
// is likely to have just that size.
constexpr size_t kAmpleEvidence = 64;
// A shared rounding moves all elements by at most 2.35 times its rms; two of them seldom pass 3.5 times
// theirs.
constexpr double kBeyondRounding = 3.5;
// Without a match of the bits, an effect must be this many times that of the replicas' rounding.
constexpr double kFarBeyondRounding = 8;

struct Fit {
  double amount = 1;
  Column predicted;
  Column slope;   // of the prediction with the amount; empty if the change has none
  Column effect;  // the change's direction and size
};

/// The best amount of `change`. Each refinement costs two evaluations.
Fit fit(const Change& change, const Regression& data, int refinements) {
  Fit found;
  if (change.probe == 0) {
    found.predicted = change.values(1);
  } else {
    found = {0, data.exact(), {}, {}};
    for (int round = 0; round <= refinements; ++round) {
      if (round > 0) found.predicted = change.values(found.amount);
      found.slope = Regression::combined(change.values(found.amount + change.probe), found.predicted, -1,
                                         1 / change.probe);
      const double step = data.projection(data.actual(), found.predicted, found.slope);
      if (!std::isfinite(step)) break;
      found.amount += step;
      found.predicted = Regression::combined(found.predicted, found.slope, step);
      if (!data.promising(found.predicted) || (round > 0 && std::abs(step) < 1e-3 * std::abs(found.amount)))
        break;
    }
  }
  found.effect = Regression::combined(found.predicted, data.exact(), -1);
  return found;
}

/// Compares bits: what a kernel with float32 intermediates must give, with and without a change.
class BitMatch {
 public:
  BitMatch(const Ensemble& ensemble, const Column& actual)
      : exact_(ensemble.exact()), actual_(actual), allowances_(ensemble.sample().column()) {
    const Reference& reference = ensemble.reference();
    const Reference fused(reference.problem(), reference.output(),
                          plainest(reference.conditions().precision));
    const Column variances = ensemble.sample().evaluate(fused.precise()).variances;
    std::vector<double> wrong;
    for (size_t i = 0; i < static_cast<size_t>(ensemble.sample().count()); ++i) {
      if (!std::isfinite(exact_[i] + actual[i])) continue;
      allowances_[i] = reference.store().allowance(actual[i], variances[i], actual[i]);
      used_.push_back(i);
      if (std::abs(actual[i] - exact_[i]) > reference.store().allowance(exact_[i], variances[i], actual[i]))
        wrong.push_back(exact_[i]);
    }
    wrong_ = wrong.size();
    std::ranges::sort(wrong);
    distinct_ = static_cast<size_t>(std::unique(wrong.begin(), wrong.end()) - wrong.begin());
  }

  size_t evidence() const { return distinct_; }

  /// Whether some amount near the fitted one explains nearly every wrong element, and spoils no right one.
  bool matches(const Fit& found) const {
    size_t spare = wrong_ / 50;
    std::vector<double> lows;
    std::vector<double> highs;
    for (const size_t i : used_) {
      const double miss = actual_[i] - found.predicted[i];
      const double slope = found.slope.empty() ? 0 : found.slope[i];
      if (slope != 0 && std::isfinite(slope + miss)) {
        lows.push_back(miss / slope - allowances_[i] / std::abs(slope));
        highs.push_back(miss / slope + allowances_[i] / std::abs(slope));
      } else if (!(std::abs(miss) <= allowances_[i]) && spare-- == 0) {
        return false;
      }
    }
    if (lows.size() <= spare) return true;
    std::ranges::nth_element(lows, lows.begin() + static_cast<int64_t>(spare / 2), std::greater());
    std::ranges::nth_element(highs, highs.begin() + static_cast<int64_t>(spare / 2));
    return lows[spare / 2] <= highs[spare / 2];
  }

 private:
  const Column& exact_;
  const Column& actual_;
  Column allowances_;
  std::vector<size_t> used_;
  size_t wrong_ = 0;
  size_t distinct_ = 0;
};

/// The output's move along `effect`, in units of the replicas' rms move.
double significance(const Ensemble& ensemble, const Regression& data, const Column& effect) {
  double mean_square = 0;
  for (const Column& output : ensemble.outputs())
    mean_square += square(data.projection(output, data.exact(), effect)) / Replica::kCount;
  // Independent errors would move it this far, and the replicas may have been lucky.
  mean_square = std::max(mean_square, 0.5 / data.dot(effect, effect));
  return data.projection(data.actual(), data.exact(), effect) / std::sqrt(mean_square);
}

template <class T>
bool screen(const Reference& reference, const Executor<T>& base, const Strided& actual, double budget) {
  const Plan& plan = reference.plan();
  const Sample sample = Sample::spread(plan, 2048, budget / 32, 1);
  const Exact exact = sample.evaluate(base);
  const Column actuals = sample.load(actual);
  const Regression data(reference.store(), exact.values, exact.variances, actuals, sample.count());
  const std::vector<Change> changes = changes_of(reference, base, sample, exact.values, budget);
  std::atomic<bool> promising = false;
  const auto try_change = [&](int64_t index) {
    if (!promising && data.promising(fit(changes[static_cast<size_t>(index)], data, 0).predicted))
      promising = true;
  };
  parallel_for(std::ssize(changes), try_change, worthwhile_threads(plan.cost * kScreeningShare));
  return promising;
}

}  // namespace

bool may_have_signature(const Reference& reference, const Strided& actual, const Survey& survey) {
  const Totals& totals = survey.totals;
  if (!is_floating(reference.store().dtype) ||
      totals.mismatches < std::max<double>(kLeastEvidence, kLeastMismatched * totals.count))
    return false;
  // Wide outputs are never simply the rounded exact value. A fault that leaves them this close is no fault.
  if (size_of(reference.store().dtype) > 2 && totals.z2 < 0.25 * totals.count) return false;
  const double cost = reference.plan().cost;
  if (cost < kSmallCost) return screen(reference, reference.precise(), actual, kSmallCost);
  const double budget = std::max(kSmallCost / 2, cost * kScreeningShare);
  return survey.in_float ? screen(reference, reference.quick<float>(), actual, budget)
                         : screen(reference, reference.quick<double>(), actual, budget);
}

std::optional<Signature> find_unwritten(const Reference& reference, const Survey& survey) {
  const Element& worst = survey.worst;
  const double mismatches = survey.totals.mismatches;
  if (worst.actual != 0 || mismatches == 0 || mismatches > kLeastMismatched * survey.totals.count)
    return std::nullopt;
  if (std::abs(worst.exact) < kAmpleEvidence * reference.store().ulp(0, 0) ||
      !is_floating(reference.store().dtype))
    return std::nullopt;
  const int64_t width = reference.plan().last().width();
  const Sample row({{worst.index / width * width, (worst.index / width + 1) * width}});
  const auto at = static_cast<size_t>(worst.index % width);
  const Reference fused(reference.problem(), reference.output(), plainest(reference.conditions().precision));
  const Exact exact = row.evaluate(fused.precise());
  if (reference.store().share(exact.values[at], exact.variances[at], 0) < kAmpleEvidence) return std::nullopt;
  // A rounded step can cancel to zero, too.
  const Ensemble ensemble(reference, row);
  const auto vanishes = [&](const Column& output) {
    return std::abs(output[at]) < std::abs(worst.exact) / (2 * kAmpleEvidence);
  };
  if (std::ranges::any_of(ensemble.outputs(), vanishes)) return std::nullopt;
  return Signature{"this element was never written, or written as zero"};
}

std::optional<Signature> find_signature(const Ensemble& ensemble, const Strided& actual, bool known_wrong) {
  const Reference& reference = ensemble.reference();
  if (!is_floating(reference.store().dtype)) return std::nullopt;
  const Sample& sample = ensemble.sample();
  const Column actuals = sample.load(actual);
  const BitMatch bits(ensemble, actuals);
  const bool decisive = bits.evidence() >= kLeastEvidence;
  if (!decisive && !known_wrong) return std::nullopt;
  const Regression data(reference.store(), ensemble.exact(), ensemble.variances(), actuals, sample.count());
  std::optional<Signature> likely;
  double best = 0.5;
  for (const Change& change : changes_of(reference, reference.precise(), sample, ensemble.exact(), kBudget)) {
    const Fit found = fit(change, data, 4);
    if (!data.promising(found.predicted) || found.amount < change.least) continue;
    if (change.sum_chunk != 0) {
      // Rounding a whole sum is allowed, and on some data it is all that the running sum does.
      const Fit whole{1, with_half_sums(reference, sample, std::numeric_limits<int32_t>::max()), {}, {}};
      if (bits.matches(found) &&
          data.mismatches(whole.predicted) >= data.mismatches(found.predicted) + 2 * kLeastEvidence) {
        return Signature{.cause = change.describe(1), .is_half_sums = true};
      }
      continue;
    }
    const bool fitted = change.probe != 0;
    const double beyond = significance(ensemble, data, found.effect);
    const bool ample = !fitted && bits.evidence() >= kAmpleEvidence;
    const bool matches = (ample || beyond > kBeyondRounding) && bits.matches(found);
    if (matches && !fitted && decisive) return Signature{change.describe(1)};
    // The kernel may round its steps as well. Then what is left must be no more than a right kernel's error.
    const bool explains = beyond > kFarBeyondRounding && data.accounts_for(data.misfit(found.predicted));
    const double merit = matches    ? (fitted ? 2 : 3)
                         : explains ? std::min(1.0, data.explained(found.predicted))
                                    : 0;
    if (merit <= best + 0.01) continue;
    best = merit;
    likely = {.cause = change.describe(found.amount),
              .is_fitted = true,
              .effect = found.effect,
              .misfit = data.misfit(found.predicted)};
  }
  return likely;
}

}  // namespace roundoff
