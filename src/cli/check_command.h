#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/terminal.h"

namespace roundoff::cli {

struct CheckArguments {
  std::vector<std::string> files;
  std::optional<std::string> op;
  std::vector<std::string> operator_arguments;
  std::vector<std::string> actual;
  std::vector<std::string> baseline;
  std::optional<std::string> precision;
  std::optional<std::string> dtype;
  std::optional<std::string> save;
  bool allow_weak = false;
  bool json = false;
  int threads = 0;
};

Status run_check(const CheckArguments& arguments);

}  // namespace roundoff::cli
