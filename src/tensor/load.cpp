#include "tensor/load.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "tensor/formats.h"
#include "tensor/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/load.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int64_t kStaged = 512;  // elements converted through the stack at a time
constexpr int64_t kPage = 4096;
using Floats = hn::Vec<hn::ScalableTag<float>>;

template <DType kType>
constexpr int64_t kSize = kType == DType::float32                         ? 4
                          : kType == DType::uint8 || kType == DType::int8 ? 1
                                                                          : 2;

template <class Lane, class D>
HWY_INLINE hn::Vec<hn::Rebind<Lane, D>> load_lanes(D /*d*/, const std::byte* from) {
  return hn::LoadU(hn::Rebind<Lane, D>(), reinterpret_cast<const Lane*>(from));
}

HWY_INLINE Floats widen_float16(const std::byte* from) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::PromoteTo(kFloats, load_lanes<hwy::float16_t>(kFloats, from));
#else
  // Highway's portable conversion leaves infinities and NaN undefined.
  constexpr hn::RebindToSigned<hn::ScalableTag<float>> ints;
  const auto bits = hn::PromoteTo(ints, load_lanes<uint16_t>(ints, from));
  const auto magnitude = hn::And(bits, hn::Set(ints, 0x7FFF));
  const auto rebias = hn::IfThenElse(hn::Gt(magnitude, hn::Set(ints, 0x7BFF)), hn::Set(ints, 224 << 23),
                                     hn::Set(ints, 112 << 23));
  const auto normal = hn::Add(hn::ShiftLeft<13>(magnitude), rebias);
  const auto subnormal =
      hn::BitCast(ints, hn::Mul(hn::ConvertTo(kFloats, magnitude), hn::Set(kFloats, 0x1p-24F)));
  const auto unsigned_bits = hn::IfThenElse(hn::Lt(magnitude, hn::Set(ints, 0x400)), subnormal, normal);
  return hn::BitCast(kFloats, hn::Or(unsigned_bits, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
#endif
}

template <DType kType>
HWY_INLINE Floats widen(const std::byte* from) {
  constexpr hn::RebindToSigned<hn::ScalableTag<float>> ints;
  if constexpr (kType == DType::float32) {
    return load_lanes<float>(kFloats, from);
  } else if constexpr (kType == DType::float16) {
    return widen_float16(from);
  } else if constexpr (kType == DType::bfloat16) {
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(ints, load_lanes<uint16_t>(ints, from))));
  } else {
    using Byte = std::conditional_t<kType == DType::int8, int8_t, uint8_t>;
    return hn::ConvertTo(kFloats, hn::PromoteTo(ints, load_lanes<Byte>(ints, from)));
  }
}

template <DType kType>
void convert_vectors(const std::byte* from, int64_t count, float* out) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    // The processor's own prefetcher stops at each page.
    __builtin_prefetch(from + i * kSize<kType> + kPage, 0, 2);
    hn::StoreU(widen<kType>(from + i * kSize<kType>), kFloats, out + i);
  }
  if (i >= count) return;
  HWY_ALIGN std::array<std::byte, kLanes * kSize<kType>> rest{};
  std::array<float, kLanes> converted;
  std::memcpy(rest.data(), from + i * kSize<kType>, static_cast<size_t>((count - i) * kSize<kType>));
  hn::StoreU(widen<kType>(rest.data()), kFloats, converted.data());
  std::copy_n(converted.data(), count - i, out + i);
}

template <class Element, class T>
void convert_scalars(const std::byte* from, int64_t count, T* out) {
  for (int64_t i = 0; i < count; ++i) {
    Element element;
    std::memcpy(&element, from + i * static_cast<int64_t>(sizeof(Element)), sizeof(Element));
    out[i] = static_cast<T>(element);
  }
}

template <DType kType, class T>
void convert_narrow(const std::byte* from, int64_t count, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    convert_vectors<kType>(from, count, out);
  } else {
    std::array<float, kStaged> staged;
    for (int64_t i = 0; i < count; i += kStaged) {
      const int64_t n = std::min(kStaged, count - i);
      convert_vectors<kType>(from + i * kSize<kType>, n, staged.data());
      std::copy_n(staged.data(), n, out + i);
    }
  }
}

const std::array<float, 256>& float8_values(DType dtype) {
  constexpr auto kFirst = static_cast<size_t>(DType::float8_e4m3fn);
  static const auto tables = [] {
    std::array<std::array<float, 256>, static_cast<size_t>(DType::float16) - kFirst> all{};
    for (size_t i = 0; i < all.size(); ++i) {
      for (size_t bits = 0; bits < 256; ++bits) {
        all[i][bits] = static_cast<float>(decode(static_cast<DType>(kFirst + i), &bits));
      }
    }
    return all;
  }();
  return tables[static_cast<size_t>(dtype) - kFirst];
}

