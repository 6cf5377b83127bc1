#include "judge/tally.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tensor/formats.h"
#include "tensor/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "judge/tally.cpp"
#include <hwy/foreach_target.h>

#include "model/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {
namespace {

// 12 bits are plenty for statistics. The test of each element uses neither.
constexpr bool kHasEstimates = HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128;  // those of Arm have only 8

template <class V>
HWY_INLINE V rough_inverse_root(V v) {
  if constexpr (sizeof(Lane<V>) == 4 && kHasEstimates)
    return hn::ApproximateReciprocalSqrt(v);
  else
    return splat<Lane<V>>(1) / hn::Sqrt(v);
}
template <class V>
HWY_INLINE V rough_inverse(V v) {
  if constexpr (sizeof(Lane<V>) == 4 && kHasEstimates)
    return hn::ApproximateReciprocal(v);
  else
    return splat<Lane<V>>(1) / v;
}

template <class T, bool kFromRounded>
Totals tally_with(const Store& store, const Comparison<T>& c) {
  using V = Vec<T>;
  const V zero = splat<T>(0);
  const V tiny = splat<T>(std::numeric_limits<T>::min());
  const V relative_ulp = splat<T>(store.relative_ulp);
  const V least_ulp = splat<T>(store.least_ulp);
  const V free_ulps = splat<T>(store.free_ulps);
  const V tiny_value = splat<T>(store.tiny);
  const V tiny_variance = splat<T>(store.tiny_variance);
  const Reader<T> exact(c.exact);
  const T* const actuals = c.actual;
  T* const z2_out = c.z2;
  T* const shares_out = c.shares;
  V z2 = zero, z1 = zero, z_sign = zero, z_w = zero, w2 = zero, errors = zero, ulps = zero, allowances = zero;
  V mismatches = zero, max_error = zero, max_share = zero, max_signal = zero, max_excess = zero;
  for_each_vector<T>(c.count, [&](int64_t i, auto keep) HWY_ATTR {
    const V value = keep(exact[i].value, zero);
    const V magnitude = hn::Abs(value);
    V variance = keep(exact[i].variance, zero);
    variance = hn::IfThenElse(magnitude < tiny_value, variance + tiny_variance, variance);
    const V actual = keep(get(actuals + i), zero);
    const V ulp = keep(hn::Max(hn::Max(binade(value), binade(actual)) * relative_ulp, least_ulp), zero);
    const V error = actual - value;
    const V size = hn::Abs(error);
    const V excess = hn::NegMulAdd(ulp, free_ulps, size);
    max_excess = hn::Max(
        max_excess, hn::IfThenElseZero(excess * excess >= variance * splat<T>(kSigmas * kSigmas), excess));
    const auto mismatched = excess > zero;

    const V floored = variance + tiny;
    const V inverse_sigma = rough_inverse_root(hn::MulAdd(ulp * splat<T>(1.0 / 12), ulp, floored));
    const V allowance = hn::MulAdd(variance * splat<T>(kSigmas), rough_inverse_root(floored),
                                   hn::MulAdd(ulp, free_ulps, tiny));
    const V inverse_allowance = rough_inverse(allowance);
    V z = error * inverse_sigma;
    if constexpr (kFromRounded) z = hn::IfThenElseZero(mismatched, z);
    put(z * z, z2_out + i);
    z2 = hn::MulAdd(z, z, z2);
    if constexpr (kFromRounded) {
      // The nearest whole number of ulps, by the addition that pushes a fraction out of the significand.
      const V shift = ulp * splat<T>(1.5 * static_cast<double>(uint64_t{1} << (kDigits<T> - 1)));
      z = ((error + shift) - shift) * inverse_sigma;
    }
    const V w = value * inverse_sigma;
    z1 = z1 + z;
    z_sign = z_sign + hn::Xor(z, hn::And(value, hn::SignBit(Tag<T>())));
    z_w = hn::MulAdd(z, w, z_w);
    w2 = hn::MulAdd(w, w, w2);
    errors = errors + size;
    ulps = ulps + ulp;
    allowances = allowances + allowance;
    mismatches = hn::IfThenElse(mismatched, mismatches + splat<T>(1), mismatches);
    const V share = size * inverse_allowance;
    put(share, shares_out + i);
    max_error = hn::Max(max_error, size);
    max_share = hn::Max(max_share, share);
    max_signal = hn::Max(max_signal, magnitude * inverse_allowance);
  });
  return {static_cast<double>(c.count),
          total(z2),
          total(z1),
          total(z_sign),
          total(z_w),
          total(w2),
          total(errors),
          total(ulps),
          total(allowances),
          total(mismatches),
          greatest(max_error),
          greatest(max_share),
          greatest(max_signal),
          greatest(max_excess) > 0};
}

Totals sift_floats(const Store& store, const float* exact, const float* actual, int64_t count,
                   std::span<int> mismatched) {
  using V = Vec<float>;
  const V zero = splat<float>(0);
  const V relative = splat<float>(store.relative_ulp / 2);
  const V least = splat<float>(store.least_ulp / 2);
  Chains<float> errors;
  Chains<float> half_ulps;
  std::array<V, 2> max_error{zero, zero};
  size_t found = 0;
  for_each_vector<float>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const V value = get(exact + i);
    const V size = keep(hn::Abs(get(actual + i) - value), zero);
    const V half_ulp = keep(hn::Max(binade(value) * relative, least), zero);
    errors.add(size);
    half_ulps.add(half_ulp);
    max_error = {max_error[1], hn::Max(max_error[0], size)};
    if (HWY_LIKELY(hn::AllFalse(Tag<float>(), size > half_ulp))) return;
    std::array<uint8_t, sizeof(uint32_t)> bits{};
    hn::StoreMaskBits(Tag<float>(), size > half_ulp, bits.data());
    for (auto lanes = std::bit_cast<uint32_t>(bits); lanes != 0; lanes &= lanes - 1, ++found) {
      if (found < mismatched.size()) mismatched[found] = static_cast<int>(i) + std::countr_zero(lanes);
    }
  });
  return {.count = static_cast<double>(count),
          .errors = found <= mismatched.size() ? errors.sum() : kInfinity<double>,
          .ulps = 2 * half_ulps.sum(),
          .mismatches = static_cast<double>(found),
          .max_error = greatest(hn::Max(max_error[0], max_error[1]))};
}

