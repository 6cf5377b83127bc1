#pragma once

#include <filesystem>

// Names that nothing else has, so that no file is ever overwritten.
namespace roundoff::io {

/// Makes it in `parent`, or in the directory for temporary files if that is empty.
std::filesystem::path new_folder(const std::filesystem::path& parent = {});

/// A new folder that is removed with all it holds.
struct TemporaryFolder {
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path = new_folder();
};

/// `wanted` if it is free, and otherwise the first free one of NAME.1.EXT, NAME.2.EXT, ...
std::filesystem::path unused_path(const std::filesystem::path& wanted);

}  // namespace roundoff::io
