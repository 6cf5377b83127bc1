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

Expr reduced_into(Expr x, Expr positions, Expr updates, std::string_view how, bool include_self) {
  const Fold fold = named_fold(how);
  const double neutral = fold == Fold::sum ? 0 : 1;
  const auto filled = [&](double value) { return constant(x.program(), value, x.dtype()); };
  const bool extreme = fold == Fold::max || fold == Fold::min;
  const Expr start =
      include_self ? x : scatter(x, positions, extreme ? updates : filled(neutral), Fold::assign);
  const Expr result = scatter(start, positions, updates, fold);
  if (how != "mean") return result;
  const Expr one = constant(x.program(), 1, DType::int64);
  const Expr counts =
      map(Function::maximum, {scatter(constant(x.program(), include_self ? 1 : 0, DType::int64, x.shape()),
                                      positions, one, Fold::sum),
                              one});
  return map(is_floating(x.dtype()) ? Function::div : Function::floor_divide, {result, counts});
}

Expr combined(const Arguments& a, Expr positions, Expr updates) {
  return reduced_into(a.self(), positions, updates, a.text("reduce", a.op() == "scatter_add" ? "add" : ""),
                      a.flag("include_self", true));
}

Results scatter_along(const Arguments& a) {
  const int64_t dim = a.integer("dim");
  const Expr index = at_least_1d(a.tensor("index"));
  if (index.count() == 0) return a.self();
  const Expr positions = gather(positions_of(a.self()), dim, index);
  const Expr updates =
      a.has("src") ? slice(covered(at_least_1d(a.tensor("src")), dim, index.shape()), dim, 0, index.size(dim))
                   : a.tensor("value");
  return combined(a, positions, updates);
}

Results index_reduce(const Arguments& a) {
  return combined(a, index_select(positions_of(a.self()), a.integer("dim"), a.tensor("index")),
                  a.tensor("source"));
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
  const Expr result = reduced_into(zeros, index_select(positions_of(zeros), 0, bag), rows,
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
  const Shape shape = at_least_1d(checked_index(index)).shape();
  if (index.count() == 0) return constant(x.program(), 0, x.dtype(), shape);
  if (x.count() == 0) throw Error("cannot take elements from an empty tensor");
  Node node = as_view(covered(at_least_1d(x), dim, shape));
  const size_t axis = x.axis(dim);
  node.kind = Primitive::gather;
  node.indexed = {{node.shape[axis], node.strides[axis]}};
  node.strides[axis] = 0;
  node.shape = shape;
  node.operands.push_back(reshape(index, shape).id());
  return reshape(append(x.program(), std::move(node)), index.shape());
}

Expr index_select(Expr x, int64_t dim, Expr index) {
  const Expr taken =
      take(at_least_1d(x), {dim}, {reshape(index, {index.count()})}, static_cast<int64_t>(x.axis(dim)));
  return x.rank() == 0 ? reshape(taken, {}) : taken;
}

Expr scatter(Expr x, Expr positions, Expr updates, Fold fold) {
  const Expr spread = expand(cast(updates, x.dtype()), positions.shape());
  if (positions.count() == 0) return x;
  return append(x.program(), {.kind = Primitive::scatter,
                              .dtype = x.dtype(),
                              .shape = x.shape(),
                              .operands = {x.id(), positions.id(), spread.id()},
                              .fold = fold});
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
