// Loads, stores and conversions.

#include <algorithm>
#include <bit>
#include <cmath>

#include "array.h"

namespace sample {
namespace {

constexpr int64_t kVector = 8;  // elements

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>(std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

float from_float16(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  const float value = magnitude >= 0x7C00U << 13  ? std::bit_cast<float>(magnitude | 0x7F800000)
                      : magnitude >= 0x400U << 13 ? std::bit_cast<float>(magnitude + (112U << 23))
                                                  : static_cast<float>(bits & 0x3FF) * 0x1p-24F;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (bits & 0x8000U) << 16);
}

uint16_t to_float16(float value) {
  const float size = std::abs(value);
  const auto bits = std::bit_cast<uint32_t>(size);
  // Adding 1/2 leaves exactly the bits of a subnormal, rounded by the processor.
  const uint32_t magnitude = std::isnan(size)  ? 0x7E00
                             : size >= 65520   ? 0x7C00
                             : size < 0x1p-14F ? std::bit_cast<uint32_t>(size + 0.5F) & 0x7FF
                                               : (bits - (112U << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
  return static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
}

/// Calls `work(element type, to float, from float)`.
auto with_conversions(std::string_view dtype, auto work) {
  const auto as = [&]<class T>(T element) {
    return work(
        element, [](T x) { return static_cast<float>(x); }, [](float x) { return static_cast<T>(x); });
  };
  if (dtype == "float32") return as(float{});
  if (dtype == "bfloat16")
    return work(
        uint16_t{}, [](uint16_t x) { return from_bfloat16(x); }, [](float x) { return to_bfloat16(x); });
  if (dtype == "float16")
    return work(
        uint16_t{}, [](uint16_t x) { return from_float16(x); }, [](float x) { return to_float16(x); });
  if (dtype == "bool")
    return work(
        uint8_t{}, [](uint8_t x) { return x != 0 ? 1.0F : 0.0F; }, [](float x) -> uint8_t { return x != 0; });
  return dtype == "uint8" ? as(uint8_t{}) : as(int64_t{});
}

Shape load_strides(const roundoff_tensor& tensor, Fault fault) {
  Shape strides(tensor.strides, tensor.strides + tensor.rank);
  const bool broadcasts = std::ranges::count(strides, 0) > 0;
  if (fault == "strides-ignored" || (fault == "broadcast-ignored" && broadcasts) ||
      (fault == "row-stride-ignored" && !broadcasts && tensor.rank > 1 && strides.back() == 1))
    return dense_strides(shape_of(tensor));
  if (fault == "inner-stride-ignored" && tensor.rank > 0 && std::ranges::count(strides, 1) == 0)
    strides.back() = 1;
  return strides;
}

}  // namespace

float rounded(float value, std::string_view dtype) {
  return with_conversions(dtype, [&](auto, auto widen, auto narrow) { return widen(narrow(value)); });
}

void round_all(Array& x, std::string_view dtype, Fault fault) {
  if (fault == "truncating-store" && dtype == "bfloat16") {
    for (float& value : x.values) value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0xFFFF0000);
  }
  if (fault == "saturating-store" && dtype == "float16") {
    for (float& value : x.values) value = std::clamp(value, -65504.0F, 65504.0F);
  }
  if (fault == "subnormals-flushed" && dtype == "float16") {
    std::ranges::replace_if(x.values, [](float value) { return std::abs(value) < 0x1p-14F; }, 0.0F);
  }
  with_conversions(dtype, [&](auto, auto widen, auto narrow) {
    for (float& value : x.values) value = widen(narrow(value));
  });
}

Array load(const roundoff_tensor& tensor, Fault fault) {
  Array x(shape_of(tensor));
  const uintptr_t misalignment =
      fault == "pointer-aligned-down" ? reinterpret_cast<uintptr_t>(tensor.data) % 16 : 0;
  const int unused_bits = fault == "offsets-in-int32" ? 32 : 0;
  const int64_t kept_bits = fault == "offsets-in-uint16" ? 0xFFFF : -1;
  with_conversions(tensor.dtype, [&]<class T>(T, auto widen, auto) {
    const T* data = reinterpret_cast<const T*>(static_cast<const char*>(tensor.data) - misalignment);
    for_each_offset(x.shape, load_strides(tensor, fault), [&](int64_t i, int64_t at) {
      x.data()[i] = widen(data[(at << unused_bits >> unused_bits) & kept_bits]);
    });
  });
  return x;
}

void store(const Array& x, const roundoff_tensor& tensor, Fault fault) {
  const Shape strides = fault == "output-strides-ignored"
                            ? dense_strides(x.shape)
                            : Shape(tensor.strides, tensor.strides + tensor.rank);
  const int64_t end = fault == "tail-unwritten" ? x.count() / kVector * kVector : x.count();
  const bool skips_zeros = fault == "zeros-unwritten";
  const bool reads_first = fault == "output-times-zero";
  with_conversions(tensor.dtype, [&]<class T>(T, auto widen, auto narrow) {
    T* data = static_cast<T*>(tensor.data);
    for_each_offset(x.shape, strides, [&](int64_t i, int64_t at) {
      if (i >= end || (skips_zeros && x.data()[i] == 0)) return;
      data[at] = narrow(reads_first ? x.data()[i] + 0 * widen(data[at]) : x.data()[i]);
    });
    if (fault == "overrun" && strides == dense_strides(x.shape))
      std::fill_n(data + end, -end & (kVector - 1), T{});
  });
}

}  // namespace sample
