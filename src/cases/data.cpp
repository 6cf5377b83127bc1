#include "cases/data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cases/random.h"
#include "tensor/formats.h"

namespace roundoff::cases {
namespace {

using Kind = Domain::Kind;
using Values = std::vector<double>;

// In the order of Data.
constexpr std::array<std::array<std::string_view, 2>, 35> kTexts{{
    {"example", "the example's values"},
    {"usual", "usual values"},
    {"centred", "values of both signs"},
    {"positive", "positive values, or a mask that is all on"},
    {"negative", "negative values"},
    {"integers", "small integers"},
    {"edges", "its weight at the ends of each axis"},
    {"outliers", "outliers"},
    {"sparse", "mostly zeros"},
    {"zeros", "only zeros"},
    {"zero-rows", "rows of zeros"},
    {"constant", "one value throughout"},
    {"ties", "many equal values"},
    {"halves", "multiples of a half"},
    {"thresholds", "values at the computation's constants"},
    {"band", "values in one narrow stretch"},
    {"rising", "values that rise along each row"},
    {"falling", "values that fall along each row"},
    {"uneven-rows", "rows of very different sizes"},
    {"wide", "values of very different sizes"},
    {"small", "values near 2^-5"},
    {"tiny", "values near 2^-9"},
    {"minute", "values near 2^-14"},
    {"broad", "values up to 20"},
    {"large", "values up to 150"},
    {"vast", "values in the thousands"},
    {"large-mean", "a large mean"},
    {"vast-mean", "a very large mean"},
    {"far-below", "values near -200"},
    {"farthest-below", "values near -30000"},
    {"nan", "NaN"},
    {"infinite", "infinities"},
    {"masked", "scattered -inf"},
    {"masked-start", "-inf at the start of each row"},
    {"masked-rows", "rows of -inf"},
}};
static_assert(kTexts.size() == static_cast<size_t>(Data::masked_rows) + 1);

/// Visits a tensor's elements in order, and knows where each lies in its row. No expression draws twice,
/// because compilers evaluate operands in different orders.
class Generator {
 public:
  Generator(DType dtype, const Shape& shape, const Domain& domain, const Draw& draw)
      : dtype_(dtype),
        shape_(shape),
        domain_(domain),
        draw_(draw),
        random_(draw.seed),
        count_(element_count(shape)),
        width_(shape.empty() ? 1 : shape.back()),
        size_(std::sqrt(domain.centre * domain.centre + domain.spread * domain.spread)),
        shared_(random_.uniform()) {}

  Values values() {
    Values values(static_cast<size_t>(count_));
    for (row_ = 0; row_ * width_ < count_; ++row_) {
      of_row_ = random_.uniform();
      if (draw_.data == Data::edges) outer_edge_ = longest_outer_edge();
      double* const row = &values[static_cast<size_t>(row_ * width_)];
      for (column_ = 0; column_ < width_; ++column_) row[column_] = next();
      finish_row({row, static_cast<size_t>(width_)});
    }
    if (domain_.distinct) make_distinct(values);
    if (domain_.kind == Kind::real && !domain_.sorted && count_ > 0) add_non_finite(values);
    return values;
  }

 private:
  double next() {
    switch (domain_.kind) {
      case Kind::mask:
        return is_on() ? domain_.high : domain_.low;
      case Kind::integer:
        return integer();
      case Kind::interval: {
        const double x = draw_.data == Data::usual ? 2 * random_.bell() : real() / size_;
        return domain_.low + (domain_.high - domain_.low) * (0.5 + 0.5 * x / (1 + std::abs(x)));
      }
      case Kind::real:
        return real();
      default: {
        const double x = std::abs(real());
        return x > 0 ? std::max(x, format(dtype_).min_normal()) : size_;
      }
    }
  }

  /// From 0 to 1 along the row.
  double progress() const { return (static_cast<double>(column_) + 0.5) / static_cast<double>(width_); }
  /// The first and the last row are always among them, unless that would leave no other.
  bool in_chosen_row() const {
    return row_ == 0 || (row_ > 1 && ((row_ + 1) * width_ == count_ || of_row_ < 0.25));
  }

  /// The longest of the outer axes on which this row is first or last.
  int64_t longest_outer_edge() const {
    int64_t longest = 1;
    int64_t rest = row_;
    for (size_t axis = shape_.size(); axis-- > 1; rest /= shape_[axis - 1]) {
      const int64_t size = shape_[axis - 1];
      if (rest % size == 0 || rest % size == size - 1) longest = std::max(longest, size);
    }
    return longest;
  }

