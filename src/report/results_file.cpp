#include "report/results_file.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "io/file.h"
#include "io/json.h"
#include "io/paths.h"
#include "runner/schedule.h"

namespace roundoff::report {
namespace {

namespace fs = std::filesystem;
using io::Json;
using runner::Record;

constexpr int kFormatVersion = 1;
constexpr const char* kFileName = "results.jsonl";

// These are left out where they are empty or false.
constexpr std::pair<const char*, std::string Record::*> kTexts[] = {
    {"reason", &Record::reason},         {"expectation", &Record::expectation},
    {"declared", &Record::declared},     {"explanation", &Record::explanation},
    {"fallback", &Record::fallback},     {"stage", &Record::stage},
    {"signal", &Record::signal},         {"stderr", &Record::output},
    {"spoiled_by", &Record::spoiled_by}, {"artifact", &Record::artifact},
    {"replay", &Record::replay}};
constexpr std::pair<const char*, std::string Record::*> kObjects[] = {{"verdict", &Record::verdict},
                                                                      {"picture", &Record::picture}};
constexpr std::pair<const char*, bool Record::*> kFlags[] = {{"expected", &Record::expected},
                                                             {"unconfirmed", &Record::unconfirmed},
                                                             {"unrepeatable", &Record::unrepeatable}};
constexpr std::pair<const char*, std::string RunInfo::*> kRunTexts[] = {{"inject", &RunInfo::fault},
                                                                        {"terms", &RunInfo::terms},
                                                                        {"sanitizer", &RunInfo::sanitizer},
                                                                        {"selection", &RunInfo::selection}};

Record record_of(const Json& line) {
  const auto text = [&](const char* key) { return io::as_string(io::member(line, key)); };
  Record record{.name = text("case"),
                .op = text("op"),
                .dtype = text("dtype"),
                .outcome = cases::parse_outcome(text("outcome")),
                .implementation = io::optional_text(line, "implementation"),
                .seconds = io::as_double(line.value("seconds", Json(0)))};
  if (line.contains("error_ulps")) record.error_ulps = io::as_double(line["error_ulps"]);
  for (const auto& [key, field] : kTexts) record.*field = io::optional_text(line, key);
  for (const auto& [key, field] : kObjects)
    record.*field = line.contains(key) ? io::dump(io::as_object(line[key])) : "";
  for (const auto& [key, field] : kFlags) record.*field = io::as_bool(line.value(key, Json(false)));
  if (line.contains("shrunk")) {
    const Json& shrunk = line["shrunk"];
    record.shrunk = {{}, io::optional_text(shrunk, "trigger"), io::optional_text(shrunk, "file")};
    for (const auto& [name, size] : io::as_object(io::member(shrunk, "sizes")))
      record.shrunk->sizes[name] = io::as_integer(size);
  }
  return record;
}

RunInfo run_of(const Json& line) {
  if (const int64_t format = io::as_integer(io::member(line, "format")); format != kFormatVersion)
    throw Error(fmt::format("it has format {}, and this release reads format {}", format, kFormatVersion));
  if (!io::member(line, "seed").is_number_unsigned()) throw Error("expected a whole number for the seed");
  RunInfo run{.backend = io::as_string(io::member(line, "backend")),
              .seed = line["seed"],
              .gil = io::as_bool(line.value("gil", Json(false))),
              .threads = static_cast<int>(io::as_integer(line.value("threads", Json(1)))),
              .shard = runner::Shard::parse(io::as_string(line.value("shard", Json("1/1")))).to_string(),
              .planned = io::as_integer(line.value("planned", Json(0)))};
  for (const auto& [key, field] : kRunTexts) run.*field = io::optional_text(line, key);
  return run;
}

/// `whole` becomes the size of the text that holds whole records.
Results parse_results(const fs::path& path, std::string_view text, size_t& whole) {
  Results results;
  whole = 0;
  for (int64_t number = 1; whole < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', whole), text.size());
    const std::string_view source = text.substr(whole, end - whole);
    if (end == text.size() && !Json::accept(source)) break;
    whole = std::min(end + 1, text.size());
    if (source.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    io::naming_errors(fmt::format("{}:{}", path.string(), number), [&] {
      const Json line = io::parse_json(source);
      RunInfo run = run_of(line);
      if (!results.records.empty()) results.run.require_same_run(run);
      if (!results.records.empty() && run.shard != results.run.shard)
        throw Error("it holds several shards: give each its own file");
      results.run = std::move(run);
      results.records.push_back(record_of(line));
    });
  }
  return results;
}

Record gap(const std::string& name, std::string reason) {
  return {.name = name,
          .op = "shards",
          .dtype = "",
          .outcome = cases::Outcome::error,
          .reason = std::move(reason)};
}

}  // namespace

void RunInfo::require_same_run(const RunInfo& other) const {
  const auto require = [](std::string_view what, const auto& ours, const auto& theirs) {
    if (ours != theirs)
      throw Error(fmt::format("it is of another run: its {} is '{}', not '{}'", what, theirs, ours));
  };
  require("backend", backend, other.backend);
  require("injected fault", fault, other.fault);
  require("seed", seed, other.seed);
  require("thread count", threads, other.threads);
  require("list of options", terms, other.terms);
}

std::string to_line(const Record& record, const RunInfo& run) {
  Json line{{"format", kFormatVersion},
            {"case", record.name},
            {"op", record.op},
            {"dtype", record.dtype},
            {"outcome", name(record.outcome)},
            {"implementation", record.implementation},
            {"seconds", record.seconds},
            {"backend", run.backend},
            {"seed", run.seed},
            {"shard", run.shard},
            {"planned", run.planned}};
  if (run.gil) line["gil"] = true;
  if (run.threads > 1) line["threads"] = run.threads;
  if (record.error_ulps) line["error_ulps"] = io::from_double(*record.error_ulps);
  for (const auto& [key, field] : kRunTexts) {
    if (!(run.*field).empty()) line[key] = run.*field;
  }
  for (const auto& [key, field] : kTexts) {
    if (!(record.*field).empty()) line[key] = record.*field;
  }
  for (const auto& [key, field] : kObjects) {
    if (!(record.*field).empty()) line[key] = io::parse_json(record.*field);
  }
  for (const auto& [key, field] : kFlags) {
    if (record.*field) line[key] = true;
  }
  if (const auto& shrunk = record.shrunk)
    line["shrunk"] = {{"sizes", shrunk->sizes},
                      {"trigger", shrunk->trigger},
                      {"file", shrunk->file.empty() ? Json() : Json(shrunk->file)}};
  return io::dump(line);
}

Results read_results(const fs::path& path) {
  const fs::path file = fs::is_directory(path) ? path / kFileName : path;
  size_t whole = 0;
  return parse_results(file, io::read_file(file), whole);
}

Results read_shards(std::span<const std::string> paths) {
  std::map<int, Results> shards;
  Results all;
  int count = 1;
  for (const std::string& path : paths) {
    Results shard = read_results(path);
    if (shard.records.empty()) continue;  // it will be missed
    const runner::Shard part = runner::Shard::parse(shard.run.shard);
    if (shards.empty()) std::tie(all.run, count) = std::pair(shard.run, part.count);
    io::naming_errors(path, [&] {
      all.run.require_same_run(shard.run);
      if (part.count != count || shard.run.selection != all.run.selection)
        throw Error("it is of another run: the cases were chosen or shared out differently");
      if (!shards.emplace(part.index, std::move(shard)).second)
        throw Error(fmt::format("shard {} is given twice", part.to_string()));
    });
  }
  for (int index = 1; index <= count && !shards.empty(); ++index) {
    const std::string name = fmt::format("shard {}/{}", index, count);
    if (!shards.contains(index)) {
      all.records.push_back(gap(name, "its results are missing"));
      continue;
    }
    std::set<std::string> names;
    for (Record& record : shards[index].records)
      names.insert(all.records.emplace_back(std::move(record)).name);
    if (const int64_t planned = shards[index].run.planned; std::ssize(names) < planned)
      all.records.push_back(gap(name, fmt::format("it did not finish: {} of its {} cases are missing",
                                                  planned - std::ssize(names), planned)));
  }
  return all;
}

ResultsFile::ResultsFile(const fs::path& directory, RunInfo run, bool resumes)
    : path_(directory / kFileName), run_(std::move(run)) {
  io::naming_errors(directory.string(), [&] {
    fs::create_directories(directory);
    bool lacks_line_end = false;
    if (resumes && fs::exists(path_)) {
      const std::string text = io::read_file(path_);
      size_t whole = 0;
      Results earlier = parse_results(path_, text, whole);
      if (!earlier.records.empty()) run_.require_same_run(earlier.run);
      if (!earlier.records.empty() && earlier.run.shard != run_.shard)
        throw Error("it holds shard " + earlier.run.shard);
      earlier_ = std::move(earlier.records);
      fs::resize_file(path_, whole);
      lacks_line_end = whole > 0 && text[whole - 1] != '\n';
    } else if (const auto aside = io::unused_path(path_); aside != path_) {
      fs::rename(path_, aside);
    }
    stream_.open(path_, std::ios::app);
    if (!(stream_ << (lacks_line_end ? "\n" : ""))) throw Error("cannot write results.jsonl there");
  });
}

void ResultsFile::add(const Record& record) {
  if (!(stream_ << to_line(record, run_) + '\n' << std::flush))
    throw Error(fmt::format("{}: cannot write: {}", path_.string(), std::generic_category().message(errno)));
}

}  // namespace roundoff::report
