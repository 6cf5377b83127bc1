// Elementwise values and variances.

#include <algorithm>
#include <cmath>

#include "model/simd/dispatch.h"
#include "model/simd/kernels.h"
#include "tensor/formats.h"
#include "tensor/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/simd/map.cpp"
#include <hwy/foreach_target.h>

#include "model/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {
namespace {

using F = Function;

// A jump that is k deviations away counts as a slope of jump / k. The last is counted a little larger, so
// that the allowance then covers the whole jump. Even a tie is crossed only half of the time, hence the
// first.
constexpr std::array kReaches{std::numbers::sqrt2, 2.0, kSigmas};
constexpr double kCovering = 1.001;

/// Stores op(i) for each vector, with the rounding of the result unless the function only selects.
template <class T, bool kRounds, class Op>
HWY_INLINE void fill(const Rule& rule, Tile<T> out, int64_t count, Op op) {
  if (!out.variance) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i += kLanes<T>) put(op(i).value, out.value + i);
    return;
  }
  const Rounding<T> rounding(rule.result);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const Noisy<T> y = op(i);
    put(y.value, out.value + i);
    put(kRounds ? rounding.after(y.value, y.variance) : y.variance, out.variance + i);
  }
}

template <class T>
class Own {
 public:
  explicit Own(const OwnError& error)
      : relative_(splat<T>(std::sqrt(error.relative))),
        absolute_(splat<T>(error.absolute)),
        argument_(splat<T>(error.argument)) {}

  HWY_INLINE Vec<T> of_result(Vec<T> y) const { return hn::MulAdd(y * relative_, y * relative_, absolute_); }
  HWY_INLINE Vec<T> with_argument(const Noisy<T>& x) const {
    return hn::MulAdd(x.value * argument_, x.value, x.variance);
  }
  HWY_INLINE Noisy<T> operator()(const Noisy<T>& x, const Sloped<T>& y) const {
    // Where the function is flat, even an infinite argument does no harm.
    const Vec<T> moved = hn::IfThenZeroElse(y.slope == splat<T>(0), with_argument(x));
    return {y.value, hn::MulAdd(y.slope * moved, y.slope, of_result(y.value))};
  }

 private:
  Vec<T> relative_;
  Vec<T> absolute_;
  Vec<T> argument_;
};

/// The variance of a choice that rests on the sign of `gap`, between two results that differ by 1.
template <class T>
HWY_INLINE Vec<T> doubt(Vec<T> gap, Vec<T> variance) {
  Vec<T> found = splat<T>(0);
  for (size_t k = kReaches.size(); k-- > 0;) {
    const double reach2 = kReaches[k] * kReaches[k];
    found = hn::IfThenElse(gap * gap < variance * splat<T>(reach2), splat<T>(kCovering / reach2), found);
  }
  return found;
}

template <class T>
HWY_INLINE Noisy<T> larger_of(const Noisy<T>& a, const Noisy<T>& b, Vec<T> sign) {
  const Vec<T> gap = (a.value - b.value) * sign;
  const auto first = hn::Or(gap > splat<T>(0), hn::IsNaN(a.value));
  const auto close = gap * gap < (a.variance + b.variance) * splat<T>(kSigmas * kSigmas);
  return {
      hn::IfThenElse(first, a.value, b.value),
      hn::IfThenElse(close, hn::Max(a.variance, b.variance), hn::IfThenElse(first, a.variance, b.variance))};
}

template <class T>
HWY_INLINE Noisy<T> choice(const Noisy<T>& condition, const Noisy<T>& yes, const Noisy<T>& no) {
  const auto holds = condition.value > splat<T>(0.5);
  const Vec<T> either =
      hn::MulAdd(squared(yes.value - no.value), condition.variance, hn::Max(yes.variance, no.variance));
  const Vec<T> chosen = hn::IfThenElse(holds, yes.variance, no.variance);
  return {hn::IfThenElse(holds, yes.value, no.value),
          hn::IfThenElse(condition.variance > splat<T>(0), larger(chosen, either), chosen)};
}