  /// Enough for an element at the end of an axis to weigh as much as the rest of that axis.
  double edge_weight() const {
    const bool ends_row = column_ == 0 || column_ == width_ - 1;
    return std::sqrt(static_cast<double>(std::max(outer_edge_, ends_row ? width_ : 1)));
  }

  /// `mean`, and a spread of 1 or as little more as the dtype can resolve.
  double around(double mean) { return mean + random_.bell() * std::max(1.0, 2 * ulp(dtype_, mean)); }
  double whole(int64_t limit) { return static_cast<double>(random_.below(2 * limit + 1) - limit); }
  double power_of_two(double share, int low, int high) const {
    return std::ldexp(1.0, low + static_cast<int>(share * (high - low + 1)));
  }

  double real() {
    const double at_least_one = std::max(size_, 1.0);
    switch (draw_.data) {
      case Data::centred:
        return size_ * random_.bell();
      case Data::integers:
        return whole(3);
      case Data::positive:
        return size_ * 2 * random_.uniform();
      case Data::negative:
        return size_ * (-0.5 - 2 * random_.uniform());
      case Data::edges:
        return size_ * random_.bell() * edge_weight() / 4;
      case Data::outliers:
        return random_.chance(0.03) ? 24 * size_ * random_.bell() : size_ * random_.bell();
      case Data::sparse:
        return random_.chance(0.2) ? size_ * random_.bell() : 0;
      case Data::zeros:
        return 0;
      case Data::zero_rows:
        return in_chosen_row() ? 0 : size_ * random_.bell();
      case Data::constant:
        return size_ * (0.25 + shared_);
      case Data::ties:
        return whole(1);
      case Data::halves:
        return whole(13) / 2;
      case Data::thresholds:
        return draw_.thresholds.empty() || random_.chance(0.3) ? whole(2) : threshold();
      case Data::band: {  // narrower near 0, where functions bend most
        const double x = 2 * (draw_.band + random_.uniform()) / kBands - 1;
        return x * (4 + 8 * x * x);
      }
      case Data::rising:
        return size_ * (12 * progress() - 6 + random_.bell() / 4);
      case Data::falling:
        return size_ * (6 - 12 * progress() + random_.bell() / 4);
      case Data::uneven_rows:
        return size_ * random_.bell() * power_of_two(of_row_, -9, 4);
      case Data::wide: {
        const double scale = power_of_two(random_.uniform(), -13, 3);
        return scale * random_.bell();
      }
      // The squares of these lie around the usual values of eps: 1e-3, 1e-5 to 1e-6, and 1e-8.
      case Data::small:
        return 0x1p-5 * random_.bell();
      case Data::tiny:
        return 0x1p-9 * random_.bell();
      case Data::minute:
        return 0x1p-14 * random_.bell();
      // exp overflows at 11.1 in float16, and at 88.7 in float32.
      case Data::broad:
        return 7 * at_least_one * random_.bell();
      case Data::large:
        return 50 * at_least_one * random_.bell();
      case Data::vast:
        return 2000 * at_least_one * random_.bell();
      case Data::large_mean:
        return around(32 * at_least_one);
      case Data::vast_mean:
        return around(3000 * at_least_one);
      case Data::far_below:
        return around(-200);
      case Data::farthest_below:  // below the -1e4 with which some kernels mask
        return around(-30000);
      default:
        return domain_.centre + domain_.spread * random_.bell();
    }
  }

  /// Half of them exactly at a constant, the others close by on either side.
  double threshold() {
    const double sign = random_.sign();
    const double at = sign * random_.pick(draw_.thresholds);
    return random_.chance(0.5) ? at : at * (1 + random_.bell() / 16);
  }

  bool is_on() {
    switch (draw_.data) {
      case Data::positive:
      case Data::constant:
        return true;
      case Data::zeros:
        return false;
      case Data::sparse:
        return random_.chance(0.15);
      case Data::zero_rows:
        return !in_chosen_row() && random_.chance(0.7);
      case Data::edges:  // the opposite, for a mask that says what to leave out
        return in_chosen_row() || random_.chance(0.3);
      case Data::rising:
        return column_ == width_ - 1 || progress() > std::sqrt(of_row_);
      case Data::falling:
        return column_ == 0 || progress() < of_row_;
      default:
        return random_.chance(0.6);
    }
  }

  double integer() {
    if (!domain_.markers.empty() && random_.chance(0.2)) return random_.pick(domain_.markers);
    const auto at = [&](double share) {
      const double x =
          std::min(domain_.low + std::floor(share * (domain_.high - domain_.low + 1)), domain_.high);
      return x == 0 && domain_.nonzero ? domain_.low : x;
    };
    switch (draw_.data) {
      case Data::zeros:
        return at(0);
      case Data::positive:
        return at(0.5 + random_.uniform() / 2);
      case Data::negative:
        return at(random_.uniform() / 2);
      case Data::constant:
        return at(shared_);
      case Data::edges:
      case Data::ties:
        return at(random_.chance(0.5) ? 0 : 1);
      case Data::rising:
        return at(progress());
      case Data::falling:
        return at(1 - progress());
      default:
        return at(random_.uniform());
    }
  }

