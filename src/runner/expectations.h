#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runner/facts.h"
#include "runner/record.h"

namespace roundoff::runner {

/// One entry of an expectations file. docs/expectations.md describes them.
struct Expectation {
  enum class Kind : uint8_t { skip, fail, precision };

  Kind kind;
  std::string place;  // "FILE:LINE"
  std::string reason;
  std::vector<std::string> patterns;
  std::vector<std::string> dtypes = {};
  std::vector<cases::Outcome> outcomes = {};  // any failure if empty
  Precision precision = Precision::standard;

  bool matches(const std::string& name, std::string_view dtype) const;
};

/// What an entry may be conditional on, besides the case.
struct Circumstances {
  const Facts& backend;
  bool is_threaded;
};

/// The entries of a file whose conditions hold.
class Expectations {
 public:
  Expectations() = default;
  Expectations(const std::filesystem::path& file, const Circumstances& circumstances);

  /// The first of its kind that matches, or null.
  const Expectation* find(Expectation::Kind kind, const std::string& name, std::string_view dtype) const;
  Precision precision_for(const std::string& name, std::string_view dtype) const;
  /// Says in the record whether it was expected to fail, and did.
  void mark(Record& record) const;
  const std::vector<Expectation>& entries() const { return entries_; }

 private:
  std::vector<Expectation> entries_;
};

bool matches_pattern(const std::string& pattern, const std::string& text);
/// As in "linux-x86_64" or "darwin-arm64".
std::string platform_name();

/// Appends entries that cover the failures among `records` and none of the other `names`, and says how many.
/// The text that is there stays as it is.
int add_expectations(const std::filesystem::path& file, const Circumstances& circumstances,
                     std::span<const Record> records, std::span<const std::string> names);

}  // namespace roundoff::runner
