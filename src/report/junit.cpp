#include <fmt/format.h>

#include "io/text.h"
#include "report/documents.h"
#include "report/summary.h"

namespace roundoff::report {

std::string junit_xml(const Results& results) {
  using cases::Outcome;
  std::map<std::string_view, int64_t> counts;
  double seconds = 0;
  std::string tests;
  const auto add = [&](const runner::Record& record) {
    const bool is_error = record.outcome >= Outcome::error && record.outcome <= Outcome::timeout;
    // Only a real pass is green.
    const std::string_view element = record.is_finding()               ? is_error ? "error" : "failure"
                                     : record.outcome == Outcome::pass ? ""
                                                                       : "skipped";
    ++counts[element];
    seconds += record.seconds;
    tests += fmt::format(R"(<testcase classname="{}" name="{}" time="{:.6f}">)",
                         io::markup(results.run.backend + "." + record.op), io::markup(record.name),
                         record.seconds);
    if (!element.empty()) {
      tests += fmt::format(R"(<{0} type="{1}" message="{1}: {2}">{3}</{0}>)", element, record.label(),
                           io::markup(record.expectation.empty() ? record.reason : record.expectation),
                           record.is_finding() ? io::markup(describe(record, true)) : "");
    }
    tests += "</testcase>\n";
  };
  for (const runner::Record& record : results.records) add(record);
  const bool is_empty = Tally(results.records).proving == 0;
  if (is_empty)
    add({.name = "run",
         .op = "run",
         .dtype = "",
         .outcome = Outcome::error,
         .reason = "no case ran and proved anything"});
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "<testsuite name=\"roundoff {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
      "time=\"{:.3f}\">\n{}</testsuite>\n</testsuites>\n",
      io::markup(results.run.backend), results.records.size() + (is_empty ? 1 : 0), counts["failure"],
      counts["error"], counts["skipped"], seconds, tests);
}

}  // namespace roundoff::report