  void finish_row(std::span<double> row) const {
    if (domain_.sorted) std::ranges::sort(row);
    if (domain_.sorted && domain_.kind == Kind::integer) {
      row.front() = domain_.low;
      row.back() = domain_.high;
    }
    if (domain_.kind != Kind::distribution) return;
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    const double* const largest = &*std::ranges::max_element(row);
    for (double& x : row) x = domain_.one_hot ? &x == largest : x / total;
  }

  /// Steps through the range by a number that is prime to its length, so no value returns before all are
  /// used.
  void make_distinct(Values& values) {
    const auto length = static_cast<int64_t>(std::min(domain_.high - domain_.low + 1, 0x1p40));
    int64_t step = 1 + random_.below(length);
    while (std::gcd(step, length) != 1) ++step;
    int64_t at = random_.below(length);
    for (double& x : values) x = domain_.low + static_cast<double>(at = (at + step) % length);
    for (auto row = values.begin(); domain_.sorted && row != values.end(); row += width_)
      std::sort(row, row + width_);
  }

  void add_non_finite(Values& values) {
    if (is_masking(draw_.data)) {
      for (row_ = 0; row_ * width_ < count_; ++row_) mask_row(&values[static_cast<size_t>(row_ * width_)]);
    } else if (is_non_finite(draw_.data)) {
      // Few, so that most outputs stay finite. The ends take other paths than the middle.
      const auto special = [&] { return draw_.data == Data::nan ? NAN : random_.sign() * INFINITY; };
      values[static_cast<size_t>(random_.below(count_))] = special();
      if (count_ >= 3 * width_ || width_ == count_) values.back() = special();
      if (count_ >= 5 * width_) values.front() = special();
      for (int64_t more = std::min<int64_t>(count_ / width_ / 4, 4); more > 0; --more)
        values[static_cast<size_t>(random_.below(count_))] = special();
    }
  }

  void mask_row(double* row) {
    of_row_ = random_.uniform();
    const int64_t kept = random_.below(width_);
    for (int64_t i = 0; i < width_; ++i) {
      const bool masked = draw_.data == Data::masked         ? i > 0 && random_.chance(0.4)
                          : draw_.data == Data::masked_start ? i < (in_chosen_row() ? width_ - 1 : kept)
                                                             : in_chosen_row();
      if (masked) row[i] = -INFINITY;
    }
  }

  DType dtype_;
  const Shape& shape_;
  const Domain& domain_;
  const Draw& draw_;
  Random random_;
  int64_t count_;
  int64_t width_;
  double size_;    // of a usual value
  double shared_;  // one uniform number for the tensor
  double of_row_ = 0;
  int64_t outer_edge_ = 1;
  int64_t row_ = 0;
  int64_t column_ = 0;
};

/// `encode` serves every format and took most of a case's time. These are the common values of the common
/// ones.
void store(DType dtype, double value, std::byte* element) {
  const auto single = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(single);
  if (dtype == DType::float32) {
    std::memcpy(element, &single, sizeof single);
  } else if (is_16_bit_float(dtype) && std::abs(value) >= 0x1p-14 && std::abs(value) < 0x1p15) {
    const auto half = static_cast<uint16_t>(dtype == DType::bfloat16
                                                ? (bits + 0x8000) >> 16
                                                : (bits >> 16 & 0x8000) |
                                                      (((bits & 0x7FFFFFFF) - (112 << 23) + 0x1000) >> 13));
    std::memcpy(element, &half, sizeof half);
  } else if (dtype == DType::uint8) {
    *element = static_cast<std::byte>(static_cast<uint8_t>(value));
  } else {
    encode(dtype, value, element);
  }
}

}  // namespace

std::string_view name(Data data) { return kTexts[static_cast<size_t>(data)][0]; }
std::string_view description(Data data) { return kTexts[static_cast<size_t>(data)][1]; }

Tensor generate(DType dtype, const Shape& shape, const Domain& domain, const Draw& draw) {
  Tensor tensor(dtype, shape);
  const Format& limits = format(dtype);
  std::byte* element = tensor.bytes().data();
  for (const double value : Generator(dtype, shape, domain, draw).values()) {
    store(dtype, std::isfinite(value) ? std::clamp(value, limits.lowest, limits.highest) : value, element);
    element += limits.size;
  }
  return tensor;
}

}  // namespace roundoff::cases
