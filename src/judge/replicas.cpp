#include "judge/replicas.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "model/parallel.h"

namespace roundoff {
namespace {

constexpr int64_t kSampleElements = 1 << 16;
constexpr double kSampleCost = 2e6;  // operations: about a millisecond for each replica
constexpr int64_t kLeastRows = 4;
// A glance takes this part of that. It settles a failure that is so many times beyond its limit, which is the
// most by which a larger sample could raise an allowance.
constexpr int64_t kGlancePart = 16;
constexpr double kGlaring = 3;
constexpr int64_t kShortestRun = 64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Limits, in standard deviations over the replicas. Student's t with so few runs passes 6 about once in 10^4.
constexpr double kReplicaSigmas = 6;
// A kernel may round more steps than the graph has. This lets it have twice the replicas' variance.
constexpr double kExtraSteps = 1.42;

double limit_for(const std::vector<double>& levels, bool correlation) {
  const auto rescaled = std::span(levels).subspan(correlation ? 0 : Replica::kOnTrueGrids);
  const auto n = static_cast<double>(rescaled.size());
  double mean = 0;
  double deviation2 = 0;
  for (const double level : rescaled) mean += correlation ? 0 : level / n;
  for (const double level : rescaled) deviation2 += square(level - mean) / (n - 1);
  return std::max(
      {1.0, mean + kReplicaSigmas * std::sqrt(deviation2), kExtraSteps * std::ranges::max(levels)});
}

/// The rows of `doubted` that float64, with nothing estimated, still finds beyond their allowance.
std::vector<Range> confirmed_rows(const Reference& reference, const Strided& actual, const Sample& doubted,
                                  int64_t unit) {
  const Exact exact = doubted.evaluate(reference.precise());
  const Column actuals = doubted.load(actual);
  const Store& store = reference.store();
  const double sigmas = sigmas_for(reference);
  std::vector<Range> rows;
  size_t i = 0;
  for (const Range range : doubted.ranges()) {
    for (int64_t element = range.begin; element < range.end; ++element, ++i) {
      if (store.share(exact.values[i], exact.variances[i], actuals[i], sigmas) <= 1) continue;
      const int64_t begin = element / unit * unit;
      if (rows.empty() || rows.back().begin != begin)
        rows.push_back({begin, std::min(begin + unit, reference.count())});
    }
  }
  return rows;
}

/// A doubt about one element brings its `row` in: so many elements around it.
Examination examine_beside(const Sample& spread, int64_t row, const Reference& reference,
                           const Strided& actual, const Survey& survey) {
  Examination examination;
  const auto look_at = [&](Sample sample, bool representative) {
    const Column actuals = sample.load(actual);
    Ensemble ensemble(reference, std::move(sample));
    const Ensemble::Outcome outcome = ensemble.test(actuals, representative);
    examination.objection = outcome.objection;
    if (representative || outcome.objection) examination.ensemble.emplace(std::move(ensemble));
    if (!examination.outcome || representative) examination.outcome = outcome;
    return outcome.objection.has_value();
  };

  std::vector<Range> suspects;
  for (const Score& score : survey.scores) {
    if (score.test != Test::slice || score.level <= 1) continue;
    suspects.push_back({score.first.begin,
                        std::min({score.first.end, reference.count(), score.first.begin + spread.count()})});
  }
  bool first = true;
  for (auto next = survey.doubted.begin(); first || next != survey.doubted.end(); first = false) {
    // Doubts are mostly cleared without replicas, so they are taken until they confirm a quarter of a sample.
    int64_t confirmed = 0;
    while (next != survey.doubted.end() && confirmed * 4 < spread.count()) {
      std::vector<Range> batch;
      for (int64_t size = 0; next != survey.doubted.end() && size * 4 < spread.count();
           size += std::max(next++->size(), row))
        batch.push_back(*next);
      for (const Range rows : confirmed_rows(reference, actual, Sample(std::move(batch)), row)) {
        suspects.push_back(rows);
        confirmed += rows.size();
      }
    }
    if (suspects.empty() && !(first && survey.objects())) break;
    if (first) suspects.insert(suspects.end(), spread.ranges().begin(), spread.ranges().end());
    if (look_at(Sample(std::exchange(suspects, {})), first) || spread.count() == reference.count()) break;
  }
  return examination;
}

}  // namespace

double sigmas_for(const Reference& reference) {
  const auto count = static_cast<double>(reference.count());
  const double normal = std::max(kSigmas, std::sqrt(2 * std::log(1e3 * count)));
  const std::vector<int> live = reference.live_nodes();
  if (std::ranges::none_of(live, [&](int id) { return reference.plan().node(id).sums(); })) return normal;
  // An in-order sum errs by more where its partial sums wander further. Their mean square W, in units of Q,
  // has the tail exp(-pi^2 W / 2), so the error has the tail exp(-pi z / sqrt(2)). In a 16-bit output that
  // shows only in the elements that cancel nearly to zero.
  const bool shows =
      size_of(reference.store().dtype) > 2 || has(reference.conditions().precision, Precision::half_sums);
  return std::max(normal,
                  std::log(1e4 * count / (shows ? 1 : 1024)) * std::numbers::sqrt2 / std::numbers::pi);
}

Ensemble::Ensemble(const Reference& reference, Sample sample)
    : reference_(reference),
      sample_(std::move(sample)),
      exact_(sample_.evaluate(reference.precise())),
      outputs_(Replica::kCount) {
  const Plan& plan = reference.plan();
  const auto replicate = [&](int64_t number) {
    const Executor<double> replica(plan, {Pass::replica, reference.conditions(), static_cast<int>(number)},
                                   &reference.precise());
    outputs_[static_cast<size_t>(number)] = sample_.evaluate(replica).values;
  };
  // Each replica has kept tensors of its own. Where those are large, the threads share one replica's work.
  const int64_t rows = sample_.count() / plan.last().width();
  const double cost = plan.last().row_cost * static_cast<double>(rows) + plan.earlier_cost;
  parallel_for(Replica::kCount, replicate,
               plan.earlier_cost > kSampleCost ? 1 : worthwhile_threads(cost * Replica::kCount));
  calibrate();

  Slices ones(reference.shape(), {0, reference.count()});
  const Column filled(static_cast<size_t>(sample_.count() + kSlack), 1.0);
  for (const Range range : sample_.ranges()) ones.add(range.begin, filled.data(), range.size());
  counts_ = ones.sums();

  std::vector<std::vector<Score>> scores(outputs_.size());
  const auto store_and_score = [&](int64_t number) {
    Column& output = outputs_[static_cast<size_t>(number)];
    const Grid& grid = reference.store().grid;
    if (grid.precision != 0)
      Replica(static_cast<int>(number), reference.conditions()).store(grid, output.data(), sample_.count());
    scores[static_cast<size_t>(number)] = tallied(output).scores;
  };
  parallel_for(Replica::kCount, store_and_score,
               worthwhile_threads(static_cast<double>(sample_.count()) * 8 * Replica::kCount));
  for (size_t test = 0; test < scores[0].size(); ++test) {
    std::vector<double> levels;
    for (const auto& own : scores) levels.push_back(std::abs(own[test].level));
    limits_.push_back(limit_for(levels, scores[0][test].is_correlation()));
  }
}

// Sixteen runs give a rough variance for one element, but a good one for all. So the model's is raised by the
// mean factor by which it falls short, and then wherever an element's own runs show more still.
void Ensemble::calibrate() {
  constexpr double kClip = 9;  // keeps a few wild elements from raising all
  const auto count = static_cast<size_t>(sample_.count());
  Column observed = sample_.column();
  for (const Column& output : outputs_) {
    for (size_t i = 0; i < count; ++i) observed[i] += square(output[i] - exact_.values[i]) / Replica::kCount;
  }
  double ratios = 0;
  double counted = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!(exact_.variances[i] > 0) || !std::isfinite(observed[i])) continue;
    ratios += std::min(kClip, observed[i] / exact_.variances[i]);
    ++counted;
  }
  shortfall_ = std::max(1.0, ratios / std::max(counted, 1.0));
  for (size_t i = 0; i < count; ++i) {
    if (std::isfinite(observed[i]))
      exact_.variances[i] = std::max(exact_.variances[i] * shortfall_, observed[i]);
  }
}

