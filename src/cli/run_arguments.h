#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/terminal.h"
#include "runner/launch.h"

namespace roundoff::cli {

/// Of the commands that take cases, a backend or results.
struct RunArguments {
  std::string name;                   // the case to replay, or what to list
  std::vector<std::string> paths;     // of results
  std::vector<std::string> compared;  // the old and the new

  std::vector<std::string> files;
  bool with_catalog = false;
  std::vector<std::string> texts;
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::string tier = "default";

  runner::Launch launch;
  std::vector<std::string> options;
  std::optional<std::string> executor;
  std::optional<std::string> precision;
  uint64_t seed = 0;
  bool allow_fallback = false;
  std::optional<std::string> expectations;
  std::optional<std::string> after;

  int jobs = 1;
  std::string shard = "1/1";
  bool shuffle = false;
  bool resume = false;
  bool fail_fast = false;
  bool update_expectations = false;
  std::optional<std::string> dask;
  int shards = 0;
  double most_slowdown = 0;

  std::optional<std::string> out;
  std::optional<std::string> junit;
  std::optional<std::string> markdown;
  std::optional<std::string> html;
};

Status run_cases(const RunArguments& arguments);
Status run_on_cluster(const RunArguments& arguments);
Status replay_case(const RunArguments& arguments);
/// Lists the cases. Then it reads a name from each line of the input, and prints that case's record. All is
/// JSON.
Status serve_cases(const RunArguments& arguments);
Status list(RunArguments arguments);
Status report_results(const RunArguments& arguments);
Status compare(const RunArguments& arguments);

}  // namespace roundoff::cli
