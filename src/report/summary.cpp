#include "report/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "io/text.h"

namespace roundoff::report {
namespace {

using cases::Outcome;
using runner::Record;

constexpr size_t kLineWidth = 110;
constexpr size_t kCellWidth = 14;

/// `start`, then the names, on as many lines as they take.
std::string wrapped(const std::string& start, const std::vector<std::string>& names) {
  std::string text = start;
  size_t column = start.size();
  for (const std::string& name : names) {
    if (column > start.size() && column + name.size() >= kLineWidth)
      text += '\n' + std::string(column = start.size(), ' ');
    text += ' ' + name;
    column += 1 + name.size();
  }
  return text;
}

std::string indented(std::string_view text) {
  std::string lines;
  for (const char c : text.substr(0, text.find_last_not_of('\n') + 1))
    lines += c == '\n' ? "\n           " : std::string(1, c);
  return lines;
}

}  // namespace

Tally::Tally(const std::vector<Record>& records) {
  for (const Record& record : records) add(record);
}

void Tally::add(const Record& record) {
  ++by_label[{record.outcome, record.label()}];
  passed += record.outcome == Outcome::pass;
  proving += record.outcome == Outcome::pass || is_failure(record.outcome);
  ran += record.outcome <= Outcome::weak || is_failure(record.outcome);
  findings += record.is_finding();
  unconfirmed += record.unconfirmed;
  unrepeatable += record.unrepeatable && !is_failure(record.outcome);
}

std::string Tally::cell() const {
  if (ran == 0) return by_label.empty() ? "" : by_label.begin()->first.second;
  return fmt::format("{}/{}{}", passed, ran, findings > 0 ? " FAIL" : "");
}

std::string Tally::totals() const {
  std::vector<std::string> parts;
  if (passed == 0) parts.emplace_back("0 pass");
  for (const auto& [key, count] : by_label) parts.push_back(fmt::format("{} {}", count, key.second));
  if (unconfirmed > 0)
    parts[0] += fmt::format(" ({} after a narrow failure that was not confirmed)", unconfirmed);
  if (unrepeatable > 0)
    parts[0] += fmt::format(" ({} with results that differ between runs, within rounding)", unrepeatable);
  return fmt::format("{}", fmt::join(parts, ", "));
}

Summary::Summary(const std::vector<Record>& records) : all(records) {
  std::vector<std::string> operators;
  std::map<std::string, std::map<std::string, Tally>> tallies;
  for (const Record& record : records) {
    if (record.dtype.empty()) continue;  // it is about the run, and not a case
    if (!tallies.contains(record.op)) operators.push_back(record.op);
    if (std::ranges::count(dtypes, record.dtype) == 0) dtypes.push_back(record.dtype);
    tallies[record.op][record.dtype].add(record);
  }
  for (const std::string& op : operators) {
    Row row{{}, {}, false};
    for (const std::string& dtype : dtypes) {
      row.cells.push_back(tallies[op][dtype].cell());
      row.has_findings |= tallies[op][dtype].findings > 0;
    }
    const auto same = std::ranges::find(rows, row.cells, &Row::cells);
    (same == rows.end() ? rows.emplace_back(std::move(row)) : *same).operators.push_back(op);
  }
  std::ranges::stable_partition(rows, [](const Row& row) { return !row.has_findings; });
}

std::string Summary::table() const {
  const auto padded = [](const std::vector<std::string>& cells) {
    std::string text;
    for (const std::string& cell : cells) text += fmt::format("{:<{}}", io::printable(cell), kCellWidth);
    return text;
  };
  std::string text = padded(dtypes) + " operators (passed/ran)";
  for (Row row : rows) {
    for (std::string& op : row.operators) op = io::printable(op);
    text += '\n' + wrapped(padded(row.cells), row.operators);
  }
  return text;
}

std::string describe(const Record& record, bool in_full) {
  std::string text = io::printable(record.name) + ": ";
  if (record.is_unexpected_pass()) {
    text += "unexpected pass: it is expected to fail, because " + io::printable(record.expectation);
  } else if (in_full && !record.explanation.empty()) {
    text += (record.expected ? "expected " : "") + io::printable_lines(record.explanation);
  } else {
    text += record.label() + (record.reason.empty() ? "" : ": ") +
            (in_full ? indented(io::printable_lines(record.reason))
                     : io::printable(record.reason.substr(0, record.reason.find('\n'))));
  }
  const auto line = [&](std::string_view label, const std::string& content) {
    if (!content.empty()) text += io::labelled(label, indented(io::printable_lines(content)));
  };
  line("stage", record.stage);
  if (record.outcome != Outcome::fallback) line("fallback", record.fallback);
  if (is_failure(record.outcome) && !record.expectation.empty())
    line("expected", record.expected ? record.expectation : "to fail in another way: " + record.expectation);
  if (in_full) line("ran", record.implementation);
  if (in_full) line("stderr", record.output);
  if (record.shrunk) line("shrunk", record.shrunk->trigger);
  if (record.shrunk && !record.shrunk->file.empty())
    line("saved", io::shell_line({"roundoff", "check", record.shrunk->file}));
  line("kept", record.artifact);
  return record.replay.empty() ? text : text + "\n  " + io::printable(record.replay);
}

std::string reach_of(const RunInfo& run) {
  if (run.threads == 1) return "";
  return fmt::format(
      "{} threads {}; {}", run.threads,
      run.sanitizer == "thread"
          ? "under ThreadSanitizer: any race that instrumented code runs into is reported"
          : "without ThreadSanitizer: a race shows only if it spoils a result",
      run.gil ? "a GIL is on, so only calls that release it overlap" : "no GIL is on, so the calls overlap");
}

}  // namespace roundoff::report
