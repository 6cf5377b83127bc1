#include "judge/diagnosis.h"

#include <algorithm>

#include "judge/contents.h"
#include "judge/location.h"
#include "judge/lower_precisions.h"
#include "judge/regression.h"
#include "model/parallel.h"

namespace roundoff {
namespace {

// Operations that the search may spend: some tens of milliseconds, or a few times what the quick tests cost.
constexpr double kLeastBudget = 4e7;
constexpr double kBudgetShare = 2;
constexpr double kCallCost = 4e3;  // of lowering and planning one operator: some 4 microseconds
// The misfit falls by twice the logarithm of the likelihood ratio. This outweighs a search of 10^4 slips.
constexpr double kLeastGain = 25;

double cost_of(const Plan& plan, const Sample& sample) {
  const int64_t width = plan.last().width();
  int64_t rows = 0;
  for (const Range range : sample.ranges()) rows += (range.end - 1) / width - range.begin / width + 1;
  return plan.earlier_cost + static_cast<double>(rows) * plan.last().row_cost;
}

/// A few rows with wrong elements, and a few others.
Sample rows_to_try(const Reference& reference, const Survey& survey) {
  constexpr int64_t kElements = 512;
  constexpr double kCost = 3e4;
  const Region& region = reference.plan().last();
  std::vector<Range> ranges = Sample::spread(reference.plan(), kElements, kCost, 1).ranges();
  Shape wrong = survey.some_wrong(region.width() < kElements / 8 ? 16 : 2);
  wrong.push_back(survey.worst.index);
  for (const int64_t element : wrong)
    ranges.push_back(
        {element / region.width() * region.width(), (element / region.width() + 1) * region.width()});
  return Sample(std::move(ranges));
}

/// Whether fewer elements are wrong than a misread position of any input would spoil, and those far off.
bool is_isolated(const Reference& reference, const Survey& survey) {
  int64_t longest = 1;
  for (const TensorView& input : reference.problem().inputs) {
    for (const int64_t size : input.shape) longest = std::max(longest, size);
  }
  const int64_t few = reference.count() / longest / 4;
  return survey.worst.share > kHopeless && std::ssize(survey.some_wrong(few)) < few;
}

}  // namespace

std::optional<Column> values_with(const Slip& slip, const Reference& reference, const Sample& sample) {
  Problem problem = reference.problem();
  std::vector<Tensor> kept;
  slip.make(problem, kept);
  try {
    const Program program = problem.lowered(reference.conditions().precision);
    const int output = program.outputs[static_cast<size_t>(reference.output())];
    if (program.nodes[static_cast<size_t>(output)].shape != reference.shape()) return std::nullopt;
    const Plan plan(program, output, problem.inputs);
    // Along another axis, each piece of the sample may need the whole tensor.
    if (cost_of(plan, sample) > std::max(kLeastBudget, kBudgetShare * cost_of(reference.plan(), sample)))
      return std::nullopt;
    return sample.evaluate(Executor<double>(plan, {Pass::values, reference.conditions()})).values;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Signature> find_slip(const Ensemble& ensemble, const Strided& actual, const Survey& survey) {
  const Reference& reference = ensemble.reference();
  const Plan& plan = reference.plan();
  const Sample sample = rows_to_try(reference, survey);
  const Exact exact = sample.evaluate(reference.precise());
  const Column actuals = sample.load(actual);
  const Regression data(reference.store(), exact.values, exact.variances, actuals, sample.count());

  std::vector<Slip> slips = slips_in_calls(reference);
  if (!is_isolated(reference, survey))
    std::ranges::move(slips_in_inputs(reference), std::back_inserter(slips));
  const double each = plan.earlier_cost + plan.last().cost_of(sample.count(), std::ssize(sample.ranges())) +
                      plan.packing_cost + kCallCost * static_cast<double>(reference.problem().calls.size());
  double budget = std::max(kLeastBudget, kBudgetShare * plan.cost);
  std::erase_if(slips, [&](const Slip& slip) {
    const double cost = each + static_cast<double>(slip.copied);
    if (cost > budget) return true;
    budget -= cost;
    return false;
  });
  std::vector<double> misfits(slips.size());
  parallel_for(std::ssize(slips), [&](int64_t index) {
    const auto values = values_with(slips[static_cast<size_t>(index)], reference, sample);
    misfits[static_cast<size_t>(index)] =
        values && data.explained(*values) > 0.5 ? data.misfit(*values) : INFINITY;
  });

  // What is left must be a right kernel's error. Of slips that fit alike, the first is the likelier.
  const double least = misfits.empty() ? INFINITY : std::ranges::min(misfits);
  if (!data.accounts_for(least) || least > data.misfit(exact.values) - kLeastGain) return std::nullopt;
  const auto best = std::ranges::find_if(misfits, [=](double misfit) { return misfit <= 1.01 * least + 2; });
  const Slip& slip = slips[static_cast<size_t>(best - misfits.begin())];
  const Column predicted = *values_with(slip, reference, ensemble.sample());
  const Column all_actuals = ensemble.sample().load(actual);
  const Regression all(reference.store(), ensemble.exact(), ensemble.variances(), all_actuals,
                       ensemble.sample().count());
  if (!(all.accounts_for(all.misfit(predicted)) && all.explained(predicted) > 0.5)) return std::nullopt;
  return Signature{.cause = slip.cause,
                   .is_fitted = true,
                   .effect = Regression::combined(predicted, ensemble.exact(), -1),
                   .misfit = all.misfit(predicted)};
}

void describe_wrong_elements(Verdict& verdict, const Reference& reference, const Strided& actual,
                             const Survey& survey, bool overrules) {
  if (survey.all_wrong_known) verdict.location = location_of(survey.wrong, reference.shape());
  if (verdict.location.empty()) verdict.location = inputs_of_wrong(reference, survey);
  if (!overrules && !verdict.cause.empty()) return;
  if (std::string contents = contents_of_wrong(reference, actual, survey); !contents.empty())
    verdict.cause = std::move(contents);
}

}  // namespace roundoff
