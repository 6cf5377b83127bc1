// Reports from saved shards, and runs whose shards go to a cluster.

#include "cli/session.h"
#include "io/paths.h"
#include "report/summary.h"
#include "runner/process.h"

namespace roundoff::cli {

Status report_results(const RunArguments& arguments) {
  const report::Results results = report::read_shards(arguments.paths);
  for (const runner::Record& record : results.records) {
    if (record.is_finding()) print_line(report::describe(record, false));
  }
  return conclude(arguments, results, "");
}

Status run_on_cluster(const RunArguments& arguments) {
  const std::filesystem::path out = *arguments.out;
  std::vector<std::string> words{
      runner::python_program(),         "-P",        "-m", "roundoff._fleet", *arguments.dask,
      std::to_string(arguments.shards), out.string()};
  words.insert(words.end(), arguments.files.begin(), arguments.files.end());
  words.insert(words.end(), {"--tier", arguments.tier, "-j", std::to_string(arguments.jobs)});
  for (const std::string& text : arguments.texts) words.insert(words.end(), {"-k", text});
  for (const std::string& op : arguments.ops) words.insert(words.end(), {"--op", op});
  for (const std::string& dtype : arguments.dtypes) words.insert(words.end(), {"--dtype", dtype});
  for (std::string& word : running_options(arguments)) words.push_back(std::move(word));
  if (arguments.expectations) words.insert(words.end(), {"--expectations", *arguments.expectations});
  if (arguments.with_catalog) words.emplace_back("--with-catalog");
  if (arguments.shuffle) words.emplace_back("--shuffle");

  const std::filesystem::path shards = out / "shards";
  if (const auto aside = io::unused_path(shards); aside != shards) std::filesystem::rename(shards, aside);
  if (runner::wait_for(runner::spawn(words, {}, false)) != 0) throw Error("the shards could not be run");
  RunArguments merged = arguments;
  for (const auto& folder : std::filesystem::directory_iterator(shards))
    merged.paths.push_back(folder.path().string());
  return report_results(merged);
}

}  // namespace roundoff::cli
