#include "tensor/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "roundoff/error.h"

namespace roundoff {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kMaxFloat = std::numeric_limits<float>::max();
constexpr double kMaxDouble = std::numeric_limits<double>::max();

using enum Category;
using enum Specials;

// In the order of DType.
constexpr std::array<Format, 17> kFormats{{
    {"bool", 1, boolean, 1, 0, 1},
    {"uint8", 1, integer, 8, 0, 255},
    {"int8", 1, integer, 7, -128, 127},
    {"uint16", 2, integer, 16, 0, 65535},
    {"int16", 2, integer, 15, -32768, 32767},
    {"uint32", 4, integer, 32, 0, 0x1p32 - 1},
    {"int32", 4, integer, 31, -0x1p31, 0x1p31 - 1},
    {"int64", 8, integer, 63, -0x1p63, 0x1p63},
    {"float8_e4m3fn", 1, floating, 4, -448, 448, -6, all_ones},
    {"float8_e4m3fnuz", 1, floating, 4, -240, 240, -7, negative_zero},
    {"float8_e5m2", 1, floating, 3, -57344, 57344, -14, ieee},
    {"float8_e5m2fnuz", 1, floating, 3, -57344, 57344, -15, negative_zero},
    {"float8_e8m0fnu", 1, floating, 1, 0x1p-127, 0x1p127, -127, all_ones},
    {"float16", 2, floating, 11, -65504, 65504, -14, ieee},
    {"bfloat16", 2, floating, 8, -0x1.fep127, 0x1.fep127, -126, ieee, true},
    {"float32", 4, floating, 24, -kMaxFloat, kMaxFloat, -126, ieee, true},
    {"float64", 8, floating, 53, -kMaxDouble, kMaxDouble, -1022, ieee},
}};

/// The fields of a floating format. A format without a sign (e8m0) has no zero and no subnormals.
struct Fields {
  explicit Fields(const Format& f)
      : fraction_bits(f.precision - 1),
        sign(f.lowest < 0 ? uint64_t{1} << (8 * f.size - 1) : 0),
        magnitude(sign != 0 ? sign - 1 : 0xFF),
        infinity(magnitude >> fraction_bits << fraction_bits),
        first_normal(sign != 0 ? 1 : 0) {}

  int fraction_bits;
  uint64_t sign;
  uint64_t magnitude;
  uint64_t infinity;
  int first_normal;  // the exponent field of the smallest normal number
};

double decode_float(const Format& f, uint64_t bits) {
  const Fields fields(f);
  const uint64_t magnitude = bits & fields.magnitude;
  const double sign = (bits & fields.sign) != 0 ? -1 : 1;
  if (f.specials == ieee && magnitude >= fields.infinity) {
    return magnitude == fields.infinity ? sign * kInfinity : kNaN;
  }
  if (f.specials == all_ones && magnitude == fields.magnitude) return kNaN;
  if (f.specials == negative_zero && bits == fields.sign) return kNaN;
  const int binade = std::max(0, static_cast<int>(magnitude >> fields.fraction_bits) - fields.first_normal);
  const int64_t significand = static_cast<int64_t>(magnitude) - int64_t{binade + fields.first_normal - 1} *
                                                                    (int64_t{1} << fields.fraction_bits);
  return sign * std::ldexp(static_cast<double>(significand), f.min_exponent + binade - fields.fraction_bits);
}

/// `value` is a value of the format.
uint64_t encode_float(const Format& f, double value) {
  const Fields fields(f);
  if (std::isnan(value)) return f.specials == negative_zero ? fields.sign : fields.magnitude;
  const bool negative = std::signbit(value) && (value != 0 || f.specials != negative_zero);
  const uint64_t sign = negative ? fields.sign : 0;
  if (std::isinf(value)) return sign | fields.infinity;
  const int exponent = std::max(f.min_exponent, std::ilogb(value));
  const auto significand = static_cast<int64_t>(std::ldexp(std::abs(value), fields.fraction_bits - exponent));
  const int64_t below = exponent - f.min_exponent + fields.first_normal - 1;
  return sign | static_cast<uint64_t>(significand + below * (int64_t{1} << fields.fraction_bits));
}

}  // namespace

const Format& format(DType dtype) { return kFormats[static_cast<size_t>(dtype)]; }
std::string_view name(DType dtype) { return format(dtype).name; }
size_t size_of(DType dtype) { return format(dtype).size; }

DType parse_dtype(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Format& f : kFormats) {
    if (f.name == name) return static_cast<DType>(names.size());
    names.push_back(f.name);
  }
  if (name.starts_with("complex"))
    throw Unsupported(
        "complex numbers have no error rule: state the real and imaginary parts as separate tensors");
  throw Error(fmt::format("unknown dtype '{}': expected one of {}", name, fmt::join(names, ", ")));
}

bool holds(DType wide, DType narrow) {
  const Format& w = format(wide);
  const Format& n = format(narrow);
  if (w.category < n.category || w.precision < n.precision) return false;
  const bool fine_enough = w.min_exponent - w.precision <= n.min_exponent - n.precision;
  return w.lowest <= n.lowest && w.highest >= n.highest && (n.category != floating || fine_enough);
}

DType promote(DType a, DType b) {
  if (format(a).category != format(b).category) return format(a).category > format(b).category ? a : b;
  if (holds(a, b)) return a;
  if (holds(b, a)) return b;
  if (is_floating(a)) return DType::float32;
  for (const DType wide : {DType::int16, DType::int32}) {
    if (holds(wide, a) && holds(wide, b)) return wide;
  }
  return DType::int64;
}

double ulp(DType dtype, double value) {
  const Format& f = format(dtype);
  if (f.category != floating) return 1;
  const int exponent = std::ilogb(std::isfinite(value) ? value : f.highest);
  return std::ldexp(1.0, std::max(exponent, f.min_exponent) + 1 - f.precision);
}

double round_to(DType dtype, double value) {
  const Format& f = format(dtype);
  if (f.category == boolean) return value != 0 ? 1 : 0;
  if (f.category == integer) {
    const double whole = std::isfinite(value) ? std::trunc(value) + 0.0 : 0;
    if (whole >= f.lowest && whole <= f.highest) return whole;
    const double period = std::ldexp(1.0, static_cast<int>(8 * f.size));
    return whole - period * std::floor((whole - f.lowest) / period);
  }
  const double gap = ulp(dtype, value);
  const double rounded = std::nearbyint(value / gap) * gap;
  if (std::abs(rounded) > f.highest && dtype == DType::float8_e4m3fn) return std::copysign(f.highest, value);
  if (std::abs(rounded) > f.highest) return f.specials == ieee ? std::copysign(kInfinity, value) : kNaN;
  return f.lowest > 0 ? std::max(std::abs(rounded), f.lowest) : rounded;
}

double decode(DType dtype, const void* element) {
  const Format& f = format(dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, element, f.size);
  if (f.category == floating) return decode_float(f, bits);
  if (f.category == boolean) return bits != 0 ? 1 : 0;
  if (f.lowest == 0) return static_cast<double>(bits);
  const size_t unused = 64 - 8 * f.size;
  return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
}

void encode(DType dtype, double value, void* element) {
  const Format& f = format(dtype);
  const double rounded = round_to(dtype, value);
  uint64_t bits = std::numeric_limits<int64_t>::max();  // which float64 cannot tell from 2^63
  if (f.category == floating) {
    bits = encode_float(f, rounded);
  } else if (rounded < 0x1p63) {
    bits = static_cast<uint64_t>(static_cast<int64_t>(rounded));
  }
  std::memcpy(element, &bits, f.size);
}

}  // namespace roundoff
