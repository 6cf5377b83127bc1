#pragma once

#include <string>
#include <vector>

#include "cases/catalog/catalog.h"
#include "runner/record.h"

namespace roundoff::runner {

struct OwnCases {
  std::vector<cases::CatalogCase> cases;
  std::vector<std::string> warnings;
  std::vector<Record> errors;  // of modules that could not be stated in some dtype
};

/// The cases that Python files define. A child process runs the files, and traces their modules.
OwnCases collect_own_cases(const std::vector<std::string>& files, const cases::Selection& selection);

}  // namespace roundoff::runner
