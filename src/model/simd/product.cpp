// Matrix products in register tiles. A library's product would not do: convolutions read through an offset
// table, replicas round the running sums, and the operands of bfloat16 products stay in pairs.

#include <algorithm>
#include <bit>
#include <type_traits>

#include "model/simd/dispatch.h"
#include "model/simd/kernels.h"
#include "tensor/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "model/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace roundoff::HWY_NAMESPACE {
namespace {

constexpr int kRows = 6;
constexpr int kVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;  // 6 x 4 sums need 32 registers
// A block of the panel stays in L1. Summing by blocks also keeps our own error far below an in-order sum's.
constexpr int64_t kTermBlock = 128;

enum class Mode : uint8_t { plain, squares, pairs, replica };

/// Rounds to nearest even, or truncates, by clearing low bits.
class BitRounding {
 public:
  explicit BitRounding(const Accumulator& to) : shift_(kDigits<double> - to.precision) {
    const uint64_t dropped = uint64_t{1} << shift_;
    const bool rounds = !to.truncates && dropped > 1;
    half_ = hn::Set(BitsTag<double>(), rounds ? dropped / 2 - 1 : 0);
    odd_ = hn::Set(BitsTag<double>(), rounds ? 1 : 0);
    kept_ = hn::Set(BitsTag<double>(), ~(dropped - 1));
  }
  HWY_INLINE Vec<double> operator()(Vec<double> v) const {
    const auto bits = hn::BitCast(BitsTag<double>(), v);
    return hn::BitCast(Tag<double>(),
                       hn::And(bits + half_ + hn::And(hn::ShiftRightSame(bits, shift_), odd_), kept_));
  }

 private:
  int shift_;
  hn::Vec<BitsTag<double>> half_;
  hn::Vec<BitsTag<double>> odd_;
  hn::Vec<BitsTag<double>> kept_;
};

template <class T, class Stored>
HWY_INLINE Vec<T> get_as(const Stored* from) {
  if constexpr (std::is_same_v<T, Stored>) {
    return get(from);
  } else {
    return hn::PromoteTo(Tag<T>(), hn::LoadU(hn::Rebind<Stored, Tag<T>>(), from));
  }
}

template <Mode kMode, class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kMode == Mode::pairs) {
    // Highway 1.0 has no target with this instruction.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return hn::MulAdd(a, b, sum);
}

