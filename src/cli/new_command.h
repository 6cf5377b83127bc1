#pragma once

#include <optional>
#include <string>

#include "cli/terminal.h"

namespace CLI {
class App;
}

namespace roundoff::cli {

struct NewArguments {
  std::string op;
  std::string target = "cpu";
  std::optional<std::string> folder;
  bool with_torch = false;
};

void add_new_command(CLI::App& app, NewArguments& arguments);
Status new_project(const NewArguments& arguments);

}  // namespace roundoff::cli
