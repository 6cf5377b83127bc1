// The public verbs.

#include "roundoff/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>

#include "judge/judge.h"
#include "judge/sample.h"
#include "judge/tolerance.h"
#include "model/parallel.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

void require_outputs(const Problem& problem, const Views& views, std::string_view what) {
  if (views.size() != problem.outputs.size()) {
    throw Error(fmt::format("expected {} {} output(s), one for each of the computation's, got {}",
                            problem.outputs.size(), what, views.size()));
  }
  for (size_t i = 0; i < views.size(); ++i) {
    const Value output = problem.outputs[i];
    const std::string which =
        views.size() == 1 ? fmt::format("the {} output", what) : fmt::format("{} output {}", what, i);
    if (views[i].shape != output.shape()) {
      throw Error(fmt::format("{} has shape {}, but the computation gives {}", which,
                              to_string(views[i].shape), to_string(output.shape())));
    }
    if (views[i].dtype != output.dtype()) {
      throw Error(fmt::format("{} has dtype {}, but the computation gives {}", which, name(views[i].dtype),
                              name(output.dtype())));
    }
  }
}

/// Failures first, the gravest of them first; then weak passes; then by how near they came to failing.
auto severity(const Verdict& verdict) {
  const double share =
      verdict.worst ? std::abs(verdict.worst->actual - verdict.worst->exact) / verdict.worst->allowance : 0;
  return std::tuple(!verdict.passed, verdict.kind, verdict.weak, share > 0 ? share : 0);
}

/// A problem's outputs under one precision.
class Judgement {
 public:
  Judgement(const Graph& graph, Views inputs, Precision precision)
      : problem_(graph, graph.outputs(), std::move(inputs)),
        precision_(precision),
        program_(std::make_shared<Program>(problem_.lowered(precision))) {
    if (problem_.outputs.empty()) throw Error("the computation has no output");
  }

  void memorise() {
    for (size_t output = 0; output < problem_.outputs.size(); ++output) {
      if (const auto& reference = memorised_.emplace_back(own_reference(output))) reference->memorise();
    }
  }

  Verdict check(const Views& actual, const Views& baseline) const {
    require_outputs(problem_, actual, "actual");
    if (!baseline.empty()) require_outputs(problem_, baseline, "baseline");
    const FlushSubnormals keep_subnormals(false);
    std::optional<Verdict> worst;
    // Picks are judged before the steps that take them, which then follow the kernel's own.
    Problem following = problem_;
    for (const size_t output : in_order_of_computation()) {
      auto reference =
          following.followed.empty() ? own_reference(output) : reference_for(following, output, nullptr);
      Verdict verdict;
      std::optional<Followed> followed;
      if (!reference) {
        verdict.reason = "the output is empty";
      } else if (holds_picks(*reference)) {
        JudgedPicks judged = judge_picks(*reference, actual[output]);
        verdict = std::move(judged.verdict);
        followed = std::move(judged.followed);
      } else {
        verdict = judge(*reference, actual[output]);
      }
      if (reference && !baseline.empty())
        compare_with_baseline(verdict, *reference, actual[output], baseline[output]);
      if (followed) following.followed.push_back(*std::move(followed));
      verdict.precision = precision_;
      verdict.output = static_cast<int>(output);
      verdict.output_count = static_cast<int>(actual.size());
      verdict.dtype = actual[output].dtype;
      verdict.shape = actual[output].shape;
      if (!worst || severity(verdict) > severity(*worst)) worst = std::move(verdict);
    }
    return *std::move(worst);
  }

  /// Of the outputs that are not empty, once they are memorised.
  std::vector<const Reference*> references() const {
    std::vector<const Reference*> found;
    for (const auto& reference : memorised_) {
      if (reference && is_floating(reference->store().dtype)) found.push_back(reference.get());
    }
    return found;
  }

 private:
  std::vector<size_t> in_order_of_computation() const {
    std::vector<size_t> order(problem_.outputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](size_t output) { return stored_node(*program_, program_->outputs[output]); });
    return order;
  }

  /// Null for an empty output.
  std::shared_ptr<Reference> reference_for(const Problem& problem, size_t output,
                                           std::shared_ptr<const Program> program) const {
    if (element_count(problem.outputs[output].shape()) == 0) return nullptr;
    return std::make_shared<Reference>(problem, static_cast<int>(output), Conditions{precision_},
                                       std::move(program));
  }
  std::shared_ptr<Reference> own_reference(size_t output) const {
    return output < memorised_.size() ? memorised_[output] : reference_for(problem_, output, program_);
  }

  Problem problem_;
  Precision precision_;
  std::shared_ptr<const Program> program_;
  std::vector<std::shared_ptr<Reference>> memorised_;
};

}  // namespace

Verdict check(const Views& actual, const Graph& graph, const Views& inputs, const Options& options) {
  return Judgement(graph, inputs, options.precision).check(actual, options.baseline);
}

Verdict assert_correct(const Views& actual, const Graph& graph, const Views& inputs, const Options& options) {
  Verdict verdict = check(actual, graph, inputs, options);
  if (!verdict || (verdict.weak && !options.allow_weak)) throw Incorrect(verdict.explain());
  return verdict;
}

struct Expected::State {
  State(const Graph& graph, std::vector<Tensor> copies, Precision precision)
      : inputs(std::move(copies)), judgement(graph, Views(inputs.begin(), inputs.end()), precision) {
    judgement.memorise();
  }

  std::vector<Tensor> inputs;
  Judgement judgement;
};

Expected expect(const Graph& graph, const Views& inputs, Precision precision) {
  std::vector<Tensor> copies;
  for (const TensorView& input : inputs) copies.push_back(Tensor::copy_of(input));
  Expected expected;
  expected.state_ = std::make_shared<Expected::State>(graph, std::move(copies), precision);
  return expected;
}

Verdict Expected::check(const Views& actual, const Views& baseline) const {
  return state_->judgement.check(actual, baseline);
}
const std::vector<Tensor>& Expected::inputs() const { return state_->inputs; }

Tolerance Expected::tolerance() const {
  const FlushSubnormals keep_subnormals(false);
  return tightest_tolerance(state_->judgement.references());
}

Audit Expected::audit(Tolerance tolerance) const {
  const FlushSubnormals keep_subnormals(false);
  return roundoff::audit(state_->judgement.references(), tolerance);
}

Tensor exact_values(Value value, const Views& inputs) {
  const FlushSubnormals keep_subnormals(false);
  const Problem problem(value.graph(), {value}, inputs);
  const Program program = problem.lowered(Precision::standard);
  Tensor result(DType::float64, value.shape());
  if (result.bytes().empty()) return result;
  const Plan plan(program, program.outputs[0], problem.inputs);
  const Column values =
      Sample({{0, element_count(value.shape())}}).evaluate(Executor<double>(plan, {Pass::values})).values;
  std::memcpy(result.bytes().data(), values.data(), result.bytes().size());
  return result;
}

}  // namespace roundoff
