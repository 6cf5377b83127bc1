#include "report/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "io/text.h"
#include "report/summary.h"

namespace roundoff::report {
namespace {

using cases::Outcome;
using runner::Record;

constexpr size_t kMostListed = 20;

struct Pair {
  const Record* before = nullptr;
  const Record* after = nullptr;

  const Record& either() const { return before ? *before : *after; }
};

using Pairs = std::map<std::string, Pair>;

bool passes(const Record* record) { return record && record->outcome == Outcome::pass; }
bool works(const Record* record) { return record && record->outcome <= Outcome::weak; }
bool fails(const Record* record) { return record && is_failure(record->outcome); }
std::string outcome_of(const Record* record) {
  return record ? std::string(name(record->outcome)) : "not run";
}

/// A wrong result is worse than a refusal, and anything else is worse than imprecision.
bool is_lost(const Pair& pair) {
  if (passes(pair.before)) return !works(pair.after);
  if (!fails(pair.after)) return false;
  return !fails(pair.before) ||
         (pair.before->outcome == Outcome::imprecise && pair.after->outcome != Outcome::imprecise);
}
bool is_gained(const Pair& pair) { return passes(pair.after) && !works(pair.before); }

/// An operator's form and dtype, and whether it is the out= or the in-place one.
std::string overload_of(const Record& record) {
  const std::string last = record.name.substr(record.name.rfind('/') + 1);
  return fmt::format("{}/{}{}", record.name.substr(0, record.name.find('/')), record.dtype,
                     last == "out" || last == "in-place" ? " " + last : "");
}

std::string section(std::string_view title, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = fmt::format("{}:\n", title);
  for (size_t i = 0; i < std::min(lines.size(), kMostListed); ++i) text += "  " + lines[i] + '\n';
  if (lines.size() > kMostListed) text += fmt::format("  and {} more\n", lines.size() - kMostListed);
  return text + '\n';
}

/// A line for each operator and change of outcome, and for a failure its first case.
std::vector<std::string> changes(const Pairs& pairs, bool (*is_such)(const Pair&)) {
  std::map<std::string, std::vector<const Pair*>> groups;
  for (const auto& [name, pair] : pairs) {
    if (is_such(pair))
      groups[fmt::format("{}: {} -> {}", io::printable(pair.either().op), outcome_of(pair.before),
                         outcome_of(pair.after))]
          .push_back(&pair);
  }
  std::vector<std::string> lines;
  for (const auto& [change, group] : groups) {
    std::string& line = lines.emplace_back(fmt::format("{} in {} case(s), such as ", change, group.size()));
    const Pair& first = *group.front();
    line += fails(first.after) ? '\n' + std::string(4, ' ') + describe(*first.after, false)
                               : io::printable(first.either().name);
  }
  return lines;
}

std::vector<std::string> overloads_only_in(const Results& one, const Results& other) {
  std::set<std::string> overloads;
  for (const Record& record : one.records) {
    if (passes(&record)) overloads.insert(io::printable(overload_of(record)));
  }
  for (const Record& record : other.records) {
    if (passes(&record)) overloads.erase(io::printable(overload_of(record)));
  }
  return {overloads.begin(), overloads.end()};
}

/// The median of each case's mean error, over the cases that both computed.
std::string accuracy_and_speed(const Pairs& pairs, const std::map<std::string, Race>& races) {
  using Errors = std::array<std::vector<double>, 2>;
  std::map<std::string, std::map<std::string, Errors>> errors;
  const auto is_measured = [](const Record* record) {
    return record && std::isfinite(record->error_ulps.value_or(NAN));
  };
  for (const auto& [name, pair] : pairs) {
    if (!is_measured(pair.before) || !is_measured(pair.after)) continue;
    Errors& both = errors[pair.before->op][pair.before->dtype];
    both[0].push_back(*pair.before->error_ulps);
    both[1].push_back(*pair.after->error_ulps);
  }
  const auto median = [](std::vector<double>& values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  };
  std::string text;
  for (auto& [op, by_dtype] : errors) {
    std::string accuracy;
    for (auto& [dtype, both] : by_dtype)
      accuracy += fmt::format("{:<24}", fmt::format("{} {:.2f} -> {:.2f}", io::printable(dtype),
                                                    median(both[0]), median(both[1])));
    const bool is_timed = races.contains(op) && !races.at(op).empty();
    text += fmt::format("  {:<24} {:<72} {}\n", io::printable(op), accuracy,
                        is_timed ? races.at(op).speedup().to_string() : "");
  }
  if (text.empty()) return "";
  return fmt::format("{:<27}{:<73}{}\n{}\n", "by operator:", "typical error in ulps, old -> new",
                     races.empty() ? "(saved runs are not timed)" : "speed of the new (95% interval)", text);
}

std::vector<std::string> deletable(const Comparison& comparison) {
  std::vector<std::string> lines;
  for (const runner::Expectation& entry : comparison.expectations) {
    const auto matches = [&](const Record& record) { return entry.matches(record.name, record.dtype); };
    int64_t passing = 0;
    bool is_needed = false;
    for (const Record& record : comparison.after.records) {
      if (!matches(record)) continue;
      passing += passes(&record);
      is_needed |= !works(&record) || !record.declared.empty();
    }
    if (is_needed || passing == 0) continue;
    const auto others = std::ranges::count_if(comparison.uncompared, matches);
    lines.push_back(io::printable(
        fmt::format("{}: {}{}", entry.place, entry.reason,
                    others > 0 ? fmt::format(" (if its {} other case(s) pass too)", others) : "")));
  }
  return lines;
}

}  // namespace

Comparison::Answer Comparison::answer() const {
  Pairs pairs;
  for (const Record& record : before.records) pairs[record.name].before = &record;
  for (const Record& record : after.records) pairs[record.name].after = &record;
  std::erase_if(pairs, [](const auto& item) { return item.second.either().outcome == Outcome::stale; });
  const auto count = [&](auto test) {
    return std::ranges::count_if(pairs, [&](const auto& item) { return test(item.second); });
  };
  std::vector<std::string> slower;
  int64_t too_slow = 0;
  for (const auto& [op, race] : races) {
    if (race.speedup().high >= 1) continue;
    slower.push_back(op);
    too_slow += most_slowdown > 0 && race.speedup().high * most_slowdown < 1;
  }

  const int64_t lost = count(is_lost);
  const int64_t still = count([](const Pair& pair) { return fails(pair.after) && !is_lost(pair); });
  const bool compared_any = count([](const Pair& pair) {
                              return passes(pair.before) || fails(pair.before) || fails(pair.after);
                            }) > 0;
  std::string text = fmt::format("old: {}: {}\nnew: {}: {}\n\n", io::printable(before.run.backend),
                                 Summary(before.records).all.totals(), io::printable(after.run.backend),
                                 Summary(after.records).all.totals());
  text += accuracy_and_speed(pairs, races);
  text += section("cases gained", changes(pairs, is_gained)) +
          section("overloads gained", overloads_only_in(after, before));
  text += section("expectations that can be deleted", deletable(*this));
  text += section("cases lost", changes(pairs, is_lost)) +
          section("overloads lost", overloads_only_in(before, after));
  text += lost + too_slow > 0 ? "do not switch yet"
          : compared_any      ? "you can switch"
                              : "nothing was compared";
  text += fmt::format(": {} case(s) lost, {} gained, {} failing on both", lost, count(is_gained), still);
  if (!races.empty()) text += fmt::format("; {} of {} operator(s) are slower", slower.size(), races.size());
  if (too_slow > 0) text += fmt::format(", {} by more than {:g}x", too_slow, most_slowdown);
  return {text, lost + too_slow > 0, compared_any};
}

}  // namespace roundoff::report
