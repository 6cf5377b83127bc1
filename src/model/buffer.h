#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

namespace roundoff {

/// Kernels work in whole vectors, so they may read and write this many elements past the end of an array.
constexpr int64_t kSlack = 64;

/// Aligned, uninitialised memory with that slack.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) { reserve(count); }

  /// The contents do not survive growth.
  T* reserve(int64_t count) {
    if (count > capacity_) {
      data_.reset(
          static_cast<T*>(::operator new(sizeof(T) * static_cast<size_t>(count + kSlack), kAlignment)));
      std::fill_n(data_.get() + count, kSlack, T{});
      capacity_ = count;
    }
    return data_.get();
  }
  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Free> data_;
  int64_t capacity_ = -1;
};

/// Consecutive row-major elements of a tensor.
template <class T>
struct Tile {
  T* value = nullptr;
  T* variance = nullptr;  // of a right kernel's error; null where there is none
  bool uniform = false;   // all elements are equal, and only the first vector is filled

  Tile from(int64_t offset) const {
    return uniform ? *this : Tile{value + offset, variance ? variance + offset : nullptr};
  }
};

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

}  // namespace roundoff
