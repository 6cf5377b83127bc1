// The formats of quantised elements: rounding to them, and their bits.

#include "graph/ops/codes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

using F = Function;

constexpr CodeFormat integers(std::string_view name, int bits) {
  const double count = 1 << bits;
  return name.starts_with('u') ? CodeFormat{name, DType::uint8, bits, 0, count - 1}
                               : CodeFormat{name, DType::int8, bits, -count / 2, count / 2 - 1};
}

// The floating ones are those of the OCP Microscaling specification, under ml_dtypes' names.
constexpr std::array kNarrowFormats{
    integers("uint1", 1),
    integers("int2", 2),
    integers("uint2", 2),
    integers("int3", 3),
    integers("uint3", 3),
    integers("int4", 4),
    integers("uint4", 4),
    integers("int5", 5),
    integers("uint5", 5),
    integers("int6", 6),
    integers("uint6", 6),
    CodeFormat{"float4_e2m1fn", DType::float8_e4m3fn, 4, -6, 6, 1, 0},
    CodeFormat{"float6_e2m3fn", DType::float8_e4m3fn, 6, -7.5, 7.5, 3, 0},
    CodeFormat{"float6_e3m2fn", DType::float8_e4m3fn, 6, -28, 28, 2, -2},
};

int bits_of(DType dtype) { return static_cast<int>(8 * size_of(dtype)); }

// A magnitude's bits, read as an integer, are its rank among the format's values. That is a concave function
// of the magnitude, with one straight piece for each binade; the subnormals share the first. Written as a
// minimum of lines it has no jump, so an error in its argument is carried as it is.
struct Binade {
  double gap;
  double rank_of_zero;
};

std::vector<Binade> binades(const CodeFormat& codes) {
  std::vector<Binade> found;
  for (int exponent = codes.min_exponent; exponent <= std::ilogb(codes.highest); ++exponent) {
    found.push_back({std::ldexp(1.0, exponent - codes.fraction_bits),
                     std::ldexp(exponent - codes.min_exponent, codes.fraction_bits)});
  }
  return found;
}

Expr rank_of(Expr magnitude, const CodeFormat& codes) {
  std::optional<Expr> rank;
  for (const auto [gap, rank_of_zero] : binades(codes)) {
    const Expr line = magnitude * (1 / gap) + rank_of_zero;
    rank = rank ? map(F::minimum, {*rank, line}) : line;
  }
  return map(F::round, {*rank});
}

Expr magnitude_of(Expr rank, const CodeFormat& codes) {
  std::optional<Expr> magnitude;
  for (const auto [gap, rank_of_zero] : binades(codes)) {
    const Expr line = (rank - rank_of_zero) * gap;
    magnitude = magnitude ? map(F::maximum, {*magnitude, line}) : line;
  }
  return *magnitude;
}

Expr is(Expr x, double number) { return map(F::eq, {x, like(x, number)}, DType::boolean); }
Expr not_a_number(Expr x) { return like(x, std::numeric_limits<double>::quiet_NaN()); }
Expr low_bits(Expr x, int count) { return map(F::bitwise_and, {x, like(x, std::ldexp(1.0, count) - 1)}); }

/// `fields` are unsigned.
Expr decoded(Expr fields, const CodeFormat& codes) {
  const double half = std::ldexp(1.0, codes.bits - 1);
  if (!is_floating(codes.holder))
    return codes.lowest == 0 ? fields : low_bits(fields + half, codes.bits) - half;
  const Expr bits = cast(fields, DType::float32);
  if (codes.holder == DType::float8_e8m0fnu) return map(F::exp2, {cast(bits, DType::float64) - 127});
  const Expr negative = bits > half - 1;
  Expr magnitude = magnitude_of(where(negative, bits - half, bits), codes);
  if (codes.bits == 8) {
    const Specials specials = format(codes.holder).specials;
    const double past_highest = std::ldexp(1.0, std::ilogb(codes.highest) + 1);
    Expr special = not_a_number(bits);
    if (specials == Specials::ieee)
      special = where(is(magnitude, past_highest), like(bits, INFINITY), special);
    magnitude = where(specials == Specials::negative_zero ? is(bits, half) : magnitude > codes.highest,
                      special, magnitude);
  }
  return where(negative, -magnitude, magnitude);
}

