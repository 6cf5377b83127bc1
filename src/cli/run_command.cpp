// run, replay and serve.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <set>

#include "cases/random.h"
#include "cli/session.h"
#include "io/json.h"
#include "io/text.h"
#include "report/progress.h"
#include "report/summary.h"
#include "runner/schedule.h"

namespace roundoff::cli {
namespace {

using cases::CatalogCase;
using runner::Record;

/// Whatever was selected, an entry must match some case of the catalog or of the files.
std::vector<Record> stale_entries(const RunArguments& arguments, const runner::Expectations& expectations,
                                  const std::vector<CatalogCase>& selected) {
  std::vector<runner::Expectation> unmatched;  // with one pattern each
  for (const runner::Expectation& entry : expectations.entries()) {
    for (const std::string& pattern : entry.patterns) unmatched.emplace_back(entry).patterns = {pattern};
  }
  const auto strike_off = [&](const std::vector<CatalogCase>& cases) {
    std::erase_if(unmatched, [&](const runner::Expectation& entry) {
      return std::ranges::any_of(
          cases, [&](const CatalogCase& test) { return entry.matches(test.name, name(test.dtype)); });
    });
  };
  strike_off(selected);
  if (!unmatched.empty()) strike_off(cases::catalog({cases::Tier::large}));
  if (!unmatched.empty() && !arguments.files.empty())
    strike_off(collect(arguments, {cases::Tier::large}).cases);
  std::vector<Record> records;
  for (const runner::Expectation& entry : unmatched) {
    records.push_back({.name = fmt::format("{} {}", entry.place, entry.patterns.front()),
                       .op = "expectations",
                       .dtype = "",
                       .outcome = cases::Outcome::stale,
                       .reason = "this pattern matches no case"});
  }
  return records;
}

std::vector<Record> records_of_no_case(const RunArguments& arguments, const Session& session,
                                       const Collected& collected) {
  std::vector<Record> records = stale_entries(arguments, session.plan.expectations, collected.cases);
  records.insert(records.end(), collected.errors.begin(), collected.errors.end());
  return records;
}

void update_expectations(const RunArguments& arguments, Session& session, std::vector<Record>& records) {
  std::vector<std::string> names;
  for (const CatalogCase& test : collect(arguments, {cases::parse_tier(arguments.tier)}).cases)
    names.push_back(test.name);
  const int added = add_expectations(*arguments.expectations, session.circumstances(), records, names);
  print_line(fmt::format("{}: {} entries added; check their reasons, and run again",
                         io::printable(*arguments.expectations), added));
}

class Recorder {
 public:
  Recorder(const RunArguments& arguments, report::RunInfo run) : results{std::move(run), {}} {
    if (!arguments.out) return;
    results.records = file_.emplace(*arguments.out, results.run, arguments.resume).earlier();
    for (const Record& record : results.records) {
      done_.insert(record.name);
      show(record);
    }
  }

  bool has(const std::string& name) const { return done_.contains(name); }
  void add(Record record) {
    if (file_) file_->add(record);
    show(record);
    results.records.push_back(std::move(record));
  }

  report::Results results;
  int64_t findings = 0;

 private:
  void show(const Record& record) {
    if (!record.is_finding()) return;
    ++findings;
    constexpr size_t kMostInFull = 10;
    const bool in_full = record.shrunk || (record.explanation.empty() && explained_.size() < kMostInFull &&
                                           explained_.insert(record.op).second);
    print_line(report::describe(record, in_full));
  }

