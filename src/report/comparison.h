#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/results_file.h"
#include "report/speed.h"
#include "runner/expectations.h"

namespace roundoff::report {

/// "Can I switch?", for two sets of records.
struct Comparison {
  Results before;
  Results after;
  std::map<std::string, Race> races = {};  // by operator; none for saved runs
  std::vector<runner::Expectation> expectations = {};
  std::vector<runner::Record> uncompared = {};  // the catalog's other cases, which those may still need
  double most_slowdown = 0;                     // none if 0

  struct Answer {
    std::string text;
    bool has_regression;
    bool compared_any;
  };
  Answer answer() const;
};

}  // namespace roundoff::report
