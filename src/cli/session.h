#pragma once

#include "cli/run_arguments.h"
#include "report/results_file.h"
#include "runner/lane.h"

// What the commands that run cases have in common.
namespace roundoff::cli {

struct Collected {
  std::vector<cases::CatalogCase> cases;
  std::vector<runner::Record> errors;  // of a user's cases that could not be stated
};

cases::Selection selection_of(const RunArguments& arguments);
Collected collect(const RunArguments& arguments, const cases::Selection& selection);
/// The options that say how a case is run, as they would be typed.
std::vector<std::string> running_options(const RunArguments& arguments);

/// A backend that has started, with its expectations.
class Session {
 public:
  explicit Session(RunArguments arguments);

  runner::Plan plan;
  runner::Attention attention;
  runner::Lane lane{plan, attention};

  runner::Circumstances circumstances() { return {facts_, plan.launch.threads > 1}; }
  report::RunInfo run_info() const;
  /// Adds the replay line, if the record needs one.
  runner::Record finished(const cases::CatalogCase& test, runner::Record record) const;

 private:
  RunArguments arguments_;

  runner::Facts facts_;
};

/// Prints the summary, writes the documents that were asked for, and gives the exit status.
Status conclude(const RunArguments& arguments, const report::Results& results, const std::string& ending);

}  // namespace roundoff::cli
