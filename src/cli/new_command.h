#pragma once

#include <optional>
#include <string>

#include "cli/terminal.h"
#include "scaffold/request.h"

namespace CLI {
class App;
}

namespace roundoff::cli {

struct NewArguments {
  scaffold::Request request;
  std::optional<std::string> folder;
};

void add_new_command(CLI::App& app, NewArguments& arguments);
Status new_project(const NewArguments& arguments);

}  // namespace roundoff::cli
