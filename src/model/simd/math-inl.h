// Math functions for any argument, which Highway's are not. Each is within 4 ulps unless it says otherwise.

#if defined(ROUNDOFF_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ROUNDOFF_MATH_INL_H
#undef ROUNDOFF_MATH_INL_H
#else
#define ROUNDOFF_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "model/simd/erf_series.h"
#include "model/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {

template <class T>
struct Sloped {
  Vec<T> value;
  Vec<T> slope;
};

/// The even and the odd terms go in two chains, which halves the latency.
template <class T, class Terms>
HWY_INLINE Vec<T> polynomial(Vec<T> x, const Terms& terms) {
  constexpr size_t kCount = std::tuple_size_v<Terms>;
  const Vec<T> x2 = x * x;
  Vec<T> chains[2];
  chains[(kCount - 1) % 2] = splat<T>(terms[kCount - 1]);
  chains[kCount % 2] = splat<T>(terms[kCount - 2]);
#pragma GCC unroll 32
  for (size_t k = kCount - 2; k > 0; --k)
    chains[(k - 1) % 2] = hn::MulAdd(chains[(k - 1) % 2], x2, splat<T>(terms[k - 1]));
  return hn::MulAdd(chains[1], x, chains[0]);
}

/// exp(x) = 2 * half_power * (1 + rest). half_power is 0 where the result would be nearly subnormal.
template <class T>
struct SplitExp {
  Vec<T> half_power;
  Vec<T> rest;
};

template <class T, bool kNegative = false>
HWY_INLINE SplitExp<T> split_exp(Vec<T> x) {
  using std::numbers::ln2;
  constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  // Taylor's series to this degree is within a tenth of an ulp for |r| <= ln(2) / 2. These follow 1 + r.
  constexpr int kDegree = sizeof(T) == 4 ? 7 : 13;
  constexpr auto kTaylor = [] {
    std::array<double, kDegree - 1> terms{0.5};
    for (size_t k = 1; k < terms.size(); ++k) terms[k] = terms[k - 1] / static_cast<double>(k + 2);
    return terms;
  }();
  // ln(2) in two parts, of which the first is short enough for its multiples to be exact.
  constexpr double kLn2High = sizeof(T) == 4 ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  constexpr double kLn2Low = sizeof(T) == 4 ? ln2 - kLn2High : 0x1.a39ef35793c76p-33;

  const Vec<T> lowest = splat<T>((1 - kBias) * ln2);
  const Vec<T> highest = splat<T>((kBias + 1.25) * ln2);
  x = larger(x, lowest);
  if constexpr (!kNegative) x = hn::IfThenElse(x > highest, highest, x);
  // Adding this leaves the nearest integer, biased for 2^(n - 1), in the low bits.
  const Vec<T> magic = splat<T>(1.5 * static_cast<double>(uint64_t{1} << (kDigits<T> - 1)) + kBias - 1);
  const Vec<T> shifted = hn::MulAdd(x, splat<T>(std::numbers::log2e), magic);
  const Vec<T> n = shifted - magic;
  const Vec<T> r = hn::NegMulAdd(n, splat<T>(kLn2Low), hn::NegMulAdd(n, splat<T>(kLn2High), x));
  return {hn::BitCast(Tag<T>(), hn::ShiftLeft<kDigits<T> - 1>(hn::BitCast(BitsTag<T>(), shifted))),
          hn::MulAdd(polynomial<T>(r, kTaylor), r * r, r)};
}

template <class T>
HWY_INLINE Vec<T> exp(Vec<T> x) {
  const auto [half_power, rest] = split_exp<T>(x);
  return hn::MulAdd(rest, splat<T>(2), splat<T>(2)) * half_power;
}

template <class T>
HWY_INLINE Vec<T> exp_of_negative(Vec<T> x) {
  const auto [half_power, rest] = split_exp<T, true>(x);
  return hn::MulAdd(rest, splat<T>(2), splat<T>(2)) * half_power;
}

template <class T>
HWY_INLINE Vec<T> expm1(Vec<T> x) {
  const auto [half_power, rest] = split_exp<T>(x);
  return hn::MulAdd(half_power, rest, half_power - splat<T>(0.5)) * splat<T>(2);
}

template <class T>
HWY_INLINE Sloped<T> sigmoid(Vec<T> x) {
  const Vec<T> e = exp_of_negative<T>(hn::Neg(hn::Abs(x)));
  const Vec<T> upper = splat<T>(1) / (e + splat<T>(1));
  const Vec<T> lower = e * upper;
  return {hn::IfThenElse(x < splat<T>(0), lower, upper), lower * upper};
}

template <class T>
HWY_INLINE Sloped<T> tanh(Vec<T> x) {
  const Vec<T> e = expm1<T>(hn::Abs(x) * splat<T>(-2));
  const Vec<T> y = hn::CopySign(e / (e + splat<T>(2)), x);
  return {y, hn::NegMulAdd(y, y, splat<T>(1))};
}

/// Within 4 unit roundoffs, absolute; within 4 ulps below 1/16.
template <class T>
HWY_INLINE Sloped<T> erf(Vec<T> x, const ErfSeries<T>& series) {
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  const Vec<T> size = hn::Abs(x);
  const Vec<T> x2 = x * x;
  const Vec<T> u = splat<T>(kErfGain) / (size + splat<T>(kErfPole)) - splat<T>(kErfShift);
  const Vec<T> scaled = polynomial<T>(u, series);
  const Vec<T> bell = exp_of_negative<T>(hn::Neg(x2));

  constexpr std::array kNearZero{1.0, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320};
  constexpr size_t kTerms = sizeof(T) == 4 ? 3 : 6;
  Vec<T> near = splat<T>(kSlope * kNearZero[kTerms - 1]);
#pragma GCC unroll 8
  for (size_t k = kTerms - 1; k > 0; --k) near = hn::MulAdd(near, x2, splat<T>(kSlope * kNearZero[k - 1]));
  const Vec<T> far = hn::CopySign(hn::NegMulAdd(bell, scaled, splat<T>(1)), x);
  return {hn::IfThenElse(size < splat<T>(1.0 / 16), near * x, far), bell * splat<T>(kSlope)};
}

/// `inside` is the logarithm where `argument` is positive and finite.
template <class T>
HWY_INLINE Vec<T> with_log_edges(Vec<T> argument, Vec<T> inside) {
  const Vec<T> zero = splat<T>(0);
  const Vec<T> outside = hn::IfThenElse(argument == zero, splat<T>(-kInfinity<T>),
                                        splat<T>(std::numeric_limits<T>::quiet_NaN()));
  return hn::IfThenElse(argument > zero, hn::IfThenElse(hn::IsInf(argument), argument, inside), outside);
}

template <class T>
HWY_INLINE Vec<T> log(Vec<T> x) {
  return with_log_edges<T>(x, hn::Log(Tag<T>(), x));
}

template <class T>
HWY_INLINE Vec<T> log1p(Vec<T> x) {
  // The quotient undoes the rounding of 1 + x.
  const Vec<T> one = splat<T>(1);
  const Vec<T> sum = x + one;
  return with_log_edges<T>(sum, hn::IfThenElse(sum == one, x, hn::Log(Tag<T>(), sum) * (x / (sum - one))));
}

}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
