#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

Expr at_least_1d(Expr x) { return x.rank() == 0 ? reshape(x, {1}) : x; }

Expr checked_index(Expr index) {
  if (format(index.dtype()).category != Category::integer) {
    throw Error(fmt::format("expected integer indices, got {}", name(index.dtype())));
  }
  return index;
}

/// The part of `x` that an index of this shape covers, off axis `dim`.
Expr covered(Expr x, int64_t dim, const Shape& shape) {
  if (x.shape().size() != shape.size()) {
    throw Error(fmt::format("expected an index with {} axes, got shape {}", x.rank(), to_string(shape)));
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.axis(axis) != x.axis(dim)) x = slice(x, axis, 0, shape[x.axis(axis)]);
  }
  return x;
}

Expr gather_late(Expr x, int64_t dim, Expr index) {
  const Shape shape = at_least_1d(index).shape();
  Node node = as_view(covered(at_least_1d(x), dim, shape));
  const size_t axis = x.axis(dim);
  node.kind = Primitive::gather;
  node.indexed = {{node.shape[axis], node.strides[axis]}};
  node.strides[axis] = 0;
  node.shape = shape;
  node.operands.push_back(reshape(index, shape).id());
  return reshape(append(x.program(), std::move(node)), index.shape());
}

/// Takes the operands of elementwise steps, so that these are computed only where a loss looks at them.
Expr gather_early(Expr x, int64_t dim, Expr index, int depth) {
  if (x.node().kind != Primitive::map || depth == 0) return gather_late(x, dim, index);
  Node step = x.node();
  step.shape = index.shape();
  for (int& operand : step.operands)
    operand = gather_early({x.program(), operand}, dim, index, depth - 1).id();
  const Expr taken = append(x.program(), std::move(step));
  taken.node().call = x.node().call;
  return taken;
}

/// `indices` are for the axes in `dims`. As in NumPy, their shape goes first unless the axes are adjacent.
Expr advanced_index(const Arguments& a, Expr x) {
  const std::vector<Expr> indices = a.tensors("indices");
  Shape dims = a.integers("dims");
  if (dims.empty()) {
    dims.resize(indices.size());
    std::iota(dims.begin(), dims.end(), 0);
  }
  if (dims.size() != indices.size() || x.rank() == 0 || dims.front() < 0 ||
      std::ranges::adjacent_find(dims, std::greater_equal()) != dims.end()) {
    throw Error(fmt::format("expected a rising axis for each index, got {}", to_string(dims)));
  }
  x.axis(dims.back());
  const bool adjacent = dims.back() - dims.front() + 1 == std::ssize(dims);
  return take(x, dims, indices, adjacent ? dims.front() : 0);
}

/// Each element's row-major position. Indexed as a read would index `x`, it says where a write goes.
Expr positions_of(Expr x) { return reshape(iota(x.program(), x.count()), x.shape()); }

Fold named_fold(std::string_view name) {
  if (name.empty()) return Fold::assign;
  if (name == "add" || name == "sum" || name == "mean") return Fold::sum;
  if (name == "multiply" || name == "prod") return Fold::product;
  if (name == "amax") return Fold::max;
  if (name == "amin") return Fold::min;
  throw Unsupported(fmt::format("the reduction '{}' has no error rule", name));
}

Expr flat(Expr x) { return reshape(x, {x.count()}); }

/// Scatters along `dim`. `updates` has the shape of `positions`.
Expr reduced_into(Expr self, int64_t dim, Expr positions, Expr updates, std::string_view how,
                  bool include_self) {
  const Expr x = move_axis(self, dim, -1);
  updates = move_axis(updates, dim, -1);
  positions = move_axis(positions, dim, -1);
  const Fold fold = named_fold(how);
  const Expr neutral = constant(x.program(), fold == Fold::sum ? 0 : 1, x.dtype());
  const bool extreme = fold == Fold::max || fold == Fold::min;
  const Expr start = include_self ? x : scatter_rows(x, positions, extreme ? updates : neutral, Fold::assign);
  Expr result = scatter_rows(start, positions, updates, fold);
  if (how == "mean") {
    const Expr one = constant(x.program(), 1, DType::int64);
    const Expr counts = scatter_rows(constant(x.program(), include_self ? 1 : 0, DType::int64, x.shape()),
                                     positions, one, Fold::sum);
    result = map(is_floating(x.dtype()) ? Function::div : Function::floor_divide,
                 {result, map(Function::maximum, {counts, one})});
  }
  return move_axis(result, -1, dim);
}

