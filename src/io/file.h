#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "roundoff/error.h"
#include "roundoff/tensor.h"

namespace roundoff::io {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileHandle = std::unique_ptr<std::FILE, FileCloser>;

/// Compares every request with the file's size before it allocates, so a false header costs no memory.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  /// The bytes must outlive it.
  explicit InputFile(std::span<std::byte> bytes);

  uint64_t position() const { return position_; }
  uint64_t remaining() const { return size_ - position_; }
  void seek(uint64_t position);

  /// `what` names the part for the message of a truncated file.
  std::string read_text(uint64_t size, std::string_view what);
  uint64_t read_little_endian(size_t size, std::string_view what);
  Tensor read_tensor(DType dtype, const Shape& shape);
  void require(uint64_t size, std::string_view what) const;

 private:
  void read(std::span<std::byte> bytes);

  FileHandle file_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
};

/// Writes beside `path`, and takes that name in `commit`. Without a commit nothing is left behind.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t size);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  FileHandle file_;
};

std::string read_file(const std::filesystem::path& path);
/// Atomically.
void write_file(const std::filesystem::path& path, std::string_view text);

/// Throws if the size overflows.
uint64_t byte_count(DType dtype, const Shape& shape);

std::string_view message_of(const std::exception& error);
/// "SUBJECT: CAUSE", of a length that can be read even where it quotes a file.
std::string error_about(std::string_view subject, const std::exception& cause);

/// Runs `work`. Whatever goes wrong in it becomes an Error that starts with `subject`.
template <typename Work>
auto naming_errors(std::string_view subject, Work work) {
  try {
    return work();
  } catch (const Unsupported& cause) {
    throw Unsupported(error_about(subject, cause));
  } catch (const std::exception& cause) {
    throw Error(error_about(subject, cause));
  }
}

}  // namespace roundoff::io
