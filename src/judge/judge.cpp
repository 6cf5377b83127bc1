#include "judge/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "judge/diagnosis.h"
#include "judge/lower_precisions.h"
#include "judge/signatures.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

// Zeros are tried only if no element of them would be off by more than this many allowances: replicas seldom
// widen an allowance further.
constexpr double kFaintSignal = 3;
// A signal this far below the allowance is float64's own rounding of an exact zero.
constexpr double kNoSignal = 1e-7;
// Among so few elements, zeros may pass by the chance of a small result, whatever the formula.
constexpr int64_t kFewElements = 8;

std::string slice_name(const Score& score, const Shape& shape) {
  const Shape index = unravel(score.first.begin, shape);
  if (score.axis < 0) return fmt::format("the {} elements from {} on", score.first.size(), to_string(index));
  return fmt::format("index {} of axis {}", index[static_cast<size_t>(score.axis)], score.axis);
}

std::string describe(const Objection& objection, const Reference& reference, int64_t examined) {
  const Score& score = objection.score;
  switch (score.test) {
    case Test::non_finite:
      return fmt::format(
          "there is {} where the exact result is {:.6g}",
          std::isnan(objection.worst.actual) ? "NaN" : fmt::format("{:.6g}", objection.worst.actual),
          objection.worst.exact);
    case Test::element:
      return fmt::format("{} of {} elements{} {} further off than rounding allows, by up to {:.3g} times",
                         objection.beyond, examined, examined < reference.count() ? " examined" : "",
                         objection.beyond == 1 ? "is" : "are", score.size);
    case Test::spread:
      return fmt::format("the errors are {:.3g} times as large as rounding makes them", score.size);
    case Test::slice:
      return fmt::format("the errors in {} are {:.3g} times as large as rounding makes them",
                         slice_name(score, reference.shape()), score.size);
    case Test::bias:
      return fmt::format("the output is too {} throughout, by {:.2g} standard deviations of rounding",
                         score.size > 0 ? "high" : "low", std::abs(score.size));
    case Test::shrinkage:
      return fmt::format("the errors lean {} zero, by {:.2g} standard deviations of rounding",
                         score.size > 0 ? "away from" : "towards", std::abs(score.size));
    default:
      return fmt::format("the output is {:.2g}% too {} throughout, which rounding does not explain",
                         100 * std::abs(score.size), score.size > 0 ? "large" : "small");
  }
}

/// The first two stages.
struct Trial {
  Trial(const Reference& reference, const Strided& actual)
      : Trial(reference, actual, survey(reference, actual)) {}
  Trial(const Reference& reference, const Strided& actual, Survey surveyed, bool may_glance = true)
      : quick(std::move(surveyed)), slow(examine(reference, actual, quick, may_glance)) {}

  double max_signal() const {
    return slow.outcome ? std::min(slow.outcome->max_signal, quick.totals.max_signal)
                        : quick.totals.max_signal;
  }

  Survey quick;
  Examination slow;
};

Verdict measured(const Reference& reference, const Trial& trial) {
  const Totals& totals = trial.quick.totals;
  const auto wrong_non_finite = static_cast<double>(trial.quick.wrong_non_finite);
  Verdict verdict;
  verdict.mismatched = (totals.mismatches + wrong_non_finite) / totals.count;
  verdict.max_error = wrong_non_finite > 0 ? INFINITY : totals.max_error;
  verdict.mean_error_ulps = totals.errors / totals.ulps;
  verdict.mean_allowance_ulps = totals.allowances / totals.ulps;
  verdict.evidence = evidence_of(reference.store(), trial.quick.pairs);
  verdict.visible_error = totals.allowances / totals.count;
  const double by_correlation = trial.slow.outcome && !trial.slow.is_glance
                                    ? trial.slow.outcome->visible_gain
                                    : correlation_limit(totals.count) / std::sqrt(totals.w2);
  verdict.visible_gain = std::min(by_correlation, 2 / trial.max_signal());

  Element worst = trial.quick.worst;
  if (trial.slow.outcome)
    worst = trial.slow.objection ? trial.slow.objection->worst : trial.slow.outcome->worst;
  if (!trial.slow.outcome && !trial.quick.doubted.empty()) {
    // Its allowance was an estimate, which the second stage has put right.
    worst.allowance = reference.store().allowance(
        worst.exact, Sample({{worst.index, worst.index + 1}}).evaluate(reference.precise()).variances[0],
        worst.actual, sigmas_for(reference));
  }
  verdict.worst = {unravel(worst.index, reference.shape()), worst.actual, worst.exact, worst.allowance,
                   ulp(reference.store().dtype, worst.exact)};
  return verdict;
}

void reject(Verdict& verdict, Kind kind, std::string reason, std::string cause) {
  verdict.kind = kind;
  verdict.passed = false;
  verdict.reason = std::move(reason);
  verdict.cause = std::move(cause);
}

