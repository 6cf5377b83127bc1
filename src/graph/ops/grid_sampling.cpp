// Sampling at coordinates that are data. The weights are continuous in the coordinate, and cover one more
// position on each side than they need, so that it does not matter on which side of an integer it falls.

#include <fmt/format.h>

#include "graph/operators.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

using F = Function;

enum Mode : uint8_t { kLinear, kNearest, kCubic };
enum Padding : uint8_t { kZeros, kBorder, kReflection };

Expr folded_inside(Expr at, double size, int64_t padding, bool corners) {
  if (padding == kZeros) return at;
  const double low = corners ? 0 : -0.5;
  const double span = corners ? size - 1 : size;
  if (padding == kReflection && span > 0) {
    const Expr turns = map(F::round, {(at - low) / (2 * span)});
    turns.node().noiseless = true;
    at = map(F::abs, {at - low - turns * (2 * span)}) + low;
  }
  return clamp(at, 0, size - 1);
}

Expr weight_at(Expr distance, int64_t mode) {
  if (mode == kLinear) return map(F::maximum, {1 - distance, like(distance, 0)});
  const Expr d = map(F::minimum, {distance, like(distance, 2)});
  return where(d < 1, (d * 1.25 - 2.25) * d * d + 1, ((d * -0.75 + 3.75) * d - 6) * d + 3);
}

Results sample_grid(const Arguments& a) {
  Expr image = a.tensor("input");
  const Expr grid = a.tensor("grid");
  const int64_t axes = image.rank() - 2;
  const int64_t mode = a.integer("interpolation_mode", kLinear);
  const int64_t padding = a.integer("padding_mode", kZeros);
  const bool corners = a.flag("align_corners");
  if (axes < 2 || axes > 3 || grid.rank() != image.rank() || grid.size(-1) != axes ||
      grid.size(0) != image.size(0) || std::min(mode, padding) < 0 || std::max(mode, padding) > 2) {
    throw Error(
        fmt::format("expected input [N, C, ...], grid [N, ..., axes] and modes from 0 to 2, got {} and {}",
                    to_string(image.shape()), to_string(grid.shape())));
  }
  const int64_t batch = image.size(0);
  const int64_t points = element_count(reduced_shape(grid, {0, -1}, false));
  const int64_t taps = mode == kNearest ? 1 : mode == kLinear ? 4 : 6;
  Shape each{batch, points, 1, 1, 1};  // and then an axis of taps for each of the image's
  each.resize(static_cast<size_t>(axes + 2));
  Shape batches(each.size(), 1);
  batches[0] = batch;
  Shape dims{0};
  std::vector<Expr> indices{reshape(iota(a.program(), batch), batches)};
  std::optional<Expr> weight;
  for (int64_t axis = 2; axis < image.rank(); ++axis) {
    const auto size = static_cast<double>(image.size(axis));
    const Expr unit = reshape(slice(grid, -1, axes + 1 - axis, 1), each) + 1;
    Expr at = corners ? unit * ((size - 1) / 2) : (unit * size - 1) / 2;
    if (mode != kCubic) at = folded_inside(at, size, padding, corners);
    Expr index = cast(map(mode == kNearest ? F::round : F::floor, {at}), DType::float32);
    if (mode != kNearest) {
      Shape along(each.size(), 1);
      along[static_cast<size_t>(axis)] = taps;
      index = index + reshape(iota(a.program(), taps) - (static_cast<double>(taps) / 2 - 1), along);
      index.node().noiseless = true;
      const Expr own = weight_at(map(F::abs, {cast(at - index, at.dtype())}), mode);
      weight = weight ? *weight * own : own;
      if (mode == kCubic) index = folded_inside(index, size, padding, corners);
    }
    index = cast(clamp(index, -1, size) + 1, DType::int64);
    index.node().noiseless = mode != kNearest;
    image = pad(image, axis, 1, 1, 0);
    dims.push_back(axis);
    indices.push_back(index);
  }
  Expr y = move_axis(take(image, dims, indices, 0), -1, 1);
  if (weight)
    y = reduce(reshape(y * unsqueeze(*weight, 1),
                       {batch, image.size(1), points, element_count(Shape(static_cast<size_t>(axes), taps))}),
               Fold::sum);
  Shape shape = reduced_shape(grid, {-1}, false);
  shape.insert(shape.begin() + 1, image.size(1));
  return reshape(y, shape);
}

}  // namespace

Operators grid_sampling_operators() {
  return {{"grid_sampler grid_sampler_2d grid_sampler_3d",
           "input grid interpolation_mode padding_mode align_corners", sample_grid}};
}

}  // namespace roundoff
