#include <CLI/CLI.hpp>

#include <limits>
#include <sstream>

#include "cli/check_command.h"
#include "cli/new_command.h"
#include "cli/run_arguments.h"
#include "io/file.h"
#include "runner/native_backend.h"
#include "runner/serve.h"
#include "runner/worker.h"
#include "sample/sample.h"

namespace roundoff::cli {
namespace {

/// One value for each use, or the option would swallow the files that follow it.
CLI::Option* add_repeatable(CLI::App& command, const char* name, std::vector<std::string>& values,
                            const char* description) {
  return command.add_option(name, values, description)->allow_extra_args(false);
}

void add_check_command(CLI::App& app, CheckArguments& arguments) {
  CLI::App& check = *app.add_subcommand("check", "Judge saved outputs as rounding, imprecise or bug");
  check.add_option("files", arguments.files, "Case files or, with --op, the operator's input tensors")
      ->type_name("FILE");
  CLI::Option* op =
      check.add_option("--op", arguments.op, "An operator, by its ATen name")->type_name("NAME");
  add_repeatable(check, "--arg", arguments.operator_arguments,
                 "An argument of the operator, such as dim=-1 or stride=2,2")
      ->type_name("NAME=VALUE")
      ->needs(op);
  op->needs(add_repeatable(check, "--actual", arguments.actual,
                           "The kernel's output; repeat it for several outputs")
                ->type_name("TENSOR"));
  add_repeatable(check, "--baseline", arguments.baseline,
                 "A second implementation's output, one for each output")
      ->type_name("TENSOR");
  check
      .add_option("--precision", arguments.precision,
                  "What a right kernel may do, such as tf32 or fused+fast-math")
      ->type_name("NAMES");
  check
      .add_option("--dtype", arguments.dtype, "The dtype of .npy files that hold raw bits, such as bfloat16")
      ->type_name("NAME");
  check.add_flag("--allow-weak", arguments.allow_weak, "Accept a pass that an all-zero output would get too");
  check.add_flag("--json", arguments.json, "Print one line of JSON for each case");
  check.add_option("--threads", arguments.threads, "Use at most this many threads (default: all cores)")
      ->type_name("N")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  check.add_option("--save", arguments.save, "Write the case to this file")->type_name("FILE");
  check.footer(
      "A tensor is FILE.npy, FILE.npz:NAME, FILE.safetensors:NAME, or raw bytes as in y.bin:float16:8x64.\n"
      "Exit status: 0 passed, 1 finding, 2 bad usage or input.\n\n"
      "  roundoff check case.safetensors\n"
      "  roundoff check --op matmul a.npy b.npy --actual y.npy\n"
      "  roundoff check --op softmax x.npy --arg dim=-1 --actual y.npy");
}

void add_backend_options(CLI::App& command, RunArguments& arguments) {
  add_repeatable(command, "--option", arguments.options, "An option of the backend")->type_name("NAME=VALUE");
  command
      .add_option("--runner", arguments.executor,
                  "For executorch: an executor_runner, in place of the Python runtime")
      ->type_name("PATH");
  command
      .add_option("--wrap", arguments.launch.wrapper,
                  "Start workers under this, such as valgrind or LD_PRELOAD=...")
      ->type_name("COMMAND");
}

void add_backend(CLI::App& command, RunArguments& arguments) {
  command.add_option("--backend", arguments.launch.backend, "See roundoff list backends")
      ->type_name("B")
      ->capture_default_str();
}

void add_files(CLI::App& command, RunArguments& arguments) {
  command
      .add_option("files", arguments.files, "Python files with cases of your own, in place of the catalog")
      ->type_name("FILE");
  command.add_flag("--with-catalog", arguments.with_catalog, "Take the catalog as well as the files");
}

void add_selection_options(CLI::App& command, RunArguments& arguments) {
  add_files(command, arguments);
  add_repeatable(command, "-k", arguments.texts,
                 "Only cases with this text in their name; repeat it for more")
      ->type_name("TEXT");
  add_repeatable(command, "--op", arguments.ops, "Only this operator, in all its forms; repeat it for more")
      ->type_name("NAME");
  add_repeatable(command, "--dtype", arguments.dtypes, "Only cases of this dtype; repeat it for more")
      ->type_name("D");
  command.add_option("--tier", arguments.tier, "smoke, default or large; each includes those before it")
      ->type_name("T")
      ->capture_default_str();
}

CLI::Option* add_count(CLI::App& command, const char* name, int& count, const char* description) {
  return command.add_option(name, count, description)
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
}

void add_running_options(CLI::App& command, RunArguments& arguments) {
  add_backend_options(command, arguments);
  command.add_option("--inject", arguments.launch.inject, "Switch on one of the backend's faults")
      ->type_name("NAME");
  command
      .add_option("--precision", arguments.precision,
                  "What the kernels may do, besides what the backend declares")
      ->type_name("NAMES");
  command.add_option("--seed", arguments.seed, "Another seed gives other inputs")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--timeout", arguments.launch.timeout, "For each call of the backend")
      ->type_name("SECONDS")
      ->capture_default_str()
      ->check(CLI::Range(1e-3, 1e7).description(""));
  add_count(command, "--threads", arguments.launch.threads, "Run each case from so many threads at once");
  add_count(command, "--repeat", arguments.launch.repeat,
            "Run each case so many times, and judge each result");
  command.add_flag("--allow-fallback", arguments.allow_fallback,
                   "Accept results that another implementation gave");
  command
      .add_option("--expectations", arguments.expectations,
                  "Skips, expected failures and precisions, in TOML")
      ->type_name("FILE");
}

void add_documents(CLI::App& command, RunArguments& arguments) {
  command.add_option("--junit", arguments.junit, "Write JUnit XML")->type_name("FILE");
  command.add_option("--markdown", arguments.markdown, "Write a summary in Markdown")->type_name("FILE");
  command
      .add_option("--html", arguments.html, "Write a page with the diagnosis and pictures of each failure")
      ->type_name("FILE");
}

CLI::Option* add_out(CLI::App& command, RunArguments& arguments) {
  return command.add_option("--out", arguments.out, "Write results.jsonl and shrunk case files here")
      ->type_name("DIR");
}

void add_run_command(CLI::App& app, RunArguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Run the catalog, or cases of your own, on a backend");
  add_selection_options(run, arguments);
  add_backend(run, arguments);
  add_running_options(run, arguments);
  CLI::Option* out = add_out(run, arguments);
  add_documents(run, arguments);
  add_count(run, "-j,--jobs", arguments.jobs, "Workers at a time");
  run.add_flag("--shuffle", arguments.shuffle, "Take the seed's order, and rerun every failure alone");
  const std::array local{
      run.add_flag("-x,--fail-fast", arguments.fail_fast, "Stop at the first failure"),
      run.add_flag("--resume", arguments.resume, "Go on from the results in --out")->needs(out),
      run.add_flag("--update-expectations", arguments.update_expectations,
                   "Add entries for the failures to the expectations"),
      run.add_option("--shard", arguments.shard, "Only this part of the cases, from 1/N to N/N")
          ->type_name("I/N")};
  CLI::Option* dask =
      run.add_option("--dask", arguments.dask, "Run shards on the Dask cluster with this scheduler")
          ->type_name("ADDRESS")
          ->needs(out);
  for (CLI::Option* option : local) dask->excludes(option);
  add_count(run, "--shards", arguments.shards, "How many; by default one for each Dask worker")->needs(dask);
  run.footer("Exit status: 0 passed, 1 finding, 2 bad usage or input, 5 nothing ran.");
}

void add_other_catalog_commands(CLI::App& app, RunArguments& arguments) {
  CLI::App& replay = *app.add_subcommand("replay", "Run one case, explain it, and shrink it if it fails");
  replay.add_option("case", arguments.name, "The case's name")->type_name("CASE")->required();
  add_files(replay, arguments);
  replay.add_option("--after", arguments.after, "Run this case first, in the same worker")->type_name("CASE");
  add_backend(replay, arguments);
  add_running_options(replay, arguments);
  add_out(replay, arguments);

  CLI::App& list = *app.add_subcommand("list", "List cases, backends or faults");
  list.add_option("what", arguments.name, "cases (the default), backends or faults")->type_name("WHAT");
  add_selection_options(list, arguments);
  add_backend(list, arguments);
  add_backend_options(list, arguments);

  CLI::App& report = *app.add_subcommand("report", "Merge the shards of a run, and write reports");
  report.add_option("results", arguments.paths, "The --out folder or results.jsonl of each shard")
      ->type_name("PATH")
      ->required();
  add_documents(report, arguments);

  CLI::App& compare = *app.add_subcommand("compare", "Say whether a new backend can replace an old one");
  arguments.compared.resize(2);
  compare.add_option("old", arguments.compared[0], "A backend, or the --out folder of a run")
      ->type_name("OLD")
      ->required();
  compare.add_option("new", arguments.compared[1], "The same; --inject, --option and --runner apply to it")
      ->type_name("NEW")
      ->required();
  add_selection_options(compare, arguments);
  add_running_options(compare, arguments);
  compare
      .add_option("--max-slowdown", arguments.most_slowdown,
                  "Fail if an operator takes surely more than so many times as long")
      ->type_name("FACTOR")
      ->check(CLI::Range(1.0, 1e9).description(""));

  // For the pytest plugin and for the runner itself.
  CLI::App& serve = *app.add_subcommand("serve")->group("");
  add_selection_options(serve, arguments);
  add_backend(serve, arguments);
  add_running_options(serve, arguments);
  app.add_subcommand("worker")->group("")->add_option("backend", arguments.name)->required();
}

Status run(int argc, char** argv) {
  CLI::App app("Judges a kernel's output without a hand-picked tolerance", "roundoff");
  app.set_version_flag("--version", "roundoff " ROUNDOFF_VERSION);
  app.require_subcommand(0, 1);
  CheckArguments arguments;
  add_check_command(app, arguments);
  RunArguments run_arguments;
  add_run_command(app, run_arguments);
  add_other_catalog_commands(app, run_arguments);
  NewArguments new_arguments;
  add_new_command(app, new_arguments);
  try {
    app.parse(argc, argv);
    // Demanded only now, so that a mistyped subcommand is named as such.
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return Status::passed;
  } catch (const CLI::ParseError& error) {
    print_error(std::string(error.what()) + " (see --help)");
    return Status::bad_input;
  }
  if (run_arguments.update_expectations && !run_arguments.expectations)
    throw Error("--update-expectations needs --expectations FILE");
  if (app.got_subcommand("run"))
    return run_arguments.dask ? run_on_cluster(run_arguments) : run_cases(run_arguments);
  if (app.got_subcommand("report")) return report_results(run_arguments);
  if (app.got_subcommand("compare")) return compare(run_arguments);
  if (app.got_subcommand("serve")) return serve_cases(run_arguments);
  if (app.got_subcommand("worker")) {
    const std::string& name = run_arguments.name;
    runner::serve([&]() -> const roundoff_backend& {
      return name == "sample" ? *sample::backend() : runner::load_backend(name);
    });
    return Status::passed;
  }
  if (app.got_subcommand("replay")) return replay_case(run_arguments);
  if (app.got_subcommand("list")) return list(run_arguments);
  if (app.got_subcommand("new")) return new_project(new_arguments);
  return run_check(arguments);
}

}  // namespace
}  // namespace roundoff::cli

int main(int argc, char** argv) {
  try {
    return static_cast<int>(roundoff::cli::run(argc, argv));
  } catch (const roundoff::runner::CannotStart& error) {
    std::istringstream lines(error.what());  // it quotes what the worker printed
    for (std::string line; std::getline(lines, line);) roundoff::cli::print_error(line);
  } catch (const std::exception& error) {
    roundoff::cli::print_error(std::string(roundoff::io::message_of(error)));
  }
  return static_cast<int>(roundoff::cli::Status::bad_input);
}