Expr encoded(Expr values, const CodeFormat& codes) {
  if (!is_floating(codes.holder)) return low_bits(cast(values, DType::int64), codes.bits);
  const Expr x = cast(values, DType::float64);
  const Expr is_nan = map(F::isnan, {x}, DType::boolean);
  const double half = std::ldexp(1.0, codes.bits - 1);
  if (codes.holder == DType::float8_e8m0fnu) {
    return cast(where(is_nan, like(x, 255), map(F::round, {map(F::log2, {x})}) + 127), DType::int64);
  }
  const bool has_negative_zero = format(codes.holder).specials != Specials::negative_zero;
  const Expr negative = has_negative_zero ? map(F::signbit, {x}, DType::boolean) : x < 0;
  // Infinity has the bits of the power of two that follows the highest value.
  const Expr magnitude = clamp(map(F::abs, {x}), 0, std::ldexp(1.0, std::ilogb(codes.highest) + 1));
  const Expr bits = rank_of(magnitude, codes) + cast(negative, x.dtype()) * half;
  return cast(where(is_nan, like(x, has_negative_zero ? half - 1 : half), bits), DType::int64);
}

/// Cuts a stream of fields of `from` bits into unsigned fields of `to` bits.
Expr regrouped(Expr fields, int from, int to, bool high_first) {
  const int64_t length = element_count({fields.size(-1), from});
  if (length % to != 0) {
    throw Error(
        fmt::format("cannot cut {} elements of {} bits into elements of {} bits", fields.size(-1), from, to));
  }
  const int digit = std::gcd(from, to);
  const auto shifts = [&](int bits) {
    const Expr place = iota(fields.program(), bits / digit);
    return (high_first ? flip(place, 0) : place) * digit;
  };
  Shape shape = reduced_shape(fields, {-1}, false);
  if (fields.rank() > 0 || from != to) shape.push_back(length / to);
  const Expr digits = low_bits(map(F::shift_right, {unsqueeze(fields, -1), shifts(from)}), digit);
  if (digit == to) return reshape(digits, shape);
  const Expr grouped = reshape(digits, {element_count(shape), to / digit});
  return reshape(reduce(map(F::shift_left, {grouped, shifts(to)}), Fold::sum), shape);
}

void require_words(DType words) {
  if (format(words).category != Category::integer || bits_of(words) > 32) {
    throw Error(
        fmt::format("expected packed words of an integer dtype of up to 32 bits, got {}", name(words)));
  }
}

}  // namespace

CodeFormat code_format(std::string_view name) {
  std::vector<std::string_view> names;
  for (const CodeFormat& narrow : kNarrowFormats) {
    if (narrow.name == name) return narrow;
    names.push_back(narrow.name);
  }
  for (const DType dtype : {DType::uint8, DType::int8, DType::uint16, DType::int16, DType::uint32,
                            DType::int32, DType::float8_e4m3fn, DType::float8_e4m3fnuz, DType::float8_e5m2,
                            DType::float8_e5m2fnuz, DType::float8_e8m0fnu}) {
    const Format& f = format(dtype);
    if (f.name == name)
      return {f.name, dtype, bits_of(dtype), f.lowest, f.highest, f.precision - 1, f.min_exponent};
    names.push_back(f.name);
  }
  throw Error(fmt::format("unknown format '{}': expected one of {}", name, fmt::join(names, ", ")));
}

Expr as_codes(Expr x, const CodeFormat& codes) {
  // Not a cast, which would take a small error for one that truncates or wraps around.
  const Expr defined =
      is_floating(codes.holder) ? x : where(map(F::isnan, {x}, DType::boolean), like(x, 0), x);
  return map(F::copy, {defined}, codes.holder);
}

Expr round_to_codes(Expr x, const CodeFormat& codes) {
  const Expr inside = clamp(x, codes.lowest, codes.highest);
  if (codes.bits == 8) return cast(inside, codes.holder);
  const Expr magnitude = magnitude_of(rank_of(map(F::abs, {inside}), codes), codes);
  return as_codes(map(F::copysign, {magnitude, inside}), codes);
}

Expr unpack(Expr words, const CodeFormat& codes, bool high_first) {
  require_words(words.dtype());
  const auto codes_of = [&](Expr x, int bits) {
    return cast(decoded(regrouped(cast(x, DType::int64), bits, codes.bits, high_first), codes), codes.holder);
  };
  const int bits = bits_of(words.dtype());
  const bool is_input = Expr(words.program(), as_view(words).operands[0]).node().kind == Primitive::source;
  if (!is_input || 8 % codes.bits != 0 || words.rank() == 0) return codes_of(words, bits);
  // Looking each byte up is several times as fast, but could not carry an error in the words.
  const Expr table = codes_of(unsqueeze(iota(words.program(), 256), 1), 8);
  const Expr bytes = bits == 8 ? words : regrouped(cast(words, DType::int64), bits, 8, high_first);
  Shape shape = bytes.shape();
  shape.back() *= table.size(1);
  return reshape(index_select(table, 0, bytes), shape);
}

Expr pack(Expr values, const CodeFormat& codes, DType words, bool high_first) {
  require_words(words);
  return cast(regrouped(encoded(values, codes), codes.bits, bits_of(words), high_first), words);
}

}  // namespace roundoff
