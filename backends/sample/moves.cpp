// Views, copies and indexing.

#include <algorithm>
#include <numeric>
#include <utility>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;

/// An array as [outer, size, inner] around one axis.
struct Around {
  Around(const Array& x, int64_t dim)
      : outer(product(x.shape, 0, x.axis(dim))),
        size(x.size(dim)),
        inner(product(x.shape, x.axis(dim) + 1)) {}

  int64_t outer, size, inner;
};

Array part(const Array& x, int64_t dim, int64_t start, int64_t length, int64_t step = 1) {
  const auto [outer, size, inner] = Around(x, dim);
  return strided(x, {outer, length, inner}, {size * inner, step * inner, 1}, start * inner);
}

Results transpose(C c) {
  const Array& x = c.tensor();
  Shape dims(x.shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  if (x.rank() > 1) std::swap(dims[x.axis(c.integer("dim0", 0))], dims[x.axis(c.integer("dim1", 1))]);
  return permuted(x, dims);
}

Results slice(C c) {
  const Array& x = c.tensor();
  const int64_t dim = c.integer("dim");
  const int64_t start = c.integer(c.op == "select" ? "index" : "start");
  const int64_t length = c.op == "select" ? 1 : c.shape()[x.axis(dim)];
  return part(x, dim, std::max<int64_t>(start < 0 ? start + x.size(dim) : start, 0), length,
              c.integer("step", 1));
}

Results split(C c) {
  const int64_t dim = c.integer("dim");
  Results parts;
  for (int64_t i = 0, start = 0; i < c.result_count(); ++i) {
    const int64_t length = c.op == "unbind" ? 1 : c.shape(i)[c.tensor().axis(dim)];
    parts.push_back(part(c.tensor(), dim, start, length));
    start += length;
  }
  return parts;
}

Results join(C c) {
  Array y(c.shape());
  const int64_t outer = Around(y, c.integer("dim")).outer;
  float* to = y.data();
  for (int64_t row = 0; row < outer; ++row) {
    for (int64_t i = 0; i < c.count("tensors"); ++i) {
      const Array& x = c.tensor("tensors", i);
      to = std::copy_n(x.data() + row * (x.count() / outer), x.count() / outer, to);
    }
  }
  return y;
}

Results flip(C c) {
  Array y = c.tensor();
  for (const int64_t dim : c.integers("dims"))
    y.values = part(y, dim, y.size(dim) - 1, y.size(dim), -1).values;
  return y;
}

Results triangle(C c) {
  Array y = c.tensor();
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t above = i % y.size(-1) - i / y.size(-1) % y.size(-2) - c.integer("diagonal");
    if (c.op == "tril" ? above > 0 : above < 0) y.data()[i] = 0;
  }
  return y;
}

Results index_select(C c) {
  const bool is_embedding = c.op == "embedding";
  const Array& x = c.tensor(is_embedding ? "weight" : "self");
  const auto [outer, size, inner] = Around(x, c.integer("dim"));
  const int64_t kept_bits = c.fault == "index-in-one-byte" ? 0xFF : -1;
  Array y(c.shape());
  float* to = y.data();
  for (int64_t row = 0; row < outer; ++row) {
    for (const float index : c.tensor(is_embedding ? "indices" : "index").values)
      to =
          std::copy_n(x.data() + (row * size + (static_cast<int64_t>(index) & kept_bits)) * inner, inner, to);
  }
  return y;
}

/// For each element of `index`, the place in `self` that it names.
Shape indexed_places(C c) {
  const Array& index = c.tensor("index");
  if (index.rank() == 0) throw Unsupported("the index needs an axis");
  Shape strides = dense_strides(c.tensor().shape);
  const int64_t step = std::exchange(strides[index.axis(c.integer("dim"))], 0);
  Shape places;
  for_each_offset(index.shape, strides, [&](int64_t i, int64_t at) {
    places.push_back(at + step * static_cast<int64_t>(index.data()[i]));
  });
  return places;
}

Results gather(C c) {
  Array y(c.shape());
  std::ranges::transform(indexed_places(c), y.data(), [x = c.tensor().data()](int64_t at) { return x[at]; });
  return y;
}

Results scatter_add(C c) {
  Array y = c.tensor();
  const Array updates =
      strided(c.tensor("src"), c.tensor("index").shape, dense_strides(c.tensor("src").shape));
  const float* read = c.fault == "duplicates-lost" ? c.tensor().data() : y.data();
  const float* update = updates.data();
  for (const int64_t at : indexed_places(c)) y.data()[at] = read[at] + *update++;
  return y;
}

}  // namespace

Kernels move_kernels() {
  return {
      {"view _unsafe_view reshape squeeze unsqueeze alias clone contiguous detach to _to_copy type_as",
       [](C c) -> Results { return c.tensor(); }},
      {"expand", [](C c) -> Results { return c.spread("self", c.shape()); }},
      {"permute", [](C c) -> Results { return permuted(c.tensor(), c.integers("dims")); }},
      {"transpose t", transpose},
      {"slice select", slice},
      {"split split_with_sizes unbind", split},
      {"cat stack", join},
      {"flip", flip},
      {"tril triu", triangle},
      {"embedding index_select", index_select},
      {"gather", gather},
      {"scatter_add", scatter_add},
  };
}

}  // namespace sample
