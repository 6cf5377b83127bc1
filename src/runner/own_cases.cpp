#include "runner/own_cases.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cases/examples.h"
#include "io/file.h"
#include "io/json.h"
#include "io/paths.h"
#include "roundoff/io.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it

namespace roundoff::runner {
namespace {

namespace fs = std::filesystem;

struct TemporaryFolder {
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path = io::new_folder();
};

/// That of the environment in which the command is installed, even if it is not activated.
std::string python() {
  if (const char* chosen = std::getenv("ROUNDOFF_PYTHON")) return chosen;  // NOLINT(concurrency-mt-unsafe)
  std::error_code error;
  const fs::path beside = fs::read_symlink("/proc/self/exe", error).replace_filename("python3");
  return !error && fs::exists(beside, error) ? beside.string() : "python3";
}

void export_cases(const std::vector<std::string>& files, const fs::path& folder) {
  std::vector<std::string> words{python(), "-P", "-m", "roundoff._torch.export", folder.string()};
  words.insert(words.end(), files.begin(), files.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO,
                                   STDOUT_FILENO);  // what the files print is no result
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error == 0 && waitpid(child, &status, 0) == child && status == 0) return;
  throw Error(fmt::format(
      "{} could not collect the cases{}; it needs roundoff and PyTorch, and ROUNDOFF_PYTHON can name another",
      words[0], error == 0 ? "" : " (" + std::generic_category().message(error) + ")"));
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
  const TemporaryFolder folder;
  export_cases(files, folder.path);
  io::InputFile listing(folder.path / "cases.json");
  const io::Json entries = io::parse_json(listing.read_text(listing.remaining(), "the list of cases"));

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
      own.errors.push_back(about(field("error")));
      continue;
    }
    const Case traced = load_case(folder.path / io::as_string(field("file")));
    io::naming_errors(stem, [&] {
      add_cases(own.cases, stem, stem, dtype, family_of(traced, io::as_array(field("inputs"))), selection);
    });
  }
  return own;
}

}  // namespace roundoff::runner
