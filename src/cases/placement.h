#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "roundoff/tensor.h"

namespace roundoff::cases {

/// Ways in which a tensor can lie in memory.
enum class Arrangement : uint8_t {
  // clang-format off
  contiguous, as_example, transposed, column_major, channels_last, heads_swapped, padded_rows, aligned_rows, stepped,
  outer_stepped, unaligned, offset, loose_unit_axes, far, flipped, huge,
  // These repeat values.
  broadcast_first, broadcast_last, broadcast_all,
  // clang-format on
};

std::string_view name(Arrangement arrangement);
std::string_view description(Arrangement arrangement);
inline bool repeats_values(Arrangement arrangement) { return arrangement >= Arrangement::broadcast_first; }

/// In elements.
struct Geometry {
  Shape strides;
  int64_t offset = 0;

  bool operator==(const Geometry&) const = default;
};

/// `as_example` is for the caller to resolve.
Geometry geometry(Arrangement arrangement, const Shape& shape);

/// Storage with a guard before and after it. All of it starts as the byte `fill`.
class Memory {
 public:
  Memory(size_t size, std::byte fill);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  std::span<std::byte> storage() const { return {start_ + guard_, size_}; }
  /// With its guards. Empty for storage too large to read.
  std::span<std::byte> guarded() const { return {start_, mapped_ ? 0 : size_ + 2 * guard_}; }
  std::byte fill() const { return fill_; }
  /// The bytes, guards included, that differ from the fill. Nothing for storage too large to read.
  std::optional<int64_t> written_bytes() const;

 private:
  size_t size_;
  bool mapped_;  // only the pages that are touched take memory
  size_t guard_;
  std::byte fill_;
  std::byte* start_;
};

/// A tensor in guarded memory. Copies share it.
struct Placed {
  /// Floating elements and the gaps between them start as NaN.
  static Placed blank(DType dtype, const Shape& shape, const Geometry& geometry, bool is_output);

  TensorView view() const;
  /// Copies contiguous values in.
  void write(const Tensor& values) const { write(values, memory->storage().data()); }
  /// The same, into a copy of its storage.
  void write(const Tensor& values, std::byte* storage) const;

  std::shared_ptr<Memory> memory;
  DType dtype;
  Shape shape;
  Geometry geometry;
};

/// The byte that an output holds before the kernel runs.
std::byte poison(DType dtype);
bool same_bits(const Tensor& a, const Tensor& b);
int64_t count_other_bytes(std::span<const std::byte> bytes, std::byte fill);

}  // namespace roundoff::cases
