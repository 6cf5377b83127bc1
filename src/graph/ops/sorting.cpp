// Sorting, order statistics and searching.

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

using F = Function;

Results sorted(const Arguments& a, int64_t count, bool descending) {
  Results results;
  for (const bool positions : {false, true}) {
    results.push_back(along(a.self(), a.integer("dim", -1), [&](Expr x) {
      return select_first(x, count, descending ? Fold::max : Fold::min, positions);
    }));
  }
  return results;
}

Results top_k(const Arguments& a) {
  if (!a.flag("sorted", true))
    throw Unsupported("with sorted=False the order of the result is open: sort it first");
  return sorted(a, a.integer("k"), a.flag("largest", true));
}

Results order_statistic(const Arguments& a) {
  const bool median = a.op() == "median";
  const Shape dims = a.has("dim") || median ? a.integers("dim") : Shape{-1};
  const Expr x = merge_last(a.self(), dims);
  const int64_t k = median ? (x.size(-1) + 1) / 2 : a.integer("k");
  const auto kth = [&](bool positions) {
    return slice(select_first(x, k, Fold::min, positions), -1, k - 1, 1);
  };
  Expr value = kth(false);
  if (median && is_floating(x.dtype())) {
    const Expr top = reduce(x, Fold::max);
    value = where(map(F::isnan, {top}, DType::boolean), top, value);
  }
  const Shape shape = reduced_shape(a.self(), dims, a.flag("keepdim"));
  if (dims.empty()) return reshape(value, shape);
  return {reshape(value, shape), reshape(kth(true), shape)};
}

Results running_extreme(const Arguments& a) {
  const Fold fold = a.op() == "cummax" ? Fold::max : Fold::min;
  const auto last_position = [&](Expr x) {
    const Expr leads =
        map(F::maximum, {map(F::eq, {x, scan(x, fold)}, DType::boolean), map(F::isnan, {x}, DType::boolean)});
    return scan(where(leads, iota(a.program(), x.size(-1)), like(x, 0)), Fold::max);
  };
  return {along(a.self(), a.integer("dim"), [&](Expr x) { return scan(x, fold); }),
          along(a.self(), a.integer("dim"), last_position)};
}

/// Counts the boundaries below each value, which needs no order among them.
Results search_sorted(const Arguments& a) {
  const Expr boundaries = a.tensor(a.op() == "bucketize" ? "boundaries" : "sorted_sequence");
  if (boundaries.rank() == 0) throw Error("expected boundaries with at least one axis");
  const Expr row = boundaries.rank() == 1 ? boundaries : unsqueeze(boundaries, -2);
  const bool right = a.flag("right") || a.text("side", "left") == "right";
  const Expr beyond = map(right ? F::lt : F::le,
                          {a.self().rank() == 0 ? a.self() : unsqueeze(a.self(), -1), row}, DType::boolean);
  const DType dtype = a.flag("out_int32") ? DType::int32 : DType::int64;
  return reshape(static_cast<double>(boundaries.size(-1)) - reduce(cast(beyond, dtype), Fold::sum),
                 a.self().shape());
}

}  // namespace

Expr select_first(Expr x, int64_t count, Fold first, bool positions) {
  if (count < 0 || count > x.size(-1)) {
    throw Error("cannot take " + std::to_string(count) + " of " + std::to_string(x.size(-1)) + " elements");
  }
  Shape shape = x.shape();
  shape.back() = count;
  return append(x.program(), {.kind = Primitive::select,
                              .dtype = positions ? DType::int64 : x.dtype(),
                              .shape = shape,
                              .operands = {x.id()},
                              .fold = first,
                              .positions = positions});
}

Operators sorting_operators() {
  using A = const Arguments&;
  return {
      {"sort", "self dim descending stable",
       [](A a) { return sorted(a, a.self().size(a.integer("dim", -1)), a.flag("descending")); }},
      {"topk", "self k dim largest sorted", top_k},
      {"kthvalue", "self k dim keepdim", order_statistic},
      {"median", "self dim keepdim", order_statistic},
      {"cummax cummin", "self dim", running_extreme},
      {"searchsorted", "sorted_sequence self out_int32 right side sorter", search_sorted},
      {"bucketize", "self boundaries out_int32 right", search_sorted},
  };
}

}  // namespace roundoff
