// What a worker adds to a case: the smoke tier on sample, in this process and through one.
// usage: roundoff_isolation_bench PATH_OF_THE_COMMAND

#include <fmt/format.h>

#include <chrono>

#include "cases/examiner.h"
#include "io/text.h"
#include "runner/native_backend.h"
#include "runner/worker.h"
#include "sample/sample.h"

int main(int argc, char** argv) {
  using namespace roundoff;
  if (argc != 2) return 2;
  const runner::NativeBackend native(*sample::backend());
  runner::Worker worker({.backend = "exec:" + io::shell_line({argv[1], "worker", "sample"})});
  std::vector<cases::CatalogCase> all = cases::catalog({cases::Tier::smoke});
  const auto examine = [](const cases::CatalogCase& test, const cases::Kernel& kernel) {
    return cases::Examiner(*test.variant.subject, kernel).examine(test.recipe(0));
  };
  const auto isolated = [&](const cases::CatalogCase& test) {
    return examine(test, [&](const cases::Invocation& invocation) { return worker.call(test, invocation); });
  };
  std::erase_if(all, [&](const cases::CatalogCase& test) { return !isolated(test).ran(); });
  const auto milliseconds = [&](auto run) {
    const auto start = std::chrono::steady_clock::now();
    for (const cases::CatalogCase& test : all) run(test);
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() /
           static_cast<double>(all.size());
  };
  for (int round = 0; round < 3; ++round) {
    const double here =
        milliseconds([&](const cases::CatalogCase& test) { examine(test, std::cref(native)); });
    const double there = milliseconds(isolated);
    fmt::print("{} cases: {:.3f} ms each in process, {:.3f} in a worker, {:.3f} more\n", all.size(), here,
               there, there - here);
  }
}
