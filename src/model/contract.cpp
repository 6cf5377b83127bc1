#include <algorithm>

#include "model/packed.h"
#include "model/parallel.h"

namespace roundoff {
namespace {

constexpr int64_t kParallelProducts = 1 << 21;  // fewer multiply-adds are not worth another thread
constexpr int64_t kPartElements = 1 << 15;      // of the left operand: an eighth of L2
constexpr int64_t kPartUnit = 256;              // terms: whole blocks of the kernel, in pairs too

/// Consecutive rows of one matrix of a contraction.
template <class T>
class Block {
 public:
  Block(const Operation<T>& op, const Packed<T>& packed, const std::optional<Strided>& unread,
        ContractScratch<T>& scratch, int64_t batch, int64_t first, Range rows)
      : op_(op),
        packed_(packed),
        unread_(unread),
        first_term_((op.elements.begin / op.length() + first) * packed.terms),
        scratch_(scratch),
        batch_(batch),
        rows_(rows.size()),
        terms_(op.node.causal == Causal::terms ? std::min(packed.terms, rows.end) : packed.terms),
        columns_(op.node.causal == Causal::columns ? std::min(packed.columns, rows.end) : packed.columns),
        lhs_(op.in[0].from(first * packed.terms)),
        addend_(op.in.size() > 1 ? op.in[1].from(first * op.length()) : Tile<T>{}),
        out_(op.out.from(first * op.length())) {
    const bool in_place = packed.columns == op.length();
    pitch_ = in_place ? packed.columns : round_up(packed.columns, kernels_.panel) + kernels_.panel / 4;
    sums_ = in_place ? out_.value : scratch.sums.reserve(rows_ * pitch_);
  }

  void evaluate() {
    if constexpr (std::is_same_v<T, double>) {
      if (op_.replica) return replicate();
    }
    sum_products();
    if (!out_.variance) return finish_values();
    estimates() ? finish_with_profiles() : finish_with_sums();
  }

 private:
  bool estimates() const { return out_.variance && !packed_.squares_profile.weights.empty(); }
  bool noisy_rhs() const { return !packed_.variances_profile.weights.empty(); }

  Product<T> product(const T* lhs, T* out) const {
    return {.lhs = lhs,
            .lhs_pitch = packed_.terms,
            .rhs = nullptr,
            .offsets = packed_.offsets.data(),
            .packing = packed_.packing,
            .out = out,
            .out_pitch = pitch_,
            .rows = rows_,
            .terms = terms_,
            .columns = 0};
  }

  void multiply(const Product<T>& whole, bool of_variances = false) const {
    const auto multiply_panel = [&](int64_t panel) {
      Product<T> part = whole;
      part.rhs = of_variances
                     ? packed_.variances.data() + batch_ * packed_.batch_stride + panel * packed_.panel_stride
                     : packed_.panel(batch_, panel);
      part.next_panel = packed_.panel_stride;
      part.out += panel * kernels_.panel;
      part.columns = std::min(kernels_.panel, columns_ - panel * kernels_.panel);
      kernels_.multiply(part);
    };
    parallel_for(ceil_div(columns_, kernels_.panel), multiply_panel,
                 1 + std::max<int64_t>(rows_, 6) * whole.terms * columns_ / kParallelProducts);
  }

  /// Takes the terms a part at a time, so that the left operand is read from memory once.
  void sum_products() {
    if (estimates()) scratch_.weights.assign(static_cast<size_t>(rows_), {});
    const int64_t part = round_up(ceil_div(kPartElements, rows_), kPartUnit);
    for (int64_t first = 0; first < terms_; first += part) {
      const Range terms{first, std::min(terms_, first + part)};
      Tile<T> lhs = lhs_.from(first);
      int64_t pitch = packed_.terms;
      const auto [last, times] =
          op_.fault ? op_.fault->miscounted(packed_.terms) : std::pair<int64_t, double>();
      const int64_t first_miscounted = std::max(packed_.terms - last, first);
      if (unread_ || first_miscounted < terms.end) {
        pitch = round_up(terms.size(), kSlack) + kSlack / 4;  // off the cache sets of the row before
        lhs = {scratch_.noises.reserve(rows_ * pitch)};
        for (int64_t row = 0; row < rows_; ++row) {
          T* const to = lhs.value + row * pitch;
          if (unread_) load(*unread_, first_term_ + row * packed_.terms + first, terms.size(), to);
          if (!unread_) std::copy_n(lhs_.value + row * packed_.terms + first, terms.size(), to);
          // By 0 or 2, so bfloat16 values stay exact.
          for (int64_t k = first_miscounted; k < terms.end; ++k) to[k - first] *= static_cast<T>(times);
        }
      }
      if (estimates()) weigh(lhs, pitch, terms);
      multiply_part(lhs.value, pitch, terms);
    }
  }

