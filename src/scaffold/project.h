#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "scaffold/request.h"

namespace roundoff::scaffold {

struct ProjectFile {
  std::string path;  // within the project
  std::string text;
  /// Of the file at which a reader starts each of the three parts; otherwise empty.
  std::string_view role = {};
};

std::vector<ProjectFile> project_files(const Request& request);

/// Writes nothing if anything in `folder` is in the way of a file.
void write_project(const std::vector<ProjectFile>& files, const std::filesystem::path& folder);

}  // namespace roundoff::scaffold
