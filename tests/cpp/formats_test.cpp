#include "tensor/formats.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "on_each_target.h"
#include "roundoff/error.h"
#include "tensor/load.h"

namespace roundoff {
namespace {

constexpr std::array k16Bit{DType::float16, DType::bfloat16};
constexpr std::array k8Bit{DType::float8_e4m3fn, DType::float8_e4m3fnuz, DType::float8_e5m2,
                           DType::float8_e5m2fnuz, DType::float8_e8m0fnu};

/// From the definitions of the two formats.
double value_of_bits(DType dtype, uint32_t bits) {
  if (dtype == DType::bfloat16) return std::bit_cast<float>(bits << 16);
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const double fraction = (bits & 1023) / 1024.0;
  double size = exponent == 0 ? fraction / 16384 : std::ldexp(1 + fraction, exponent - 15);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

uint32_t bits_of(DType dtype, double value) {
  uint32_t bits = 0;
  encode(dtype, value, &bits);
  return bits;
}

TEST(Formats, Every16BitPatternDecodesAndEncodesAgain) {
  for (const DType dtype : k16Bit) {
    for (uint32_t bits = 0; bits < 65536; ++bits) {
      const double value = value_of_bits(dtype, bits);
      ASSERT_TRUE(identical(decode(dtype, &bits), value)) << name(dtype) << " " << bits;
      const uint32_t again = bits_of(dtype, value);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(value_of_bits(dtype, again)) : again == bits) << bits;
    }
  }
}

TEST(Formats, BetweenEvery16BitPairRoundingGoesToTheNearestAndTiesToEven) {
  for (const DType dtype : k16Bit) {
    for (uint32_t bits = 0; std::isfinite(value_of_bits(dtype, bits)); ++bits) {
      const double low = value_of_bits(dtype, bits);
      const double high = value_of_bits(dtype, bits + 1);
      const double gap = std::isinf(high) ? low - value_of_bits(dtype, bits - 1) : high - low;
      const double tie = low + gap / 2;
      ASSERT_EQ(ulp(dtype, low), gap);
      ASSERT_EQ(bits_of(dtype, std::nextafter(tie, 0)), bits);
      ASSERT_EQ(bits_of(dtype, std::nextafter(tie, INFINITY)), bits + 1);
      ASSERT_EQ(bits_of(dtype, tie), bits + bits % 2);
      ASSERT_EQ(bits_of(dtype, -tie), 0x8000 + bits + bits % 2);
    }
  }
}

TEST(Formats, Every8BitPatternEncodesAgainAndTheLargestIsTheTables) {
  for (const DType dtype : k8Bit) {
    double largest = 0;
    for (uint32_t bits = 0; bits < 256; ++bits) {
      const double value = decode(dtype, &bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(bits_of(dtype, value), bits) << name(dtype);
      if (std::isfinite(value)) largest = std::max(largest, value);
    }
    EXPECT_EQ(largest, format(dtype).highest) << name(dtype);
  }
}

TEST(Formats, IntegersTruncateAndWrap) {
  EXPECT_EQ(round_to(DType::int8, -3.9), -3);
  EXPECT_EQ(round_to(DType::int8, 130), -126);
  EXPECT_EQ(round_to(DType::uint8, -1), 255);
  EXPECT_EQ(round_to(DType::boolean, -0.1), 1);
}

TEST(Formats, PromotionFollowsPyTorch) {
  EXPECT_EQ(promote(DType::float16, DType::bfloat16), DType::float32);
  EXPECT_EQ(promote(DType::int64, DType::float16), DType::float16);
  EXPECT_EQ(promote(DType::uint8, DType::int8), DType::int16);
  EXPECT_EQ(promote(DType::boolean, DType::int8), DType::int8);
}

TEST(Formats, AShapeThatOverflowsIsAnError) {
  EXPECT_THAT([] { element_count({int64_t{1} << 40, int64_t{1} << 40}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("too many elements")));
}

ROUNDOFF_ON_EACH_TARGET(Load);

template <class T>
void expect_loads(const TensorView& view, int64_t begin, int64_t end) {
  constexpr T kGuard = -77;
  std::vector<T> loaded(static_cast<size_t>(end - begin + 1), kGuard);
  load(Strided(view), begin, end - begin, loaded.data());
  ASSERT_EQ(loaded.back(), kGuard);
  for (int64_t i = begin; i < end; ++i) {
    const Shape index = unravel(i, view.shape);
    const int64_t offset = std::inner_product(index.begin(), index.end(), view.strides.begin(), int64_t{0});
    const double wanted = decode(
        view.dtype, static_cast<const char*>(view.data) + offset * static_cast<int64_t>(size_of(view.dtype)));
    ASSERT_TRUE(identical(loaded[static_cast<size_t>(i - begin)], static_cast<T>(wanted)))
        << name(view.dtype) << to_string(view.strides) << " at " << i;
  }
}

TEST_P(Load, ConvertsEvery16And8BitPattern) {
  std::vector<uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (auto dtype = static_cast<size_t>(DType::boolean); dtype <= static_cast<size_t>(DType::bfloat16);
       ++dtype) {
    if (size_of(static_cast<DType>(dtype)) > 2) continue;
    for (const Shape& strides : {Shape{256, 1}, Shape{1, 256}}) {
      const TensorView view(patterns.data(), static_cast<DType>(dtype), {256, 256}, strides);
      expect_loads<float>(view, 0, 65536);
      expect_loads<double>(view, 0, 65536);
    }
  }
}

TEST_P(Load, FollowsAnyStridesFromAnyPosition) {
  std::vector<double> numbers(40000);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(i * 7 % 251);
  const Shape shape{3, 37, 41};
  for (const DType dtype : {DType::uint8, DType::int32, DType::int64, DType::float16, DType::bfloat16,
                            DType::float32, DType::float64}) {
    const Tensor memory = Tensor::from_values(dtype, {40000}, numbers);
    const std::byte* middle = &memory.bytes()[20000 * size_of(dtype)];
    for (const Shape& strides : {Shape{1517, 41, 1},
                                 {1517, 1, 37},
                                 {1, 3, 111},
                                 {0, 1, 0},
                                 {5000, 0, 1},
                                 {-4000, 100, -2},
                                 {2000, 1, -40}}) {
      for (const auto& [begin, end] : {std::pair{0, 4551}, {5, 6}, {40, 3000}}) {
        expect_loads<float>({middle, dtype, shape, strides}, begin, end);
        expect_loads<double>({middle, dtype, shape, strides}, begin, end);
      }
    }
  }
}

}  // namespace
}  // namespace roundoff
