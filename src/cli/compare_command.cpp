#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/session.h"
#include "report/comparison.h"
#include "report/progress.h"

namespace roundoff::cli {
namespace {

bool is_saved_run(const std::string& path) {
  return path.ends_with(".jsonl") || std::filesystem::exists(std::filesystem::path(path) / "results.jsonl");
}

void read_runs(const RunArguments& arguments, report::Comparison& comparison) {
  comparison.before = report::read_results(arguments.compared[0]);
  comparison.after = report::read_results(arguments.compared[1]);
  if (comparison.before.run.seed != comparison.after.run.seed)
    print_error("warning: the runs have different seeds, so their inputs differ");
  const cases::Selection selection = selection_of(arguments);
  for (auto* records : {&comparison.before.records, &comparison.after.records}) {
    std::erase_if(*records, [&](const runner::Record& record) {
      return !record.dtype.empty() && !selection.takes(record.name, record.op, parse_dtype(record.dtype));
    });
  }
}

/// Both run without expectations: the question is which of those are still needed.
void run_both(const RunArguments& arguments, report::Comparison& comparison) {
  RunArguments of_new = arguments;
  of_new.launch.backend = arguments.compared[1];
  of_new.expectations.reset();
  RunArguments of_old = of_new;
  of_old.launch.backend = arguments.compared[0];
  of_old.launch.inject.reset();
  of_old.executor.reset();
  of_old.options.clear();
  const Collected collected = collect(arguments, selection_of(arguments));
  if (!collected.errors.empty()) throw Error("some of the cases could not be stated");
  Session before(of_old);
  Session after(of_new);
  before.plan.looks_into_failures = false;
  comparison.before.run = before.run_info();
  comparison.after.run = after.run_info();
  report::Progress progress(std::ssize(collected.cases));
  int64_t failures = 0;
  for (const cases::CatalogCase& test : collected.cases) {
    const runner::Record& old_record = comparison.before.records.emplace_back(before.lane.run(test));
    const runner::Record& new_record =
        comparison.after.records.emplace_back(after.finished(test, after.lane.run(test)));
    const auto computes = [](const runner::Record& record) {
      return record.outcome == cases::Outcome::pass || record.outcome == cases::Outcome::imprecise;
    };
    if (test.name.ends_with("/usual") && computes(old_record) && computes(new_record))
      comparison.races[test.op].add([&] { return before.lane.time(test); },
                                    [&] { return after.lane.time(test); });
    progress.advance(failures += new_record.is_finding());
  }
}

void read_expectations(const RunArguments& arguments, report::Comparison& comparison) {
  const report::RunInfo& run = comparison.before.run;
  runner::Facts facts;
  facts.name = run.backend;
  facts.sanitizer = run.sanitizer;
  facts.gil = run.gil;
  comparison.expectations = runner::Expectations(*arguments.expectations, {facts, run.threads > 1}).entries();
  std::set<std::string> compared;
  for (const runner::Record& record : comparison.after.records) compared.insert(record.name);
  for (const cases::CatalogCase& test : cases::catalog({cases::parse_tier(arguments.tier)})) {
    if (!compared.contains(test.name))
      comparison.uncompared.push_back({test.name, test.op, std::string(name(test.dtype))});
  }
}

}  // namespace

Status compare(const RunArguments& arguments) {
  const bool are_saved = is_saved_run(arguments.compared[0]);
  if (are_saved != is_saved_run(arguments.compared[1])) {
    throw Error(fmt::format("expected two backends or two saved runs, but only {} holds results",
                            arguments.compared[are_saved ? 0 : 1]));
  }
  report::Comparison comparison{.before = {}, .after = {}, .most_slowdown = arguments.most_slowdown};
  if (arguments.expectations)
    runner::Expectations(*arguments.expectations, {{}, false});  // a mistake in it shows before the wait
  (are_saved ? read_runs : run_both)(arguments, comparison);
  if (arguments.expectations) read_expectations(arguments, comparison);
  const auto [text, has_regression, compared_any] = comparison.answer();
  print_line(text);
  return has_regression ? Status::finding : compared_any ? Status::passed : Status::nothing_ran;
}

}  // namespace roundoff::cli