  const Profile<T>& second_profile() const {
    return noisy_rhs() ? packed_.variances_profile : packed_.squares_profile;
  }

  void weigh(Tile<T> lhs, int64_t pitch, Range terms) const {
    const auto of_squares = static_cast<T>(op_.rule.sum_error(static_cast<double>(terms_)).of_squares);
    const int64_t at = batch_ * packed_.terms + terms.begin;
    for (int64_t row = 0; row < rows_; ++row) {
      const RowWeights part =
          kernels_.weigh(lhs.from(row * pitch), of_squares, packed_.squares_profile.weights.data() + at,
                         second_profile().weights.data() + at, terms.size());
      RowWeights& sum = scratch_.weights[static_cast<size_t>(row)];
      sum = {sum.first + part.first, sum.second + part.second};
    }
  }

  void multiply_part(const T* lhs, int64_t pitch, Range terms) const {
    Product<T> p = product(lhs, sums_);
    p.lhs_pitch = pitch;
    p.adds = terms.begin > 0;
    if (packed_.packing == Packing::pairs) {
      terms = {terms.begin / 2, ceil_div(terms.end, 2)};
      p.lhs_pitch = round_up(terms.size(), kSlack) + kSlack / 4;
      T* const pairs = scratch_.lhs.reserve(rows_ * p.lhs_pitch);
      for (int64_t row = 0; row < rows_; ++row)
        kernels_.pair(lhs + row * pitch, nullptr, pairs + row * p.lhs_pitch, terms.size());
      p.lhs = pairs;
    }
    p.offsets += terms.begin;
    p.terms = terms.size();
    multiply(p);
  }

  template <class Visit>
  void for_each_segment(int64_t row, const Visit& visit) const {
    for (const auto& [from, to, length] : packed_.segments) {
      visit(row * pitch_ + from, from, row * op_.length() + to, std::min(length, columns_));
    }
  }

  void finish_row(int64_t row, ProductRow<T> how) const {
    const T* const first = how.first;
    const T* const second = how.second;
    how.scale = op_.node.scale;
    for_each_segment(row, [&](int64_t sum, int64_t column, int64_t to, int64_t length) {
      how.sum = sums_ + sum;
      how.first = first + column;
      how.second = second + column;
      if (addend_.value) how.addend = addend_.from(to);
      kernels_.finish(how, op_.rule, out_.from(to), length);
    });
  }

  void finish_with_profiles() const {
    const SumError error = op_.rule.sum_error(static_cast<double>(terms_));
    const auto columns = [&](const Profile<T>& profile) {
      return profile.columns.data() + batch_ * packed_.columns;
    };
    for (int64_t row = 0; row < rows_; ++row) {
      const RowWeights weights = scratch_.weights[static_cast<size_t>(row)];
      finish_row(row, {.first = columns(packed_.squares_profile),
                       .second = columns(second_profile()),
                       .first_weight = static_cast<T>(weights.first),
                       .second_weight = static_cast<T>(noisy_rhs() ? weights.second : 0),
                       .error = error,
                       .estimates = true});
    }
  }

  /// The variance is the sum of (va + of_squares * a^2) * b^2 + (a^2 + va) * vb.
  void finish_with_sums() const {
    T* const spread = scratch_.lhs.reserve(rows_ * packed_.terms);
    T* const noises = scratch_.noises.reserve(rows_ * pitch_);
    std::vector<SumError> errors;
    for (int64_t row = 0; row < rows_; ++row) {
      const Tile<T> terms = lhs_.from(row * packed_.terms);
      errors.push_back(op_.rule.sum_error(row_kernels<T>().sum(terms, terms_).terms));
      kernels_.spread(terms, static_cast<T>(errors.back().of_squares), spread + row * packed_.terms, terms_);
    }
    Product<T> p = product(spread, noises);
    p.squares_rhs = true;
    multiply(p);
    if (packed_.variances.data()) {
      kernels_.spread(lhs_, 1, spread, rows_ * packed_.terms);
      p.squares_rhs = false;
      p.adds = true;
      multiply(p, true);
    }
    for (int64_t row = 0; row < rows_; ++row) {
      const T* const noise = noises + row * pitch_;
      finish_row(row, {.first = noise,
                       .second = noise,
                       .first_weight = 1,
                       .second_weight = 0,
                       .error = errors[static_cast<size_t>(row)]});
    }
  }

