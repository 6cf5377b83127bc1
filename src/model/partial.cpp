#include "model/partial.h"

#include "model/simd/kernels.h"

namespace roundoff {

Folding::Folding(Fold fold, const Rule& rule, const Replica* replica)
    : fold_(fold), rule_(rule), replica_(rule.sum_precision != 0 ? replica : nullptr) {
  if (!replica_) return;
  accumulator_ = replica->accumulator(rule);
  operands_ = replica->operand_rounding(rule);
  scale_ = replica->sum_scale();
  inverse_scale_ = 1 / scale_;
}

template <class T>
void Folding::add(Partial& to, Tile<T> terms, int64_t count) const {
  const bool extreme = fold_ == Fold::max || fold_ == Fold::min;
  if constexpr (std::is_same_v<T, double>) {
    if (count >= kShort && fold_ == Fold::sum && replica_) {
      to.value =
          add_in_order(to.value * scale_, to.added, terms.value, count, scale_, operands_, accumulator_) *
          inverse_scale_;
      to.added += count;
      return;
    }
  }
  if (count >= kShort && fold_ == Fold::sum) {
    const RowSum sum = row_kernels<T>().sum(terms, count);
    combine(to, sum.total, sum.variance);
    to.squares += sum.squares;
    to.terms += static_cast<int64_t>(sum.terms);
  } else if (count >= kShort && extreme && !terms.variance) {
    const T sign = fold_ == Fold::max ? 1 : -1;
    combine(to, sign * row_kernels<T>().largest(terms.value, count, sign), 0);
  } else {
    Partial own = to;  // in registers
    for (int64_t i = 0; i < count; ++i) add(own, terms.value[i], terms.variance ? terms.variance[i] : 0);
    to = own;
  }
}

template void Folding::add(Partial&, Tile<float>, int64_t) const;
template void Folding::add(Partial&, Tile<double>, int64_t) const;

void Folding::merge(Partial& to, const Partial& later) const {
  if (later.added > 0) combine(to, later.value, later.variance);
  to.squares += later.squares;
  to.terms += later.terms;
}

}  // namespace roundoff
