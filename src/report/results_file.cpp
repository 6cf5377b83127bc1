#include "report/results_file.h"

#include <fmt/format.h>

#include "io/file.h"
#include "io/json.h"
#include "io/paths.h"
#include "roundoff/io.h"

namespace roundoff::report {
namespace {

constexpr int kFormatVersion = 1;

io::Json json_of(const cases::Result& shrunk, const runner::Record& record) {
  const cases::Subject& subject = *record.of.variant.subject;
  io::Json sizes = io::Json::object();
  for (size_t i = 0; i < subject.size_names.size(); ++i)
    sizes[subject.size_names[i]] = shrunk.recipe.sizes[i];
  return {{"sizes", sizes},
          {"trigger", describe(shrunk.recipe, subject)},
          {"file", record.file.empty() ? io::Json() : io::Json(record.file.string())}};
}

}  // namespace

ResultsFile::ResultsFile(const std::filesystem::path& directory, RunInfo run)
    : path_(directory / "results.jsonl"), run_(std::move(run)) {
  io::naming_errors(directory.string(), [&] {
    std::filesystem::create_directories(directory);
    if (const auto aside = io::unused_path(path_); aside != path_) std::filesystem::rename(path_, aside);
    stream_.open(path_);
    if (!stream_) throw Error("cannot write results.jsonl there");
  });
}

void ResultsFile::add(const runner::Record& record) {
  const cases::Result& result = record.result;
  io::Json line{{"format", kFormatVersion},
                {"case", record.of.name},
                {"op", record.of.op},
                {"dtype", name(record.of.dtype)},
                {"outcome", name(result.outcome)},
                {"backend", run_.backend},
                {"seed", run_.seed},
                {"implementation", result.implementation},
                {"seconds", record.seconds}};
  if (!run_.fault.empty()) line["inject"] = run_.fault;
  if (result.outcome != cases::Outcome::pass || result.unconfirmed) line["reason"] = result.headline();
  if (result.unconfirmed) line["unconfirmed"] = true;
  if (result.verdict && !result.verdict->passed) line["verdict"] = io::parse_json(to_json(*result.verdict));
  if (result.failed()) line["replay"] = record.replay;
  if (record.shrunk) line["shrunk"] = json_of(*record.shrunk, record);
  if (!(stream_ << io::dump(line) << std::endl)) throw Error(fmt::format("{}: cannot write", path_.string()));
}

}  // namespace roundoff::report
