// Maps, joins and gathers: the primitives whose elements do not meet.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "model/operation.h"
#include "model/simd/kernels.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

/// The values of `tile`, copied to `spare` if they are not all there.
const double* spelled_out(const Tile<double>& tile, int64_t count, double* spare) {
  if (!tile.uniform) return tile.value;
  std::fill_n(spare, count, tile.value[0]);
  return spare;
}

void approximate(const Operation<double>& op, Buffer<double>& scratch) {
  double* const spare = scratch.reserve(op.count());
  const Function function = op.node.function;
  op.replica->approximate(op.id, op.rule, function, spelled_out(op.in[0], op.count(), spare), op.out.value,
                          op.count());
  if (function != Function::div) return;
  // a / b as a * (1 / b).
  const Tile<double>& divisor = op.in[1];
  const auto b = [&](int64_t i) { return divisor.value[divisor.uniform ? 0 : i]; };
  for (int64_t i = 0; i < op.count(); ++i) spare[i] = 1 / b(i);
  op.round(op.rule.step, spare, op.count());
  for (int64_t i = 0; i < op.count(); ++i) {
    if (std::isfinite(spare[i] * b(i))) op.out.value[i] *= spare[i] * b(i);
  }
}

template <size_t kSize>
void pick(const std::byte* from, std::span<const int64_t> offsets, std::byte* to) {
  for (const int64_t offset : offsets)
    to = static_cast<std::byte*>(std::memcpy(to, from + offset * static_cast<int64_t>(kSize), kSize)) + kSize;
}

template <class T>
void gather_plane(const Memory& table, const void* plane, std::span<const int64_t> offsets, T* out) {
  constexpr size_t kStaged = 512;
  static const Layout row({kStaged}, {1});
  std::array<std::byte, kStaged * sizeof(double)> staged;
  const size_t size = size_of(table.dtype);
  const auto sized = size == 1 ? pick<1> : size == 2 ? pick<2> : size == 4 ? pick<4> : pick<8>;
  const auto* from = static_cast<const std::byte*>(plane);
  if (table.dtype == kDType<T>) return sized(from, offsets, reinterpret_cast<std::byte*>(out));
  for (size_t done = 0; done < offsets.size(); done += kStaged) {
    const auto part = offsets.subspan(done, std::min(kStaged, offsets.size() - done));
    sized(from, part, staged.data());
    load(Strided(staged.data(), table.dtype, row), 0, std::ssize(part), out + done);
  }
}

template <class T>
int64_t offset_of(T index, IndexedAxis axis, bool imagined) {
  const auto limit = static_cast<T>(axis.size);
  if (index >= 0 && index < limit) [[likely]]
    return static_cast<int64_t>(index) * axis.stride;
  if (index >= -limit && index < 0) return (static_cast<int64_t>(index) + axis.size) * axis.stride;
  // An imagined kernel may stray where the exact computation does not.
  if (!imagined)
    throw Error(fmt::format("index {} is out of range for an axis of size {}", index, axis.size));
  return index > 0 ? (axis.size - 1) * axis.stride : 0;
}

/// For exact indices that do not change along the last axis, as in an embedding.
template <class T>
void gather_rows(const Operation<T>& op, const Memory& table) {
  const Layout all(op.node.shape, op.node.strides);
  const Layout row({op.length()}, {op.node.strides.back()});
  Cursor cursor(all, op.elements.begin);
  for (int64_t i = 0, run = 0; i < op.count(); i += run, cursor.advance(run)) {
    run = std::min(op.length() - (i == 0 ? op.elements.begin % op.length() : 0), op.count() - i);
    int64_t offset = op.node.offset + cursor.offset();
    for (size_t k = 0; k < op.in.size(); ++k)
      offset += offset_of(op.in[k].value[i], op.node.indexed[k], op.imagined);
    load(table.plane(table.value, row, offset), 0, run, op.out.value + i);
    if (op.out.variance && table.variance)
      load(table.plane(table.variance, row, offset), 0, run, op.out.variance + i);
  }
}

