// Verdicts on the positions that argmax, top-k and sort pick.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "judge/judge.h"
#include "judge/sample.h"

namespace roundoff {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A node's value and variance in full. Its rounding is not a store's, so it counts in the variance.
Exact whole(const Program& program, int node, const Reference& reference) {
  Plan plan(program, node, reference.problem().inputs);
  plan.stored = -1;
  return Sample({{0, element_count(plan.node(node).shape)}})
      .evaluate(Executor<double>(plan, {Pass::errors, reference.conditions()}));
}

/// Limits of the candidates of one row, signed so that the best is the largest.
class Candidates {
 public:
  Candidates(const Node& select, const double* values, const double* variances, int64_t count) {
    const double sign = select.fold == Fold::max ? 1 : -1;
    for (int64_t i = 0; i < count; ++i) {
      const double reach = kSigmas * std::sqrt(variances[i]);
      const double not_number = select.fold == Fold::max || select.nan_first ? kInfinity : -kInfinity;
      lower_.push_back(std::isnan(values[i]) ? not_number : sign * values[i] - reach);
      upper_.push_back(std::isnan(values[i]) ? not_number : sign * values[i] + reach);
    }
  }

  /// The ranks at which `picks` are out of range, repeated, or beaten by a candidate that is left.
  std::vector<size_t> wrong_ranks(std::span<const double> picks) const {
    std::vector<size_t> wrong;
    std::vector<bool> taken(lower_.size());
    for (size_t rank = 0; rank < picks.size(); ++rank) {
      if (picks[rank] < 0 || picks[rank] >= static_cast<double>(taken.size()) ||
          taken[static_cast<size_t>(picks[rank])]) {
        wrong.push_back(rank);
      } else {
        taken[static_cast<size_t>(picks[rank])] = true;
      }
    }
    if (!wrong.empty()) return wrong;
    double best_left = -kInfinity;
    for (size_t i = 0; i < taken.size(); ++i)
      best_left = taken[i] ? best_left : std::max(best_left, lower_[i]);

    for (size_t rank = picks.size(); rank-- > 0;) {
      const auto pick = static_cast<size_t>(picks[rank]);
      if (upper_[pick] < best_left) wrong.push_back(rank);
      best_left = std::max(best_left, lower_[pick]);
    }
    return wrong;
  }

  /// Whether `pick` could stand, within rounding, at the rank of `exact`.
  bool can_stand_for(double pick, double exact) const {
    if (pick < 0 || pick >= static_cast<double>(lower_.size())) return false;
    const auto a = static_cast<size_t>(pick);
    const auto b = static_cast<size_t>(exact);
    return lower_[a] <= upper_[b] && lower_[b] <= upper_[a];
  }

 private:
  std::vector<double> lower_;
  std::vector<double> upper_;
};

}  // namespace

bool holds_picks(const Reference& reference) {
  const Node& node = reference.plan().node(reference.plan().stored);
  if (node.kind != Primitive::select || !node.positions) return false;
  // Only if the views on the way show no pick twice.
  for (int id = reference.plan().output; id != reference.plan().stored;
       id = reference.plan().node(id).operands[0]) {
    const Node& view = reference.plan().node(id);
    const Layout layout(view.shape, view.strides);
    const bool repeats = std::any_of(layout.axes.begin(), layout.axes.begin() + layout.rank,
                                     [](Axis axis) { return axis.stride == 0; });
    if (repeats || element_count(view.shape) > element_count(node.shape)) return false;
  }
  return true;
}

JudgedPicks judge_picks(const Reference& reference, const TensorView& actual) {
  const Plan& plan = reference.plan();
  const Node& select = plan.node(plan.stored);
  Program numbered = plan.program;
  numbered.nodes[static_cast<size_t>(plan.stored)] = {
      .kind = Primitive::iota, .dtype = DType::int64, .shape = select.shape};
  const Column places = whole(numbered, plan.output, reference).values;
  const Column exact = whole(plan.program, plan.output, reference).values;
  const Exact rivals = whole(plan.program, select.operands[0], reference);
  const std::vector<double> given = values_of(actual);

  Verdict verdict;
  std::vector<double> picks(static_cast<size_t>(element_count(select.shape)));
  std::vector<size_t> element_at(picks.size(), SIZE_MAX);
  const bool partial = given.size() < picks.size();
  for (size_t i = 0; i < given.size(); ++i) {
    picks[static_cast<size_t>(places[i])] = given[i];
    element_at[static_cast<size_t>(places[i])] = i;
    verdict.mismatched += given[i] != exact[i] ? 1.0 / static_cast<double>(given.size()) : 0;
    verdict.max_error = std::max(verdict.max_error, std::abs(given[i] - exact[i]));
  }
  const auto taken = static_cast<size_t>(select.shape.back());
  const int64_t length = plan.node(select.operands[0]).shape.back();
  size_t wrong = 0;
  for (size_t row = 0; row < picks.size() / taken; ++row) {
    const int64_t first = static_cast<int64_t>(row) * length;
    const Candidates candidates(select, rivals.values.data() + first, rivals.variances.data() + first,
                                length);
    std::vector<size_t> wrong_ranks;
    if (!partial) wrong_ranks = candidates.wrong_ranks(std::span(picks).subspan(row * taken, taken));
    for (size_t rank = 0; rank < taken && partial; ++rank) {
      const size_t i = element_at[row * taken + rank];
      if (i != SIZE_MAX && !candidates.can_stand_for(given[i], exact[i])) wrong_ranks.push_back(rank);
    }
    for (const size_t rank : wrong_ranks) {
      const size_t i = element_at[row * taken + rank];
      if (wrong++ == 0)
        verdict.worst = {unravel(static_cast<int64_t>(i), reference.shape()), given[i], exact[i], 0, 1};
    }
  }
  verdict.passed = wrong == 0;
  verdict.kind = verdict.passed ? Kind::rounding : Kind::bug;
  verdict.reason =
      verdict.passed
          ? "every pick is, within rounding, as good as any candidate left"
          : fmt::format("{} of {} picks are out of range, repeated, or worse than a candidate left", wrong,
                        given.size());
  if (!verdict.passed || partial) return {verdict, std::nullopt};
  return {verdict, Followed{select.call, std::make_shared<std::vector<double>>(std::move(picks))}};
}

}  // namespace roundoff