template <class T>
void convert(DType dtype, const std::byte* from, int64_t count, T* out) {
  switch (dtype) {
    case DType::boolean:
      for (int64_t i = 0; i < count; ++i) out[i] = from[i] != std::byte{0} ? 1 : 0;
      return;
    case DType::uint8:
      return convert_narrow<DType::uint8>(from, count, out);
    case DType::int8:
      return convert_narrow<DType::int8>(from, count, out);
    case DType::float16:
      return convert_narrow<DType::float16>(from, count, out);
    case DType::bfloat16:
      return convert_narrow<DType::bfloat16>(from, count, out);
    case DType::uint16:
      return convert_scalars<uint16_t>(from, count, out);
    case DType::int16:
      return convert_scalars<int16_t>(from, count, out);
    case DType::uint32:
      return convert_scalars<uint32_t>(from, count, out);
    case DType::int32:
      return convert_scalars<int32_t>(from, count, out);
    case DType::int64:
      return convert_scalars<int64_t>(from, count, out);
    case DType::float32:
      return convert_scalars<float>(from, count, out);
    case DType::float64:
      return convert_scalars<double>(from, count, out);
    default:
      const auto& values = float8_values(dtype);
      for (int64_t i = 0; i < count; ++i) out[i] = values[static_cast<size_t>(from[i])];
  }
}

/// Separating even from odd lanes log2(kLanes) times transposes the square.
HWY_INLINE void transpose(Floats (&rows)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int64_t width = 1; width < kLanes; width *= 2) {
    Floats next[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, rows[2 * i + 1], rows[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kFloats, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
#else
  static_cast<void>(rows);
#endif
}

/// Loads `rows` (at least kLanes) rows whose starts are adjacent in memory. The last squares overlap.
template <DType kType>
void load_transposed(const std::byte* from, int64_t rows, const Axis& inner, float* out) {
  for (int64_t next_column = 0; next_column < inner.size; next_column += kLanes) {
    const int64_t column = std::min(next_column, inner.size - kLanes);
    for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
      const int64_t row = std::min(next_row, rows - kLanes);
      Floats square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        const std::byte* const part = from + (row + (column + i) * inner.stride) * kSize<kType>;
        __builtin_prefetch(part + rows * kSize<kType>, 0, 2);  // for the next call
        square[i] = widen<kType>(part);
      }
      transpose(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i)
        hn::StoreU(square[i], kFloats, out + (row + i) * inner.size + column);
    }
  }
}

/// Loads the whole rows at the cursor by transposing, if that pays, and returns how many it loaded.
int64_t try_transposed(const Strided& source, const std::byte* from, const Cursor& cursor, int64_t count,
                       float* out) {
  const Axis& inner = source.layout.inner();
  const int64_t rows = std::min(cursor.left(source.layout.rank - 2), count / inner.size);
  if (cursor.run() != inner.size || rows < kLanes) return 0;
  const auto transposing = source.dtype == DType::float32   ? load_transposed<DType::float32>
                           : source.dtype == DType::float16 ? load_transposed<DType::float16>
                                                            : load_transposed<DType::bfloat16>;
  transposing(from, rows, inner, out);
  return rows;
}

template <class T>
void load_staged(const Strided& source, int64_t begin, int64_t count, T* out) {
  HWY_ALIGN std::array<std::byte, kStaged * sizeof(double)> staged;
  for (int64_t i = 0; i < count; i += kStaged) {
    const int64_t n = std::min(kStaged, count - i);
    copy_elements(source.data, size_of(source.dtype), source.layout, begin + i, n, staged.data());
    convert(source.dtype, staged.data(), n, out + i);
  }
}

template <class T>
void load_elements(const Strided& source, int64_t begin, int64_t count, T* out) {
  constexpr int64_t kShortRun = 16;  // below this, a call for each run costs more than staging
  const Layout& layout = source.layout;
  const Axis& inner = layout.inner();
  const bool transposed = std::is_same_v<T, float> && layout.transposed() &&
                          (source.dtype == DType::float32 || is_16_bit_float(source.dtype));
  if (inner.size < kShortRun || (inner.stride != 0 && inner.stride != 1 && !transposed)) {
    return load_staged(source, begin, count, out);
  }
  const auto size = static_cast<int64_t>(size_of(source.dtype));
  Cursor cursor(layout, begin);
  for (int64_t done = 0; done < count;) {
    const std::byte* from = source.data + cursor.offset() * size;
    if constexpr (std::is_same_v<T, float>) {
      if (const int64_t rows =
              transposed ? try_transposed(source, from, cursor, count - done, out + done) : 0) {
        done += rows * inner.size;
        cursor.advance(rows, layout.rank - 2);
        continue;
      }
    }
    const int64_t run = std::min(cursor.run(), count - done);
    if (transposed) {
      load_staged(source, begin + done, run, out + done);
    } else if (inner.stride == 1) {
      convert(source.dtype, from, run, out + done);
    } else {
      T repeated = 0;
      convert(source.dtype, from, 1, &repeated);
      std::fill_n(out + done, run, repeated);
    }
    done += run;
    cursor.advance(run);
  }
}

void load_floats(const Strided& source, int64_t begin, int64_t count, float* out) {
  load_elements(source, begin, count, out);
}
void load_doubles(const Strided& source, int64_t begin, int64_t count, double* out) {
  load_elements(source, begin, count, out);
}

}  // namespace
}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roundoff {

HWY_EXPORT(load_floats);
HWY_EXPORT(load_doubles);

void load(const Strided& source, int64_t begin, int64_t count, float* out) {
  if (count > 0) HWY_DYNAMIC_DISPATCH(load_floats)(source, begin, count, out);
}
void load(const Strided& source, int64_t begin, int64_t count, double* out) {
  if (count > 0) HWY_DYNAMIC_DISPATCH(load_doubles)(source, begin, count, out);
}

}  // namespace roundoff
#endif
