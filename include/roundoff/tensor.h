#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roundoff {

enum class DType : uint8_t {
  boolean,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  int64,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float16,
  bfloat16,
  float32,
  float64,
};

/// PyTorch's name for the dtype, without "torch.".
std::string_view name(DType dtype);
DType parse_dtype(std::string_view name);
size_t size_of(DType dtype);

using Shape = std::vector<int64_t>;

/// Throws if a size is negative or the product overflows.
int64_t element_count(const Shape& shape);
Shape contiguous_strides(const Shape& shape);
std::string to_string(const Shape& shape);

/// Someone else's memory. Strides count elements, and may be zero or negative.
struct TensorView {
  TensorView() = default;
  /// Without strides, the tensor is row-major and contiguous.
  TensorView(const void* data, DType dtype, Shape shape, Shape strides = {});

  const void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;
  Shape strides;
};

/// A contiguous tensor that owns its memory. Copies share it.
class Tensor {
 public:
  /// Zero-filled.
  Tensor(DType dtype, Shape shape);
  static Tensor copy_of(const TensorView& view);
  /// Rounds each value to nearest.
  static Tensor from_values(DType dtype, Shape shape, std::span<const double> values);

  const TensorView& view() const { return view_; }
  operator const TensorView&() const { return view_; }  // NOLINT(google-explicit-constructor)
  std::span<std::byte> bytes() const { return *storage_; }

 private:
  std::shared_ptr<std::vector<std::byte>> storage_;
  TensorView view_;
};

/// The elements in row-major order.
std::vector<double> values_of(const TensorView& view);

}  // namespace roundoff
