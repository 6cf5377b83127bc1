#include "cli/npz.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unzip.h>

#include <array>

#include "io/npy.h"

namespace roundoff::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";

std::vector<std::string> array_names(unzFile archive) {
  std::vector<std::string> names;
  for (int status = unzGoToFirstFile(archive); status == UNZ_OK; status = unzGoToNextFile(archive)) {
    std::array<char, 1024> member{};
    unzGetCurrentFileInfo64(archive, nullptr, member.data(), member.size() - 1, nullptr, 0, nullptr, 0);
    if (const std::string name = member.data(); name.ends_with(kSuffix))
      names.push_back(name.substr(0, name.size() - kSuffix.size()));
  }
  return names;
}

/// It grows with the data, so a false size costs no memory.
std::string current_member(unzFile archive) {
  constexpr unsigned kBlock = 1 << 20;
  std::string bytes;
  int count = unzOpenCurrentFile(archive) == UNZ_OK ? 1 : -1;
  while (count > 0) {
    const size_t size = bytes.size();
    bytes.resize(size + kBlock);
    count = unzReadCurrentFile(archive, bytes.data() + size, kBlock);
    bytes.resize(size + static_cast<size_t>(std::max(count, 0)));
  }
  if (count < 0 || unzCloseCurrentFile(archive) != UNZ_OK || bytes.empty())
    throw Error("the array is damaged, or encrypted");
  return bytes;
}

}  // namespace

Tensor load_npz(const std::string& path, const std::string& name, std::optional<DType> raw_dtype) {
  return io::naming_errors(path, [&] {
    const io::InputFile readable(path);  // for the cause, which minizip does not give
    const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
    if (!archive) throw Error("not a .npz file, or a truncated one");
    const std::vector<std::string> names = array_names(archive.get());
    const std::string member = (name.empty() && names.size() == 1 ? names[0] : name) + std::string(kSuffix);
    if (unzLocateFile(archive.get(), member.c_str(), 1) != UNZ_OK)
      throw Error(fmt::format("expected FILE.npz:NAME with one of its arrays: {}", fmt::join(names, ", ")));
    std::string bytes = current_member(archive.get());
    io::InputFile file(std::as_writable_bytes(std::span(bytes)));
    return io::read_npy(file, raw_dtype);
  });
}

}  // namespace roundoff::cli
