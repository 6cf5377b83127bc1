#include "judge/lower_precisions.h"

#include <algorithm>
#include <cmath>

#include "judge/regression.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

// In a whole network, where each replica takes long, errors are not that correlated. On GPT-2 and ResNet-18
// the model's variance is above a right kernel's.
constexpr double kDeepCost = 1e8;
constexpr double kDeepMisfit = 4;
// A lower precision is wide enough to contain many a fault. So it must also fit: the output's squared error
// must be at least this part of the luckiest replica's. Candidates are a factor of 4
// apart in it, and a kernel may be imprecise in only some of its steps.
constexpr double kLeastLikeness = 1.0 / 25;
// A rival explanation wins if it leaves this much less of the output's error than of any replica's.
constexpr double kRivalLead = 3;

bool calls_any(const Reference& reference, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(reference.problem().calls, [&](const Call& call) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return call.op.find(part) != std::string::npos; });
  });
}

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
  if (calls_any(reference, {"int4", "int8", "quantized"})) {
    add({Precision::factored_scales},
        "the scales are taken out of the sums, as scale * sum(x * q) + bias * sum(x)");
  }
  const auto suits_winograd = [](const Node& n) {
    return n.window && n.window->kernel == Shape{3, 3} && n.window->stride == Shape{1, 1};
  };
  const auto add_winograd = [&] {
    add({Precision::winograd}, "3x3 convolutions use Winograd's F(2x2, 3x3)");
    add({Precision::winograd_4}, "3x3 convolutions use Winograd's F(4x4, 3x3)");
  };
  // A gradient that is scattered with 16-bit sums errs about as much, and is the commoner.
  const bool is_backward = calls_any(reference, {"convolution_backward"});
  if (any(suits_winograd) && !is_backward) add_winograd();
  const auto is_single = [&](const Node& n) {
    return n.sums() && plan.node(n.operands[0]).dtype == DType::float32;
  };
  const auto approximates = [](const Node& n) {
    return n.kind == Primitive::softmax || (n.kind == Primitive::map && info(n.function).error.ulps != 0);
  };
  if (any(approximates)) add({Precision::fast_math}, "math functions are fast approximations", false);
  if (any([](const Node& n) {
        return n.kind == Primitive::map &&
               (info(n.function).is_transcendental() || n.function == Function::sqrt) &&
               is_16_bit_float(n.dtype);
      }))
    add({Precision::half_math}, "math functions are computed in 16 bits");
  if (any([&](const Node& n) { return is_product(n) && is_single(n); })) {
    add({.precision = Precision::tf32, .truncates = false}, "float32 operands are rounded to TF32");
    add({.precision = Precision::tf32, .truncates = true}, "float32 operands are truncated to TF32");
  }
  if (any([&](const Node& n) {
        return is_single(n) || (n.kind == Primitive::scan && n.dtype == DType::float32);
      }))
    add({.precision = Precision::tf32_sums, .truncates = false},
        "the terms of float32 sums are rounded to TF32 or float16");
  if (any(is_product) && any([](const Node& n) { return is_8_bit_float(n.dtype); })) {
    add({.precision = Precision::hopper_fp8, .truncates = true},
        "sums of float8 products keep 13 fraction bits, as on Hopper");
  }
  for (int64_t chunk = 256; chunk > 0 && any(is_half_sum); chunk /= 4) {
    add({.precision = Precision::half_sums, .sum_chunk = chunk}, "sums are kept in 16 bits");
  }
  if (any(suits_winograd) && is_backward) add_winograd();
  return found;
}

bool fits(const Ensemble& lower, const Column& actual, bool must_fit, const std::optional<Signature>& rival) {
  const Regression data(lower.reference().store(), lower.exact(), lower.variances(), actual,
                        lower.sample().count());
  // A precision that lets most elements be anything explains none of them.
  const auto bounded =
      std::ranges::count_if(lower.variances(), [](double variance) { return std::isfinite(variance); }) -
      kSlack;
  if (2 * bounded < lower.sample().count()) return false;
  double least_misfit = INFINITY;
  double least_across = 1;
  // On the true grid, a sum that is rounded once is just the store, and would be like any output.
  for (const Column& output : std::span(lower.outputs()).subspan(Replica::kSumsOnTrueGrid)) {
    least_misfit = std::min(least_misfit, data.trimmed_error(output));
    if (rival) least_across = std::min(least_across, data.share_across(output, rival->effect));
  }
  Column nearest = lower.exact();
  for (double& value : nearest) value = round_to(lower.reference().store().dtype, value);
  const double of_store = data.trimmed_error(nearest);
  const double own = data.trimmed_error(actual);
  // Beside the store's rounding, a slight precision is like any output. So its excess counts too, unless that
  // is less than one element's.
  if (must_fit && (own < kLeastLikeness * least_misfit ||
                   own - of_store + 1 < kLeastLikeness * (least_misfit - of_store)))
    return false;
  return !rival || !(data.share_across(actual, rival->effect) * kRivalLead < least_across - 1e-9);
}

