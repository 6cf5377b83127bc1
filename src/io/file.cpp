#include "io/file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <random>
#include <system_error>

namespace roundoff::io {
namespace {

static_assert(std::endian::native == std::endian::little,
              "tensors are read and written as they lie in memory");

[[noreturn]] void throw_errno(std::string_view action) {
  throw Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

// Opening a pipe would block, and renaming over a device would replace it.
void refuse_special_file(const std::filesystem::path& path) {
  const auto status = std::filesystem::status(path);
  if (exists(status) && !is_regular_file(status)) throw Error("not a regular file");
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) {
  refuse_special_file(path);
  file_.reset(std::fopen(path.c_str(), "rb"));
  if (!file_) throw_errno("open");
  size_ = std::filesystem::file_size(path);
}

InputFile::InputFile(std::span<std::byte> bytes)
    : file_(fmemopen(bytes.data(), bytes.size(), "rb")), size_(bytes.size()) {
  if (!file_) throw_errno("open");
}

void InputFile::seek(uint64_t position) {
  if (fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) != 0) throw_errno("seek");
  position_ = position;
}

std::string InputFile::read_text(uint64_t size, std::string_view what) {
  require(size, what);
  std::string text(size, '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

uint64_t InputFile::read_little_endian(size_t size, std::string_view what) {
  require(size, what);
  uint64_t number = 0;
  read(std::as_writable_bytes(std::span(&number, 1)).first(size));
  return number;
}

Tensor InputFile::read_tensor(DType dtype, const Shape& shape) {
  require(byte_count(dtype, shape), fmt::format("{} {}", name(dtype), to_string(shape)));
  Tensor tensor(dtype, shape);
  read(tensor.bytes());
  return tensor;
}

void InputFile::require(uint64_t size, std::string_view what) const {
  if (size > remaining()) {
    throw Error(fmt::format("truncated: {} needs {} bytes, but {} are left", what, size, remaining()));
  }
}

void InputFile::read(std::span<std::byte> bytes) {
  if (!bytes.empty() && std::fread(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
    if (std::feof(file_.get()) != 0) throw Error("truncated while it was read");
    throw_errno("read");
  }
  position_ += bytes.size();
}

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      partial_path_(path_.parent_path() / fmt::format(".roundoff-{:08x}.partial", std::random_device()())) {
  refuse_special_file(path_);
  file_.reset(std::fopen(partial_path_.c_str(), "wbx"));
  if (!file_) throw_errno("write");
}

AtomicFile::~AtomicFile() {
  if (file_) std::remove(partial_path_.c_str());
}

void AtomicFile::write(const void* data, size_t size) {
  if (size > 0 && std::fwrite(data, size, 1, file_.get()) != 1) throw_errno("write");
}

void AtomicFile::commit() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0 ||
      std::rename(partial_path_.c_str(), path_.c_str()) != 0) {
    throw_errno("write");
  }
  file_.reset();
}

std::string read_file(const std::filesystem::path& path) {
  return naming_errors(path.string(), [&] {
    InputFile file(path);
    return file.read_text(file.remaining(), "its text");
  });
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  naming_errors(path.string(), [&] {
    AtomicFile file(path);
    file.write(text.data(), text.size());
    file.commit();
  });
}

uint64_t byte_count(DType dtype, const Shape& shape) { return element_count(shape) * size_of(dtype); }

std::string_view message_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what();
}

std::string error_about(std::string_view subject, const std::exception& cause) {
  constexpr size_t kLongestCause = 1000;
  const std::string_view text = message_of(cause);
  return fmt::format("{}: {}{}", subject, text.substr(0, kLongestCause),
                     text.size() > kLongestCause ? "..." : "");
}

}  // namespace roundoff::io
