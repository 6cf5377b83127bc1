#include "cases/placement.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <numeric>

#include "roundoff/error.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff::cases {
namespace {

// In the order of Arrangement.
constexpr std::array<std::array<std::string_view, 2>, 19> kTexts{{
    {"contiguous", "contiguous"},
    {"as-example", "laid out as its example"},
    {"transposed", "transposed"},
    {"column-major", "column-major"},
    {"channels-last", "channels-last"},
    {"heads-swapped", "a view with two outer axes swapped"},
    {"padded-rows", "a slice of wider rows"},
    {"aligned-rows", "a slice of wider, aligned rows"},
    {"stepped", "every second element of its storage"},
    {"outer-stepped", "every second slice of its storage"},
    {"unaligned", "at a storage offset of 1"},
    {"offset", "at an aligned storage offset"},
    {"loose-unit-axes", "contiguous, with arbitrary strides on its size-1 axes"},
    {"far", "spread over offsets past 2^16"},
    {"flipped", "a view with a negative stride"},
    {"huge", "spread over offsets past 2^31"},
    {"broadcast-first", "broadcast along its first axis"},
    {"broadcast-last", "broadcast along its last axis"},
    {"broadcast-all", "one element, broadcast"},
}};
static_assert(kTexts.size() == static_cast<size_t>(Arrangement::broadcast_all) + 1);

constexpr int64_t kAligned = 64;                    // elements; a cache line of bytes
constexpr size_t kGuard = 1024;                     // bytes: a tile of 256 floats
constexpr size_t kLargestFilled = size_t{1} << 31;  // bytes
constexpr std::align_val_t kAlignment{64};

/// Dense strides with the axes stored in `order`, outermost first, and `padding` elements after each row.
Shape strides_in_order(const Shape& shape, const std::vector<size_t>& order, int64_t padding = 0) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride = stride * std::max<int64_t>(shape[order[i]], 1) + (i + 1 == order.size() ? padding : 0);
  }
  return strides;
}

/// Starts past `limit`, and ends that much further on.
Geometry spread_past(int64_t limit, const Shape& shape, Geometry dense) {
  const auto outer = std::ranges::find_if(shape, [](int64_t size) { return size > 1; });
  if (outer != shape.end()) {
    int64_t& stride = dense.strides[static_cast<size_t>(outer - shape.begin())];
    stride = round_up(std::max(stride, limit / (*outer - 1) + 1), kAligned);
  }
  return {dense.strides, limit + kAligned};
}

}  // namespace

std::string_view name(Arrangement arrangement) { return kTexts[static_cast<size_t>(arrangement)][0]; }
std::string_view description(Arrangement arrangement) { return kTexts[static_cast<size_t>(arrangement)][1]; }

Geometry geometry(Arrangement arrangement, const Shape& shape) {
  using enum Arrangement;
  const size_t rank = shape.size();
  Geometry result{contiguous_strides(shape), arrangement == unaligned ? 1
                                             : arrangement == offset  ? kAligned
                                                                      : 0};
  if (rank == 0 || element_count(shape) == 0) return result;
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  Shape stored = shape;
  switch (arrangement) {
    case transposed:
      if (rank >= 2) std::swap(order[rank - 1], order[rank - 2]);
      return {strides_in_order(shape, order)};
    case column_major:
      std::ranges::reverse(order);
      return {strides_in_order(shape, order)};
    case channels_last:
      if (rank >= 3) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
      return {strides_in_order(shape, order)};
    case heads_swapped:
      if (rank >= 3) std::swap(order[rank - 2], order[rank - 3]);
      return {strides_in_order(shape, order)};
    case padded_rows:
      return rank < 2 ? result : Geometry{strides_in_order(shape, order, 3)};
    case aligned_rows:
      return rank < 2 ? result : Geometry{strides_in_order(shape, order, kAligned - shape.back() % kAligned)};
    case stepped:
      for (int64_t& stride : result.strides) stride *= 2;
      return result;
    case outer_stepped:
      result.strides.front() *= 2;
      return result;
    case loose_unit_axes:
      for (size_t axis = 0; axis < rank; ++axis) {
        if (shape[axis] == 1) result.strides[axis] = result.strides[axis] == 1 ? 7 : 1;
      }
      return result;
    case far:
      return spread_past(int64_t{1} << 16, shape, result);
    case huge:
      return spread_past(int64_t{1} << 31, shape, result);
    case flipped:
      result.strides.back() = -1;
      return {result.strides, shape.back() - 1};
    case broadcast_first:
    case broadcast_last: {
      const size_t axis = arrangement == broadcast_first ? 0 : rank - 1;
      if (shape[axis] == 1) return result;
      stored[axis] = 1;
      result.strides = contiguous_strides(stored);
      result.strides[axis] = 0;
      return result;
    }
    case broadcast_all:
      return {Shape(rank, 0)};
    default:
      return result;
  }
}

