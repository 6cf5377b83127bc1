#include "runner/run_case.h"

#include <algorithm>
#include <cctype>
#include <chrono>

#include "cases/shrink.h"
#include "io/paths.h"

namespace roundoff::runner {

Record CaseRunner::run(const cases::CatalogCase& test) const {
  const auto start = std::chrono::steady_clock::now();
  cases::Examiner examiner(*test.variant.subject, kernel, {precision});
  Record record{test, examiner.examine(test.recipe(seed))};
  // A case that cannot be stated is a fault in its definition, and must not vanish among the unsupported.
  if (record.result.outcome == cases::Outcome::invalid) record.result.outcome = cases::Outcome::error;
  record.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return record;
}

void CaseRunner::shrink(Record& failure, const std::filesystem::path& folder) const {
  cases::Examiner examiner(*failure.of.variant.subject, kernel, {precision});
  failure.shrunk = cases::shrink(examiner, failure.result);
  if (folder.empty() || !failure.shrunk->verdict) return;
  std::string stem = failure.of.name;
  std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  std::filesystem::create_directories(folder);
  failure.file = io::unused_path(folder / (stem + ".safetensors"));
  cases::save(*failure.shrunk, failure.file);
}

}  // namespace roundoff::runner
