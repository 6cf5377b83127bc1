// Sums, extremes and softmax of one row.

#include <algorithm>
#include <cmath>
#include <vector>

#include "model/simd/dispatch.h"
#include "model/simd/kernels.h"
#include "tensor/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "model/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {
namespace {

template <class T, bool kTotalOnly>
RowSum sum(Tile<T> row, int64_t count) {
  const Reader<T> x(row);
  const Vec<T> zero = splat<T>(0);
  Chains<T> totals;
  Chains<T> squares;
  Chains<T> variances;
  int64_t terms = 0;
  for_each_vector<T>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const Vec<T> value = keep(get(row.value + i), zero);
    totals.add(value);
    if constexpr (kTotalOnly) return;
    squares.add_product(value, value);
    variances.add(keep(x[i].variance, zero));
    terms += kLanes<T> - static_cast<int64_t>(hn::CountTrue(Tag<T>(), value == zero));
  });
  return {totals.sum(), squares.sum(), variances.sum(), static_cast<double>(terms)};
}

template <class T>
T largest(const T* row, int64_t count, T sign) {
  const Vec<T> lowest = splat<T>(-kInfinity<T>);
  std::array<Vec<T>, 2> best{lowest, lowest};
  auto not_numbers = hn::FirstN(Tag<T>(), 0);
  for_each_vector<T>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const Vec<T> value = keep(get(row + i) * splat<T>(sign), lowest);
    best = {best[1], hn::Max(best[0], value)};  // two chains hide the latency
    not_numbers = hn::Or(not_numbers, hn::IsNaN(value));
  });
  return hn::AllFalse(Tag<T>(), not_numbers) ? greatest(hn::Max(best[0], best[1]))
                                             : std::numeric_limits<T>::quiet_NaN();
}

template <class T>
void fold_short_rows(Fold fold, const T* terms, int64_t length, T* out, int64_t rows) {
  using Index = hwy::MakeSigned<T>;
  const hn::RebindToSigned<Tag<T>> indices;
  HWY_ALIGN std::array<Index, kLanes<T>> starts;
  for (int64_t row = 0; row < rows; row += kLanes<T>) {
    if (row == 0 || row + kLanes<T> > rows) {
      for (int64_t lane = 0; lane < kLanes<T>; ++lane)
        starts[lane] = static_cast<Index>(std::min(lane, rows - row - 1) * length);
    }
    const auto term = [&](int64_t k) HWY_ATTR {
      return hn::GatherIndex(Tag<T>(), terms + row * length + k, hn::Load(indices, starts.data()));
    };
    Vec<T> result = term(0);
    for (int64_t k = 1; k < length; ++k) {
      const Vec<T> next = term(k);
      const auto wins = hn::Or(fold == Fold::max ? next > result : next < result, hn::IsNaN(next));
      result = fold == Fold::sum ? result + next : hn::IfThenElse(wins, next, result);
    }
    put(result, out + row);
  }
}

template <class T>
void softmax_values(const T* row, T top, T* out, int64_t count) {
  Vec<T> totals = splat<T>(0);
  for_each_vector<T>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const Vec<T> e = keep(exp_of_negative<T>(get(row + i) - splat<T>(top)), splat<T>(0));
    put(e, out + i);
    totals = totals + e;
  });
  const Vec<T> scale = splat<T>(1 / static_cast<double>(total(totals)));
  for (int64_t i = 0; i < count; i += kLanes<T>) put(get(out + i) * scale, out + i);
}

// With e = exp(x - max), p = e / Z and r the variance of e's relative error, the Jacobian gives p the
// variance p^2 (r (1 - 2p) + sum of p^2 r). Rounding e is not counted in r: a kernel may sum e before it
// rounds it.
template <class T>
void softmax(const Rule& rule, bool zero_if_masked, Tile<T> row, Tile<T> out, int64_t count) {
  using V = Vec<T>;
  const V zero = splat<T>(0);
  const T top = largest<T>(row.value, count, 1);
  if (zero_if_masked && top == -kInfinity<T>) {
    std::fill_n(out.value, count, 0);
    if (out.variance) std::fill_n(out.variance, count, 0);
    return;
  }
  if (!out.variance) return softmax_values(row.value, top, out.value, count);
  const Reader<T> x(row);
  const double step = rule.step.relative;
  // The argument may be scaled by log2(e) before the maximum is taken off, or after.
  const V of_difference = splat<T>(step * step + 2 * rule.own.argument);
  const V fixed = splat<T>(rule.own.relative + rule.own.argument * top * top);
  V totals = zero;
  V squares = zero;
  V noises = zero;
  // Where an argument's error is large, the Jacobian may be flat and yet the leader change.
  std::vector<int64_t> contenders;
  if (row.variance && largest<T>(row.variance, count, 1) > 1) {
    for (int64_t i = 0; i < count; ++i) {
      if ((top - row.value[i]) * (top - row.value[i]) < 2 * kSigmas * kSigmas * row.variance[i])
        contenders.push_back(i);
    }
  }
  for_each_vector<T>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const V difference = x[i].value - splat<T>(top);
    const V e = keep(exp_of_negative<T>(difference), zero);
    const V e2 = e * e;
    const V relative = hn::MulAdd(difference * of_difference, difference, x[i].variance + fixed);
    const V noise = hn::IfThenZeroElse(e2 == zero, e2 * relative);
    put(e, out.value + i);
    put(noise, out.variance + i);
    totals = totals + e;
    squares = squares + e2;
    noises = noises + noise;
  });

  const double inverse = 1 / static_cast<double>(total(totals));
  const double share2 = inverse * inverse * total(squares);
  const SumError error = rule.sum_error(static_cast<double>(count));
  // Z and 1 / Z may be rounded, each at worst with the grid's full deviation; then each e, and e's sum.
  const double steps = 2 * rule.step.deviation * rule.step.deviation + step * step * (1 + share2);
  const V shared =
      splat<T>(inverse * inverse * total(noises) + error.of_squares * share2 + error.of_total + steps);
  const V scale = splat<T>(inverse);
  const V scale2 = splat<T>(inverse * inverse);
  const V twice_scale2 = scale2 + scale2;
  const Rounding<T> rounding(rule.result);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const V p = get(out.value + i) * scale;
    V variance = hn::MulAdd(get(out.variance + i), hn::NegMulAdd(p, twice_scale2, scale2), p * p * shared);
    // A step inside exp may be flushed although its result is normal. In float this variance underflows.
    if constexpr (sizeof(T) == 8)
      variance = variance + hn::IfThenElseZero(p > zero, splat<T>(rule.working.least_variance));
    put(p, out.value + i);
    // A probability cannot be off by more than 1, however large the noise in its argument.
    put(rounding.after(p, hn::IfThenElse(variance < splat<T>(1), variance, splat<T>(1))), out.variance + i);
  }
  constexpr auto kWholeJump = static_cast<T>(1 / (kSigmas * kSigmas));
  for (const int64_t i : contenders)
    out.variance[i] = std::max(out.variance[i], contenders.size() > 1 ? kWholeJump : 0);
}

template <class T>
RowKernels<T> make() {
  return {sum<T, false>, sum<T, true>, largest<T>, fold_short_rows<T>, softmax<T>};
}

ROUNDOFF_DEFINE_KERNELS(RowKernels, row_kernels, make)

}  // namespace
}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roundoff {
ROUNDOFF_EXPORT_KERNELS(RowKernels, row_kernels)
}
#endif
