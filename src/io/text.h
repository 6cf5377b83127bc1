#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text from users, kernels and files, made safe to show.
namespace roundoff::io {

/// Escapes control characters and invalid UTF-8, so that the text cannot act on a terminal.
std::string printable(std::string_view text);
/// One argument of a shell command, quoted if it needs to be, and printable.
std::string shell_word(std::string_view text);
/// A command that a shell reads as these words.
std::string shell_line(const std::vector<std::string>& words);
/// The same as `printable`, but line breaks stay.
std::string printable_lines(std::string_view text);
/// Printable, and safe in HTML and XML, in attributes too. Line breaks stay.
std::string markup(std::string_view text);
/// A further line of an explanation, aligned with those of a verdict.
std::string labelled(std::string_view label, std::string_view content);

}  // namespace roundoff::io
