// For code that must keep an atol and an rtol.

#include "judge/tolerance.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "judge/changes.h"
#include "judge/diagnosis.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr double kBudget = 2e8;  // operations for the faults of an audit: a fraction of a second

/// Calls visit(size, allowance) for each finite element. The model's variances are raised by the mean factor
/// by which the replicas show more, and the allowance covers a result in the next binade.
template <class Visit>
void for_each_allowance(const Ensemble& ensemble, const Visit& visit) {
  const Reference& reference = ensemble.reference();
  const Store& store = reference.store();
  const double sigmas = sigmas_for(reference);
  const auto visit_one = [&](double exact, double variance) {
    const double allowance = store.allowance(
        exact, variance, std::abs(exact) + store.allowance(exact, variance, exact, sigmas), sigmas);
    if (std::isfinite(exact + allowance)) visit(std::abs(exact), allowance);
  };
  if (ensemble.sample().count() == reference.count()) {
    for (size_t i = 0; i < static_cast<size_t>(reference.count()); ++i)
      visit_one(ensemble.exact()[i], ensemble.variances()[i]);
    return;
  }
  for (const Sample& part : Sample::in_parts(reference.plan())) {
    const Exact exact = part.evaluate(reference.precise());
    for (size_t i = 0; i < static_cast<size_t>(part.count()); ++i)
      visit_one(exact.values[i], exact.variances[i] * ensemble.shortfall());
  }
}

double two_digits_up(double x) {
  if (x <= 0) return 0;
  const double unit = std::pow(10, std::floor(std::log10(x)) - 1);
  return std::stod(fmt::format("{:.1e}", std::ceil(x / unit) * unit));
}

bool passes(const Ensemble& ensemble, Tolerance tolerance, const Column& output) {
  for (size_t i = 0; i < static_cast<size_t>(ensemble.sample().count()); ++i) {
    const double exact = ensemble.exact()[i];
    if (std::isfinite(exact) && !tolerance.accepts(output[i], exact)) return false;
  }
  return true;
}

/// The faults that roundoff's own tests would object to, and the tolerance would not.
std::vector<std::string> faults_passing(const Ensemble& ensemble, Tolerance tolerance) {
  const Reference& reference = ensemble.reference();
  const Sample& sample = ensemble.sample();
  std::vector<std::string> found;
  const auto try_fault = [&](Column values, const std::string& cause) {
    for (double& value : values) value = round_to(reference.store().dtype, value);
    if (passes(ensemble, tolerance, values) && ensemble.test(values, true).objection) found.push_back(cause);
  };
  try_fault(sample.column(), "the output is all zeros");
  for (const Change& change :
       changes_of(reference, reference.precise(), sample, ensemble.exact(), kBudget / 2)) {
    // A fault with a size is tried at 16 times its probe: 3% for a gain.
    const double amount = change.probe == 0 ? 1 : change.probe < 0 ? 2 * change.probe : 16 * change.probe;
    if (change.sum_chunk <= 1) try_fault(change.values(amount), change.describe(amount));
  }
  const Plan& plan = reference.plan();
  const double each = plan.earlier_cost + plan.packing_cost +
                      plan.last().cost_of(sample.count(), std::ssize(sample.ranges()));
  double budget = kBudget / 2;
  for (const Slip& slip : slips_in_calls(reference)) {
    budget -= each;
    if (budget < 0) break;
    if (auto values = values_with(slip, reference, sample)) try_fault(*std::move(values), slip.cause);
  }
  return found;
}

}  // namespace

Tolerance tightest_tolerance(std::span<const Reference* const> references) {
  // The largest allowance among sizes that share their first 6 bits, by the least of those sizes.
  std::map<double, double> largest;
  double sizes = 0;
  double count = 0;
  for (const Reference* reference : references) {
    for_each_allowance(
        Ensemble(*reference, representative_sample(*reference)), [&](double size, double allowance) {
          double& slot = largest[std::bit_cast<double>(std::bit_cast<uint64_t>(size) >> 47 << 47)];
          slot = std::max(slot, allowance);
          sizes += size;
          ++count;
        });
  }
  const auto atol_for = [&](double rtol) {
    double atol = 0;
    for (const auto& [size, allowance] : largest) atol = std::max(atol, allowance - rtol * size);
    return atol;
  };
  Tolerance best{atol_for(0), 0};
  const auto mean_width = [&](Tolerance t) { return t.atol + t.rtol * sizes / count; };
  for (int eighths = -60 * 8; eighths <= 0; ++eighths) {
    const double rtol = two_digits_up(std::exp2(eighths / 8.0));
    if (const Tolerance tried{atol_for(rtol), rtol}; mean_width(tried) < mean_width(best)) best = tried;
  }
  return {two_digits_up(best.atol), best.rtol};
}

Audit audit(std::span<const Reference* const> references, Tolerance tolerance) {
  if (!(tolerance.atol >= 0 && tolerance.rtol >= 0)) {
    throw Error(fmt::format("expected an atol and an rtol of 0 or more, got {} and {}", tolerance.atol,
                            tolerance.rtol));
  }
  Audit found{.tolerance = tolerance, .right_kernels_tried = Replica::kCount};
  double count = 0;
  for (const Reference* reference : references) {
    const Ensemble ensemble(*reference, representative_sample(*reference));
    for_each_allowance(ensemble, [&](double size, double allowance) {
      found.exposed += allowance > tolerance.atol + tolerance.rtol * size ? 1 : 0;
      ++count;
    });
    const auto failing = std::ranges::count_if(
        ensemble.outputs(), [&](const Column& output) { return !passes(ensemble, tolerance, output); });
    found.right_kernels_failing = std::max(found.right_kernels_failing, static_cast<int>(failing));
    for (std::string& fault : faults_passing(ensemble, tolerance)) {
      if (std::ranges::find(found.faults_passing, fault) == found.faults_passing.end())
        found.faults_passing.push_back(std::move(fault));
    }
  }
  found.exposed /= std::max(count, 1.0);
  return found;
}

std::string Audit::explain() const {
  std::string text = fmt::format("atol={:g}, rtol={:g}\n  ", tolerance.atol, tolerance.rtol);
  text += !right_kernels_can_fail() ? "no right kernel can fail it"
                                    : fmt::format(
                                          "right kernels can fail it: it is below the allowance at {:.3g}% "
                                          "of the elements, and {} of {} simulated ones fail",
                                          100 * exposed, right_kernels_failing, right_kernels_tried);
  text += faults_passing.empty() ? "\n  none of the faults tried passes it" : "\n  these faults pass it:";
  for (const std::string& fault : faults_passing) text += "\n    " + fault;
  return text;
}

}  // namespace roundoff
