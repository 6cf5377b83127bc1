#include "scaffold/project.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>

#include "io/file.h"
#include "roundoff/error.h"
#include "runner/process.h"
#include "scaffold/vocabulary.h"

namespace roundoff::scaffold {
namespace {

namespace fs = std::filesystem;

void require_free(const fs::path& path) {
  if (fs::exists(fs::symlink_status(path)))
    throw Error(fmt::format("{} exists, so nothing was written: choose another --dir", path.string()));
  for (fs::path parent = path.parent_path(); parent.has_relative_path(); parent = parent.parent_path()) {
    if (fs::exists(fs::symlink_status(parent)) && !fs::is_directory(parent))
      throw Error(fmt::format("{} is not a folder, so nothing was written", parent.string()));
  }
}

void write_new(const fs::path& path, std::string_view text) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const io::FileHandle file(error ? nullptr : std::fopen(path.c_str(), "wbx"));
  if (file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
      std::fflush(file.get()) == 0)
    return;
  if (!error) error.assign(errno, std::generic_category());
  throw Error(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

}  // namespace

std::vector<ProjectFile> project_files(const Request& request) {
  Vocabulary vocabulary = vocabulary_for(request);
  const std::string& target = request.target;
  const std::string& family = vocabulary.words.at("family");
  std::vector<ProjectFile> files;
  const auto add_as = [&](const std::string& path, const std::string& source, std::string_view role = {}) {
    files.push_back({path, expand(source + ".in", vocabulary), role});
  };
  const auto add = [&](const std::string& path, std::string_view role = {}) { add_as(path, path, role); };

  add("dispatch/backend.cpp", "registers it with roundoff");
  add("dispatch/call_reader.h");
  files.push_back({"dispatch/roundoff_backend.h", std::string(embedded_text("include/roundoff/backend.h"))});
  if (request.with_torch) {
    add("dispatch/torch.cpp", "registers it with PyTorch");
    add("dispatch/torch.cmake");
    add("dispatch/test_torch.py");
  }

  add_as(vocabulary.words.at("kernel_file"), fmt::format("families/{}/kernel", family), "the kernel");
  add_as("kernel/prelude.h", fmt::format("targets/{}/prelude", target));
  add("kernel/plan.h");

  add("host/operator.cpp", "checks shapes and plans the work");
  add_as(vocabulary.words.at("device_file"), fmt::format("targets/{}/device", target), "launches the kernel");
  for (const char* name : {"operator.h", "device.h", "operands.h", "tensor.h", "tensor.cpp"})
    add(fmt::format("host/{}", name));
  if (vocabulary.facts.contains("staged")) {
    add("host/staging.h");
    add("host/staging.cpp");
  }

  for (const std::string name : {"CMakeLists.txt", "CMakePresets.json", "README.md"})
    add_as(name, "project/" + name);
  add_as(".gitignore", "project/gitignore");
  // In a file of its own, the path needs no quoting, and stays out of the user's repository.
  files.push_back({"roundoff-path.txt", runner::own_program().string()});
  return files;
}

void write_project(const std::vector<ProjectFile>& files, const fs::path& folder) {
  if (folder.empty()) throw Error("the folder's name is empty");
  for (const ProjectFile& file : files) require_free(folder / file.path);
  for (const ProjectFile& file : files) write_new(folder / file.path, file.text);
}

}  // namespace roundoff::scaffold