/// Where rounding may change an index, any element within its reach may be taken instead.
template <class T>
void allow_for_neighbours(const Operation<T>& op, const Memory& table, size_t operand,
                          std::span<const int64_t> offsets) {
  const auto [size, stride] = op.node.indexed[operand];
  const Tile<T>& index = op.in[operand];
  std::vector<int64_t> others;
  std::vector<T> values;
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (index.variance[i] == 0) continue;
    if (!(index.variance[i] <= kFarthestRival * kFarthestRival)) {
      op.out.variance[i] = std::numeric_limits<T>::infinity();
      continue;
    }
    const int64_t reach = reach_of_index(index.variance[i]);
    const auto own =
        static_cast<int64_t>(index.value[i] < 0 ? index.value[i] + static_cast<T>(size) : index.value[i]);
    others.clear();
    for (int64_t other = std::max<int64_t>(own - reach, 0); other <= std::min(own + reach, size - 1); ++other)
      others.push_back(offsets[i] + (other - own) * stride);
    values.resize(others.size());
    gather_plane(table, table.value, others, values.data());
    T widest = 0;
    for (const T value : values) widest = std::max(widest, std::abs(value - op.out.value[i]));
    op.out.variance[i] += widest * widest;
  }
}

}  // namespace

template <class T>
void evaluate_map(const Operation<T>& op, Buffer<T>& scratch) {
  map_kernels<T>().map(op.node, op.rule, op.in.data(), op.out, op.count());
  if constexpr (std::is_same_v<T, double>) {
    if (op.replica && op.rule.math.relative != 0) approximate(op, scratch);
  }
}

template <class T>
void evaluate_concat(const Operation<T>& op, std::span<const int64_t> lengths) {
  int64_t to = 0;
  for (int64_t row = 0; to < op.count(); ++row) {
    for (size_t part = 0; part < lengths.size(); to += lengths[part++]) {
      const Tile<T> from = op.in[part].from(row * lengths[part]);
      std::copy_n(from.value, lengths[part], op.out.value + to);
      if (op.out.variance && from.variance) std::copy_n(from.variance, lengths[part], op.out.variance + to);
      if (op.out.variance && !from.variance) std::fill_n(op.out.variance + to, lengths[part], 0);
    }
  }
}

template <class T>
void evaluate_gather(const Operation<T>& op, const Memory& table, bool takes_rows, Buffer<int64_t>& scratch) {
  if (op.out.variance && !table.variance) std::fill_n(op.out.variance, op.count(), 0);
  if (takes_rows && std::ranges::none_of(op.in, &Tile<T>::variance)) return gather_rows(op, table);
  const Layout layout(op.node.shape, op.node.strides);
  const std::span offsets(scratch.reserve(op.count()), static_cast<size_t>(op.count()));
  Cursor cursor(layout, op.elements.begin);
  for (auto to = offsets.begin(); to != offsets.end();) {
    const int64_t run = std::min(cursor.run(), offsets.end() - to);
    const int64_t stride = layout.inner().stride;
    for (int64_t j = 0, offset = op.node.offset + cursor.offset(); j < run; ++j, offset += stride)
      *to++ = offset;
    cursor.advance(run);
  }
  for (size_t k = 0; k < op.in.size(); ++k) {
    const IndexedAxis axis = op.node.indexed[k];
    const T* index = op.in[k].value;
    for (int64_t& offset : offsets) offset += offset_of(*index++, axis, op.imagined);
  }
  gather_plane(table, table.value, offsets, op.out.value);
  if (!op.out.variance) return;
  if (table.variance) gather_plane(table, table.variance, offsets, op.out.variance);
  for (size_t k = 0; k < op.in.size(); ++k) {
    if (op.in[k].variance) allow_for_neighbours(op, table, k, offsets);
  }
}

template void evaluate_map(const Operation<float>&, Buffer<float>&);
template void evaluate_map(const Operation<double>&, Buffer<double>&);
template void evaluate_concat(const Operation<float>&, std::span<const int64_t>);
template void evaluate_concat(const Operation<double>&, std::span<const int64_t>);
template void evaluate_gather(const Operation<float>&, const Memory&, bool, Buffer<int64_t>&);
template void evaluate_gather(const Operation<double>&, const Memory&, bool, Buffer<int64_t>&);

}  // namespace roundoff