/// Meanwhile it fetches into L2 what lies `ahead` elements beyond each term of the right operand.
template <class T, class Stored, Mode kMode, int kHeight, int kWidth>
void multiply_tile(const Product<T>& p, int64_t row, Range terms, int64_t ahead) {
  const int64_t height = std::min<int64_t>(kHeight, p.rows - row);
  std::array<const T*, kHeight> lhs;
  // Plain arrays: on Arm, GCC cannot inline a vector's constructor into that of std::array.
  Vec<T> sums[kHeight][kWidth];
  T* const out = p.out + row * p.out_pitch;
#pragma GCC unroll 8
  for (int i = 0; i < kHeight; ++i) {
    lhs[i] = p.lhs + (row + std::min<int64_t>(i, height - 1)) * p.lhs_pitch;
#pragma GCC unroll 8
    for (int j = 0; j < kWidth; ++j) {
      const bool resumes = kMode == Mode::replica && p.adds && i < height;
      sums[i][j] = resumes ? get(out + i * p.out_pitch + j * kLanes<T>) : splat<T>(0);
    }
  }

  [[maybe_unused]] const BitRounding round_rhs(p.rhs_rounding);
  [[maybe_unused]] const BitRounding round_sum(p.accumulator ? *p.accumulator : Accumulator{});
  [[maybe_unused]] int64_t until_rounding = p.accumulator ? p.accumulator->chunk : 0;
  [[maybe_unused]] const bool rounds_rhs = p.rhs_rounding.precision < kDigits<double>;
  const auto* rhs = static_cast<const Stored*>(p.rhs);
  for (int64_t k = terms.begin; k < terms.end; ++k) {
    __builtin_prefetch(rhs + p.offsets[k] + ahead, 0, 2);
    Vec<T> b[kWidth];
#pragma GCC unroll 8
    for (int j = 0; j < kWidth; ++j) {
      b[j] = get_as<T>(rhs + p.offsets[k] + j * kLanes<T>);
      if constexpr (kMode == Mode::squares) b[j] = b[j] * b[j];
      if constexpr (kMode == Mode::replica) b[j] = rounds_rhs ? round_rhs(b[j]) : b[j];
    }
#pragma GCC unroll 8
    for (int i = 0; i < kHeight; ++i) {
      const Vec<T> a = hn::Set(Tag<T>(), lhs[i][k]);
#pragma GCC unroll 8
      for (int j = 0; j < kWidth; ++j) sums[i][j] = multiply_add<kMode>(a, b[j], sums[i][j]);
    }
    if constexpr (kMode == Mode::replica) {
      if (--until_rounding > 0 && k + 1 < terms.end) continue;
      until_rounding = p.accumulator->chunk;
#pragma GCC unroll 32
      for (int n = 0; n < kHeight * kWidth; ++n)
        sums[n / kWidth][n % kWidth] = round_sum(sums[n / kWidth][n % kWidth]);
    }
  }

  const bool adds = kMode != Mode::replica && (p.adds || terms.begin > 0);
  const int64_t pitch = p.out_pitch;
  const int64_t columns = p.columns;
#pragma GCC unroll 8
  for (int i = 0; i < kHeight; ++i) {
    if (i >= height) break;
#pragma GCC unroll 8
    for (int j = 0; j < kWidth; ++j) {
      T* const to = out + i * pitch + j * kLanes<T>;
      if (columns == kWidth * kLanes<T>) {
        put(adds ? sums[i][j] + get(to) : sums[i][j], to);
      } else if (j * kLanes<T> < columns) {
        const auto inside = hn::FirstN(Tag<T>(), static_cast<size_t>(columns - j * kLanes<T>));
        hn::BlendedStore(adds ? sums[i][j] + hn::MaskedLoad(inside, Tag<T>(), to) : sums[i][j], inside,
                         Tag<T>(), to);
      }
    }
  }
}

template <class T, class Stored, Mode kMode, int kWidth>
void multiply_rows(const Product<T>& p) {
  const int64_t block = kMode == Mode::replica ? p.terms : kTermBlock;
  for (int64_t k = 0; k < p.terms; k += block) {
    const Range terms{k, std::min(k + block, p.terms)};
    // The tiles share the fetching of the block that comes next.
    const int64_t next = p.next_panel == kVectors * kLanes<T> ? p.next_panel
                         : terms.end < p.terms                ? p.offsets[terms.end] - p.offsets[k]
                                                              : p.offsets[0] - p.offsets[k] + p.next_panel;
    const int64_t share = 256 * kVectors * kLanes<T> / p.rows;
    const auto ahead = [&](int64_t row) { return next + row * share / 256; };
    int64_t row = 0;
    if constexpr (kMode != Mode::replica) {
      for (; p.rows - row >= kRows - 1; row += kRows)
        multiply_tile<T, Stored, kMode, kRows, kWidth>(p, row, terms, ahead(row));
      if constexpr (kMode != Mode::squares) {
        for (; p.rows - row > 2; row += 4)
          multiply_tile<T, Stored, kMode, 4, kWidth>(p, row, terms, ahead(row));
      }
    }
    for (; row < p.rows; row += 2) multiply_tile<T, Stored, kMode, 2, kWidth>(p, row, terms, ahead(row));
  }
}

template <class T, class Stored, Mode kMode>
void multiply_panel(const Product<T>& p) {
  if (p.columns > kVectors / 2 * kLanes<T>) return multiply_rows<T, Stored, kMode, kVectors>(p);
  multiply_rows<T, Stored, kMode, kVectors / 2>(p);
}

