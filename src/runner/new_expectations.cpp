// Writes the entries that a run's failures need.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/file.h"
#include "io/json.h"
#include "io/text.h"
#include "runner/expectations.h"

namespace roundoff::runner {
namespace {

using cases::Outcome;

/// For printable text, JSON's escapes are TOML's.
std::string quoted_text(const std::string& text) { return io::Json(io::printable(text)).dump(); }

std::string literal(const std::string& text) {
  std::string pattern;
  for (const char c : text)
    pattern += std::string_view("*?[\\").find(c) == std::string_view::npos ? std::string(1, c)
                                                                           : std::string{'[', c, ']'};
  return pattern;
}

/// Patterns that match the name, from the widest to the name alone.
std::vector<std::string> patterns_for(const std::string& name) {
  const size_t after_op = name.find('/');
  const size_t after_dtype = name.find('/', after_op + 1);
  const size_t last = name.rfind('/');
  if (after_dtype == std::string::npos) return {literal(name)};
  const auto until = [&](size_t end) { return literal(name.substr(0, end)); };
  return {until(after_op) + "/*",
          until(after_dtype) + "/*",
          until(after_op) + "/*" + literal(name.substr(last)),
          until(after_op) + "/*" + literal(name.substr(after_dtype)),
          until(last) + "/*",
          literal(name)};
}

std::string conditions_for(Outcome outcome, const Circumstances& here) {
  std::string lines = fmt::format("backend = {}\n", quoted_text(literal(here.backend.name)));
  if (outcome == Outcome::race) lines += "needs_sanitizer = \"thread\"\n";
  if (outcome == Outcome::race && here.is_threaded) lines += "threads = true\n";
  return lines;
}

/// What makes an imprecise result right, if something does.
std::string remedy_of(const Record& record) {
  if (record.outcome != Outcome::imprecise || record.verdict.empty() || !record.fallback.empty()) return "";
  return io::optional_text(io::parse_json(record.verdict), "accepted_by");
}

}  // namespace

int add_expectations(const std::filesystem::path& file, const Circumstances& circumstances,
                     std::span<const Record> records, std::span<const std::string> names) {
  std::map<std::string, Outcome> outcomes;
  std::map<std::pair<std::string, Outcome>, std::vector<const Record*>> failures;   // by operator
  std::map<std::pair<std::string, std::string>, std::set<std::string>> precisions;  // by remedy and cause
  for (const Record& record : records) {
    outcomes[record.name] = record.outcome;
    // What spoils another case depends on the order, so it cannot be expected.
    if (!is_failure(record.outcome) || record.expected || record.outcome >= Outcome::polluted) continue;
    if (const std::string remedy = remedy_of(record); remedy.empty()) {
      failures[{record.op, record.outcome}].push_back(&record);
    } else {
      precisions[{remedy, io::optional_text(io::parse_json(record.verdict), "cause")}].insert(
          patterns_for(record.name).at(1));
    }
  }

  std::string added;
  const auto add = [&](std::string_view kind, const std::set<std::string>& patterns, const std::string& rest,
                       const std::string& reason) {
    added += fmt::format("\n[[{}]]\ncases = [", kind);
    for (const std::string& pattern : patterns)
      added += fmt::format(fmt::runtime(patterns.size() > 1 ? "\n  {}," : "{}"), quoted_text(pattern));
    added += fmt::format("{}]\n{}reason = {}\n", patterns.size() > 1 ? "\n" : "", rest,
                         quoted_text(reason.substr(0, 300)));
  };
  for (const auto& [key, patterns] : precisions)
    add("precision", patterns,
        fmt::format("precision = {}\n{}", quoted_text(key.first),
                    conditions_for(Outcome::imprecise, circumstances)),
        key.second);
  for (const auto& [key, group] : failures) {
    const Outcome outcome = key.second;
    // A case that did not run might pass, so no pattern reaches it.
    const auto covers_only_such = [&](const std::string& pattern) {
      return std::ranges::all_of(names, [&](const std::string& name) {
        if (!name.starts_with(group[0]->op) || !matches_pattern(pattern, name)) return true;
        const auto found = outcomes.find(name);
        return found != outcomes.end() && (found->second == outcome || found->second == Outcome::weak ||
                                           found->second == Outcome::unsupported);
      });
    };
    std::set<std::string> patterns;
    for (const Record* record : group) {
      if (std::ranges::any_of(patterns,
                              [&](const std::string& known) { return matches_pattern(known, record->name); }))
        continue;
      const std::vector<std::string> choices = patterns_for(record->name);
      patterns.insert(*std::find_if(choices.begin(), choices.end() - 1, covers_only_such));
    }
    const std::string reason = group[0]->reason.substr(0, group[0]->reason.find('\n'));
    add("fail", patterns,
        fmt::format("outcome = \"{}\"\n{}", name(outcome), conditions_for(outcome, circumstances)),
        reason.empty() ? "unknown" : reason);
  }
  const bool exists = std::filesystem::exists(file);
  if (!exists || !added.empty())
    io::write_file(file, (exists ? io::read_file(file) : "format = 1\n") + added);
  return static_cast<int>(precisions.size() + failures.size());
}

}  // namespace roundoff::runner
