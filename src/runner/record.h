#pragma once

#include <map>
#include <optional>
#include <string>

#include "cases/result.h"

namespace roundoff::runner {

/// What came of one case: a line of results.jsonl. Every report is made from these.
struct Record {
  struct Shrunk {
    std::map<std::string, int64_t> sizes;
    std::string trigger;
    std::string file;  // if it was saved
  };

  std::string name;
  std::string op;
  std::string dtype;
  cases::Outcome outcome = cases::Outcome::pass;
  std::string reason = {};
  std::string implementation = {};
  double seconds = 0;
  std::optional<double> error_ulps = {};
  bool unconfirmed = false;
  bool unrepeatable = false;

  /// The reason of the entry that expects it to fail. `expected` says that it failed in that way.
  std::string expectation = {};
  bool expected = false;
  std::string declared = {};  // the precision that entries declare for it

  std::string explanation = {};  // the verdict in words
  std::string verdict = {};      // JSON
  std::string picture = {};      // JSON
  std::string fallback = {};
  std::string stage = {};
  std::string signal = {};
  std::string output = {};  // what the worker printed
  std::string spoiled_by = {};
  std::string artifact = {};
  std::string replay = {};
  std::optional<Shrunk> shrunk = {};

  bool is_unexpected_pass() const { return outcome == cases::Outcome::pass && !expectation.empty(); }
  /// Whether it makes the run fail.
  bool is_finding() const { return (is_failure(outcome) && !expected) || is_unexpected_pass(); }
  /// The outcome, and whether that was expected.
  std::string label() const {
    return (expected               ? "expected "
            : is_unexpected_pass() ? "unexpected "
                                   : "") +
           std::string(cases::name(outcome));
  }
};

}  // namespace roundoff::runner
