#include <CLI/CLI.hpp>

#include <limits>

#include "cli/check_command.h"
#include "cli/new_command.h"
#include "cli/run_command.h"
#include "cli/terminal.h"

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
      "A tensor is FILE.npy or FILE.safetensors:NAME.\n"
      "Exit status: 0 passed, 1 finding, 2 bad usage or input.\n\n"
      "  roundoff check case.safetensors\n"
      "  roundoff check --op matmul a.npy b.npy --actual y.npy\n"
      "  roundoff check --op softmax x.npy --arg dim=-1 --actual y.npy");
}

void add_backend_option(CLI::App& command, RunArguments& arguments) {
  command.add_option("--backend", arguments.backend, "sample, or the path of a shared library")
      ->type_name("B")
      ->capture_default_str();
}

void add_selection_options(CLI::App& command, RunArguments& arguments) {
  command
      .add_option("files", arguments.files, "Python files with cases of your own, in place of the catalog")
      ->type_name("FILE");
  command.add_flag("--with-catalog", arguments.with_catalog, "Take the catalog as well as the files");
  add_repeatable(command, "-k", arguments.texts,
                 "Only cases with this text in their name; repeat it for more")
      ->type_name("TEXT");
  add_repeatable(command, "--dtype", arguments.dtypes, "Only cases of this dtype; repeat it for more")
      ->type_name("D");
  command.add_option("--tier", arguments.tier, "smoke, default or large; each includes those before it")
      ->type_name("T")
      ->capture_default_str();
}

void add_running_options(CLI::App& command, RunArguments& arguments) {
  add_backend_option(command, arguments);
  command.add_option("--inject", arguments.inject, "Switch on one of the backend's faults")
      ->type_name("NAME");
  command
      .add_option("--precision", arguments.precision,
                  "What the kernels may do, besides what the backend declares")
      ->type_name("NAMES");
  command.add_option("--seed", arguments.seed, "Another seed gives other inputs")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--out", arguments.out, "Write results.jsonl and shrunk case files here")
      ->type_name("DIR");
}

void add_catalog_commands(CLI::App& app, RunArguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Run the catalog, or cases of your own, on a backend");
  add_selection_options(run, arguments);
  add_running_options(run, arguments);
  run.add_flag("-x,--fail-fast", arguments.fail_fast, "Stop at the first failure");
  run.footer("Exit status: 0 passed, 1 finding, 2 bad usage or input, 5 nothing ran.");

  CLI::App& replay = *app.add_subcommand("replay", "Run one case, explain it, and shrink it if it fails");
  replay.add_option("case", arguments.name, "The case's name")->type_name("CASE")->required();
  replay.add_option("files", arguments.files, "The Python files that define it, if it is your own")
      ->type_name("FILE");
  add_running_options(replay, arguments);

  CLI::App& list = *app.add_subcommand("list", "List cases, backends or faults");
  list.add_option("what", arguments.name, "cases (the default), backends or faults")->type_name("WHAT");
  add_selection_options(list, arguments);
  add_backend_option(list, arguments);
}

Status run(int argc, char** argv) {
  CLI::App app("Judges a kernel's output without a hand-picked tolerance", "roundoff");
  app.set_version_flag("--version", "roundoff " ROUNDOFF_VERSION);
  app.require_subcommand(0, 1);
  CheckArguments arguments;
  add_check_command(app, arguments);
  RunArguments run_arguments;
  add_catalog_commands(app, run_arguments);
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
  if (app.got_subcommand("run")) return run_cases(run_arguments);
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
  } catch (const std::exception& error) {
    roundoff::cli::print_error(error.what());
    return static_cast<int>(roundoff::cli::Status::bad_input);
  }
}