/// The functions whose variance has a closed form. Returns false for the others.
template <class T>
bool map_in_closed_form(Function function, const Rule& rule, const Tile<T>* operands, Tile<T> out,
                        int64_t count) {
  const int arity = info(function).arity;
  const Reader<T> a(operands[0]);
  const Reader<T> b(arity > 1 ? operands[1] : Tile<T>{});
  const Reader<T> c(arity > 2 ? operands[2] : Tile<T>{});
  const Own<T> own(rule.own);
  const auto rounded = [&](auto op) HWY_ATTR {
    fill<T, true>(rule, out, count, [=](int64_t i) HWY_ATTR -> Noisy<T> { return op(a[i], b[i]); });
    return true;
  };
  const auto selected = [&](auto op) HWY_ATTR {
    fill<T, false>(rule, out, count, [=](int64_t i) HWY_ATTR -> Noisy<T> { return op(a[i], b[i], c[i]); });
    return true;
  };
  const auto compared = [&](auto test) HWY_ATTR {
    return selected([=](Noisy<T> x, Noisy<T> y, Noisy<T>) HWY_ATTR -> Noisy<T> {
      return {hn::IfThenElseZero(test(x.value, y.value), splat<T>(1)),
              doubt<T>(x.value - y.value, x.variance + y.variance)};
    });
  };
  using N = Noisy<T>;
  using V = Vec<T>;
  const V sign = splat<T>(function == F::sub || function == F::minimum ? -1 : 1);
  switch (function) {
    case F::copy:
      return rounded([](N x, N) HWY_ATTR { return x; });
    case F::add:
    case F::sub:
      return rounded([=](N x, N y)
                         HWY_ATTR { return N{hn::MulAdd(y.value, sign, x.value), x.variance + y.variance}; });
    case F::mul:
      return rounded([](N x, N y) HWY_ATTR {
        const V through_y = hn::MulAdd(x.value * y.variance, x.value, x.variance * y.variance);
        return N{x.value * y.value, hn::MulAdd(y.value * x.variance, y.value, through_y)};
      });
    case F::square:
      return rounded([](N x, N) HWY_ATTR {
        const V y = x.value * x.value;
        return N{y, x.variance * hn::MulAdd(y, splat<T>(4), x.variance * splat<T>(3))};
      });
    case F::div:
      return rounded([=](N x, N y) HWY_ATTR {
        const V q = x.value / y.value;
        return N{q, hn::MulAdd(q * y.variance, q, x.variance) / y.value / y.value + own.of_result(q)};
      });
    case F::exp:
      return rounded([=](N x, N) HWY_ATTR {
        const V y = exp<T>(x.value);
        return own(x, {y, y});
      });
    case F::sigmoid:
      return rounded([=](N x, N) HWY_ATTR { return own(x, sigmoid<T>(x.value)); });
    case F::tanh:
      return rounded([=](N x, N) HWY_ATTR { return own(x, tanh<T>(x.value)); });
    case F::erf:
      return rounded([=, series = erf_series<T>()](N x, N)
                         HWY_ATTR { return own(x, erf<T>(x.value, series)); });
    case F::neg:
      return selected([](N x, N, N) HWY_ATTR { return N{hn::Neg(x.value), x.variance}; });
    case F::abs:
      return selected([](N x, N, N) HWY_ATTR { return N{hn::Abs(x.value), x.variance}; });
    case F::maximum:
    case F::minimum:
      return selected([=](N x, N y, N) HWY_ATTR { return larger_of<T>(x, y, sign); });
    case F::where:
      return selected([](N x, N y, N z) HWY_ATTR { return choice<T>(x, y, z); });
    case F::eq:
      return compared([](V x, V y) HWY_ATTR { return x == y; });
    case F::ne:
      return compared([](V x, V y) HWY_ATTR { return hn::Not(x == y); });
    case F::lt:
      return compared([](V x, V y) HWY_ATTR { return x < y; });
    case F::le:
      return compared([](V x, V y) HWY_ATTR { return x <= y; });
    default:
      return false;
  }
}

constexpr int64_t kBlock = 256;
template <class T>
using Block = std::array<T, kBlock>;

template <class T>
void block_values(const Node& node, const std::array<Block<T>, 2>& x, T* out, int64_t count) {
  const auto each = [&](auto op) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes<T>) put(op(get(&x[0][i])), out + i);
  };
  using V = Vec<T>;
  constexpr T kPeriodicLimit = 39000;  // of Highway's sine and cosine
  const auto moderate = [&] {
    return std::all_of(x[0].data(), x[0].data() + count, [](T v) { return std::abs(v) < kPeriodicLimit; });
  };
  const Format& to = format(node.dtype);
  switch (node.function) {
    case F::expm1:
      return each([](V v) HWY_ATTR { return expm1<T>(v); });
    case F::log:
      return each([](V v) HWY_ATTR { return log<T>(v); });
    case F::log1p:
      return each([](V v) HWY_ATTR { return log1p<T>(v); });
    case F::sqrt:
      return each([](V v) HWY_ATTR { return hn::Sqrt(v); });
    case F::rsqrt:
      return each([](V v) HWY_ATTR { return splat<T>(1) / hn::Sqrt(v); });
    case F::floor:
      return each([](V v) HWY_ATTR { return hn::Floor(v); });
    case F::sin:
      if (sizeof(T) == 4 && moderate()) return each([](V v) HWY_ATTR { return hn::Sin(Tag<T>(), v); });
      break;
    case F::cos:
      if (sizeof(T) == 4 && moderate()) return each([](V v) HWY_ATTR { return hn::Cos(Tag<T>(), v); });
      break;
    case F::isnan:
      return each([](V v) HWY_ATTR { return hn::IfThenElseZero(hn::IsNaN(v), splat<T>(1)); });
    case F::convert:
      if (to.category == Category::boolean) {
        return each([](V v) HWY_ATTR { return hn::IfThenZeroElse(v == splat<T>(0), splat<T>(1)); });
      }
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(round_to(node.dtype, x[0][i]));
      return;
    default:
      break;
  }
  const auto value = info(node.function).value;
  for (int64_t i = 0; i < count; ++i)
    out[i] = static_cast<T>(value(x[0][i], x[node.operands.size() - 1][i], 0));
}

