#include "scaffold/template.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "cases/sizes.h"
#include "io/embedded.h"
#include "io/file.h"
#include "roundoff/error.h"

namespace roundoff::scaffold {
namespace {

/// What lies between `@KEYWORD ` and the `@` that ends the line.
std::optional<std::string_view> directive(std::string_view line, std::string_view keyword) {
  const std::string opening = fmt::format("@{} ", keyword);
  if (!line.starts_with(opening) || !line.ends_with('@')) return std::nullopt;
  return line.substr(opening.size(), line.size() - opening.size() - 1);
}

size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(' '), line.size()); }

std::string with_words(std::string_view line, const Vocabulary& vocabulary) {
  const std::string next_line = fmt::format("\n{}", line.substr(0, indent_of(line)));
  std::string text;
  for (size_t start = line.find('@'); start != std::string_view::npos; start = line.find('@')) {
    const size_t end = line.find('@', start + 1);
    const auto word = vocabulary.words.find(line.substr(start + 1, end - start - 1));
    if (end == std::string_view::npos || word == vocabulary.words.end())
      throw Error(fmt::format("unknown word at '{}'", line.substr(start)));
    text += line.substr(0, start);
    for (const char c : word->second) text += c == '\n' ? next_line : std::string(1, c);
    line.remove_prefix(end + 1);
  }
  return text += line;
}

/// A line outside any `@if` that failed.
std::string expand_line(std::string_view line, Vocabulary& vocabulary) {
  if (const auto path = directive(line, "include")) return expand(with_words(*path, vocabulary), vocabulary);
  if (const auto definition = directive(line, "set")) {
    const size_t space = definition->find(' ');
    vocabulary.words[std::string(definition->substr(0, space))] =
        with_words(definition->substr(space + 1), vocabulary);
    return "";
  }
  const std::string text = with_words(line, vocabulary);
  return !line.empty() && indent_of(text) == text.size() ? "" : text + "\n";
}

std::string expand_text(std::string_view text, Vocabulary& vocabulary) {
  std::string expanded;
  std::vector<bool> taken;  // for each open @if
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (const auto facts = directive(line, "if")) {
      taken.push_back(std::ranges::any_of(
          cases::split(*facts), [&](std::string_view fact) { return vocabulary.facts.contains(fact); }));
    } else if (line == "@else@" && !taken.empty()) {
      taken.back().flip();
    } else if (line == "@end@" && !taken.empty()) {
      taken.pop_back();
    } else if (std::ranges::count(taken, false) == 0) {
      expanded += expand_line(line, vocabulary);
    }
  }
  if (!taken.empty()) throw Error("an @if has no @end");
  return expanded;
}

}  // namespace

std::string_view embedded_text(std::string_view path) {
  const auto files = io::project_templates();
  const auto found = std::ranges::find(files, path, &io::EmbeddedFile::path);
  if (found == files.end()) throw Error(fmt::format("{} is not embedded", path));
  return found->text;
}

std::string expand(std::string_view path, Vocabulary& vocabulary) {
  const std::string full = fmt::format("templates/{}", path);
  return io::naming_errors(full, [&] { return expand_text(embedded_text(full), vocabulary); });
}

}  // namespace roundoff::scaffold
