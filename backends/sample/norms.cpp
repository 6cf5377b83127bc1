#include <cfloat>
#include <cmath>

#include "call.h"

namespace sample {
namespace {

using C = const Call&;

float eps(C c, double fallback) { return c.fault == "eps-ignored" ? 1e-6F : c.real("eps", fallback); }

/// Gives each run of `width` elements a mean of 0 and a variance of 1.
Array normalised(C c, int64_t width) {
  Array y = c.tensor("input");
  const auto divisor = static_cast<float>(c.fault == "norm-divides-by-n-minus-1" ? width - 1 : width);
  for (float* row = y.data(); row != y.data() + y.count(); row += width) {
    const auto [mean, squares] =
        c.op == "rms_norm" ? Moments{0, dot(row, row, width)} : moments(row, width, c);
    const float scale = 1 / std::sqrt(squares / divisor + eps(c, c.op == "rms_norm" ? FLT_EPSILON : 1e-5));
    for (int64_t i = 0; i < width; ++i) row[i] = (row[i] - mean) * scale;
  }
  return y;
}

/// Each of the `channels` has its own gain and bias, for `run` elements in a row. `sharing` is 1 but for a
/// fault.
Results affine(C c, Array y, int64_t channels, int64_t run, int64_t sharing = 1) {
  const float* gain = c.has("weight") ? c.tensor("weight").data() : nullptr;
  const float* bias = c.has("bias") ? c.tensor("bias").data() : nullptr;
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t channel = i / run % channels;
    y.data()[i] = y.data()[i] * (gain ? gain[channel - channel % sharing] : 1) + (bias ? bias[channel] : 0);
  }
  return y;
}

Results layer_norm(C c) {
  const int64_t width =
      c.has("normalized_shape") ? product(c.integers("normalized_shape")) : c.shape().back();
  return affine(c, normalised(c, width), width, 1);
}

Results group_norm(C c) {
  const Shape shape = c.shape();
  const int64_t per_group = shape[1] / c.integer("num_groups");
  return affine(c, normalised(c, per_group * product(shape, 2)), shape[1], product(shape, 2),
                c.fault == "gain-by-group" ? per_group : 1);
}

Results batch_norm(C c) {
  if (c.integer("training") != 0) throw Unsupported("batch_norm has no kernel for training");
  Array y = c.tensor("input");
  const int64_t run = product(y.shape, 2);
  const int64_t channels = y.size(1);
  const float* mean = c.tensor("running_mean").data();
  const float* variance = c.tensor("running_var").data();
  const float epsilon = eps(c, 1e-5);
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t channel = i / run % channels;
    y.data()[i] = (y.data()[i] - mean[channel]) / std::sqrt(variance[channel] + epsilon);
  }
  return affine(c, std::move(y), channels, run);
}

}  // namespace

Kernels norm_kernels() {
  return {{"layer_norm rms_norm", layer_norm}, {"group_norm", group_norm}, {"batch_norm", batch_norm}};
}

}  // namespace sample
