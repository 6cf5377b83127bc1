#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "runner/record.h"

namespace roundoff::report {

/// What all records of a run share.
struct RunInfo {
  std::string backend;
  std::string fault;
  uint64_t seed;
};

/// results.jsonl: a line for each case, written as it comes.
class ResultsFile {
 public:
  /// An earlier run's file is kept, as results.1.jsonl or the next free number.
  ResultsFile(const std::filesystem::path& directory, RunInfo run);

  void add(const runner::Record& record);

 private:
  std::filesystem::path path_;
  std::ofstream stream_;
  RunInfo run_;
};

}  // namespace roundoff::report