template <class T>
double accumulate_any(const T* from, int64_t count, float* to) {
  Chains<T> sum;
  for_each_vector<T>(count,
                     [&](int64_t i, auto keep) HWY_ATTR { sum.add(keep(get(from + i), splat<T>(0))); });
  for (int64_t i = 0; to && i < count; ++i) to[i] += static_cast<float>(from[i]);
  return sum.sum();
}

Totals tally_floats(const Store& store, const Comparison<float>& c) {
  return tally_with<float, true>(store, c);
}
Totals tally_doubles(const Store& store, const Comparison<double>& c) {
  return c.from_rounded ? tally_with<double, true>(store, c) : tally_with<double, false>(store, c);
}
double accumulate_floats(const float* from, int64_t count, float* to) {
  return accumulate_any(from, count, to);
}
double accumulate_doubles(const double* from, int64_t count, float* to) {
  return accumulate_any(from, count, to);
}

}  // namespace
}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roundoff {

HWY_EXPORT(tally_floats);
HWY_EXPORT(tally_doubles);
HWY_EXPORT(sift_floats);
HWY_EXPORT(accumulate_floats);
HWY_EXPORT(accumulate_doubles);

Totals tally(const Store& store, const Comparison<float>& c) {
  return HWY_DYNAMIC_DISPATCH(tally_floats)(store, c);
}
Totals tally(const Store& store, const Comparison<double>& c) {
  return HWY_DYNAMIC_DISPATCH(tally_doubles)(store, c);
}
Totals sift(const Store& store, const float* exact, const float* actual, int64_t count,
            std::span<int> mismatched) {
  return HWY_DYNAMIC_DISPATCH(sift_floats)(store, exact, actual, count, mismatched);
}
double accumulate(const float* from, int64_t count, float* to) {
  return HWY_DYNAMIC_DISPATCH(accumulate_floats)(from, count, to);
}
double accumulate(const double* from, int64_t count, float* to) {
  return HWY_DYNAMIC_DISPATCH(accumulate_doubles)(from, count, to);
}

void Totals::merge(const Totals& other) {
  for (const auto sum : {&Totals::count, &Totals::z2, &Totals::z, &Totals::z_sign, &Totals::z_w, &Totals::w2,
                         &Totals::errors, &Totals::ulps, &Totals::allowances, &Totals::mismatches}) {
    this->*sum += other.*sum;
  }
  for (const auto largest : {&Totals::max_error, &Totals::max_share, &Totals::max_signal}) {
    this->*largest = std::max(this->*largest, other.*largest);
  }
  exceeds |= other.exceeds;
}

bool Totals::finite() const { return std::isfinite(z2 + z_w + w2 + errors + allowances); }

}  // namespace roundoff
#endif
