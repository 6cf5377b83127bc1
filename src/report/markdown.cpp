#include <fmt/format.h>

#include <cctype>

#include "io/text.h"
#include "report/documents.h"
#include "report/summary.h"

namespace roundoff::report {
namespace {

constexpr int64_t kMostFindings = 100;  // GitHub takes 1 MiB for a job's summary

/// Markdown reads a character reference as that character and nothing more. Dots and colons could make links.
std::string inline_text(const std::string& text) {
  std::string safe;
  const std::string shown = io::printable(text);
  for (size_t i = 0; i < shown.size(); ++i) {
    const auto c = static_cast<unsigned char>(shown[i]);
    const bool is_inside_word =
        c == '_' && i > 0 && std::isalnum(static_cast<unsigned char>(shown[i - 1])) != 0;
    const bool is_plain = std::ispunct(c) == 0 || is_inside_word ||
                          std::string_view("/-,").find(shown[i]) != std::string_view::npos;
    safe += is_plain ? std::string(1, shown[i]) : fmt::format("&#{};", c);
  }
  return safe;
}

std::string code_block(const std::string& text) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("\n{0}text\n{1}\n{0}\n", fence, text);
}

}  // namespace

std::string markdown(const Results& results) {
  const Summary summary(results.records);
  std::string text = fmt::format("## roundoff on {}: {}\n\n{}\n", inline_text(results.run.backend),
                                 summary.all.status(), summary.all.totals());
  if (const std::string reach = reach_of(results.run); !reach.empty()) text += '\n' + reach + '\n';
  text += "\n| operators (passed/ran) |";
  for (const std::string& dtype : summary.dtypes) text += fmt::format(" {} |", inline_text(dtype));
  text += "\n| --- |";
  for (size_t i = 0; i < summary.dtypes.size(); ++i) text += " --- |";
  for (const bool with_findings : {true, false}) {
    for (const Summary::Row& row : summary.rows) {
      if (row.has_findings != with_findings) continue;
      text += "\n|";
      for (const std::string& op : row.operators) text += ' ' + inline_text(op);
      text += " |";
      for (const std::string& cell : row.cells) text += fmt::format(" {} |", cell);
    }
  }
  text += '\n';
  int64_t shown = 0;
  for (const runner::Record& record : results.records) {
    if (record.is_finding() && shown++ < kMostFindings) text += code_block(describe(record, false));
  }
  if (shown > kMostFindings) text += fmt::format("\nAnd {} more.\n", shown - kMostFindings);
  return text;
}

}  // namespace roundoff::report
