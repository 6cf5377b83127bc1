#include <fmt/format.h>

#include <algorithm>

#include "io/embedded.h"
#include "io/json.h"
#include "io/text.h"
#include "report/documents.h"
#include "report/summary.h"

namespace roundoff::report {
namespace {

using io::Json;

std::string_view page_file(std::string_view name) {
  return std::ranges::find_if(io::page_files(),
                              [&](const io::EmbeddedFile& file) { return file.path.ends_with(name); })
      ->text;
}

/// Data is all that varies in it. The scripts set it as text, and the policy lets nothing load.
std::string page(const Json& data, std::string_view body, std::string_view script) {
  std::string json;
  for (const char c : io::dump(data)) json += c == '<' ? "\\u003c" : std::string(1, c);
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>roundoff</title>
<style>{}</style>
<body>{}
<script type="application/json" id="data">{}</script>
<script>{}
{}</script>
</html>
)",
                     page_file("/style.css"), body, json, page_file("/pictures.js"), script);
}

}  // namespace

std::string html_page(const Results& results) {
  Json cases = Json::array();
  for (runner::Record record : results.records) {
    // In the order that report.js reads.
    Json& row = cases.emplace_back(Json{io::printable(record.name), io::printable(record.op),
                                        io::printable(record.dtype), record.label(), record.is_finding()});
    if (record.outcome == cases::Outcome::pass && record.reason.empty() && !record.is_finding()) continue;
    const std::string replay = std::exchange(record.replay, "");
    row.push_back(io::printable(record.reason.empty() ? record.expectation
                                                      : record.reason.substr(0, record.reason.find('\n'))));
    if (replay.empty() && !is_failure(record.outcome)) continue;
    row.push_back(describe(record, true).substr(io::printable(record.name).size() + 2));
    row.push_back(io::printable(replay));
    if (!record.picture.empty()) row.push_back(io::parse_json(record.picture));
  }
  const Tally all(results.records);
  const RunInfo& run = results.run;
  return page({{"backend", io::printable(run.backend + (run.fault.empty() ? "" : " with " + run.fault))},
               {"status", all.status()},
               {"totals", fmt::format("{}; seed {}", all.totals(), run.seed)},
               {"reach", reach_of(run)},
               {"cases", std::move(cases)}},
              page_file("/report.html"), page_file("/report.js"));
}

std::string html_fragment(const Verdict& verdict, const Picture& picture) {
  const std::string inner =
      page(io::parse_json(to_json(picture)), "", "document.body.append(pictures(data));");
  return fmt::format(
      R"(<pre>{}</pre><iframe sandbox="allow-scripts" width="900" height="290" style="border:0" srcdoc="{}"></iframe>)",
      io::markup(verdict.explain()), io::markup(inner));
}

}  // namespace roundoff::report
