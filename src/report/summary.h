#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/results_file.h"

namespace roundoff::report {

/// Of some records.
struct Tally {
  Tally() = default;
  explicit Tally(const std::vector<runner::Record>& records);

  void add(const runner::Record& record);
  /// "passed/ran", and whether anything failed.
  std::string cell() const;
  const char* status() const { return findings > 0 ? "failed" : proving > 0 ? "passed" : "nothing ran"; }
  /// "3120 pass, 4 weak, 1 bug"
  std::string totals() const;

  std::map<std::pair<cases::Outcome, std::string>, int64_t> by_label;
  int64_t passed = 0;
  int64_t ran = 0;
  int64_t findings = 0;
  int64_t proving = 0;  // those that passed or failed
  int64_t unconfirmed = 0;
  int64_t unrepeatable = 0;
};

/// A run's outcomes, by operator and dtype.
struct Summary {
  explicit Summary(const std::vector<runner::Record>& records);

  struct Row {
    std::vector<std::string> cells;  // one for each dtype
    std::vector<std::string> operators;
    bool has_findings;
  };

  std::string table() const;

  std::vector<std::string> dtypes;
  std::vector<Row> rows;  // operators with the same counts share one; those with findings come last
  Tally all;
};

/// A case's outcome and reason, and for a failure its replay line. It is printable.
std::string describe(const runner::Record& record, bool in_full);
/// What a run from several threads can prove; empty for any other.
std::string reach_of(const RunInfo& run);

}  // namespace roundoff::report
