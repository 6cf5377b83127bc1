#include "graph/taps.h"

#include <algorithm>

#include "graph/operators.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

size_t longest(const Taps& taps) {
  size_t most = 1;
  for (const auto& list : taps) most = std::max(most, list.size());
  return most;
}

bool is_plain(const Taps& taps) {
  return std::ranges::all_of(taps, [](const auto& list) {
    return std::ranges::all_of(list, [](Tap tap) { return tap.weight == 1; });
  });
}

template <class Entry>
Expr table_of(Program& program, const Taps& taps, DType dtype, Entry entry) {
  const size_t most = longest(taps);
  std::vector<double> values;
  for (const auto& list : taps) {
    for (size_t i = 0; i < most; ++i) values.push_back(entry(list, i));
  }
  return table(program, std::move(values), dtype, {std::ssize(taps), static_cast<int64_t>(most)});
}

/// Adds up the taps one at a time, which keeps the axes in their order. Short lists take 0 times `spare`.
Expr added_in_steps(Expr x, int64_t dim, const Taps& taps, int64_t spare, bool weighs,
                    std::optional<Expr> weight_error) {
  Shape along(x.shape().size() - x.axis(dim), 1);
  along[0] = std::ssize(taps);
  std::optional<Expr> sum;
  for (size_t i = 0, most = longest(taps); i < most; ++i) {
    std::vector<double> positions;
    std::vector<double> weights;
    for (const auto& list : taps) {
      positions.push_back(static_cast<double>(i < list.size() ? list[i].position : spare));
      weights.push_back(i < list.size() ? list[i].weight : 0);
    }
    Expr term = index_select(x, dim, table(x.program(), std::move(positions), DType::int64, {along[0]}));
    const Expr weight = table(x.program(), std::move(weights), x.dtype(), along);
    if (weighs) term = term * (weight_error ? with_error(weight, *weight_error) : weight);
    sum = sum ? *sum + term : term;
  }
  return *sum;
}

}  // namespace

Taps reserved_taps(int64_t outputs, int64_t each) {
  constexpr int64_t kMostTaps = 1 << 26;
  if (element_count({outputs, std::max<int64_t>(each, 1)}) > kMostTaps)
    throw Error("an axis has more than 2^26 taps");
  return Taps(static_cast<size_t>(outputs));
}

Taps transposed(const Taps& taps, int64_t inputs) {
  Taps result = reserved_taps(inputs, 1);
  for (size_t output = 0; output < taps.size(); ++output) {
    for (const Tap tap : taps[output])
      result[static_cast<size_t>(tap.position)].push_back({static_cast<int64_t>(output), tap.weight});
  }
  return result;
}

Expr positions_of(Program& program, const Taps& taps, std::optional<int64_t> missing) {
  return table_of(program, taps, DType::int64, [=](const std::vector<Tap>& list, size_t i) {
    if (list.empty() && !missing) throw Error("a window holds no element of the input");
    return static_cast<double>(i < list.size() ? list[i].position : missing ? *missing : list[0].position);
  });
}

Expr tapped(Expr x, const std::vector<Taps>& axes, std::optional<double> fill) {
  const int64_t first = x.rank() - std::ssize(axes);
  Shape dims;
  Shape tap_dims;
  std::vector<Expr> indices;
  for (size_t i = 0; i < axes.size(); ++i) {
    dims.push_back(first + static_cast<int64_t>(i));
    tap_dims.push_back(x.rank() + static_cast<int64_t>(i));
    const Expr index =
        positions_of(x.program(), axes[i], fill ? std::optional(x.size(dims[i])) : std::nullopt);
    const bool short_lists =
        std::ranges::any_of(axes[i], [&](const auto& list) { return std::ssize(list) < index.size(1); });
    if (fill && short_lists) x = pad(x, dims[i], 0, 1, *fill);
    Shape shape(2 * axes.size(), 1);
    shape[i] = index.size(0);
    shape[axes.size() + i] = index.size(1);
    indices.push_back(reshape(index, shape));
  }
  return merge_last(take(x, dims, indices, first), tap_dims);
}

Expr weighted(Expr x, int64_t dim, const Taps& taps, std::optional<Expr> weight_error) {
  // A sum of two terms is rounded once, however it is taken.
  if (const size_t most = longest(taps); most <= 2) {
    const bool is_full = std::ranges::all_of(taps, [=](const auto& list) { return list.size() == most; });
    return added_in_steps(is_full ? x : pad(x, dim, 0, 1, 0), dim, taps, x.size(dim), !is_plain(taps),
                          weight_error);
  }
  const auto axis = static_cast<int64_t>(x.axis(dim));
  Expr terms = tapped(move_axis(x, axis, -1), {taps}, 0);
  if (!is_plain(taps)) {
    const Expr weights = table_of(x.program(), taps, x.dtype(), [](const std::vector<Tap>& list, size_t i) {
      return i < list.size() ? list[i].weight : 0;
    });
    terms = terms * (weight_error ? with_error(weights, *weight_error) : weights);
  }
  const Expr sums = terms.size(-1) == 1 ? terms : reduce(terms, Fold::sum);
  return move_axis(reshape(sums, reduced_shape(terms, {-1}, false)), -1, axis);
}

Expr roughly_weighted(Expr x, int64_t dim, const Taps& taps) {
  constexpr size_t kMostSteps = 6;  // a cubic's slope
  return longest(taps) > kMostSteps ? weighted(x, dim, taps) : added_in_steps(x, dim, taps, 0, true, {});
}

}  // namespace roundoff