Ensemble::Tallied Ensemble::tallied(const Column& output) const {
  constexpr int64_t kPiece = 1024;
  Tallied result;
  Slices z2(reference_.shape(), {0, reference_.count()});
  std::array<std::array<double, kPiece + kSlack>, 5> planes;
  auto& [values, variances, actuals, squares, shares] = planes;
  size_t at = 0;
  for (const Range range : sample_.ranges()) {
    for (int64_t begin = range.begin; begin < range.end; begin += kPiece) {
      const int64_t count = std::min(kPiece, range.end - begin);
      for (size_t i = 0; i < static_cast<size_t>(count); ++i, ++at) {
        const bool finite = std::isfinite(exact_.values[at] + exact_.variances[at] + output[at]);
        values[i] = finite ? exact_.values[at] : 0;
        variances[i] = finite ? exact_.variances[at] : 0;
        actuals[i] = finite ? output[at] : 0;
      }
      const Comparison<double> comparison{
          {values.data(), variances.data()}, actuals.data(), count, false, squares.data(), shares.data()};
      result.totals.merge(tally(reference_.store(), comparison));
      z2.add(begin, squares.data(), count);
    }
  }
  result.scores = scores_of(result.totals, z2, &counts_);
  return result;
}

Objection Ensemble::test_elements(const Column& actual) const {
  const Store& store = reference_.store();
  const double sigmas = sigmas_for(reference_);
  Objection found{.score = {Test::element, 0, 0}, .worst = {}};
  for (size_t i = 0; i < static_cast<size_t>(sample_.count()); ++i) {
    const double exact = exact_.values[i];
    double share = store.share(exact, exact_.variances[i], actual[i], sigmas);
    // At the edge of a function's domain, rounding decides whether there is a number at all.
    const auto alike = [&](const Column& output) {
      return std::isfinite(actual[i]) == std::isfinite(output[i]) &&
             (std::isfinite(exact) != std::isfinite(output[i]));
    };
    if (share == kInfinity && std::ranges::any_of(outputs_, alike)) share = 0;
    found.beyond += share > 1 ? 1 : 0;
    if (share <= found.worst.share) continue;
    found.worst = {static_cast<int64_t>(i), actual[i], exact,
                   store.allowance(exact, exact_.variances[i], actual[i], sigmas), share};
  }
  found.worst.index = sample_.element(found.worst.index);
  found.score.level = found.score.size = found.worst.share;
  if (!std::isfinite(found.worst.actual + found.worst.exact)) found.score.test = Test::non_finite;
  return found;
}

