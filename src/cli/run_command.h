#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/terminal.h"

namespace roundoff::cli {

/// Of run, replay and list.
struct RunArguments {
  std::string name;  // the case to replay, or what to list
  std::vector<std::string> files;
  bool with_catalog = false;
  std::vector<std::string> texts;
  std::vector<std::string> dtypes;
  std::string tier = "default";
  std::string backend = "sample";
  std::optional<std::string> inject;
  std::optional<std::string> precision;
  uint64_t seed = 0;
  std::optional<std::string> out;
  bool fail_fast = false;
};

Status run_cases(const RunArguments& arguments);
Status replay_case(const RunArguments& arguments);
Status list(RunArguments arguments);

}  // namespace roundoff::cli
