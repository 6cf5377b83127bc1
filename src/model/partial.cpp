#include "model/partial.h"

#include <algorithm>
#include <cmath>

#include "model/simd/kernels.h"

namespace roundoff {

Partial::Partial(Fold fold, const Rule& rule, const Replica* replica)
    : fold_(fold), rule_(&rule), replica_(rule.sum_precision != 0 ? replica : nullptr) {
  if (!replica_) return;
  accumulator_ = replica->accumulator(rule);
  operands_ = replica->operand_rounding(rule);
  scale_ = replica->sum_scale();
  inverse_scale_ = 1 / scale_;
}

double Partial::accumulated(double total) const {
  return rounded(total * scale_, accumulator_) * inverse_scale_;
}

void Partial::combine(double value, double variance) {
  if (added_++ == 0 || fold_ == Fold::assign) {
    value_ = value;
    variance_ = variance;
  } else if (fold_ == Fold::sum) {
    value_ += value;
    variance_ += variance;
  } else if (fold_ == Fold::product) {
    variance_ = variance_ * (value * value + variance) + variance * value_ * value_;
    value_ *= value;
  } else {
    const double lead = fold_ == Fold::max ? value - value_ : value_ - value;
    const bool wins = lead > 0 || std::isnan(value);
    const bool close = lead * lead < kSigmas * kSigmas * (variance + variance_);
    variance_ = close ? std::max(variance, variance_) : wins ? variance : variance_;
    if (wins) value_ = value;
  }
}

void Partial::add(double value, double variance) {
  if (operands_.precision < Accumulator().precision)
    value = rounded(value * scale_, operands_) * inverse_scale_;
  combine(value, variance);
  squares_ += value * value;
  terms_ += value != 0 ? 1 : 0;
  if (replica_ && (accumulator_.chunk == 1 || added_ % accumulator_.chunk == 0)) value_ = accumulated(value_);
}

template <class T>
void Partial::add(Tile<T> terms, int64_t count) {
  const bool extreme = fold_ == Fold::max || fold_ == Fold::min;
  if (count >= kShort && fold_ == Fold::sum && !replica_) {
    const RowSum sum = row_kernels<T>().sum(terms, count);
    combine(sum.total, sum.variance);
    squares_ += sum.squares;
    terms_ += sum.terms;
  } else if (count >= kShort && extreme && !terms.variance) {
    const T sign = fold_ == Fold::max ? 1 : -1;
    combine(sign * row_kernels<T>().largest(terms.value, count, sign), 0);
  } else {
    for (int64_t i = 0; i < count; ++i) add(terms.value[i], terms.variance ? terms.variance[i] : 0);
  }
}

template void Partial::add(Tile<float>, int64_t);
template void Partial::add(Tile<double>, int64_t);

void Partial::merge(const Partial& later) {
  if (later.added_ > 0) combine(later.value_, later.variance_);
  squares_ += later.squares_;
  terms_ += later.terms_;
}

double Partial::variance() const {
  if (fold_ != Fold::sum && fold_ != Fold::product) return variance_;  // squares_ may be infinite
  if (terms_ <= 1) return variance_ + rule_->operand_variance * squares_;
  const SumError error = rule_->sum_error(terms_);
  // Each factor of a product rounds the whole of it, as each term does the start of a sum.
  if (fold_ == Fold::product) return variance_ + error.of_start * value_ * value_;
  return variance_ + error.least + error.of_squares * squares_ + error.of_total * value_ * value_;
}

}  // namespace roundoff
