#include "runner/expectations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>
#include <sys/utsname.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "io/file.h"

namespace roundoff::runner {
namespace {

using Kind = Expectation::Kind;

constexpr int64_t kFormatVersion = 1;
constexpr std::array<std::string_view, 3> kKindNames{"skip", "fail", "precision"};

bool matches_any(const std::vector<std::string>& patterns, const std::string& text) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches_pattern(pattern, text); });
}

/// An entry's keys. One that nothing asks for is a mistake.
class Fields {
 public:
  explicit Fields(const toml::table& table) : table_(table) {}

  /// One text counts as a list.
  std::vector<std::string> texts(std::string_view key) {
    const toml::node* node = take(key);
    if (!node) return {};
    if (node->is_string()) return {*node->value<std::string>()};
    if (!node->is_array() || !node->is_homogeneous(toml::node_type::string))
      throw Error(fmt::format("expected text, or a list of texts, for {}", key));
    std::vector<std::string> items;
    for (const toml::node& item : *node->as_array()) items.push_back(*item.value<std::string>());
    return items;
  }

  std::vector<std::string> required_texts(std::string_view key) {
    std::vector<std::string> items = texts(key);
    if (items.empty() || items[0].find_first_not_of(' ') == std::string::npos)
      throw Error(fmt::format("the entry lacks its {}", key));
    return items;
  }

  bool flag_allows(std::string_view key, bool actual) {
    const toml::node* node = take(key);
    if (node && !node->is_boolean()) throw Error(fmt::format("expected true or false for {}", key));
    return !node || *node->value<bool>() == actual;
  }

  /// None if the key is left out.
  std::optional<bool> names_sanitizer(std::string_view key, const std::string& actual) {
    const std::vector<std::string> names = texts(key);
    for (const std::string& name : names) {
      if (name != "thread" && name != "address" && name != "none")
        throw Error(fmt::format("unknown sanitizer '{}': expected thread, address or none", name));
    }
    return names.empty() ? std::nullopt : std::optional(matches_any(names, actual.empty() ? "none" : actual));
  }

  void refuse_others() const {
    for (const auto& [key, value] : table_) {
      if (std::ranges::count(known_, key.str()) == 0)
        throw Error(fmt::format("unknown key '{}': expected {}", key.str(), fmt::join(known_, ", ")));
    }
  }

 private:
  const toml::node* take(std::string_view key) {
    known_.push_back(key);
    return table_.get(key);
  }

  const toml::table& table_;
  std::vector<std::string_view> known_;
};

/// None if its conditions do not hold.
std::optional<Expectation> read_entry(Kind kind, const toml::table& table, std::string place,
                                      const Circumstances& here) {
  Fields fields(table);
  Expectation entry{.kind = kind,
                    .place = std::move(place),
                    .reason = fmt::format("{}", fmt::join(fields.required_texts("reason"), " ")),
                    .patterns = fields.required_texts("cases"),
                    .dtypes = fields.texts("dtype")};
  for (const std::string& dtype : entry.dtypes) parse_dtype(dtype);
  if (kind == Kind::precision) {
    for (const std::string& names : fields.required_texts("precision"))
      entry.precision = entry.precision | parse_precision(names);
  }
  if (kind == Kind::fail) {
    for (const std::string& name : fields.texts("outcome")) {
      if (!is_failure(entry.outcomes.emplace_back(cases::parse_outcome(name))))
        throw Error(fmt::format("{} is no failure", name));
    }
    if (!fields.names_sanitizer("needs_sanitizer", here.backend.sanitizer).value_or(true))
      entry.kind = Kind::skip;
  }
  const auto allows = [&](std::string_view key, const std::string& name, char separator) {
    const std::vector<std::string> patterns = fields.texts(key);
    return patterns.empty() || matches_any(patterns, name) ||
           matches_any(patterns, name.substr(0, name.find(separator)));
  };
  const std::array conditions{
      allows("backend", here.backend.name, ':'), allows("platform", platform_name(), '-'),
      fields.names_sanitizer("sanitizer", here.backend.sanitizer).value_or(true),
      fields.flag_allows("gil", here.backend.gil), fields.flag_allows("threads", here.is_threaded)};
  fields.refuse_others();
  return std::ranges::count(conditions, false) == 0 ? std::optional(std::move(entry)) : std::nullopt;
}

