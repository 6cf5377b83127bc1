#include <algorithm>
#include <cmath>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;

/// One axis of the windows. A pool in 1 dimension has a first axis of size 1.
struct Axis {
  Axis(C c, int64_t dim, bool exists) {
    if (!exists) return;
    const auto option = [&](std::string_view name, int64_t fallback) {
      const Shape values = c.integers(name);
      return values.empty() ? fallback : values.size() == 1 ? values[0] : values.end()[dim];
    };
    inputs = c.tensor().size(dim);
    outputs = c.shape().end()[dim];
    taps = option("kernel_size", 1);
    stride = option("stride", taps);
    padding = option("padding", 0);
    dilation = option("dilation", 1);
  }

  int64_t inputs = 1, outputs = 1, taps = 1, stride = 1, padding = 0, dilation = 1;

  int64_t position(int64_t output, int64_t tap) const { return output * stride + tap * dilation - padding; }
  /// With ceil_mode, the last window may reach past the padding.
  int64_t padded_taps(int64_t output) const { return std::min(taps, inputs + padding - position(output, 0)); }
};

Results pool(C c) {
  if (c.has("divisor_override")) throw Unsupported("average pooling has no divisor_override");
  const Axis down(c, -2, c.op.ends_with("2d"));
  const Axis across(c, -1, true);
  const bool takes_largest = c.op.starts_with("max");
  const bool counts_padding = c.integer("count_include_pad", 1) != 0 || c.fault == "padding-always-counted";
  Array y(c.shape());
  for (int64_t i = 0; i < y.count(); ++i) {
    const float* plane = c.tensor().data() + i / across.outputs / down.outputs * down.inputs * across.inputs;
    const int64_t row = i / across.outputs % down.outputs;
    float result = takes_largest ? -INFINITY : 0;
    int64_t count = 0;
    for (int64_t tap = 0; tap < down.taps * across.taps; ++tap) {
      const int64_t h = down.position(row, tap / across.taps);
      const int64_t w = across.position(i % across.outputs, tap % across.taps);
      if (h < 0 || h >= down.inputs || w < 0 || w >= across.inputs) continue;
      const float x = plane[h * across.inputs + w];
      result = !takes_largest ? result + x : x > result || std::isnan(x) ? x : result;
      ++count;
    }
    if (counts_padding) count = down.padded_taps(row) * across.padded_taps(i % across.outputs);
    y.data()[i] = takes_largest ? result : result / static_cast<float>(count);
  }
  return y;
}

}  // namespace

Kernels pooling_kernels() { return {{"avg_pool1d avg_pool2d max_pool1d max_pool2d", pool}}; }

}  // namespace sample