/// Adds the variance that an operand's error causes: the largest |f(x +- k sigma) - f(x)| / k, squared.
template <class T>
void add_differences(const Node& node, std::array<Block<T>, 2>& x, size_t operand, const Block<T>& variance,
                     Tile<T> out, int64_t count) {
  if (std::none_of(variance.data(), variance.data() + count, [](T v) { return v != 0; })) return;
  const bool jumps = info(node.function).behaviour == Behaviour::jumping;
  const Block<T> centre = x[operand];
  Block<T> moved;
  Block<T> steepest;
  for (int64_t i = 0; i < count; i += kLanes<T>)
    put(get(&variance[i]) * splat<T>(0), &steepest[i]);  // NaN if infinite
  for (const double reach : std::span(kReaches).last(jumps ? kReaches.size() : 1)) {
    for (const double side : {-reach, reach}) {
      for (int64_t i = 0; i < count; i += kLanes<T>) {
        put(hn::MulAdd(hn::Sqrt(get(&variance[i])), splat<T>(side), get(&centre[i])), &x[operand][i]);
      }
      block_values(node, x, moved.data(), count);
      for (int64_t i = 0; i < count; i += kLanes<T>) {
        const Vec<T> slope = hn::Abs(get(&moved[i]) - get(out.value + i)) * splat<T>(kCovering / reach);
        put(larger(get(&steepest[i]), slope), &steepest[i]);
      }
    }
  }
  x[operand] = centre;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    put(hn::MulAdd(get(&steepest[i]), get(&steepest[i]), get(out.variance + i)), out.variance + i);
  }
}

template <class T>
void add_rounding(const Grid& grid, Tile<T> tile, int64_t count) {
  const Rounding<T> rounding(grid);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    put(rounding.after(get(tile.value + i), get(tile.variance + i)), tile.variance + i);
  }
}

template <class T>
void map_by_differences(const Node& node, const Rule& rule, const Tile<T>* operands, Tile<T> out,
                        int64_t count) {
  const size_t arity = node.operands.size();
  const Own<T> own(rule.own);
  const auto rounds_argument = [&](size_t k) { return rule.own.argument != 0 && k + 1 == arity; };
  const auto is_noisy = [&](size_t k) {
    return out.variance && (operands[k].variance || rounds_argument(k));
  };
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t n = std::min(kBlock, count - done);
    std::array<Block<T>, 2> x;
    std::array<Block<T>, 2> variance;
    for (size_t k = 0; k < arity; ++k) {
      const Reader<T> operand(operands[k]);
      for (int64_t i = 0; i < n; i += kLanes<T>) {
        const Noisy<T> read = operand[done + i];
        put(read.value, &x[k][i]);
        if (is_noisy(k)) put(rounds_argument(k) ? own.with_argument(read) : read.variance, &variance[k][i]);
      }
    }
    const Tile<T> block = out.from(done);
    block_values(node, x, block.value, n);
    if (!out.variance) continue;
    for (int64_t i = 0; i < n; i += kLanes<T>) put(own.of_result(get(block.value + i)), block.variance + i);
    for (size_t k = 0; k < arity; ++k) {
      if (is_noisy(k)) add_differences(node, x, k, variance[k], block, n);
    }
    add_rounding(rule.result, block, n);
  }
}

template <class T>
void map(const Node& node, const Rule& rule, const Tile<T>* operands, Tile<T> out, int64_t count) {
  if (!map_in_closed_form(node.function, rule, operands, out, count)) {
    map_by_differences(node, rule, operands, out, count);
  }
}

void round_doubles(double* x, int64_t count, const Grid& grid, double scale, bool spare_exact) {
  using V = Vec<double>;

  const V factor = splat<double>(scale);
  const auto rounded = [&](V v) HWY_ATTR {
    // In float64 the scaling itself rounds.
    return grid.precision == kDigits<double> ? v : round_to_precision(v, grid.precision, grid.min_normal);
  };
  const bool spares = spare_exact && grid.precision < kDigits<double>;
  for_each_vector<double>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const V v = get(x + i);
    const V moved = rounded(v * factor) / factor;
    put(keep(spares ? hn::IfThenElse(rounded(v) == v, v, moved) : moved, v), x + i);
  });
}

template <class T>
MapKernels<T> make() {
  return {map<T>, add_rounding<T>};
}

ROUNDOFF_DEFINE_KERNELS(MapKernels, map_kernels, make)

}  // namespace
}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roundoff {

ROUNDOFF_EXPORT_KERNELS(MapKernels, map_kernels)
HWY_EXPORT(round_doubles);

void round_to_grid(double* x, int64_t count, const Grid& grid, double scale, bool spare_exact) {
  HWY_DYNAMIC_DISPATCH(round_doubles)(x, count, grid, scale, spare_exact);
}

}  // namespace roundoff
#endif
