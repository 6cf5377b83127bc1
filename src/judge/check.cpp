// The public verbs.

#include "roundoff/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "judge/judge.h"
#include "judge/sample.h"
#include "model/parallel.h"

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
      if (const auto& reference = memorised_.emplace_back(reference_for(output))) reference->memorise();
    }
  }

  Verdict check(const Views& actual, const Views& baseline) const {
    require_outputs(problem_, actual, "actual");
    if (!baseline.empty()) require_outputs(problem_, baseline, "baseline");
    const FlushSubnormals keep_subnormals(false);
    std::optional<Verdict> worst;
    for (size_t output = 0; output < actual.size(); ++output) {
      const auto reference = memorised_.empty() ? reference_for(output) : memorised_[output];
      Verdict verdict = reference ? judge(*reference, actual[output]) : Verdict{};
      if (!reference) verdict.reason = "the output is empty";
      if (reference && !baseline.empty())
        compare_with_baseline(verdict, *reference, actual[output], baseline[output]);
      verdict.precision = precision_;
      verdict.output = static_cast<int>(output);
      verdict.output_count = static_cast<int>(actual.size());
      verdict.dtype = actual[output].dtype;
      verdict.shape = actual[output].shape;
      if (!worst || severity(verdict) > severity(*worst)) worst = std::move(verdict);
    }
    return *std::move(worst);
  }

 private:
  /// Null for an empty output.
  std::shared_ptr<Reference> reference_for(size_t output) const {
    if (element_count(problem_.outputs[output].shape()) == 0) return nullptr;
    return std::make_shared<Reference>(problem_, static_cast<int>(output), Conditions{precision_}, program_);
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
