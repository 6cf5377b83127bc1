#include "cases/examiner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cases/call.h"
#include "cases/open_elements.h"
#include "cases/pool.h"
#include "cases/random.h"
#include "io/text.h"

namespace roundoff::cases {
namespace {

// An allowance is 6 standard deviations or more. No tail of rounding reaches 8 of them.
constexpr double kPlainError = 8;
// Special data is there to make a fault gross. On it roundings are alike, or a few elements decide the error,
// and right kernels were measured at up to 1.5 allowances (bench/probe_score.py).
constexpr double kErrorOnSpecialData = 2;
// If a right kernel fails one verdict in 100 on some recipe, it fails 1 + 2 of 6 once in 70,000. A fault that
// shows on half of all seeds is confirmed 9 times in 10.
constexpr int kFurtherSeeds = 6;
constexpr int kFurtherFailures = 2;
// An error of d ulps before the store moves a share d of the outputs off the nearest value. A rounded step
// has a mean error of 1/4 ulp, and 1/8 after a square root; half of that divides the two kinds of kernel.
constexpr double kMismatchedBySteps = 1.0 / 16;
constexpr int64_t kOutputsThatShowSteps = 512;
constexpr int kMostCallsForSteps = 32;

Views views_of(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

Verdict verdict_on(const std::vector<Tensor>& actual, const Statement& statement,
                   const Views& baseline = {}) {
  return check(views_of(actual), statement.graph, statement.inputs, {statement.precision, baseline});
}

void set_verdict(Result& result, Verdict verdict) {
  result.outcome = verdict.passed              ? verdict.weak ? Outcome::weak : Outcome::pass
                   : verdict.kind == Kind::bug ? Outcome::bug
                                               : Outcome::imprecise;
  result.verdict = std::move(verdict);
}

/// The user answers for these inputs, so nothing excuses the kernel.
bool is_the_examples(const Recipe& recipe) {
  return std::ranges::all_of(recipe.operands, [](Choice choice) { return choice.data == Data::example; });
}

bool exceeds(const WorstElement& worst, double allowances) {
  return !(std::abs(worst.actual - worst.exact) <= allowances * worst.allowance);
}

double operand_elements(const Subject& subject, const Recipe& recipe) {
  double count = 0;
  for (const Operand& operand : subject.operands)
    count += static_cast<double>(element_count(shape_of(operand, recipe.sizes)));
  return count;
}

}  // namespace

bool is_plain(const Result& failure) {
  if (!failure.verdict || failure.verdict->passed || !failure.verdict->worst) return true;
  return exceeds(*failure.verdict->worst, kPlainError);
}

Outcome parse_outcome(std::string_view name) {
  const auto* found = std::ranges::find(kOutcomeNames, name);
  if (found == kOutcomeNames.end())
    throw Error(
        fmt::format("unknown outcome '{}': expected one of {}", name, fmt::join(kOutcomeNames, ", ")));
  return static_cast<Outcome>(found - kOutcomeNames.begin());
}

std::string Result::headline() const {
  if (!reason.empty() || !verdict) return reason;
  return verdict->cause.empty() ? verdict->reason : fmt::format("{} ({})", verdict->reason, verdict->cause);
}

std::string Result::explain() const {
  if (!verdict || verdict->passed == failed())
    return fmt::format("{}: {}", name(outcome), io::printable(reason));
  return reason.empty() ? verdict->explain() : verdict->explain() + io::labelled("note", reason);
}

Result Examiner::examine(const Recipe& recipe, double most_work) {
  Result result = attempt(recipe, most_work);
  if (!result.failed() || is_plain(result) || is_the_examples(recipe)) return result;

  const auto counts = [&](const Result& failure) {
    return failure.failed() &&
           (!recipe.has_data(is_special) || exceeds(*failure.verdict->worst, kErrorOnSpecialData));
  };
  Recipe other = recipe;
  int failures = 0;
  for (int seed = 0; counts(result) && kFurtherSeeds - seed >= kFurtherFailures - failures; ++seed) {
    other.seed = derived(other.seed, "confirm") / kBands * kBands + recipe.seed % kBands;
    Result again = attempt(other, most_work);
    if (again.failed() && is_plain(again)) return again;
    if (counts(again) && ++failures == kFurtherFailures) return result;
  }
  result.outcome = Outcome::pass;
  result.unconfirmed = true;
  result.reason = "not confirmed: " + result.verdict->reason;
  return result;
}

Result Examiner::examine_pooled(Recipe recipe, int calls) {
  std::optional<Result> first;
  for (int round = 0; round <= kFurtherFailures; ++round) {
    std::vector<Result> parts;
    for (int i = 0; i < calls; ++i) {
      recipe.seed = derived(recipe.seed, "pool");
      Result part = examine(recipe);
      if (part.failed() || !part.ran()) return part;
      if (part.verdict->passed) parts.push_back(std::move(part));
    }
    if (parts.empty()) return {.recipe = recipe, .outcome = Outcome::weak};
    Result whole = pooled(parts);
    set_verdict(whole, verdict_on(whole.actual, whole.drawn->statement));
    // An imprecise sum shows in single calls, where what may excuse it is looked into.
    if (whole.outcome != Outcome::bug) return std::move(parts.front());
    whole.reason =
        fmt::format("each call passes alone; the output is that of {} calls, stacked", parts.size());
    if (!first) first = std::move(whole);
  }
  return *std::move(first);
}

void Examiner::note_if_unrepeatable(Result& failure) {
  constexpr int kRepeats = 3;
  for (int repeat = 0; repeat < kRepeats && failure.verdict && failure.reason.empty(); ++repeat) {
    failure.differs = !attempt(failure.recipe, INFINITY).failed();
    if (failure.differs)
      failure.reason = "the result is not repeatable: another call on the same inputs passed";
  }
}

void Examiner::prepare(const Recipe& recipe, double most_work) {
  if (!prepared_ || !same_values(prepared_->recipe, recipe)) {
    if (operand_elements(subject_, recipe) > most_work) throw Error("the operands are too large");
    std::vector<double> thresholds;
    if (recipe.has_data([](Data data) { return data == Data::thresholds; }))
      thresholds = draw(subject_, recipe, {}).traits.constants;
    const auto drawn = std::make_shared<Drawn>(draw(subject_, recipe, thresholds));
    drawn->statement.precision = drawn->statement.precision | terms_.precision;
    prepared_ = {recipe, drawn, {}};
  }
  const Drawn& drawn = *prepared_->drawn;
  if (drawn.traits.work > most_work) throw Error("the computation is too large");
  // An index out of range throws here, and must not reach a kernel that trusts it.
  if (!prepared_->passed && std::ranges::any_of(drawn.traits.operands, &Traits::OfOperand::is_index)) {
    for (const Value output : drawn.statement.graph.outputs()) exact_values(output, drawn.statement.inputs);
  }
}

Result Examiner::attempt(const Recipe& recipe, double most_work) {
  try {
    prepare(recipe, most_work);
    return call_and_judge(recipe);
  } catch (const Error& error) {
    return {.recipe = recipe, .outcome = Outcome::invalid, .reason = error.what()};
  }
}

Result Examiner::call_and_judge(const Recipe& recipe) {
  std::vector<Result> results;
  for (Called& called : call(kernel_, subject_, recipe, prepared_->drawn))
    results.push_back(judged(std::move(called)));
  Result& worst = *std::ranges::max_element(results, {}, &Result::outcome);
  if (results.size() == 1) return std::move(worst);
  const auto wrong = std::ranges::count_if(results, &Result::failed);
  worst.differs = true;
  worst.reason += fmt::format(
      "{}the same inputs gave {} different results: {}", worst.reason.empty() ? "" : "; ", results.size(),
      wrong == 0 ? "all are right, as when sums are reordered" : fmt::format("{} wrong", wrong));
  return std::move(worst);
}

Result Examiner::judged(Called called) {
  Result& result = called.result;
  const Recipe& recipe = result.recipe;
  if (result.outcome != Outcome::pass) return result;

  if (const std::optional<Result>& before = prepared_->passed) {
    const bool same = std::ranges::equal(before->actual, result.actual, same_bits);
    result.differs = !same && before->recipe == recipe;
    if (same) {
      set_verdict(result, *before->verdict);
      return result;
    }
  }
  judge(result);
  if (result.verdict->passed) prepared_->passed = result;
  if (!result.failed()) return result;
  if (const int64_t unwritten = unwritten_elements(result)) {
    result.reason =
        fmt::format("{} element(s) still hold the output's poison: never written, or read first", unwritten);
  } else if (called.repeats_earlier && is_plain(result)) {
    result.reason =
        fmt::format("the output is that of the call before, although {} changed: is a cache stale?",
                    subject_.operands[recipe.history->operand].name);
  }
  return result;
}

void Examiner::judge(Result& result) {
  const Drawn& drawn = *result.drawn;
  const bool has_open_elements = result.recipe.has_data(is_non_finite);
  if (!has_open_elements) set_verdict(result, verdict_on(result.actual, drawn.statement));
  if (!has_open_elements && !result.failed()) return;
  std::vector<Tensor> judged = result.actual;
  if (!is_the_examples(result.recipe)) judged = with_open_elements_exact(result.actual, drawn, result.recipe);
  if (has_open_elements || !std::ranges::equal(judged, result.actual, same_bits))
    set_verdict(result, verdict_on(judged, drawn.statement));
  if (result.outcome == Outcome::imprecise && terms_.baseline) {
    const std::vector<Tensor> other =
        call(terms_.baseline, subject_, result.recipe, result.drawn).front().result.actual;
    if (!other.empty()) set_verdict(result, verdict_on(judged, drawn.statement, views_of(other)));
  }
  if (result.failed() && !is_the_examples(result.recipe)) result.reason = excuse(result, judged);
  result.is_caution = !result.reason.empty();
  if (result.is_caution) result.outcome = Outcome::weak;
}

/// Generated inputs must be fair: a kernel may do what the computation itself does.
std::string Examiner::excuse(const Result& failure, const std::vector<Tensor>& judged) {
  const Statement& statement = failure.drawn->statement;
  const Precision needed =
      without(failure.verdict->accepted_by.value_or(Precision::standard), statement.precision);
  if (has(needed, Precision::rounded_steps)) return "a 16-bit intermediate result loses the whole output";
  const Breakdown breakdown = find_breakdown(statement);
  if (breakdown.starts_masked && !terms_.strict_masks &&
      verdict_on(with_masked_rows_exact(judged, *failure.drawn, breakdown.all_masked), statement))
    return breakdown.all_masked
               ? "a row that is masked throughout gives another result than the computation's"
               : "a row that starts with masked elements gives NaN";
  if (breakdown.undefined)
    return "an intermediate result is undefined or beyond float32, and the output differs";
  const bool is_blurred = breakdown.blurs_scores && std::isfinite(failure.verdict->max_error);
  if (!(breakdown.strains_float16 || is_blurred) || has(statement.precision, Precision::fused) ||
      !rounds_its_steps(failure))
    return "";
  return is_blurred ? "a softmax's scores are so large that their rounding decides the result"
                    : "an intermediate result overflows, as it would in the computation's own dtype";
}

/// A kernel that works in 16 bits throughout has their range. One that works in float32 has no such reason.
bool Examiner::rounds_its_steps(const Result& failure) {
  if (rounds_its_steps_) return *rounds_its_steps_;
  // With too few outputs to tell, the kernel has the benefit of the doubt.
  if (element_count(failure.verdict->shape) * kMostCallsForSteps < kOutputsThatShowSteps) return true;
  Recipe recipe{.sizes = failure.recipe.sizes,
                .operands = std::vector<Choice>(failure.recipe.operands.size()),
                .output = failure.recipe.output};
  double outputs = 0;
  double mismatched = 0;
  for (int calls = 0; calls < kMostCallsForSteps && outputs < kOutputsThatShowSteps; ++calls, ++recipe.seed) {
    const Result result =
        call(kernel_, subject_, recipe, std::make_shared<Drawn>(draw(subject_, recipe, {}))).front().result;
    if (result.actual.empty()) return true;
    const Verdict verdict = verdict_on(result.actual, result.drawn->statement);
    outputs += static_cast<double>(element_count(verdict.shape));
    mismatched += verdict.mismatched * static_cast<double>(element_count(verdict.shape));
  }
  rounds_its_steps_ = mismatched >= kMismatchedBySteps * outputs;
  return *rounds_its_steps_;
}

}  // namespace roundoff::cases