/// Scatters whole slices, one for each element of `index`.
Expr reduced_into_slices(Expr self, int64_t dim, Expr index, Expr updates, std::string_view how,
                         bool include_self) {
  const Expr x = at_least_1d(self);
  Shape shape = x.shape();
  Shape along(shape.size(), 1);
  shape[x.axis(dim)] = along[x.axis(dim)] = index.count();
  const Expr positions = reshape(index_select(iota(x.program(), x.size(dim)), 0, index), along);
  return reshape(reduced_into(x, dim, expand(positions, shape), expand(updates, shape), how, include_self),
                 self.shape());
}

Results scatter_along(const Arguments& a) {
  const int64_t dim = a.integer("dim");
  const Expr x = at_least_1d(a.self());
  const Expr index = at_least_1d(a.tensor("index"));
  if (index.count() == 0) return a.self();
  const Expr updates =
      a.has("src") ? slice(covered(at_least_1d(a.tensor("src")), dim, index.shape()), dim, 0, index.size(dim))
                   : expand(cast(a.tensor("value"), x.dtype()), index.shape());
  const std::string_view how = a.text("reduce", a.op() == "scatter_add" ? "add" : "");
  const bool include_self = a.flag("include_self", true);
  if (covered(x, dim, index.shape()).shape() != x.shape()) {
    const Expr positions = flat(gather(positions_of(x), dim, index));
    return reshape(reduced_into(flat(x), 0, positions, flat(updates), how, include_self), x.shape());
  }
  const Expr positions = take(iota(a.program(), x.size(dim)), {0}, {index}, 0);
  return reshape(reduced_into(x, dim, positions, updates, how, include_self), a.self().shape());
}

Results index_reduce(const Arguments& a) {
  return reduced_into_slices(a.self(), a.integer("dim"), a.tensor("index"), a.tensor("source"),
                             a.text("reduce", ""), a.flag("include_self", true));
}

Results put(const Arguments& a) {
  const Expr positions = index_select(iota(a.program(), a.self().count()), 0, a.tensor("index"));
  return scatter(a.self(), positions, reshape(a.tensor("source"), positions.shape()),
                 a.flag("accumulate") ? Fold::sum : Fold::assign);
}

Results masked_scatter(const Arguments& a) {
  const Shape shape = broadcast_shapes(a.self().shape(), a.tensor("mask").shape());
  const Expr mask = reshape(expand(a.tensor("mask"), shape), {element_count(shape)});
  const Expr source = pad(reshape(a.tensor("source"), {a.tensor("source").count()}), 0, 1, 0, 0);
  const Expr taken = index_select(source, 0, scan(cast(mask, DType::int64), Fold::sum));
  return where(reshape(mask, shape), reshape(taken, shape), a.self());
}

/// Its other results serve PyTorch's own backward pass, and are left empty.
Results embedding_bag(const Arguments& a) {
  Program& program = a.program();
  const Expr weight = ranked(a, "weight", 2);
  const Expr indices = ranked(a, "indices", 1);
  const Expr offsets = ranked(a, "offsets", 1);
  const int64_t bags = offsets.size(0) - (a.flag("include_last_offset") ? 1 : 0);
  const Expr starts = scatter(constant(program, 0, DType::int64, {indices.size(0) + 1}),
                              index_select(iota(program, indices.size(0) + 1), 0, offsets),
                              constant(program, 1, DType::int64), Fold::sum);
  // What is left out goes to one more bag.
  const Expr padding =
      map(Function::eq, {indices, like(indices, a.number("padding_idx", -1))}, DType::boolean);
  const Expr bag = where(padding, like(starts, static_cast<double>(bags)),
                         slice(scan(starts, Fold::sum), 0, 0, indices.size(0)) - 1);
  Expr rows = index_select(weight, 0, indices);
  if (const auto factors = a.optional_tensor("per_sample_weights")) rows = rows * unsqueeze(*factors, 1);
  const Expr zeros = constant(program, 0, weight.dtype(), {bags + 1, weight.size(1)});
  const int64_t mode = a.integer("mode", 0);
  const Expr result = reduced_into_slices(zeros, 0, bag, rows,
                                          mode == 0   ? "sum"
                                          : mode == 1 ? "mean"
                                                      : "amax",
                                          false);
  const Expr unused = constant(program, 0, DType::int64, {0});
  return {slice(result, 0, 0, bags), unused, unused, unused};
}

Results index_put(const Arguments& a) {
  const Expr positions = advanced_index(a, positions_of(a.self()));
  Expr values = a.tensor("values");
  while (values.rank() > positions.rank() && values.size(0) == 1)
    values = reshape(values, reduced_shape(values, {0}, false));
  if (const std::vector<Expr> indices = a.tensors("indices"); indices.size() == 1 && indices[0].rank() == 1) {
    const int64_t dim = a.integers("dims").empty() ? 0 : a.integers("dims")[0];
    return reduced_into_slices(a.self(), dim, indices[0], values, a.flag("accumulate") ? "sum" : "", true);
  }
  return scatter(a.self(), positions, values, a.flag("accumulate") ? Fold::sum : Fold::assign);
}

