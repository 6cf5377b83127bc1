#include "cli/run_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <set>

#include "io/text.h"
#include "report/progress.h"
#include "report/results_file.h"
#include "report/summary.h"
#include "runner/backend.h"
#include "runner/own_cases.h"
#include "runner/run_case.h"
#include "sample/sample.h"

namespace roundoff::cli {
namespace {

using cases::CatalogCase;
using cases::Outcome;

// One fault can fail thousands of cases. Only the first of each operator is shrunk, and only for so many.
constexpr size_t kMostShrunk = 10;

const roundoff_backend& find_backend(const std::string& name) {
  if (name == "sample") return *sample::backend();
  if (std::filesystem::is_regular_file(name)) return runner::load_backend(name);
  throw Error(fmt::format("unknown backend '{}': expected sample, or the path of a shared library", name));
}

cases::Selection selection_of(const RunArguments& arguments) {
  cases::Selection selection{cases::parse_tier(arguments.tier), arguments.texts};
  for (const std::string& dtype : arguments.dtypes) selection.dtypes.push_back(parse_dtype(dtype));
  return selection;
}

struct Collected {
  std::vector<CatalogCase> cases;
  size_t from_catalog = 0;  // these come first
  Status status = Status::passed;
};

Collected collect(const RunArguments& arguments, const cases::Selection& selection) {
  Collected collected;
  if (arguments.files.empty() || arguments.with_catalog) collected.cases = cases::catalog(selection);
  collected.from_catalog = collected.cases.size();
  if (arguments.files.empty()) return collected;
  const runner::OwnCases own = runner::collect_own_cases(arguments.files, selection);
  for (const std::string& warning : own.warnings) print_error("warning: " + warning);
  for (const std::string& error : own.errors) print_error(error);
  collected.cases.insert(collected.cases.end(), own.cases.begin(), own.cases.end());
  if (!own.errors.empty()) collected.status = Status::bad_input;
  return collected;
}

class Run {
 public:
  explicit Run(const RunArguments& arguments)
      : arguments_(arguments),
        backend_(find_backend(arguments.backend), arguments.inject),
        runner_{std::cref(backend_),
                backend_.precision() | parse_precision(arguments.precision.value_or("default")),
                arguments.seed} {}

  /// `in_full` explains every case, and not just the first failures.
  Status operator()(const Collected& collected, bool in_full) {
    std::optional<report::ResultsFile> results;
    if (arguments_.out)
      results.emplace(*arguments_.out,
                      report::RunInfo{backend_.name(), arguments_.inject.value_or(""), arguments_.seed});
    report::Progress progress(std::ssize(collected.cases));
    for (size_t i = 0; i < collected.cases.size(); ++i) {
      runner::Record record = runner_.run(collected.cases[i]);
      if (record.result.failed()) look_into(record, i >= collected.from_catalog);
      if (results) results->add(record);
      summary_.add(record);
      if (record.result.failed() || in_full) {
        progress.clear();
        print_line(report::describe(record, in_full || record.shrunk));
      }
      if (record.result.failed() && arguments_.fail_fast) break;
      progress.advance(summary_.failures());
    }
    if (collected.status != Status::passed) return collected.status;
    return summary_.failures() > 0             ? Status::finding
           : summary_.count(Outcome::pass) > 0 ? Status::passed
                                               : Status::nothing_ran;
  }

  const report::Summary& summary() const { return summary_; }
  std::string backend_name() const { return io::printable(backend_.name()); }

 private:
  void look_into(runner::Record& failure, bool is_own) {
    failure.replay = replay_line(failure.of, is_own);
    if (failure.result.outcome == Outcome::error || shrunk_.size() == kMostShrunk ||
        !shrunk_.insert(failure.of.op).second)
      return;
    runner_.shrink(failure, arguments_.out ? std::filesystem::path(*arguments_.out) / "cases" : "");
  }

  std::string replay_line(const CatalogCase& test, bool is_own) const {
    std::vector<std::string> words{"roundoff", "replay", test.name};
    if (is_own) words.insert(words.end(), arguments_.files.begin(), arguments_.files.end());
    if (arguments_.backend != RunArguments().backend)
      words.insert(words.end(), {"--backend", arguments_.backend});
    if (arguments_.inject) words.insert(words.end(), {"--inject", *arguments_.inject});
    if (arguments_.precision) words.insert(words.end(), {"--precision", *arguments_.precision});
    if (arguments_.seed != 0) words.insert(words.end(), {"--seed", std::to_string(arguments_.seed)});
    for (std::string& word : words) word = io::shell_word(word);
    return fmt::format("{}", fmt::join(words, " "));
  }

  const RunArguments& arguments_;
  runner::Backend backend_;
  runner::CaseRunner runner_;
  report::Summary summary_;
  std::set<std::string> shrunk_;  // operators
};

void list_backend(const runner::Backend& backend) {
  print_line(io::printable(fmt::format("{}: {} operators in {}, at {} precision", backend.name(),
                                       backend.operators().size(), fmt::join(backend.dtypes(), " "),
                                       to_string(backend.precision()))));
}

}  // namespace

Status run_cases(const RunArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  Run run(arguments);
  const Collected collected = collect(arguments, selection_of(arguments));
  if (collected.cases.empty()) {
    print_error("no case is selected: see roundoff list");
    return collected.status == Status::passed ? Status::nothing_ran : collected.status;
  }
  const Status status = run(collected, false);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print_line(fmt::format("\n{}\n\n{}: {} in {:.1f} s", run.summary().table(), run.backend_name(),
                         run.summary().totals(), elapsed.count()));
  if (status == Status::nothing_ran) print_error("no case ran and proved anything");
  return status;
}

Status replay_case(const RunArguments& arguments) {
  Run run(arguments);
  const Collected collected = collect(arguments, {.tier = cases::Tier::large, .name = arguments.name});
  if (collected.cases.empty())
    throw Error(fmt::format("there is no case '{}': see roundoff list", arguments.name));
  return run(collected, true);
}

Status list(RunArguments arguments) {
  if (arguments.name.ends_with(".py"))
    arguments.files.insert(arguments.files.begin(), std::exchange(arguments.name, ""));
  if (arguments.name == "backends") {
    list_backend(runner::Backend(find_backend("sample")));
    if (arguments.backend != "sample") list_backend(runner::Backend(find_backend(arguments.backend)));
    return Status::passed;
  }
  if (arguments.name == "faults") {
    for (const runner::Backend backend(find_backend(arguments.backend));
         const roundoff_fault& fault : backend.faults())
      print_line(io::printable(fmt::format("{:<27} {:<20} {}", fault.name, fault.op, fault.description)));
    return Status::passed;
  }
  if (!arguments.name.empty() && arguments.name != "cases")
    throw Error(fmt::format("cannot list '{}': expected cases, backends or faults", arguments.name));
  const Collected collected = collect(arguments, selection_of(arguments));
  for (const CatalogCase& test : collected.cases) print_line(io::printable(test.name));
  return collected.cases.empty() && collected.status == Status::passed ? Status::nothing_ran
                                                                       : collected.status;
}

}  // namespace roundoff::cli
