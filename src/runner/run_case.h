#pragma once

#include "cases/kernel.h"
#include "runner/record.h"

namespace roundoff::runner {

/// Runs cases on a kernel, one at a time.
struct CaseRunner {
  Record run(const cases::CatalogCase& test) const;
  /// Shrinks a failure, and saves it in `folder` unless that is empty.
  void shrink(Record& failure, const std::filesystem::path& folder) const;

  cases::Kernel kernel;
  Precision precision;
  uint64_t seed;
};

}  // namespace roundoff::runner