bool zeros_pass(const Reference& reference, const Trial& trial) {
  if (!is_floating(reference.store().dtype) || trial.max_signal() > kFaintSignal ||
      trial.quick.totals.max_signal < kNoSignal)
    return false;
  const uint64_t zero = 0;
  const Strided zeros(&zero, reference.store().dtype, Layout({reference.count()}, {0}));
  const Trial of_zeros(reference, zeros);
  return of_zeros.quick.totals.mismatches > 0 && !of_zeros.slow.objection;
}

/// Where the allowance for rounded steps would let zeros pass, the kernel is held to float32 intermediates.
void refuse_empty_pass(Verdict& verdict, const Reference& reference, const Strided& actual) {
  const Precision declared = reference.conditions().precision;
  verdict.weak = true;
  if (has(declared, Precision::fused | Precision::rounded_steps)) return;
  const Reference fused(reference.problem(), reference.output(), {declared | Precision::fused});
  const Trial trial(fused, actual);
  if (trial.slow.objection && reference.count() < kFewElements) return;
  verdict = measured(fused, trial);
  if (!trial.slow.objection) {
    verdict.weak = zeros_pass(fused, trial);
    return;
  }
  reject(verdict, Kind::imprecise,
         describe(*trial.slow.objection, fused, trial.slow.ensemble->sample().count()),
         "intermediates are rounded to 16 bits, which on these inputs can lose the whole result");
  verdict.accepted_by = declared | Precision::rounded_steps;
}

/// The last two stages, and the diagnosis.
void classify(Verdict& verdict, const Reference& reference, const Strided& actual, const Trial& trial,
              std::optional<Signature> signature) {
  const std::optional<Objection>& objection = trial.slow.objection;
  const std::optional<Ensemble>& ensemble = trial.slow.ensemble;
  std::optional<LowerPrecision> lower;
  if (signature && signature->is_half_sums) {
    lower = {signature->cause, reference.conditions().precision | Precision::half_sums};
    // The bits match in the sample, all but a few. A fault may lie among those, or outside it.
    const Reference half(reference.problem(), reference.output(), {*lower->accepted_by});
    if (objection && Trial(half, actual).slow.objection) {
      lower.reset();
      signature.reset();
    }
  } else if (objection && (!signature || signature->is_fitted)) {
    // A slip has no size to adjust, so it need not fit quite as well.
    std::optional<Signature> slip = find_slip(*ensemble, actual, trial.quick);
    if (slip && (!signature || slip->misfit < 1.1 * signature->misfit + 4)) signature = std::move(slip);
    lower = find_lower_precision(*ensemble, actual, signature, trial.slow.is_glance);
  }
  reject(verdict, lower ? Kind::imprecise : Kind::bug,
         objection ? describe(*objection, reference, ensemble->sample().count())
                   : "the errors are within the allowance, but one change to the computation reproduces them",
         lower ? lower->cause : signature.value_or(Signature()).cause);
  if (lower) verdict.accepted_by = lower->accepted_by;
  if (!lower)
    describe_wrong_elements(verdict, reference, actual, trial.quick, signature && signature->is_fitted);
}

Verdict conclude(const Reference& reference, const Strided& actual, Trial trial) {
  Verdict verdict = measured(reference, trial);
  std::optional<Ensemble>& ensemble = trial.slow.ensemble;

  std::optional<Signature> signature =
      trial.slow.objection ? std::nullopt : find_unwritten(reference, trial.quick);
  if (!signature && (trial.slow.objection || may_have_signature(reference, actual, trial.quick))) {
    if (!ensemble) ensemble.emplace(reference, representative_sample(reference));
    signature = find_signature(*ensemble, actual, trial.slow.objection.has_value());
  }
  if (trial.slow.objection || signature) {
    for (const Precision formula : equal_formulas(reference)) {
      const Reference other(reference.problem(), reference.output(),
                            {reference.conditions().precision | formula});
      Survey surveyed = survey(other, actual);
      if (surveyed.totals.max_share > kHopeless) continue;
      Verdict by_formula = conclude(other, actual, {other, actual, std::move(surveyed)});
      by_formula.cause = fmt::format("it follows the formula \"{}\"", to_string(formula));
      if (by_formula.passed) return by_formula;
    }
    classify(verdict, reference, actual, trial, std::move(signature));
    // A row or two cannot tell a fault that they have in common from the errors that a row's elements share.
    if (verdict.kind == Kind::imprecise && trial.slow.is_glance)
      return conclude(reference, actual, {reference, actual, std::move(trial.quick), false});
    return verdict;
  }
  if (2 * trial.quick.unjudged > reference.count()) {
    verdict.weak = true;
    verdict.reason = "on these inputs rounding can give most elements any value, so zeros would pass too";
    return verdict;
  }
  if (zeros_pass(reference, trial)) refuse_empty_pass(verdict, reference, actual);
  if (verdict.passed) {
    verdict.reason = verdict.weak
                         ? "the allowance is so wide on these inputs that an output of zeros would pass too"
                     : verdict.mismatched == 0 ? "every element is the exact value, rounded to nearest"
                                               : "the errors are those of a right kernel";
  }
  return verdict;
}

}  // namespace

Verdict judge(const Reference& reference, const TensorView& view) {
  const Strided actual(view);
  return conclude(reference, actual, {reference, actual});
}

}  // namespace roundoff
