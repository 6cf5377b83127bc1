#include "cases/probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "cases/call.h"
#include "cases/examples.h"
#include "cases/shrink.h"
#include "io/paths.h"
#include "io/text.h"

namespace roundoff {
namespace cases {
namespace {

void count(ProbeReport& report, const Result& result, const Subject& subject) {
  const auto with_inputs = [&] {
    return fmt::format("{} ({})", result.reason, describe(result.recipe, subject));
  };
  if (result.outcome == Outcome::unsupported && report.refused++ == 0) report.refusal = with_inputs();
  report.trials += result.ran();
  report.unconfirmed += result.unconfirmed;
  report.weak &= result.outcome == Outcome::weak || !result.ran();
  report.repeatable &= !result.differs;
  const auto is_the_same = [&](const std::string& caution) { return caution.starts_with(result.reason); };
  if (result.is_caution && std::ranges::none_of(report.cautions, is_the_same))
    report.cautions.push_back(with_inputs());
}

void record(ProbeReport& report, Result result, const Subject& subject, const SearchOptions& options) {
  std::vector<Placed> operands = placed_operands(subject, result.recipe, result.drawn->operands);
  for (const Placed& operand : operands) report.inputs.push_back(operand.view());
  report.kind = result.outcome == Outcome::imprecise ? Kind::imprecise : Kind::bug;
  report.passed = false;
  report.weak = false;
  report.repeatable &= !result.differs;
  report.trigger = describe(result.recipe, subject);
  report.explanation = result.explain();
  report.verdict = result.verdict;
  const bool can_save = result.verdict.has_value();
  report.failure = std::make_shared<Failure>(Failure{std::move(result), std::move(operands)});
  if (!options.save || !can_save) return;
  try {
    const std::filesystem::path path = io::new_folder(options.directory) / "case.safetensors";
    report.save(path);
    report.path = path;
  } catch (const std::exception& error) {  // the finding is worth more than its file
    report.cautions.push_back(fmt::format("the case was not saved: {}", error.what()));
  }
}

Kernel as_kernel(const KernelFunction& function) {
  if (!function) return {};
  return [&](const Invocation& invocation) -> Reply {
    Views inputs;
    Outputs outputs;
    for (const Placed& operand : invocation.operands) inputs.push_back(operand.view());
    for (const Placed& output : invocation.outputs)
      outputs.push_back(
          {const_cast<void*>(output.view().data), output.dtype, output.shape, output.geometry.strides});
    try {
      function(inputs, outputs);
    } catch (const std::exception& error) {
      return {.status = Reply::Status::refused, .message = error.what()};
    }
    return {};
  };
}

ProbeReport probe_function(const KernelFunction& kernel, decltype(Subject::state) state,
                           const Views& examples, const ProbeOptions& options) {
  if (!kernel) throw Error("the kernel is an empty function");
  return run_probe({.kernel = as_kernel(kernel),
                    .baseline = as_kernel(options.baseline),
                    .state = std::move(state),
                    .examples = examples,
                    .delivery = Delivery::writes},
                   options.search);
}

}  // namespace

ProbeReport run_probe(const Probe& probe, const SearchOptions& options) {
  if (probe.examples.empty()) throw Error("expected at least one example tensor");
  if (!(options.time_limit >= 0)) throw Error("expected a time limit of 0 seconds or more");
  Subject subject{.operands = {}, .size_names = {}, .state = probe.state};
  const Shape sizes = add_operands(subject, probe.examples, options.shapes);
  for (const size_t operand : probe.written) subject.operands.at(operand).is_written = true;
  const Drawn examples = draw(subject, examples_recipe(subject, sizes), {});
  fit_domains(subject, sizes, examples);

  ProbeReport report;
  report.weak = true;
  const auto observe = [&](const Result& result) {
    if (report.trials == 0 && !result.ran()) {
      throw Error(fmt::format("the {} does not take the examples: {}",
                              result.outcome == Outcome::invalid ? "computation" : "kernel", result.reason));
    }
    count(report, result, subject);
  };
  Examiner examiner(subject, probe.kernel,
                    {.baseline = probe.baseline, .strict_masks = options.strict_masks});
  const Scope scope{options, probe.delivery, probe.negative_strides};
  if (auto failure = search(examiner, sizes, examples.traits, scope, observe, report.untried))
    record(report, shrink(examiner, *std::move(failure)), subject, options);
  return report;
}

}  // namespace cases

ProbeReport probe(const KernelFunction& kernel, const GraphFunction& fn, const Views& examples,
                  const ProbeOptions& options) {
  const auto state = [&](const Shape&, const std::vector<Tensor>& operands) {
    cases::Statement statement{Graph(), {operands.begin(), operands.end()}, options.precision};
    std::vector<Value> inputs;
    for (const TensorView& input : statement.inputs)
      inputs.push_back(statement.graph.input(input.dtype, input.shape));
    for (const Value output : fn(inputs)) statement.graph.output(output);
    return statement;
  };
  return cases::probe_function(kernel, state, examples, options);
}

ProbeReport probe(const KernelFunction& kernel, const Graph& graph, const Views& examples,
                  const ProbeOptions& options) {
  if (!options.search.shapes.empty())
    throw Error("a graph has fixed sizes: to vary them, give a function that builds it");
  const auto state = [&](const Shape&, const std::vector<Tensor>& operands) {
    return cases::Statement{graph, {operands.begin(), operands.end()}, options.precision};
  };
  return cases::probe_function(kernel, state, examples, options);
}

void ProbeReport::save(const std::filesystem::path& file) const {
  if (!failure) throw Error("the kernel passed, so there is no case to save");
  cases::save(failure->result, file);
}

std::string ProbeReport::explain() const {
  std::string text = !passed ? explanation
                     : weak  ? fmt::format("rounding (weak): none of {} trials proves anything", trials)
                             : fmt::format("rounding: no fault in {} trials", trials);
  const auto line = [&](std::string_view label, const std::string& content) {
    text += io::labelled(label, content);
  };
  if (!passed) line("when", trigger);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorView& input = inputs[i];
    const bool is_dense = input.strides == contiguous_strides(input.shape);
    line(fmt::format("input {}", i), fmt::format("{} {}{}", name(input.dtype), to_string(input.shape),
                                                 is_dense ? "" : ", strides " + to_string(input.strides)));
  }
  if (!passed) line("found", fmt::format("in trial {}", trials));
  if (!path.empty()) line("saved", "roundoff check " + io::shell_word(path.string()));
  if (refused > 0) line("refused", fmt::format("{} more, first with: {}", refused, io::printable(refusal)));
  if (passed && !repeatable) line("note", "equal inputs gave different bits, each time within rounding");
  if (unconfirmed > 0) line("note", fmt::format("{} narrow failure(s) were not confirmed", unconfirmed));
  if (untried > 0) line("note", fmt::format("the time limit left {} trials untried", untried));
  for (const std::string& caution : cautions) line("caution", io::printable(caution));
  return text;
}

std::ostream& operator<<(std::ostream& stream, const ProbeReport& report) {
  return stream << report.explain();
}

}  // namespace roundoff
