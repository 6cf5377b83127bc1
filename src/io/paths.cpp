#include "io/paths.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "roundoff/error.h"

namespace roundoff::io {

std::filesystem::path new_folder(const std::filesystem::path& parent) {
  const std::filesystem::path place = parent.empty() ? std::filesystem::temp_directory_path() : parent;
  std::filesystem::create_directories(place);
  std::string pattern = (place / "roundoff-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr)
    throw Error(fmt::format("{}: {}", place.string(), std::generic_category().message(errno)));
  return pattern;
}

std::filesystem::path unused_path(const std::filesystem::path& wanted) {
  std::filesystem::path path = wanted;
  for (int number = 1; std::filesystem::exists(std::filesystem::symlink_status(path)); ++number)
    path.replace_filename(
        fmt::format("{}.{}{}", wanted.stem().string(), number, wanted.extension().string()));
  return path;
}

}  // namespace roundoff::io