/// Dots outside strings and comments. Each may nest a table, and toml++ recurses on those without a limit.
int64_t bare_dots(std::string_view text) {
  int64_t dots = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    dots += c == '.' ? 1 : 0;
    if (c != '#' && c != '"' && c != '\'') continue;
    const size_t quotes = c != '#' && text.substr(i).starts_with(std::string(3, c)) ? 3 : 1;
    const std::string end(quotes, c == '#' ? '\n' : c);
    for (i += quotes; i < text.size() && !text.substr(i).starts_with(end);)
      i += c == '"' && text[i] == '\\' ? 2 : 1;
    while (quotes == 3 && i + 1 < text.size() && text[i + 1] == c) ++i;
  }
  return dots;
}

toml::table parsed(const std::filesystem::path& file) {
  constexpr int64_t kMostDots = 256;
  const std::string text = io::read_file(file);
  if (bare_dots(text) > kMostDots)
    throw Error(fmt::format("{}: its keys are nested too deeply", file.string()));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}: {}", file.string(), error.source().begin.line, error.description()));
  }
}

}  // namespace

bool matches_pattern(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string platform_name() {
  utsname system{};
  uname(&system);
  std::string name = fmt::format("{}-{}", +system.sysname, +system.machine);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

bool Expectation::matches(const std::string& name, std::string_view dtype) const {
  return (dtypes.empty() || std::ranges::count(dtypes, dtype) > 0) && matches_any(patterns, name);
}

Expectations::Expectations(const std::filesystem::path& file, const Circumstances& circumstances) {
  toml::table document = parsed(file);
  if (document.contains("format") && document["format"].value_exact<int64_t>() != kFormatVersion)
    throw Error(fmt::format("{}: expected format = {}; a later one needs a later release", file.string(),
                            kFormatVersion));
  document.erase("format");
  for (const auto& [key, list] : document) {
    const auto place = [&](const toml::node& node) {
      return fmt::format("{}:{}", file.string(), node.source().begin.line);
    };
    const auto* name = std::ranges::find(kKindNames, key.str());
    if (name == kKindNames.end() || !list.is_array_of_tables())
      throw Error(
          fmt::format("{}: expected [[skip]], [[fail]] or [[precision]], got '{}'", place(list), key.str()));
    for (const toml::node& table : *list.as_array()) {
      const auto kind = static_cast<Kind>(name - kKindNames.begin());
      auto entry = io::naming_errors(
          place(table), [&] { return read_entry(kind, *table.as_table(), place(table), circumstances); });
      if (entry) entries_.push_back(*std::move(entry));
    }
  }
}

const Expectation* Expectations::find(Kind kind, const std::string& name, std::string_view dtype) const {
  const auto found = std::ranges::find_if(
      entries_, [&](const Expectation& entry) { return entry.kind == kind && entry.matches(name, dtype); });
  return found == entries_.end() ? nullptr : &*found;
}

Precision Expectations::precision_for(const std::string& name, std::string_view dtype) const {
  Precision all = Precision::standard;
  for (const Expectation& entry : entries_) {
    if (entry.kind == Kind::precision && entry.matches(name, dtype)) all = all | entry.precision;
  }
  return all;
}

void Expectations::mark(Record& record) const {
  record.expected = false;
  record.expectation.clear();
  for (const Expectation& entry : entries_) {
    if (record.expected || entry.kind != Kind::fail || !entry.matches(record.name, record.dtype)) continue;
    record.expectation = entry.reason;
    record.expected = is_failure(record.outcome) &&
                      (entry.outcomes.empty() || std::ranges::count(entry.outcomes, record.outcome) > 0);
  }
}

}  // namespace roundoff::runner
