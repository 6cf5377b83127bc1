#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "roundoff/io.h"

namespace roundoff {

/// A test with a folder of its own, and one file in it.
class FileTest : public testing::Test {
 protected:
  FileTest() { std::filesystem::create_directory(folder); }
  ~FileTest() override { std::filesystem::remove_all(folder); }

  const std::filesystem::path& write(const std::string& content) const {
    std::ofstream(path, std::ios::binary) << content;
    return path;
  }

  std::string content() const {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
  }

  auto fails_with(const std::string& cause) const {
    return testing::ThrowsMessage<Error>(
        testing::AllOf(testing::StartsWith(path.string() + ": "), testing::HasSubstr(cause)));
  }

  const std::filesystem::path folder = testing::TempDir() + "roundoff-" + std::to_string(getpid());
  const std::filesystem::path path = folder / "file";
};

template <typename T>
std::string bytes_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

}  // namespace roundoff
