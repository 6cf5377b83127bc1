#pragma once

#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "runner/record.h"

namespace roundoff::report {

/// What all records of a run share. Each line holds it, so that any part of a file can be understood.
struct RunInfo {
  std::string backend;
  std::string fault = {};
  uint64_t seed = 0;
  std::string terms = {};  // the other options that bear on an outcome
  std::string sanitizer = {};
  bool gil = false;
  int threads = 1;
  std::string selection = {};  // a digest of the names in all shards
  std::string shard = "1/1";
  int64_t planned = 0;  // lines of this shard

  /// Throws if records of the two do not belong in one run.
  void require_same_run(const RunInfo& other) const;
};

struct Results {
  RunInfo run;
  std::vector<runner::Record> records;
};

std::string to_line(const runner::Record& record, const RunInfo& run);

/// A results file, or the folder that holds one. A last line that was cut off is left out.
Results read_results(const std::filesystem::path& path);
/// A missing shard, and one that did not finish, each become a record of an error.
Results read_shards(std::span<const std::string> paths);

/// results.jsonl: a line for each case, written as it comes.
class ResultsFile {
 public:
  /// An earlier file is continued if `resumes`, and otherwise kept as results.1.jsonl or the next free
  /// number.
  ResultsFile(const std::filesystem::path& directory, RunInfo run, bool resumes);

  const std::vector<runner::Record>& earlier() const { return earlier_; }
  void add(const runner::Record& record);

 private:
  std::filesystem::path path_;
  std::ofstream stream_;
  RunInfo run_;
  std::vector<runner::Record> earlier_;
};

}  // namespace roundoff::report