  /// Moves the sums to the result, times `factor`, with the roundings of a replica.
  void finish_values(double factor = 1, bool started = false) const {
    const double scale = op_.node.scale.value_or(1);
    const auto gain = static_cast<T>(
        op_.replica && op_.node.scale ? op_.replica->folded_constant(op_.id, op_.rule, scale) : scale);
    for (int64_t row = 0; row < rows_; ++row) {
      for_each_segment(row, [&](int64_t sum, int64_t /*column*/, int64_t to, int64_t length) {
        T* const y = out_.value + to;
        if (y != sums_ + sum || factor != 1)
          std::transform(sums_ + sum, sums_ + sum + length, y,
                         [=](T s) { return s * static_cast<T>(factor); });
        if (op_.node.scale) {
          op_.round(op_.rule.step, y, length);
          std::transform(y, y + length, y, [=](T s) { return s * gain; });
        }
        if (!addend_.value || started) return;
        op_.round(op_.rule.step, y, length);
        std::transform(y, y + length, addend_.value + to, y, std::plus<T>());
      });
    }
  }

  void replicate() const
    requires std::is_same_v<T, double>
  {
    const Replica& replica = *op_.replica;
    const double scale = op_.rule.sum_precision != 0 ? replica.sum_scale() : 1;
    const int64_t count = rows_ * packed_.terms;
    const Accumulator operands = replica.operand_rounding(op_.rule);
    const Accumulator accumulator = replica.accumulator(op_.rule);
    double* const lhs = scratch_.lhs.reserve(count);
    std::copy_n(lhs_.value, count, lhs);
    if (op_.node.scale) op_.round(op_.rule.step, lhs, count, 1);
    std::transform(lhs, lhs + count, lhs, [&](double a) { return rounded(a * scale, operands); });

    Product<double> p = product(lhs, sums_);
    p.accumulator = &accumulator;
    p.rhs_rounding = operands;
    p.adds = addend_.value && !op_.node.scale && replica.starts_from_addend();
    if (p.adds) std::fill_n(sums_, rows_ * pitch_, 0);
    for (int64_t row = 0; row < rows_ && p.adds; ++row) {
      for_each_segment(row, [&](int64_t sum, int64_t /*column*/, int64_t to, int64_t length) {
        std::transform(addend_.value + to, addend_.value + to + length, sums_ + sum,
                       [=](double b) { return b * scale; });
      });
    }
    multiply(p);
    finish_values(1 / scale, p.adds);
  }

  const Operation<T>& op_;
  const Packed<T>& packed_;
  const std::optional<Strided>& unread_;
  int64_t first_term_;  // in the left operand
  ContractScratch<T>& scratch_;
  const ProductKernels<T>& kernels_ = product_kernels<T>();
  int64_t batch_;
  int64_t rows_;
  int64_t terms_;
  int64_t columns_;
  Tile<T> lhs_;
  Tile<T> addend_;
  Tile<T> out_;
  int64_t pitch_ = 0;
  T* sums_ = nullptr;
};

/// The matrix of `rhs` that a matrix of the result uses.
int64_t rhs_batch(const Node& node, const Node& rhs, int64_t batch) {
  int64_t index = 0;
  int64_t stride = 1;
  for (size_t axis = node.shape.size() - 2; axis-- > 0;) {
    if (rhs.shape[axis] != 1) index += batch % node.shape[axis] * stride;
    batch /= node.shape[axis];
    stride *= rhs.shape[axis];
  }
  return index;
}

}  // namespace

template <class T>
void evaluate_contract(const Operation<T>& op, const Node& rhs, const Packed<T>& packed,
                       const std::optional<Strided>& unread, ContractScratch<T>& scratch) {
  const int64_t height = op.node.shape.end()[-2];
  const Range rows{op.elements.begin / op.length(), op.elements.end / op.length()};
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t first = row % height;
    const int64_t count = std::min(height - first, rows.end - row);
    Block<T>(op, packed, unread, scratch, rhs_batch(op.node, rhs, row / height), row - rows.begin,
             {first, first + count})
        .evaluate();
    row += count;
  }
}

template void evaluate_contract(const Operation<float>&, const Node&, const Packed<float>&,
                                const std::optional<Strided>&, ContractScratch<float>&);
template void evaluate_contract(const Operation<double>&, const Node&, const Packed<double>&,
                                const std::optional<Strided>&, ContractScratch<double>&);

}  // namespace roundoff
