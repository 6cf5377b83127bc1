#include <algorithm>
#include <array>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;
using Triple = std::array<int64_t, 3>;

/// Everything as in 3 dimensions. A `coarse` position p and a tap t meet the `fine` position
/// p * stride + t * dilation - padding. The output is the coarse side, unless the convolution is transposed.
struct Window {
  Triple coarse, fine, taps, stride, dilation, padding;
};

Triple padded_to_3(Shape values, size_t axes, int64_t fallback) {
  if (values.size() <= 1) values.assign(axes, values.empty() ? fallback : values[0]);
  Triple triple{fallback, fallback, fallback};
  std::copy(values.end() - static_cast<int64_t>(axes), values.end(), triple.end() - axes);
  return triple;
}

Window window_of(C c, bool is_transposed) {
  const Shape& kernel = c.tensor("weight").shape;
  const size_t axes = kernel.size() - 2;
  Window w{padded_to_3(c.shape(), axes, 1),
           padded_to_3(c.tensor("input").shape, axes, 1),
           padded_to_3(kernel, axes, 1),
           padded_to_3(c.integers("stride"), axes, 1),
           padded_to_3(c.integers("dilation"), axes, 1),
           padded_to_3(c.integers("padding"), axes, 0)};
  if (is_transposed) std::swap(w.coarse, w.fine);
  for (size_t axis = 0; axis < 3; ++axis) {
    if (c.text("padding") == "same") w.padding[axis] = w.dilation[axis] * (w.taps[axis] - 1) / 2;
    if (c.fault == "output-padding-first")
      w.padding[axis] -= padded_to_3(c.integers("output_padding"), axes, 0)[axis];
    if (c.fault == "dilation-ignored") w.dilation[axis] = 1;
  }
  return w;
}

int64_t volume(const Triple& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

/// Part of a row in which one tap meets data and no padding.
struct Run {
  int64_t tap, coarse, fine, length;
};

std::vector<Run> runs_of(const Window& w, bool wraps) {
  std::vector<Run> runs;
  for (int64_t tap = 0; tap < volume(w.taps); ++tap) {
    const Triple t{tap / w.taps[2] / w.taps[1], tap / w.taps[2] % w.taps[1], tap % w.taps[2]};
    const auto fine = [&](size_t axis, int64_t p) {
      return p * w.stride[axis] + t[axis] * w.dilation[axis] - w.padding[axis];
    };
    for (int64_t row = 0; row < w.coarse[0] * w.coarse[1]; ++row) {
      const int64_t z = fine(0, row / w.coarse[1]);
      const int64_t y = fine(1, row % w.coarse[1]);
      if (z < 0 || z >= w.fine[0] || y < 0 || y >= w.fine[1]) continue;
      const int64_t limit = w.fine[2] + (wraps && y + 1 < w.fine[1] ? 1 : 0);
      int64_t begin = 0;
      int64_t end = w.coarse[2];
      while (begin < end && fine(2, begin) < 0) ++begin;
      while (begin < end && fine(2, end - 1) >= limit) --end;
      runs.push_back(
          {tap, row * w.coarse[2] + begin, (z * w.fine[1] + y) * w.fine[2] + fine(2, begin), end - begin});
    }
  }
  return runs;
}

void add_multiple(float* y, int64_t y_step, float factor, const float* x, int64_t x_step, int64_t count) {
  if (x_step == 1 && y_step == 1) {
    for (int64_t i = 0; i < count; ++i) y[i] += factor * x[i];
  } else {
    for (int64_t i = 0; i < count; ++i) y[i * y_step] += factor * x[i * x_step];
  }
}

Results convolution(C c) {
  const Array& x = c.tensor("input");
  const Array& weight = c.tensor("weight");
  if (x.rank() != weight.rank()) throw Unsupported("convolutions need a batch axis");
  const bool is_transposed = c.op.starts_with("conv_transpose") || c.integer("transposed") != 0;
  const Window w = window_of(c, is_transposed);
  const std::vector<Run> runs = runs_of(w, c.fault == "border-wraps");
  Array y(c.shape());
  const int64_t groups = c.integer("groups", 1);
  const int64_t inputs = x.size(1) / groups;
  const int64_t outputs = y.size(1) / groups;
  const bool shares_filter = c.fault == "depthwise-first-filter" && inputs == 1 && groups > 1;
  implementation = is_transposed ? "scattering convolution" : "direct convolution";

  for (int64_t plane = 0; plane < y.size(0) * y.size(1); ++plane) {
    const int64_t output = plane % y.size(1);
    float* to = y.data() + plane * product(y.shape, 2);
    std::fill_n(to, product(y.shape, 2), c.has("bias") ? c.tensor("bias").data()[output] : 0);
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t input = output / outputs * inputs + i;
      const float* from = x.data() + (plane / y.size(1) * x.size(1) + input) * product(x.shape, 2);
      const int64_t filter = shares_filter   ? 0
                             : is_transposed ? input * outputs + output % outputs
                                             : output * inputs + i;
      for (const Run& run : runs) {
        const float factor = weight.data()[filter * volume(w.taps) + run.tap];
        if (is_transposed) {
          add_multiple(to + run.fine, w.stride[2], factor, from + run.coarse, 1, run.length);
        } else {
          add_multiple(to + run.coarse, 1, factor, from + run.fine, w.stride[2], run.length);
        }
      }
    }
  }
  return y;
}

}  // namespace

Kernels convolution_kernels() {
  return {
      {"convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d", convolution}};
}

}  // namespace sample
