// Lavin and Gray's minimal filtering: Y = A'((G g G') * (B' d B))A, at the points 0, 1, -1, 2, -2 and
// infinity.

#include "graph/winograd.h"

#include "graph/operators.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

struct Transforms {
  std::vector<double> data;     // B', [size + 2, size + 2]
  std::vector<double> filter;   // G, [size + 2, 3]
  std::vector<double> product;  // A', [size, size + 2]
};

Transforms transforms_for(int64_t size) {
  // clang-format off
  if (size == 2) {
    return {{1, 0, -1, 0,  0, 1, 1, 0,  0, -1, 1, 0,  0, 1, 0, -1},
            {1, 0, 0,  0.5, 0.5, 0.5,  0.5, -0.5, 0.5,  0, 0, 1},
            {1, 1, 1, 0,  0, 1, -1, -1}};
  }
  constexpr double s = 1.0 / 6;
  return {{4, 0, -5, 0, 1, 0,  0, -4, -4, 1, 1, 0,  0, 4, -4, -1, 1, 0,
           0, -2, -1, 2, 1, 0,  0, 2, -1, -2, 1, 0,  0, 4, 0, -5, 0, 1},
          {0.25, 0, 0,  -s, -s, -s,  -s, s, -s,  s / 4, s / 2, s,  s / 4, -s / 2, s,  0, 0, 1},
          {1, 1, 1, 1, 1, 0,  0, 1, -1, 2, -2, 0,  0, 1, 1, 4, 4, 0,  0, 1, -1, 8, -8, 1}};
  // clang-format on
}

/// M x M', over the last two axes.
Expr both_sides(const std::vector<double>& matrix, Expr x) {
  const Expr right =
      transpose(table(x.program(), matrix, x.dtype(), {std::ssize(matrix) / x.size(-1), x.size(-1)}), 0, 1);
  return transpose(contract(transpose(contract(x, right), -1, -2), right), -1, -2);
}

}  // namespace

Expr winograd(Expr images, Expr filters, const Window& window, int64_t size) {
  const Transforms transforms = transforms_for(size);
  const int64_t span = size + 2;
  const Shape tiles{ceil_div(window.output[0], size), ceil_div(window.output[1], size)};
  const int64_t batch = images.size(0);
  const int64_t groups = images.size(1);
  const int64_t channels = images.size(2);
  const int64_t outputs = filters.size(1);
  Expr patches = images;
  for (const int64_t axis : {0, 1}) {
    const int64_t before = window.padding[static_cast<size_t>(axis)];
    patches = pad(patches, 3 + axis, before,
                  tiles[static_cast<size_t>(axis)] * size + 2 - before - images.size(3 + axis), 0);
  }
  patches = windows(windows(patches, 3, span, size, 1), 4, span, size, 1);

  const Expr data = reshape(both_sides(transforms.data, patches), {batch, groups, channels, -1, span * span});
  const Expr weights =
      reshape(both_sides(transforms.filter, filters), {groups, outputs, channels, span * span});
  const Expr products = contract(move_axis(weights, -1, 1), move_axis(data, -1, 2));
  Expr y = both_sides(transforms.product, reshape(move_axis(products, 2, -1),
                                                  {batch, groups, outputs, tiles[0], tiles[1], span, span}));
  y = reshape(transpose(y, 4, 5), {batch, groups, outputs, tiles[0] * size, tiles[1] * size});
  return reshape(slice(slice(y, 3, 0, window.output[0]), 4, 0, window.output[1]),
                 {batch, groups, outputs, -1});
}

}  // namespace roundoff