/// Whether it is no nearer to the exact values than zeros are. NaN is not: an overflow may explain it.
bool loses_the_result(const Column& exact, const Column& actual, int64_t count) {
  double excess = 0;
  for (size_t i = 0; i < static_cast<size_t>(count); ++i) excess += actual[i] * (actual[i] - 2 * exact[i]);
  return std::isfinite(excess) && excess >= 0;
}

enum class Prospect : uint8_t { unchanged, hopeless, open };

/// A look at the model alone, which spares most candidates their replicas.
Prospect prospect_of(const Reference& lower, const Sample& sample, const Exact& declared,
                     const Column& actual) {
  const Exact exact = sample.evaluate(lower.precise());
  const Regression data(lower.store(), exact.values, exact.variances, actual, sample.count());
  if (lower.plan().earlier_cost > kDeepCost && data.misfit(exact.values) > kDeepMisfit * data.count())
    return Prospect::hopeless;
  bool is_hopeless = false;
  bool differs = false;
  for (size_t i = 0; i < static_cast<size_t>(sample.count()); ++i) {
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    differs |= !same(exact.values[i], declared.values[i]) || !same(exact.variances[i], declared.variances[i]);
    is_hopeless |= std::isfinite(actual[i]) && lower.store().share(exact.values[i], exact.variances[i],
                                                                   actual[i], kSigmas * kHopeless) > 1;
  }
  if (!differs && !has(lower.conditions().precision, Precision::flush_float16)) return Prospect::unchanged;
  return is_hopeless ? Prospect::hopeless : Prospect::open;
}

}  // namespace

std::vector<Precision> equal_formulas(const Reference& reference) {
  std::vector<Precision> found;
  if (calls_any(reference, {"sdpa_backward"})) found.push_back(Precision::flash_backward);
  if (calls_any(reference, {"batch_norm"}) && calls_any(reference, {"conv", "linear", "mm"}))
    found.push_back(Precision::folded_batch_norm);
  if (is_16_bit_float(reference.store().dtype) && calls_any(reference, {"mean", "avg_pool", "var", "std"}))
    found.push_back(Precision::rounded_counts);
  std::erase_if(found, [&](Precision formula) { return has(reference.conditions().precision, formula); });
  return found;
}

std::optional<LowerPrecision> find_lower_precision(const Ensemble& failed, const Strided& actual,
                                                   const std::optional<Signature>& rival,
                                                   bool any_that_contains) {
  const Reference& reference = failed.reference();
  const Sample& sample = failed.sample();
  const Column actuals = sample.load(actual);
  const Exact declared = sample.evaluate(reference.precise());
  if (reference.plan().earlier_cost > kDeepCost && loses_the_result(declared.values, actuals, sample.count()))
    return std::nullopt;
  // The widest of a series can rule out all of it.
  const auto prospect_under = [&](Conditions widest) {
    widest.precision = widest.precision | reference.conditions().precision;
    return prospect_of(Reference(reference.problem(), reference.output(), widest), sample, declared, actuals);
  };
  const bool may_overflow = prospect_under({.overflow = Overflow::everywhere}) != Prospect::unchanged;
  std::optional<Prospect> of_half_sums;
  for (const Candidate& candidate : candidates_for(reference)) {
    if (candidate.conditions.overflow != Overflow::never && !may_overflow) continue;
    if (candidate.conditions.sum_chunk != 0) {
      if (!of_half_sums) of_half_sums = prospect_under({.precision = Precision::half_sums, .sum_chunk = 1});
      if (of_half_sums != Prospect::open) continue;
    }
    const Reference lower(reference.problem(), reference.output(), candidate.conditions);
    if (prospect_of(lower, sample, declared, actuals) != Prospect::open) continue;
    const Ensemble ensemble(lower, sample);
    if (ensemble.test(actuals, true).objection) continue;
    if (any_that_contains) return LowerPrecision{candidate.cause, {}};
    if (!fits(ensemble, actuals, candidate.must_fit, rival)) continue;
    if (rival && find_signature(ensemble, actual)) continue;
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
