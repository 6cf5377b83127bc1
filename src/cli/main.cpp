#include <CLI/CLI.hpp>

#include <limits>

#include "cli/check_command.h"
#include "cli/terminal.h"

namespace roundoff::cli {
namespace {

void add_check_command(CLI::App& app, CheckArguments& arguments) {
  CLI::App& check = *app.add_subcommand("check", "Judge saved outputs as rounding, imprecise or bug");
  // One value for each use, or an option would swallow the files that follow it.
  const auto repeatable = [&](const char* name, std::vector<std::string>& values, const char* description) {
    return check.add_option(name, values, description)->allow_extra_args(false);
  };
  check.add_option("files", arguments.files, "Case files or, with --op, the operator's input tensors")
      ->type_name("FILE");
  CLI::Option* op =
      check.add_option("--op", arguments.op, "An operator, by its ATen name")->type_name("NAME");
  repeatable("--arg", arguments.operator_arguments,
             "An argument of the operator, such as dim=-1 or stride=2,2")
      ->type_name("NAME=VALUE")
      ->needs(op);
  op->needs(repeatable("--actual", arguments.actual, "The kernel's output; repeat it for several outputs")
                ->type_name("TENSOR"));
  repeatable("--baseline", arguments.baseline, "A second implementation's output, one for each output")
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

Status run(int argc, char** argv) {
  CLI::App app("Judges a kernel's output without a hand-picked tolerance", "roundoff");
  app.set_version_flag("--version", "roundoff " ROUNDOFF_VERSION);
  app.require_subcommand(0, 1);
  CheckArguments arguments;
  add_check_command(app, arguments);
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