template <class T, class Stored>
void multiply_stored(const Product<T>& p) {
  if constexpr (std::is_same_v<T, double>) {
    if (p.accumulator) return multiply_panel<T, Stored, Mode::replica>(p);
  } else if constexpr (HWY_TARGET == HWY_AVX3) {
    if (p.packing == Packing::pairs) return multiply_panel<T, Stored, Mode::pairs>(p);
  }
  if (p.squares_rhs) return multiply_panel<T, Stored, Mode::squares>(p);
  multiply_panel<T, Stored, Mode::plain>(p);
}

template <class T>
void multiply(const Product<T>& p) {
  if (p.packing == Packing::float32) return multiply_stored<T, float>(p);
  multiply_stored<T, T>(p);
}

/// All lanes hold the same, which spares the moves to and from the integer registers.
double add_doubles(double total, int64_t added, const double* terms, int64_t count, double scale,
                   const Accumulator& operands, const Accumulator& accumulator) {
  const BitRounding round_term(operands);
  const BitRounding round_sum(accumulator);
  Vec<double> sum = splat<double>(total);
  int64_t until_rounding = accumulator.chunk - added % accumulator.chunk;
  for (int64_t i = 0; i < count; ++i) {
    sum = sum + round_term(splat<double>(terms[i] * scale));
    if (--until_rounding > 0) continue;
    until_rounding = accumulator.chunk;
    sum = round_sum(sum);
  }
  return hn::GetLane(sum);
}

template <class T>
void finish(const ProductRow<T>& row, const Rule& rule, Tile<T> out, int64_t count) {
  using V = Vec<T>;
  const Reader<T> addend(row.addend);
  const Rounding<T> inner(rule.step);
  const Rounding<T> last(rule.result);
  const bool has_second = row.second_weight != 0;
  const bool scales = row.scale.has_value();
  const bool adds = row.addend.value != nullptr;
  const V scale = splat<T>(row.scale.value_or(1));
  const V first_weight = splat<T>(row.first_weight);
  const V second_weight = splat<T>(row.second_weight);
  const V of_total = splat<T>(row.error.of_total);
  const V of_subnormals = splat<T>(row.error.least);
  const V of_start = splat<T>(row.error.of_start);
  const T *sums = row.sum, *first = row.first, *second = row.second;
  // Past the row's end may lie the sums of the next.
  const auto put_value = [=](V y, int64_t i) HWY_ATTR {
    if (i + kLanes<T> <= count) return put(y, out.value + i);
    hn::BlendedStore(y, hn::FirstN(Tag<T>(), static_cast<size_t>(count - i)), Tag<T>(), out.value + i);
  };
  if (row.estimates && scales && !adds && rule.result.precision == rule.step.precision) {
    // Attention's scores, which are many. Their two roundings are taken at the mean size.
    const double factor = *row.scale * *row.scale;
    const double rounding = rule.step.relative;
    const V relative = splat<T>(row.error.of_total + 2 * rounding * rounding);
    const V least = splat<T>(rule.step.least_variance * (1 + factor) + row.error.least * factor);
    const V by_first = first_weight * splat<T>(factor);
    const V by_second = second_weight * splat<T>(factor);
    for (int64_t i = 0; i < count; i += kLanes<T>) {
      const V y = get(sums + i) * scale;
      V variance = hn::MulAdd(get(first + i), by_first, hn::MulAdd(y * relative, y, least));
      if (has_second) variance = hn::MulAdd(get(second + i), by_second, variance);
      put_value(y, i);
      put(variance, out.variance + i);
    }
    return;
  }
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    V y = get(sums + i);
    V variance = hn::MulAdd(get(first + i), first_weight, hn::MulAdd(y * of_total, y, of_subnormals));
    if (has_second) variance = hn::MulAdd(get(second + i), second_weight, variance);
    if (scales) {
      variance = inner.after(y, variance) * scale * scale;
      y = y * scale;
    }
    if (adds) {
      // The running sum may start from the addend, or the addend may join the rounded sum.
      const Noisy<T> start = addend[i];
      const V carried = hn::Abs(start.value) * of_start * (hn::Abs(start.value) + hn::Abs(y));
      variance = inner.after(y, variance) + start.variance + carried;
      y = y + start.value;
    }
    put_value(y, i);
    put(last.after(y, variance), out.variance + i);
  }
}

