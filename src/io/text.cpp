#include "io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace roundoff::io {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  std::string shown;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    // Quotes and backslashes are harmless, and text that is escaped twice stays the same.
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    shown += quoted[i];
  }
  return shown;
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

std::string shell_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? 0 : 1, ' ').append(shell_word(word));
  return line;
}

std::string printable_lines(std::string_view text) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return lines + printable(text);
}

std::string markup(std::string_view text) {
  std::string safe;
  for (const char c : printable_lines(text)) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    safe += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return safe;
}

std::string labelled(std::string_view label, std::string_view content) {
  return fmt::format("\n  {:<8} {}", label, content);
}

}  // namespace roundoff::io
