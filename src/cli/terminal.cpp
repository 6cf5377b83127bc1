#include "cli/terminal.h"

#include <iostream>

#include "io/text.h"
#include "roundoff/error.h"

namespace roundoff::cli {

void print_line(std::string_view line) {
  if (!(std::cout << line << '\n' << std::flush)) throw Error("cannot write to standard output");
}

void print_error(std::string_view message) { std::cerr << "roundoff: " << io::printable(message) << '\n'; }

}  // namespace roundoff::cli
