#include "cli/new_command.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "io/text.h"
#include "scaffold/operators.h"
#include "scaffold/project.h"

namespace roundoff::cli {

void add_new_command(CLI::App& app, NewArguments& arguments) {
  CLI::App& command = *app.add_subcommand("new", "Write a project with a working kernel for one operator");
  scaffold::Request& request = arguments.request;
  command.add_option("op", request.op, "The operator, by its ATen name")->type_name("OP")->required();
  command.add_option("--like", request.like, "For any other operator: the one below to start from")
      ->type_name("OP");
  command.add_option("--target", request.target, "cpu, opencl, cuda or metal")
      ->type_name("T")
      ->capture_default_str();
  command.add_option("--dir", arguments.folder, "The project's folder (default: OP); no file is overwritten")
      ->type_name("DIR");
  command.add_flag("--torch", request.with_torch,
                   "Register it with PyTorch too, with out= and in-place forms");
  command.footer("Operators:\n" + scaffold::list_operators());
}

Status new_project(const NewArguments& arguments) {
  const scaffold::Request& request = arguments.request;
  const std::string folder = arguments.folder.value_or(request.op);
  const auto files = scaffold::project_files(request);
  scaffold::write_project(files, folder);

  // To cd, a leading dash would be an option.
  const std::string word = io::shell_word(folder.starts_with('-') ? "./" + folder : folder);
  print_line(fmt::format("Wrote {} for {} in {}", request.op, request.target, word));
  for (const scaffold::ProjectFile& file : files) {
    if (!file.role.empty()) print_line(fmt::format("  {:<26}{}", file.path, file.role));
  }
  if (request.like.value_or(request.op) != request.op)
    print_line(fmt::format("It computes {} until you change the kernel.", *request.like));
  print_line(fmt::format("Build and test it with\n  cd {} && cmake --workflow --preset test", word));
  return Status::passed;
}

}  // namespace roundoff::cli
