#include "cli/session.h"

#include <fmt/format.h>

#include "io/file.h"
#include "io/text.h"
#include "report/documents.h"
#include "report/summary.h"
#include "runner/own_cases.h"

namespace roundoff::cli {
namespace {

void add(std::vector<std::string>& words, const char* option, const std::optional<std::string>& value) {
  if (value) words.insert(words.end(), {option, *value});
}

/// Those that change what an outcome means.
std::vector<std::string> terms_of(const RunArguments& arguments) {
  std::vector<std::string> words;
  add(words, "--precision", arguments.precision);
  for (const std::string& option : arguments.options) add(words, "--option", option);
  if (arguments.launch.repeat > 1) add(words, "--repeat", std::to_string(arguments.launch.repeat));
  if (arguments.allow_fallback) words.emplace_back("--allow-fallback");
  return words;
}

runner::Plan plan_of(const RunArguments& arguments) {
  runner::Plan plan{.launch = arguments.launch,
                    .seed = arguments.seed,
                    .precision = parse_precision(arguments.precision.value_or("default")),
                    .allow_fallback = arguments.allow_fallback,
                    .isolates_all = arguments.shuffle,
                    .draws_pictures = arguments.out || arguments.html,
                    .folder = arguments.out ? std::filesystem::path(*arguments.out) / "cases" : ""};
  for (const std::string& option : arguments.options) {
    const size_t equals = option.find('=');
    if (equals == std::string::npos)
      throw Error(fmt::format("expected NAME=VALUE for --option, got '{}'", option));
    plan.launch.options[option.substr(0, equals)] = option.substr(equals + 1);
  }
  if (arguments.executor) plan.launch.options["runner"] = *arguments.executor;
  return plan;
}

}  // namespace

cases::Selection selection_of(const RunArguments& arguments) {
  cases::Selection selection{cases::parse_tier(arguments.tier), arguments.texts};
  for (const std::string& dtype : arguments.dtypes) selection.dtypes.push_back(parse_dtype(dtype));
  selection.ops = arguments.ops;
  return selection;
}

Collected collect(const RunArguments& arguments, const cases::Selection& selection) {
  Collected collected;
  if (arguments.files.empty() || arguments.with_catalog) collected.cases = cases::catalog(selection);
  if (arguments.files.empty()) return collected;
  runner::OwnCases own = runner::collect_own_cases(arguments.files, selection);
  for (const std::string& warning : own.warnings) print_error("warning: " + warning);
  for (const runner::Record& error : own.errors) print_error(error.name + ": " + error.reason);
  collected.cases.insert(collected.cases.end(), own.cases.begin(), own.cases.end());
  collected.errors = std::move(own.errors);
  return collected;
}

std::vector<std::string> running_options(const RunArguments& arguments) {
  const runner::Launch& launch = arguments.launch;
  const runner::Launch usual;
  std::vector<std::string> words;
  if (launch.backend != usual.backend) add(words, "--backend", launch.backend);
  add(words, "--inject", launch.inject);
  add(words, "--runner", arguments.executor);
  if (!launch.wrapper.empty()) add(words, "--wrap", launch.wrapper);
  if (launch.timeout != usual.timeout) add(words, "--timeout", fmt::format("{}", launch.timeout));
  if (launch.threads > 1) add(words, "--threads", std::to_string(launch.threads));
  if (arguments.seed != 0) add(words, "--seed", std::to_string(arguments.seed));
  for (std::string& word : terms_of(arguments)) words.push_back(std::move(word));
  return words;
}

Session::Session(RunArguments arguments)
    : plan(plan_of(arguments)), arguments_(std::move(arguments)), facts_(lane.facts()) {
  const bool is_new = arguments_.update_expectations && !std::filesystem::exists(*arguments_.expectations);
  if (arguments_.expectations && !is_new) plan.expectations = {*arguments_.expectations, circumstances()};
}

report::RunInfo Session::run_info() const {
  return {.backend = facts_.name,
          .fault = plan.launch.inject.value_or(""),
          .seed = plan.seed,
          .terms = io::shell_line(terms_of(arguments_)),
          .sanitizer = facts_.sanitizer,
          .gil = facts_.gil,
          .threads = plan.launch.threads};
}

runner::Record Session::finished(const cases::CatalogCase& test, runner::Record record) const {
  if (!is_failure(record.outcome) && !record.is_finding()) return record;
  std::vector<std::string> words{"roundoff", "replay", test.name};
  if (!test.origin.empty() || !record.spoiled_by.empty())
    words.insert(words.end(), arguments_.files.begin(), arguments_.files.end());
  if (!record.spoiled_by.empty() && arguments_.with_catalog) words.emplace_back("--with-catalog");
  if (!record.spoiled_by.empty()) add(words, "--after", record.spoiled_by);
  for (std::string& word : running_options(arguments_)) words.push_back(std::move(word));
  if (!record.declared.empty() || record.is_unexpected_pass())
    add(words, "--expectations", arguments_.expectations);
  record.replay = io::shell_line(words);
  return record;
}

Status conclude(const RunArguments& arguments, const report::Results& results, const std::string& ending) {
  const report::Summary summary(results.records);
  if (!summary.rows.empty()) print_line('\n' + summary.table() + '\n');
  if (const std::string reach = report::reach_of(results.run); !reach.empty()) print_line(reach);
  print_line(fmt::format("{}: {}{}", io::printable(results.run.backend), summary.all.totals(), ending));
  for (const auto& [path, make] :
       {std::pair(arguments.junit, &report::junit_xml), std::pair(arguments.markdown, &report::markdown),
        std::pair(arguments.html, &report::html_page)}) {
    if (!path) continue;
    std::filesystem::create_directories(std::filesystem::absolute(*path).parent_path());
    io::write_file(*path, make(results));
  }
  if (summary.all.findings > 0) return Status::finding;
  if (summary.all.proving > 0) return Status::passed;
  print_error("no case ran and proved anything");
  return Status::nothing_ran;
}

}  // namespace roundoff::cli
