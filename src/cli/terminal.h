#pragma once

#include <string>
#include <string_view>

namespace roundoff::cli {

/// Escapes control characters and invalid UTF-8, so that names from files cannot act on the terminal.
std::string printable(std::string_view text);

/// Throws if the output cannot be written: a script must not take a lost verdict for a pass.
void print_line(std::string_view line);
void print_error(std::string_view message);

}  // namespace roundoff::cli
