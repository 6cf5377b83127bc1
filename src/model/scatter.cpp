#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "model/operation.h"
#include "model/partial.h"

namespace roundoff {
namespace {

template <class T>
struct Row {
  Tile<T> base;
  Tile<T> positions;
  Tile<T> source;
  Tile<T> out;
  int64_t length;
  int64_t updates;

  int64_t target(int64_t update) const { return static_cast<int64_t>(positions.value[update]); }
};

template <class T>
T variance_at(const Tile<T>& tile, int64_t i) {
  return tile.variance ? tile.variance[i] : 0;
}

template <class T>
void assign(const Row<T>& row) {
  for (int64_t update = 0; update < row.updates; ++update) {
    row.out.value[row.target(update)] = row.source.value[update];
    if (row.out.variance) row.out.variance[row.target(update)] = variance_at(row.source, update);
  }
}

/// `partials` has one for each element, all of them empty, and is left so.
template <class T>
void fold_in(const Row<T>& row, const Folding& folding, Partial* partials) {
  for (int64_t update = 0; update < row.updates; ++update) {
    const int64_t at = row.target(update);
    if (partials[at].added == 0) folding.add(partials[at], row.base.value[at], variance_at(row.base, at));
    folding.add(partials[at], row.source.value[update], variance_at(row.source, update));
  }
  for (int64_t at = 0; at < row.length; ++at) {
    if (partials[at].added > 0) folding.write(std::exchange(partials[at], {}), row.out, at);
  }
}

/// Where rounding may change a position, the update may land on any element within its reach.
template <class T>
void allow_for_strays(const Row<T>& row, Fold fold) {
  for (int64_t update = 0; update < row.updates; ++update) {
    const T variance = row.positions.variance[update];
    if (variance == 0) continue;
    const int64_t at = row.target(update);
    const int64_t reach = std::isfinite(variance) ? reach_of_index(variance) : row.length;
    for (int64_t i = std::max<int64_t>(at - reach, 0); i <= std::min(at + reach, row.length - 1); ++i) {
      const T move = row.source.value[update] - (fold == Fold::sum ? 0 : row.base.value[i]);
      row.out.variance[i] += move * move;
    }
  }
}

}  // namespace

template <class T>
void evaluate_scatter(const Operation<T>& op, int64_t updates) {
  const Tile<T> base = op.in[0];
  std::copy_n(base.value, op.count(), op.out.value);
  if (op.out.variance && base.variance) std::copy_n(base.variance, op.count(), op.out.variance);
  if (op.out.variance && !base.variance) std::fill_n(op.out.variance, op.count(), 0);

  const bool assigns = op.node.fold == Fold::assign;
  const Folding folding(op.node.fold, op.rule, op.replica);
  std::vector<Partial> partials(assigns ? 0 : static_cast<size_t>(op.length()));
  for (int64_t i = 0; i < op.count() / op.length(); ++i) {
    const Row<T> row{.base = base.from(i * op.length()),
                     .positions = op.in[1].from(i * updates),
                     .source = op.in[2].from(i * updates),
                     .out = op.out.from(i * op.length()),
                     .length = op.length(),
                     .updates = updates};
    assigns ? assign(row) : fold_in(row, folding, partials.data());
    if (row.out.variance && row.positions.variance) allow_for_strays(row, op.node.fold);
  }
}

template void evaluate_scatter(const Operation<float>&, int64_t);
template void evaluate_scatter(const Operation<double>&, int64_t);

}  // namespace roundoff