Results as_strided_scatter(const Arguments& a) {
  const Expr positions = strided(positions_of(a.self()), a.integers("size"), a.integers("stride"),
                                 a.integer("storage_offset", 0));
  return scatter(a.self(), positions, a.tensor("src"), Fold::assign);
}

}  // namespace

Expr take(Expr x, const Shape& dims, const std::vector<Expr>& indices, int64_t at) {
  Shape common;
  for (const Expr index : indices) common = broadcast_shapes(common, checked_index(index).shape());
  const Node table = as_view(x);
  Node node = table;
  node.kind = Primitive::gather;
  node.shape.clear();
  node.strides.clear();
  for (const int64_t dim : dims) node.indexed.push_back({x.size(dim), table.strides.at(x.axis(dim))});
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::any_of(dims, [&](int64_t dim) { return x.axis(dim) == x.axis(axis); })) continue;
    node.shape.push_back(x.size(axis));
    node.strides.push_back(table.strides[x.axis(axis)]);
  }
  const size_t after = node.shape.size() - static_cast<size_t>(at);
  node.shape.insert(node.shape.begin() + at, common.begin(), common.end());
  node.strides.insert(node.strides.begin() + at, common.size(), 0);
  for (const Expr index : indices) {
    Shape aligned = index.shape();
    aligned.insert(aligned.end(), after, 1);
    node.operands.push_back(expand(reshape(index, aligned), node.shape).id());
  }
  if (x.count() == 0 && element_count(node.shape) > 0)
    throw Error("cannot take elements from an empty tensor");
  return append(x.program(), std::move(node));
}

Expr gather(Expr x, int64_t dim, Expr index) {
  constexpr int64_t kSparse = 8;
  constexpr int kDeepest = 3;  // maps: each may double the nodes
  const Shape shape = at_least_1d(checked_index(index)).shape();
  if (index.count() == 0) return constant(x.program(), 0, x.dtype(), shape);
  if (x.count() == 0) throw Error("cannot take elements from an empty tensor");
  if (x.rank() > 0 && x.rank() == index.rank() && index.count() * kSparse <= x.count())
    return gather_early(x, dim, index, kDeepest);
  return gather_late(x, dim, index);
}

Expr index_select(Expr x, int64_t dim, Expr index) {
  const Expr taken =
      take(at_least_1d(x), {dim}, {reshape(index, {index.count()})}, static_cast<int64_t>(x.axis(dim)));
  return x.rank() == 0 ? reshape(taken, {}) : taken;
}

Expr scatter_rows(Expr x, Expr positions, Expr updates, Fold fold) {
  const Expr spread = expand(cast(updates, x.dtype()), positions.shape());
  if (positions.count() == 0) return x;
  return append(x.program(), {.kind = Primitive::scatter,
                              .dtype = x.dtype(),
                              .shape = x.shape(),
                              .operands = {x.id(), positions.id(), spread.id()},
                              .fold = fold});
}

Expr scatter(Expr x, Expr positions, Expr updates, Fold fold) {
  const Expr spread = expand(cast(updates, x.dtype()), positions.shape());
  return reshape(scatter_rows(flat(x), flat(positions), flat(spread), fold), x.shape());
}

Operators indexing_operators() {
  using A = const Arguments&;
  return {
      {"embedding", "weight indices padding_idx scale_grad_by_freq sparse",
       [](A a) -> Results { return take(at_least_1d(a.tensor("weight")), {0}, {a.tensor("indices")}, 0); }},
      {"index_select", "self dim index",
       [](A a) -> Results { return index_select(a.self(), a.integer("dim"), a.tensor("index")); }},
      {"gather", "self dim index sparse_grad",
       [](A a) -> Results { return gather(a.self(), a.integer("dim"), a.tensor("index")); }},
      {"index _unsafe_index", "self indices dims",
       [](A a) -> Results { return advanced_index(a, a.self()); }},
      {"index_put _unsafe_index_put", "self indices values accumulate dims", index_put},
      {"scatter scatter_add", "self dim index src value reduce", scatter_along},
      {"scatter_reduce", "self dim index src reduce include_self", scatter_along},
      {"index_reduce", "self dim index source reduce include_self", index_reduce},
      {"put", "self index source accumulate", put},
      {"masked_scatter", "self mask source", masked_scatter},
      {"_embedding_bag _embedding_bag_forward_only",
       "weight indices offsets scale_grad_by_freq mode sparse per_sample_weights include_last_offset "
       "padding_idx",
       embedding_bag},
      {"as_strided_scatter", "self src size stride storage_offset", as_strided_scatter},
  };
}

}  // namespace roundoff
