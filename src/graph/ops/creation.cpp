#include <algorithm>
#include <cmath>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

/// `self` gives whatever of the shape and the dtype is not stated.
Expr filled(const Arguments& a, double value, DType fallback = DType::float32) {
  const DType dtype = a.dtype("dtype", a.has("self") ? a.self().dtype() : fallback);
  return constant(a.program(), value, dtype,
                  a.has("size") || !a.has("self") ? a.integers("size") : a.self().shape());
}

Results full(const Arguments& a) { return filled(a, a.number("fill_value"), a.tensor("fill_value").dtype()); }

Results arange(const Arguments& a) {
  std::vector<Expr> limits{a.tensor("end"), like(a.tensor("end"), 0)};
  for (const auto* name : {"start", "step"}) {
    if (a.has(name)) limits.push_back(a.tensor(name));
  }
  const DType dtype = a.dtype("dtype", common_dtype(limits));
  const double start = a.number("start", 0);
  const double step = a.number("step", 1);
  const double count = std::ceil((a.number("end") - start) / step);
  if (!(count >= 0 && count < 0x1p56)) throw Error("the step does not lead from the start to the end");
  const Expr index = iota(a.program(), static_cast<int64_t>(count));
  const bool whole = start == std::trunc(start) && step == std::trunc(step);
  const Expr steps = (whole ? index : cast(index, promote(dtype, DType::float32))) * step;
  return cast(start == 0 ? steps : steps + start, dtype);
}

/// From the nearer end, as kernels go so that both ends are exact.
Results spaced(const Arguments& a) {
  const DType dtype = a.dtype("dtype", DType::float32);
  if (!is_floating(dtype)) throw Unsupported("only floating results have an error rule");
  const auto last = static_cast<double>(a.integer("steps") - 1);
  const Expr start = cast(a.tensor("start"), dtype);
  const Expr end = cast(a.tensor("end"), dtype);
  const Expr step = (end - start) / std::max(last, 1.0);
  const Expr index = iota(a.program(), a.integer("steps"));
  const Expr even = where(index < (last + 1) / 2, start + step * index, end - step * (last - index));
  return a.op() == "linspace" ? even : map(Function::pow, {like(even, a.number("base", 10)), even});
}

Results triangle(const Arguments& a) {
  const Expr x = a.self();
  if (x.rank() < 2) throw Error("expected at least 2 axes");
  const Expr limit = unsqueeze(iota(a.program(), x.size(-2)), 1) + a.number("diagonal", 0);
  const Expr column = iota(a.program(), x.size(-1));
  return where(a.op() == "tril" ? limit < column : column < limit, constant(a.program(), 0, x.dtype()), x);
}

}  // namespace

Operators creation_operators() {
  using A = const Arguments&;
  // Memory that `fn` leaves unwritten has no exact value; any will do.
  const auto zeros = [](A a) -> Results { return filled(a, 0); };
  const auto ones = [](A a) -> Results { return filled(a, 1); };
  return {
      {"zeros empty empty_strided empty_permuted", "size dtype stride physical_layout", zeros},
      {"zeros_like empty_like zero", "self dtype", zeros},
      {"new_zeros new_empty new_empty_strided", "self size dtype stride", zeros},
      {"ones", "size dtype", ones},
      {"ones_like", "self dtype", ones},
      {"new_ones", "self size dtype", ones},
      {"full", "size fill_value dtype", full},
      {"full_like", "self fill_value dtype", full},
      {"new_full", "self size fill_value dtype", full},
      {"scalar_tensor", "s dtype", [](A a) -> Results { return filled(a, a.number("s")); }},
      {"fill", "self value",
       [](A a) -> Results { return expand(cast(a.tensor("value"), a.self().dtype()), a.self().shape()); }},
      {"arange", "start end step dtype", arange},
      {"linspace", "start end steps dtype", spaced},
      {"logspace", "start end steps base dtype", spaced},
      {"tril triu", "self diagonal", triangle},
  };
}

}  // namespace roundoff
