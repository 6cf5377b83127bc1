#include <algorithm>
#include <cmath>

#include "graph/operators.h"
#include "graph/taps.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

using F = Function;

/// `self` in the dtype of the result: the stated one, or else int64 for any integers.
Expr accumulated(const Arguments& a) {
  const Expr x = a.self();
  return cast(x, a.dtype("dtype", is_floating(x.dtype()) ? x.dtype() : DType::int64));
}

Expr real_self(const Arguments& a) {
  const Expr x = cast(a.self(), a.dtype("dtype", a.self().dtype()));
  if (!is_floating(x.dtype())) throw Error("expected a floating tensor, got " + std::string(name(x.dtype())));
  return x;
}

Expr rows(const Arguments& a, Expr x) { return merge_last(x, a.integers("dim")); }

Expr shaped(const Arguments& a, Expr reduced) {
  return reshape(reduced, reduced_shape(a.self(), a.integers("dim"), a.flag("keepdim")));
}

Results folded(const Arguments& a, Expr x, Fold fold) { return shaped(a, reduce(rows(a, x), fold)); }

Results scanned(const Arguments& a, Fold fold) {
  return along(accumulated(a), a.integer("dim"), [&](Expr x) { return scan(x, fold); });
}

Expr log_sum_exp(Expr x) {
  if (x.size(-1) == 0) return map(F::log, {reduce(x, Fold::sum)});
  const Expr largest = reduce(x, Fold::max);
  largest.node().noiseless = true;
  const Expr shift = where(map(F::isinf, {largest}, DType::boolean), like(x, 0), largest);
  const Expr total = reduce(map(F::exp, {x - shift}), Fold::sum);
  total.node().role = Role::normaliser;
  return shift + map(F::log, {total});
}

Results moments(const Arguments& a) {
  const Expr x = rows(a, real_self(a));
  const Expr average = running_mean(x);
  const double correction = a.number("correction", a.flag("unbiased", true) ? 1 : 0);
  Expr spread = variance(x, average, correction, a.precision());
  if (a.op().starts_with("std")) spread = map(F::sqrt, {spread});
  if (a.op().ends_with("_mean")) return {shaped(a, spread), shaped(a, average)};
  return shaped(a, spread);
}

/// Along the last axis.
Expr norm(Expr x, double order) {
  if (order == 2) return map(F::sqrt, {reduce(x * x, Fold::sum)});
  if (order == 0) return reduce(cast(cast(x, DType::boolean), x.dtype()), Fold::sum);
  const Expr size = map(F::abs, {x});
  if (std::isinf(order))
    return reduce(x.size(-1) == 0 ? pad(size, -1, 0, 1, 0) : size, order > 0 ? Fold::max : Fold::min);
  if (order == 1) return reduce(size, Fold::sum);
  return map(F::pow, {reduce(map(F::pow, {size, like(x, order)}), Fold::sum), like(x, 1 / order)});
}

Results any_or_all(const Arguments& a) {
  const bool all = a.op() == "all";
  const DType dtype = a.self().dtype() == DType::uint8 ? DType::uint8 : DType::boolean;
  const Expr truth = cast(a.self(), DType::boolean);
  if (a.has("dim") && a.integers("dim").empty()) return cast(truth, dtype);
  const Expr x = rows(a, truth);
  const Expr padded = x.size(-1) == 0 ? pad(x, -1, 0, 1, all ? 1 : 0) : x;
  return cast(shaped(a, reduce(padded, all ? Fold::min : Fold::max)), dtype);
}

Fold extreme(const Arguments& a) { return a.op().ends_with("max") ? Fold::max : Fold::min; }

Expr position_of_extreme(const Arguments& a) {
  const Expr position = select_first(rows(a, a.self()), 1, extreme(a), true);
  position.node().nan_first = true;
  return position;
}

Results max_or_min(const Arguments& a) {
  if (a.has("other"))
    return map(extreme(a) == Fold::max ? F::maximum : F::minimum, {a.self(), a.tensor("other")});
  Results results = folded(a, a.self(), extreme(a));
  if (a.has("dim")) results.push_back(shaped(a, position_of_extreme(a)));
  return results;
}

