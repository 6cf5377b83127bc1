#include "cli/terminal.h"

#include <fmt/format.h>

#include <iostream>

#include "roundoff/error.h"

namespace roundoff::cli {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

void print_line(std::string_view line) {
  if (!(std::cout << line << '\n' << std::flush)) throw Error("cannot write to standard output");
}

void print_error(std::string_view message) { std::cerr << "roundoff: " << printable(message) << '\n'; }

}  // namespace roundoff::cli
