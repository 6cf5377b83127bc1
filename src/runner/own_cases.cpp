#include "runner/own_cases.h"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>

#include "cases/examples.h"
#include "io/file.h"
#include "io/json.h"
#include "io/paths.h"
#include "roundoff/io.h"
#include "runner/process.h"

namespace roundoff::runner {
namespace {

namespace fs = std::filesystem;

void export_cases(const std::vector<std::string>& files, const fs::path& folder) {
  std::vector<std::string> words{python_program(), "-P", "-m", "roundoff._torch.export", folder.string()};
  words.insert(words.end(), files.begin(), files.end());
  io::naming_errors("could not collect the cases", [&] {
    // What the files print is no result.
    if (wait_for(spawn(words, {{STDOUT_FILENO, STDERR_FILENO}}, false)) != 0)
      throw Error(words[0] + " failed; it needs roundoff and PyTorch, and ROUNDOFF_PYTHON can name another");
  });
}

/// Every input of the graph is an operand. Those without a name are weights, and keep their values.
cases::Family family_of(const Case& traced, const io::Json::array_t& names) {
  const auto subject = std::make_shared<cases::Subject>();
  cases::add_operands(*subject, {traced.inputs.begin(), traced.inputs.end()}, {});
  for (size_t i = 0; i < subject->operands.size(); ++i) {
    cases::Operand& operand = subject->operands[i];
    operand.name = io::as_string(names.at(i));
    if (!operand.name.empty()) continue;
    operand.name = fmt::format("weight{}", i);
    operand.domain.kind = cases::Domain::Kind::fixed;
  }
  subject->state = [graph = traced.graph](const Shape&, const std::vector<Tensor>& operands) {
    return cases::Statement{graph, {operands.begin(), operands.end()}};
  };
  cases::fit_domains(*subject, {}, draw(*subject, cases::examples_recipe(*subject, {}), {}));
  return {{.subject = subject}};
}

}  // namespace

OwnCases collect_own_cases(const std::vector<std::string>& files, const cases::Selection& selection) {
  for (const std::string& file : files) {
    if (!file.ends_with(".py") || !fs::is_regular_file(file))
      throw Error(fmt::format("{}: expected a Python file", file));
  }
  const io::TemporaryFolder folder;
  export_cases(files, folder.path);
  const io::Json entries = io::parse_json(io::read_file(folder.path / "cases.json"));

  OwnCases own;
  for (const io::Json& entry : io::as_array(entries)) {
    const auto field = [&](const char* key) -> const io::Json& { return io::member(entry, key); };
    const std::string& stem = io::as_string(field("name"));
    const DType dtype = parse_dtype(io::as_string(field("dtype")));
    if (!selection.may_take(stem, dtype)) continue;
    const auto about = [&](const io::Json& text) {
      return fmt::format("{}/{}: {}", stem, name(dtype), io::as_string(text));
    };
    for (const io::Json& warning : io::as_array(field("warnings"))) own.warnings.push_back(about(warning));
    if (entry.contains("error")) {
      own.errors.push_back({.name = fmt::format("{}/{}", stem, name(dtype)),
                            .op = stem,
                            .dtype = std::string(name(dtype)),
                            .outcome = cases::Outcome::error,
                            .reason = io::as_string(field("error"))});
      continue;
    }
    const Case traced = load_case(folder.path / io::as_string(field("file")));
    const size_t first = own.cases.size();
    io::naming_errors(stem, [&] {
      add_cases(own.cases, stem, stem, dtype, family_of(traced, io::as_array(field("inputs"))), selection);
    });
    for (cases::CatalogCase& test : std::span(own.cases).subspan(first)) test.origin = io::dump(entry);
  }
  return own;
}

}  // namespace roundoff::runner
