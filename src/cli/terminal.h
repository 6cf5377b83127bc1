#pragma once

#include <string>
#include <string_view>

namespace roundoff::cli {

/// Throws if the output cannot be written: a script must not take a lost verdict for a pass.
void print_line(std::string_view line);
void print_error(std::string_view message);

}  // namespace roundoff::cli
