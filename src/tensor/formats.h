#pragma once

#include <cmath>
#include <string_view>

#include "roundoff/tensor.h"

namespace roundoff {

enum class Category : uint8_t { boolean, integer, floating };

/// Which bit patterns of a floating format are not numbers.
enum class Specials : uint8_t {
  ieee,           // the top exponent holds infinities and NaN
  all_ones,       // only the largest magnitude, which is NaN
  negative_zero,  // only what would be -0, which is NaN
};

struct Format {
  std::string_view name;
  size_t size;
  Category category;
  int precision;  // bits of the significand, or of an integer's magnitude
  double lowest;
  double highest;
  int min_exponent = 0;  // of the smallest normal number
  Specials specials = Specials::ieee;
  bool may_flush = false;  // right kernels may flush its subnormals to zero

  double unit_roundoff() const { return std::ldexp(1.0, -precision); }
  double min_normal() const { return std::ldexp(1.0, min_exponent); }
};

const Format& format(DType dtype);
inline bool is_floating(DType dtype) { return format(dtype).category == Category::floating; }
inline bool is_16_bit_float(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
inline bool is_8_bit_float(DType dtype) { return is_floating(dtype) && size_of(dtype) == 1; }

/// Whether every value of `narrow` is a value of `wide`.
bool holds(DType wide, DType narrow);
/// The dtype of arithmetic between two tensors, by PyTorch's rules.
DType promote(DType a, DType b);

/// The gap between neighbouring values around `value`; 1 for integers.
double ulp(DType dtype, double value);
/// A conversion as PyTorch makes it: floats round to nearest even, integers truncate and wrap, and
/// float8_e4m3fn saturates.
double round_to(DType dtype, double value);

double decode(DType dtype, const void* element);
void encode(DType dtype, double value, void* element);

}  // namespace roundoff