/// The p-norm of each row of `self` less each row of the other operand.
Results distances(const Arguments& a) {
  const double order = a.number("p", 2);
  if (a.op() == "_cdist_forward") {
    const Expr differences = unsqueeze(a.tensor("x1"), -2) - unsqueeze(a.tensor("x2"), -3);
    return reshape(norm(differences, order), reduced_shape(differences, {-1}, false));
  }
  const Expr x = ranked(a, "self", 2);
  Taps firsts = reserved_taps(element_count({x.size(0), std::max<int64_t>(x.size(0) - 1, 0)}) / 2, 2);
  Taps seconds = firsts;
  size_t pair = 0;
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = i + 1; j < x.size(0); ++j, ++pair) {
      firsts[pair] = {{i}};
      seconds[pair] = {{j}};
    }
  }
  return reshape(norm(weighted(x, 0, firsts) - weighted(x, 0, seconds), order), {std::ssize(firsts)});
}

Results softmax_along(const Arguments& a) {
  const Expr x = a.flag("half_to_float") ? cast(a.self(), DType::float32) : real_self(a);
  return along(x, a.integer("dim"), [&](Expr row) {
    if (a.op().ends_with("log_softmax")) return log_softmax(row);
    const Expr result = softmax(row);
    result.node().zero_if_masked = a.op() == "_safe_softmax";
    return result;
  });
}

}  // namespace

Expr log_softmax(Expr x) {
  // x - (max + log(sum)) and (x - max) - log(sum) are both usual. This has the roundings of each.
  return map(F::copy, {x - log_sum_exp(x)});
}

Expr running_mean(Expr x) {
  if (size_of(x.dtype()) <= 2 || x.size(-1) == 0) return mean(x);
  // Merging Welford's means as m + c * (other - m) rounds three times at the size of m, which may be one
  // element.
  const Expr largest =
      map(F::minimum, {reduce(map(F::abs, {x}), Fold::max), like(x, format(x.dtype()).highest)});
  largest.node().noiseless = true;
  return with_error(mean(x), largest * reshape(rounding_errors(x.program(), {2}, x.dtype()), {}));
}

Expr variance(Expr x, Expr average, double correction, Precision precision) {
  const auto count = static_cast<double>(x.size(-1));
  const double divisor = std::max(count - correction, 0.0);
  average.node().role = Role::mean;
  if (has(precision, Precision::one_pass_variance)) {
    return times_exactly(map(F::maximum, {mean(x * x) - average * average, like(x, 0)}), count / divisor);
  }
  const Expr centred = x - average;
  const Expr result = times_exactly(reduce(centred * centred, Fold::sum), 1 / divisor);
  result.node().role = Role::variance;
  return result;
}

Operators reduction_operators() {
  using A = const Arguments&;
  return {
      {"sum", "self dim keepdim dtype", [](A a) { return folded(a, accumulated(a), Fold::sum); }},
      {"prod", "self dim keepdim dtype", [](A a) { return folded(a, accumulated(a), Fold::product); }},
      {"mean", "self dim keepdim dtype",
       [](A a) -> Results { return shaped(a, mean(rows(a, real_self(a)))); }},
      {"amax amin", "self dim keepdim", [](A a) { return folded(a, a.self(), extreme(a)); }},
      {"max min", "self dim keepdim other", max_or_min},
      {"argmax argmin", "self dim keepdim", [](A a) -> Results { return shaped(a, position_of_extreme(a)); }},
      {"any all", "self dim keepdim", any_or_all},
      {"var std var_mean std_mean", "self dim correction keepdim unbiased", moments},
      {"linalg_vector_norm", "self ord dim keepdim dtype",
       [](A a) -> Results { return shaped(a, norm(rows(a, real_self(a)), a.number("ord", 2))); }},
      {"logsumexp", "self dim keepdim",
       [](A a) -> Results { return shaped(a, log_sum_exp(rows(a, floating(a.self())))); }},
      {"cumsum", "self dim dtype", [](A a) { return scanned(a, Fold::sum); }},
      {"cumprod", "self dim dtype", [](A a) { return scanned(a, Fold::product); }},
      {"softmax log_softmax _safe_softmax", "self dim dtype", softmax_along},
      {"_softmax _log_softmax", "self dim half_to_float", softmax_along},
      {"_cdist_forward", "x1 x2 p compute_mode", distances},
      {"_pdist_forward", "self p", distances},
  };
}

}  // namespace roundoff