// Before huge storage lies as much again, so that an offset that wraps reads zeros and does not crash.
Memory::Memory(size_t size, std::byte fill)
    : size_(size),
      mapped_(size > kLargestFilled),
      guard_(mapped_ ? size / kGuard * kGuard : kGuard),
      fill_(fill) {
  const size_t total = size_ + 2 * guard_;
  if (!mapped_) {
    start_ = static_cast<std::byte*>(::operator new(total, kAlignment));
    std::memset(start_, static_cast<int>(fill), total);
    return;
  }
  void* pages =
      mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw Error("cannot reserve " + std::to_string(total >> 30) + " GiB of addresses");
  start_ = static_cast<std::byte*>(pages);
}

Memory::~Memory() {
  if (mapped_) {
    munmap(start_, size_ + 2 * guard_);
  } else {
    ::operator delete(start_, kAlignment);
  }
}

std::optional<int64_t> Memory::written_bytes() const {
  if (mapped_) return std::nullopt;
  return count_other_bytes(guarded(), fill_);
}

int64_t count_other_bytes(std::span<const std::byte> bytes, std::byte fill) {
  constexpr size_t kBlock = 240;  // its count fits a byte, which makes the loop as wide as a vector can be
  int64_t total = 0;
  for (size_t begin = 0; begin < bytes.size(); begin += kBlock) {
    uint8_t count = 0;
    for (const std::byte byte : bytes.subspan(begin, std::min(kBlock, bytes.size() - begin)))
      count += byte != fill;
    total += count;
  }
  return total;
}

Placed Placed::blank(DType dtype, const Shape& shape, const Geometry& geometry, bool is_output) {
  int64_t last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    last += std::max<int64_t>(shape[axis] - 1, 0) * std::max<int64_t>(geometry.strides[axis], 0);
  // A kernel that ignores strides stays inside, and one that reads a gap between indices gets a valid one.
  const int64_t count = geometry.offset + std::max(last + 1, element_count(shape));
  const std::byte fill = is_output || is_floating(dtype) ? poison(dtype) : std::byte{0};
  return {std::make_shared<Memory>(static_cast<size_t>(count) * size_of(dtype), fill), dtype, shape,
          geometry};
}

TensorView Placed::view() const {
  return {memory->storage().data() + geometry.offset * static_cast<int64_t>(size_of(dtype)), dtype, shape,
          geometry.strides};
}

void Placed::write(const Tensor& values, std::byte* storage) const {
  if (values.bytes().empty()) return;
  const auto size = static_cast<int64_t>(size_of(dtype));
  const Layout layout(shape, geometry.strides);
  const std::byte* from = values.bytes().data();
  for (Cursor cursor(layout, 0); from != values.bytes().data() + values.bytes().size();) {
    const int64_t run = layout.inner().stride == 1 ? cursor.run() : 1;
    std::memcpy(storage + (geometry.offset + cursor.offset()) * size, from, static_cast<size_t>(run * size));
    from += run * size;
    cursor.advance(run);
  }
}

std::byte poison(DType dtype) { return is_floating(dtype) ? std::byte{0xFF} : std::byte{0xA5}; }

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.view().dtype == b.view().dtype && a.view().shape == b.view().shape &&
         (a.bytes().empty() || std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0);
}

}  // namespace roundoff::cases