template <class T>
RowWeights weigh(Tile<T> row, T of_squares, const T* first, const T* second, int64_t count) {
  const Reader<T> x(row);
  const Vec<T> zero = splat<T>(0);
  Chains<T> by_first;
  Chains<T> by_second;
  for_each_vector<T>(count, [&](int64_t i, auto keep) HWY_ATTR {
    const Vec<T> square = keep(squared(get(row.value + i)), zero);
    const Vec<T> variance = keep(x[i].variance, zero);
    by_first.add_product(hn::MulAdd(square, splat<T>(of_squares), variance), keep(get(first + i), zero));
    by_second.add_product(square + variance, keep(get(second + i), zero));
  });
  return {by_first.sum(), by_second.sum()};
}

template <class T>
void profile(const T* matrix, int64_t rows, int64_t width, bool squares, T* columns, T* row_sums) {
  const Vec<T> zero = splat<T>(0);
  for (int64_t row = 0; row < rows; ++row, matrix += width) {
    Vec<T> sum = zero;
    for_each_vector<T>(width, [&](int64_t i, auto keep) HWY_ATTR {
      const Vec<T> v = keep(squares ? squared(get(matrix + i)) : get(matrix + i), zero);
      put(get(columns + i) + v, columns + i);
      sum = sum + v;
    });
    row_sums[row] = total(sum);
  }
}

template <class T>
void spread(Tile<T> row, T factor, T* out, int64_t count) {
  const Reader<T> x(row);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    put(hn::MulAdd(x[i].value * splat<T>(factor), x[i].value, x[i].variance), out + i);
  }
}

#if HWY_TARGET == HWY_AVX3
void pair_floats(const float* even, const float* odd, float* out, int64_t pairs) {
  const Tag<float> floats;
  for (int64_t i = 0; i < pairs; i += kLanes<float>) {
    const Vec<float> first = get(even + (odd ? i : 2 * i));
    const Vec<float> second = get(odd ? odd + i : even + 2 * i + kLanes<float>);
    const auto low = hn::BitCast(BitsTag<float>(), odd ? first : hn::ConcatEven(floats, second, first));
    const Vec<float> high = odd ? second : hn::ConcatOdd(floats, second, first);
    const Vec<float> joined = hn::Or(hn::BitCast(floats, hn::ShiftRight<16>(low)), high);
    if (i + kLanes<float> <= pairs) {
      put(joined, out + i);
    } else {
      hn::BlendedStore(joined, hn::FirstN(floats, static_cast<size_t>(pairs - i)), floats, out + i);
    }
  }
}
#endif

template <class T>
ProductKernels<T> make() {
  ProductKernels<T> kernels{kVectors * kLanes<T>, false,     multiply<T>, finish<T>, weigh<T>,
                            profile<T>,           spread<T>, nullptr};
#if HWY_TARGET == HWY_AVX3
  if constexpr (std::is_same_v<T, float>) {
    kernels.has_pairs = __builtin_cpu_supports("avx512bf16") != 0;
    kernels.pair = pair_floats;
  }
#endif
  return kernels;
}

ROUNDOFF_DEFINE_KERNELS(ProductKernels, product_kernels, make)

}  // namespace
}  // namespace roundoff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roundoff {

ROUNDOFF_EXPORT_KERNELS(ProductKernels, product_kernels)
HWY_EXPORT(add_doubles);

double add_in_order(double total, int64_t added, const double* terms, int64_t count, double scale,
                    const Accumulator& operands, const Accumulator& accumulator) {
  return HWY_DYNAMIC_DISPATCH(add_doubles)(total, added, terms, count, scale, operands, accumulator);
}

}  // namespace roundoff
#endif
