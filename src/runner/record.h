#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cases/catalog/catalog.h"
#include "cases/result.h"

namespace roundoff::runner {

/// What came of one case. Every report is made from these.
struct Record {
  const cases::CatalogCase& of;
  cases::Result result;
  double seconds = 0;
  std::optional<cases::Result> shrunk = {};
  std::filesystem::path file = {};  // the shrunk case, if it was saved
  std::string replay = {};          // for a failure: the command that runs it again
};

}  // namespace roundoff::runner
