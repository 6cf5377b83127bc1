#include "judge/lower_precisions.h"

#include <algorithm>
#include <cmath>

#include "judge/signatures.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

// Correlated errors reach some tens of the model's sigma: a sum of K equal terms, sqrt(K) / 2 of it.
constexpr double kHopeless = 25;
// A lower precision is wide enough to contain many a fault. So it must also fit: the output must break the
// declared allowance in at least this part of as many elements as that precision's replicas do.
constexpr double kLeastLikeness = 0.2;

struct Candidate {
  Conditions conditions;
  std::string cause;
  bool must_fit = true;  // false where only a bound on the error is known
};

/// From the least error to the most.
std::vector<Candidate> candidates_for(const Reference& reference) {
  const Precision declared = reference.conditions().precision;
  const Plan& plan = reference.plan();
  const std::vector<int> live = reference.live_nodes();
  const auto any = [&](auto test) {
    return std::ranges::any_of(live, [&](int id) { return test(plan.node(id)); });
  };
  const auto is_product = [](const Node& n) { return n.kind == Primitive::contract; };
  const auto is_half_sum = [](const Node& n) {
    return (n.sums() || n.fold == Fold::product || n.kind == Primitive::scan ||
            n.kind == Primitive::scatter) &&
           is_16_bit_float(n.dtype);
  };
  std::vector<Candidate> found;
  const auto add = [&](Conditions lower, const char* cause, bool must_fit = true) {
    if (has(declared, lower.precision)) return;
    lower.precision = lower.precision | declared;
    found.push_back({lower, cause, must_fit});
  };

  if (has(declared, Precision::fused)) {
    found.push_back({{without(declared, Precision::fused)}, "intermediates are rounded to 16 bits", false});
  }
  for (const Overflow overflow : {Overflow::float32, Overflow::elementwise, Overflow::everywhere}) {
    found.push_back({{declared, overflow},
                     "an intermediate result overflows, although the exact result is finite",
                     false});
  }
  if (any([](const Node& n) { return n.dtype == DType::float16; })) {
    add({Precision::flush_float16}, "float16 subnormals are flushed to zero");
  }
  if (any(is_product))
    add({.precision = Precision::tensor_core, .truncates = true},
        "sums of products are truncated, as on tensor cores");
  if (any([](const Node& n) { return n.role == Role::variance; })) {
    add({Precision::one_pass_variance}, "the variance is taken in one pass, as E[x^2] - E[x]^2", false);
  }
  add({Precision::fast_math}, "math functions are fast approximations", false);
  if (any(is_product)) {
    add({.precision = Precision::tf32, .truncates = false}, "float32 operands are rounded to TF32");
    add({.precision = Precision::tf32, .truncates = true}, "float32 operands are truncated to TF32");
  }
  add({.precision = Precision::tf32_sums, .truncates = false},
      "the terms of float32 sums are rounded to TF32 or float16");
  if (any(is_product) && any([](const Node& n) { return is_8_bit_float(n.dtype); })) {
    add({.precision = Precision::hopper_fp8, .truncates = true},
        "sums of float8 products keep 13 fraction bits, as on Hopper");
  }
  for (int64_t chunk = 256; chunk > 0 && any(is_half_sum); chunk /= 4) {
    add({.precision = Precision::half_sums, .sum_chunk = chunk}, "sums are kept in 16 bits");
  }
  return found;
}

/// The share of the sample in which `output` breaks the allowance of `declared`, or half of it.
double share_beyond(const Ensemble& declared, const Column& output) {
  const Store& store = declared.reference().store();
  double beyond = 0;
  for (size_t i = 0; i < static_cast<size_t>(declared.sample().count()); ++i) {
    beyond += store.share(declared.exact()[i], declared.variances()[i], output[i], kSigmas / 3) > 1 ? 1 : 0;
  }
  return beyond / static_cast<double>(declared.sample().count());
}

/// A look at the model alone, which spares most candidates their replicas.
bool worth_replicas(const Reference& lower, const Sample& sample, const Exact& declared,
                    const Column& actual) {
  const Exact exact = sample.evaluate(lower.precise());
  bool differs = false;
  for (size_t i = 0; i < static_cast<size_t>(sample.count()); ++i) {
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    differs |= !same(exact.values[i], declared.values[i]) || !same(exact.variances[i], declared.variances[i]);
    if (lower.store().share(exact.values[i], exact.variances[i], actual[i], kSigmas * kHopeless) > 1 &&
        std::isfinite(actual[i]))
      return false;
  }
  return differs || has(lower.conditions().precision, Precision::flush_float16);
}

}  // namespace

std::optional<LowerPrecision> find_lower_precision(const Ensemble& failed, const Strided& actual,
                                                   bool has_signature) {
  const Reference& reference = failed.reference();
  const Sample& sample = failed.sample();
  const Column actuals = sample.load(actual);
  const Exact declared = sample.evaluate(reference.precise());
  const double beyond = share_beyond(failed, actuals);
  for (const Candidate& candidate : candidates_for(reference)) {
    const Reference lower(reference.problem(), reference.output(), candidate.conditions);
    if (!worth_replicas(lower, sample, declared, actuals)) continue;
    const Ensemble ensemble(lower, sample);
    if (ensemble.test(actuals, true).objection) continue;
    double usual = 0;
    for (const Column& output : ensemble.outputs()) usual += share_beyond(failed, output) / Replica::kCount;
    if (candidate.must_fit && beyond < kLeastLikeness * usual) continue;
    if (has_signature && find_signature(ensemble, actual)) continue;
    // The sample fits. A fault may still lie outside it.
    if (sample.count() < reference.count() && examine(lower, actual, survey(lower, actual)).objection)
      continue;
    const bool declarable = candidate.conditions.overflow == Overflow::never;
    return LowerPrecision{candidate.cause,
                          declarable ? std::optional(candidate.conditions.precision) : std::nullopt};
  }
  return std::nullopt;
}

}  // namespace roundoff
