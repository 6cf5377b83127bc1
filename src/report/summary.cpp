#include "report/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "io/text.h"

namespace roundoff::report {
namespace {

using cases::Outcome;

constexpr size_t kLineWidth = 110;
constexpr size_t kCellWidth = 14;

int64_t failures_in(const auto& counts) {
  return std::accumulate(counts.begin() + static_cast<int>(Outcome::imprecise), counts.end(), int64_t{0});
}

/// "passed/ran", and what failed.
std::string cell(const auto& counts) {
  const int64_t passed = counts[static_cast<size_t>(Outcome::pass)];
  const int64_t ran = passed + counts[static_cast<size_t>(Outcome::weak)] + failures_in(counts);
  if (ran == 0) return counts[static_cast<size_t>(Outcome::unsupported)] > 0 ? "unsupported" : "";
  return fmt::format("{}/{}{}", passed, ran, failures_in(counts) > 0 ? " FAIL" : "");
}

/// `start`, then the names, on as many lines as they take.
std::string wrapped(const std::string& start, const std::vector<std::string>& names) {
  std::string text = start;
  size_t column = start.size();
  for (const std::string& name : names) {
    if (column > start.size() && column + name.size() >= kLineWidth) {
      text += '\n' + std::string(column = start.size(), ' ');
    }
    text += ' ' + name;
    column += 1 + name.size();
  }
  return text;
}

void add_if_new(auto& items, const auto& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace

void Summary::add(const runner::Record& record) {
  if (!counts_.contains(record.of.op)) operators_.push_back(record.of.op);
  add_if_new(dtypes_, record.of.dtype);
  const auto outcome = static_cast<size_t>(record.result.outcome);
  ++counts_[record.of.op][record.of.dtype][outcome];
  ++totals_[outcome];
  unconfirmed_ += record.result.unconfirmed;
}

int64_t Summary::failures() const { return failures_in(totals_); }

std::string Summary::table() const {
  std::string text;
  for (const DType dtype : dtypes_) text += fmt::format("{:<{}}", name(dtype), kCellWidth);
  text += " operators (passed/ran)";
  std::vector<std::string> rows;
  std::map<std::string, std::vector<std::string>> names;
  for (const std::string& op : operators_) {
    std::string row;
    for (const DType dtype : dtypes_) {
      const auto found = counts_.at(op).find(dtype);
      row += fmt::format("{:<{}}", found == counts_.at(op).end() ? "" : cell(found->second), kCellWidth);
    }
    add_if_new(rows, row);
    names[row].push_back(io::printable(op));
  }
  // Failures come last, where they stay in view.
  std::ranges::stable_partition(rows,
                                [](const std::string& row) { return row.find("FAIL") == std::string::npos; });
  for (const std::string& row : rows) text += '\n' + wrapped(row, names[row]);
  return text;
}

std::string Summary::totals() const {
  std::vector<std::string> parts;
  for (size_t outcome = 0; outcome < totals_.size(); ++outcome) {
    if (outcome == 0 || totals_[outcome] > 0)
      parts.push_back(fmt::format("{} {}", totals_[outcome], cases::kOutcomeNames[outcome]));
  }
  if (unconfirmed_ > 0)
    parts[0] += fmt::format(" ({} after a narrow failure that was not confirmed)", unconfirmed_);
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe(const runner::Record& record, bool in_full) {
  const cases::Result& result = record.result;
  std::string text = io::printable(record.of.name) + ": ";
  text += in_full ? result.explain()
                  : fmt::format("{}: {}", name(result.outcome), io::printable(result.headline()));
  if (in_full && !result.implementation.empty())
    text += io::labelled("ran", io::printable(result.implementation));
  if (record.shrunk)
    text +=
        io::labelled("shrunk", io::printable(describe(record.shrunk->recipe, *record.of.variant.subject)));
  if (!record.file.empty())
    text += io::labelled("saved", "roundoff check " + io::shell_word(record.file.string()));
  return result.failed() ? text + "\n  " + record.replay : text;
}

}  // namespace roundoff::report
