#pragma once

#include <cstddef>
#include <span>

// What both sides of docs/protocol.md agree on.
namespace roundoff::runner {

constexpr int kProtocolVersion = 1;

// The worker's descriptors.
constexpr int kRequests = 3;
constexpr int kReplies = 4;
constexpr int kMemory = 5;

/// A shared view of a file that only grows.
class Mapping {
 public:
  explicit Mapping(int file) : file_(file) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  /// Pointers into it last until its size changes.
  void resize(size_t size);

 private:
  int file_;
  std::span<std::byte> bytes_;
};

}  // namespace roundoff::runner