  std::optional<report::ResultsFile> file_;
  std::set<std::string> done_;
  std::set<std::string> explained_;  // operators
};

}  // namespace

Status run_cases(const RunArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const runner::Shard shard = runner::Shard::parse(arguments.shard);
  const cases::Selection selection = selection_of(arguments);
  Session session(arguments);
  const Collected collected = collect(arguments, selection);
  if (collected.cases.empty()) {
    print_error("no case is selected: see roundoff list");
    return collected.errors.empty() ? Status::nothing_ran : Status::bad_input;
  }
  runner::Cases cases = shard.of(collected.cases);
  if (arguments.shuffle) runner::shuffle(cases, arguments.seed);
  std::vector<Record> of_the_run;
  if (shard.index == 1) of_the_run = records_of_no_case(arguments, session, collected);

  report::RunInfo run = session.run_info();
  uint64_t digest = 0;
  for (const CatalogCase& test : collected.cases) digest = cases::derived(digest, test.name);
  run.selection = fmt::format("{:016x}", digest);
  run.shard = shard.to_string();
  run.planned = std::ssize(cases) + std::ssize(of_the_run);
  Recorder recorder(arguments, std::move(run));
  std::erase_if(cases, [&](const CatalogCase* test) { return recorder.has(test->name); });
  for (Record& record : of_the_run) {
    if (!recorder.has(record.name)) recorder.add(std::move(record));
  }

  report::Progress progress(std::ssize(cases));
  runner::run_all(cases, session.lane, arguments.jobs, [&](const CatalogCase& test, Record record) {
    if (record.is_finding()) progress.clear();
    recorder.add(session.finished(test, std::move(record)));
    progress.advance(recorder.findings);
    return !arguments.fail_fast || recorder.findings == 0;
  });
  progress.clear();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const Status status = conclude(arguments, recorder.results, fmt::format(" in {:.1f} s", elapsed.count()));
  if (arguments.update_expectations) update_expectations(arguments, session, recorder.results.records);
  return collected.errors.empty() ? status : Status::bad_input;
}

Status replay_case(const RunArguments& arguments) {
  const auto find = [&](const std::string& name) {
    const Collected collected = collect(arguments, {.tier = cases::Tier::large, .name = name});
    if (collected.cases.empty()) throw Error(fmt::format("there is no case '{}': see roundoff list", name));
    return collected.cases.front();
  };
  const CatalogCase test = find(arguments.name);
  const std::optional<CatalogCase> earlier =
      arguments.after ? std::optional(find(*arguments.after)) : std::nullopt;
  Session session(arguments);
  session.plan.explains_passes = true;
  if (earlier) session.lane.run(*earlier);
  const Record record = session.finished(test, session.lane.run(test));
  if (arguments.out) report::ResultsFile(*arguments.out, session.run_info(), false).add(record);
  print_line(report::describe(record, true));
  return record.is_finding()                                         ? Status::finding
         : record.expected || record.outcome == cases::Outcome::pass ? Status::passed
                                                                     : Status::nothing_ran;
}

Status serve_cases(const RunArguments& arguments) {
  Session session(arguments);
  const Collected collected = collect(arguments, selection_of(arguments));
  std::map<std::string, const CatalogCase*> by_name;
  for (const CatalogCase& test : collected.cases) by_name[test.name] = &test;
  // First come the records that belong to no case, then the names of the cases, and then an empty line.
  std::vector<Record> of_the_run = records_of_no_case(arguments, session, collected);
  for (Record& record : of_the_run) {
    record.explanation = report::describe(record, true);
    print_line(report::to_line(record, session.run_info()));
  }
  std::string names;
  for (const CatalogCase& test : collected.cases) names += io::dump(test.name) + '\n';
  print_line(names);
  for (std::string line; std::getline(std::cin, line);) {
    const std::string name = io::as_string(io::parse_json(line));
    if (!by_name.contains(name)) throw Error(fmt::format("there is no case '{}'", name));
    Record record = session.finished(*by_name[name], session.lane.run(*by_name[name]));
    if (record.outcome != cases::Outcome::pass || record.is_finding())
      record.explanation = report::describe(record, true);
    print_line(report::to_line(record, session.run_info()));
  }
  return Status::passed;
}

}  // namespace roundoff::cli
