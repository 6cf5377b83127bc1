// Helpers for the kernels. Highway includes this once for each target.

#if defined(ROUNDOFF_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ROUNDOFF_VECTOR_INL_H
#undef ROUNDOFF_VECTOR_INL_H
#else
#define ROUNDOFF_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <limits>

#include "model/buffer.h"
#include "model/rules.h"

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using BitsTag = hn::RebindToUnsigned<Tag<T>>;
template <class V>
using Lane = hn::TFromD<hn::DFromV<V>>;

template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());
template <class T>
constexpr int kDigits = std::numeric_limits<T>::digits;
template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
HWY_INLINE Vec<T> splat(double x) {
  return hn::Set(Tag<T>(), static_cast<T>(x));
}
template <class T>
HWY_INLINE Vec<T> splat_bits(uint64_t bits) {
  return hn::BitCast(Tag<T>(), hn::Set(BitsTag<T>(), static_cast<hwy::MakeUnsigned<T>>(bits)));
}
template <class T>
HWY_INLINE Vec<T> get(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}
template <class T>
HWY_INLINE void put(Vec<T> v, T* to) {
  hn::StoreU(v, Tag<T>(), to);
}
template <class V>
HWY_INLINE V squared(V v) {
  return v * v;
}
template <class V>
HWY_INLINE Lane<V> total(V v) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), v));
}
template <class V>
HWY_INLINE Lane<V> greatest(V v) {
  return hn::GetLane(hn::MaxOfLanes(hn::DFromV<V>(), v));
}
/// Unlike Max, it keeps `best` when `v` is NaN on every target.
template <class V>
HWY_INLINE V larger(V best, V v) {
  return hn::IfThenElse(v > best, v, best);
}
/// The power of two at or below |v|; infinity if v is not finite.
template <class V>
HWY_INLINE V binade(V v) {
  return hn::And(v, splat<Lane<V>>(kInfinity<Lane<V>>));
}

/// Calls body(i, keep) for each vector. keep(v, fill) replaces the lanes past the end.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, Body&& body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    body(i, [](Vec<T> v, Vec<T> /*fill*/) HWY_ATTR { return v; });
  if (i < count) {
    const auto inside = hn::FirstN(Tag<T>(), static_cast<size_t>(count - i));
    body(i, [inside](Vec<T> v, Vec<T> fill) HWY_ATTR { return hn::IfThenElse(inside, v, fill); });
  }
}

/// A sum of vectors, in two alternating chains that hide the latency of the additions.
template <class T>
class Chains {
 public:
  HWY_INLINE Chains() : first_(splat<T>(0)), second_(first_) {}
  HWY_INLINE void add(Vec<T> v) { advance(first_ + v); }
  HWY_INLINE void add_product(Vec<T> a, Vec<T> b) { advance(hn::MulAdd(a, b, first_)); }
  HWY_INLINE T sum() const { return total(first_ + second_); }

 private:
  HWY_INLINE void advance(Vec<T> next) {
    first_ = second_;
    second_ = next;
  }

  Vec<T> first_;
  Vec<T> second_;
};

template <class T>
struct Noisy {
  Vec<T> value;
  Vec<T> variance;
};

/// Reads a tile without branching: an index mask of 0 repeats the first vector.
template <class T>
class Reader {
 public:
  explicit Reader(const Tile<T>& tile)
      : value_(tile.value ? tile.value : kZeros.data()),
        variance_(tile.variance ? tile.variance : kZeros.data()),
        value_mask_(tile.uniform || !tile.value ? 0 : -1),
        variance_mask_(tile.uniform || !tile.variance ? 0 : -1) {}

  HWY_INLINE Noisy<T> operator[](int64_t i) const {
    return {get(value_ + (i & value_mask_)), get(variance_ + (i & variance_mask_))};
  }

 private:
  alignas(64) static constexpr std::array<T, kLanes<T>> kZeros{};

  const T* value_;
  const T* variance_;
  int64_t value_mask_;
  int64_t variance_mask_;
};

/// The variance of a rounding that a kernel may make.
template <class T>
class Rounding {
 public:
  explicit Rounding(const Grid& grid)
      : deviation_(splat<T>(grid.deviation)),
        least_(splat<T>(grid.least_variance)),
        min_normal_(splat<T>(grid.min_normal)),
        // A format as fine as T shows no lost bits; a value with half of its bits clear is taken as exact.
        lost_bits_(splat_bits<T>(
            (uint64_t{1} << (grid.precision < kDigits<T> && grid.precision > 0 ? kDigits<T> - grid.precision
                                                                               : kDigits<T> / 2)) -
            1)) {}

  /// A value of the format moves only as far as its error took it away, so its error at most doubles.
  /// In double, infinity and NaN have no error. In float they may come from our own overflow, so the variance
  /// is left infinite, and whatever depends on it is evaluated again in double.
  HWY_INLINE Vec<T> after(Vec<T> value, Vec<T> variance) const {
    const Vec<T> power = binade(value);
    const Vec<T> full = hn::IfThenElse(power < min_normal_, least_, squared(power * deviation_));
    const auto lost = hn::BitCast(BitsTag<T>(), hn::And(value, lost_bits_));
    const auto exact = hn::RebindMask(Tag<T>(), lost == hn::Zero(BitsTag<T>()));
    const Vec<T> added = hn::IfThenElse(exact, hn::Min(full, variance * splat<T>(3)), full);
    if constexpr (sizeof(T) == 4) return variance + added;
    return hn::IfThenZeroElse(power == splat<T>(kInfinity<T>), variance + added);
  }

 private:
  Vec<T> deviation_;
  Vec<T> least_;
  Vec<T> min_normal_;
  Vec<T> lost_bits_;
};

/// Rounds to nearest even on a grid with the given precision and smallest normal number.
template <class V>
HWY_INLINE V round_to_precision(V v, int precision, double min_normal) {
  using T = Lane<V>;
  const V power =
      hn::Min(hn::Max(binade(v), splat<T>(min_normal)), splat<T>(std::numeric_limits<T>::max() / 0x1p60));
  const V shift = power * splat<T>(1.5 * static_cast<double>(uint64_t{1} << (kDigits<T> - precision)));
  return hn::CopySign((v + shift) - shift, v);
}

}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
