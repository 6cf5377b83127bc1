#pragma once

#include <string>
#include <string_view>

// Text from users, kernels and files, made safe to show.
namespace roundoff::io {

/// Escapes control characters and invalid UTF-8, so that the text cannot act on a terminal.
std::string printable(std::string_view text);
/// One argument of a shell command, quoted if it needs to be, and printable.
std::string shell_word(std::string_view text);
/// A further line of an explanation, aligned with those of a verdict.
std::string labelled(std::string_view label, std::string_view content);

}  // namespace roundoff::io
