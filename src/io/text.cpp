#include "io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace roundoff::io {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) ||
           std::string_view("_-+./:,@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  // Between $' and ', bash and zsh read escapes. Between plain quotes, nothing but the quote is special.
  const bool needs_escapes = printable(text) != text;
  std::string word = needs_escapes ? "$'" : "'";
  for (const char c : text) {
    const bool is_literal = c >= ' ' && c <= '~' && c != '\\' && c != '\'';
    if (needs_escapes && !is_literal) {
      word += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      word += c == '\'' ? "'\\''" : std::string(1, c);
    }
  }
  return word + "'";
}

std::string labelled(std::string_view label, std::string_view content) {
  return fmt::format("\n  {:<8} {}", label, content);
}

}  // namespace roundoff::io
