#pragma once

#include "model/buffer.h"
#include "model/replica.h"

namespace roundoff {

/// A sum, product or extreme that is under way.
class Partial {
 public:
  static constexpr int64_t kShort = 8;  // below this many terms, vectors do not pay

  Partial(Fold fold, const Rule& rule, const Replica* replica);

  void add(double value, double variance);
  template <class T>
  void add(Tile<T> terms, int64_t count);
  void merge(const Partial& later);

  double value() const { return replica_ ? accumulated(value_) : value_; }
  /// All of the error but the rounding of the result.
  double variance() const;
  template <class T>
  void write(Tile<T> out, int64_t i) const {
    out.value[i] = static_cast<T>(value());
    if (out.variance) out.variance[i] = static_cast<T>(variance());
  }

 private:
  void combine(double value, double variance);
  double accumulated(double total) const;

  Fold fold_;
  const Rule* rule_;
  const Replica* replica_;
  Accumulator accumulator_;
  Accumulator operands_;
  double scale_ = 1;
  double inverse_scale_ = 1;
  double value_ = 0;
  double variance_ = 0;
  double squares_ = 0;
  double terms_ = 0;  // that can cause rounding
  int64_t added_ = 0;
};

}  // namespace roundoff