Ensemble::Outcome Ensemble::test(const Column& actual, bool representative) const {
  Objection found = test_elements(actual);
  const auto [totals, scores] = tallied(actual);
  Outcome outcome{.objection = {}, .worst = found.worst, .max_signal = totals.max_signal};
  found.excess = found.worst.share;
  double highest = found.beyond > 0 ? kInfinity : 1;
  for (size_t test = 0; test < scores.size(); ++test) {
    if (scores[test].test == Test::gain)
      outcome.visible_gain = limits_[test] * correlation_limit(totals.count) / std::sqrt(totals.w2);
    const double excess = std::abs(scores[test].level) / limits_[test];
    if (!representative && scores[test].test != Test::slice) continue;
    found.excess = std::max(found.excess, excess);
    if (excess <= highest) continue;
    highest = excess;
    found.score = scores[test];
  }
  if (highest > 1) outcome.objection = found;
  return outcome;
}

Sample representative_sample(const Reference& reference) {
  return Sample::spread(reference.plan(), kSampleElements, kSampleCost, kLeastRows);
}

Examination examine(const Reference& reference, const Strided& actual, const Survey& survey,
                    bool may_glance) {
  if (!survey.objects() && survey.doubted.empty()) return {};
  const Sample spread = representative_sample(reference);
  const int64_t row = round_up(kShortestRun, reference.plan().last().width());
  constexpr int64_t kElements = kSampleElements / kGlancePart;
  const Sample glance =
      Sample::spread(reference.plan(), kElements, kSampleCost / kGlancePart, 1).with_runs_up_to(kElements);
  const bool is_glaring = survey.worst.share > kGlaring || survey.objects(kGlaring);
  if (may_glance && 4 * glance.count() <= spread.count() && (is_glaring || !survey.objects())) {
    Examination first = examine_beside(glance, std::min(row, kElements), reference, actual, survey);
    first.is_glance = true;
    if (!first.objection)
      first.ensemble.reset();  // too small to show a signature that hides in the allowance
    if (first.objection ? first.objection->excess > kGlaring : !survey.objects()) return first;
  }
  return examine_beside(spread, row, reference, actual, survey);
}

}  // namespace roundoff
