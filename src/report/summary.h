#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "runner/record.h"

namespace roundoff::report {

/// A run's outcomes, by operator and dtype.
class Summary {
 public:
  void add(const runner::Record& record);

  int64_t count(cases::Outcome outcome) const { return totals_[static_cast<size_t>(outcome)]; }
  int64_t failures() const;
  /// Operators with the same counts share a row.
  std::string table() const;
  /// "3120 pass, 4 weak, 1 bug"
  std::string totals() const;

 private:
  using Counts = std::array<int64_t, cases::kOutcomeNames.size()>;

  std::vector<std::string> operators_;  // in the order of the run
  std::vector<DType> dtypes_;
  std::map<std::string, std::map<DType, Counts>> counts_;
  Counts totals_{};
  int64_t unconfirmed_ = 0;
};

/// A case's outcome and reason, and for a failure its replay line.
std::string describe(const runner::Record& record, bool in_full);

}  // namespace roundoff::report
