#pragma once

#include <cstdint>
#include <string_view>

namespace roundoff::cli {

/// The exit status.
enum class Status : uint8_t { passed = 0, finding = 1, bad_input = 2, nothing_ran = 5 };

/// Throws if the output cannot be written: a script must not take a lost verdict for a pass.
void print_line(std::string_view line);
void print_error(std::string_view message);

}  // namespace roundoff::cli
