#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "graph/operators.h"
#include "graph/taps.h"
#include "roundoff/error.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

/// The windows of a pooling operator over the last axes of its input.
class Pool {
 public:
  explicit Pool(const Arguments& a) : input_(a.self()), axes_(spatial_axes(a, input_)) {
    if (a.op().find("adaptive") != std::string_view::npos) {
      const bool backward = a.has("grad_output");
      const Shape sizes =
          backward ? last_sizes(a.tensor("grad_output"), axes_) : a.per_axis("output_size", axes_);
      for (size_t i = 0; i < sizes.size(); ++i) add_adaptive(size(i), sizes[i]);
      return;
    }
    kernel_ = a.per_axis("kernel_size", axes_);
    stride_ = a.integers("stride").empty() ? kernel_ : a.per_axis("stride", axes_);
    padding_ = a.per_axis("padding", axes_, 0);
    dilation_ = a.per_axis("dilation", axes_, 1);
    for (size_t i = 0; i < kernel_.size(); ++i) add_regular(a, i);
  }

  int64_t axes() const { return axes_; }
  int64_t size(size_t axis) const { return input_.size(static_cast<int64_t>(axis) - axes_); }
  const std::vector<Taps>& taps() const { return taps_; }

  /// [..., outputs..., taps], with `fill` for the padding.
  Expr windowed(double fill) const {
    if (kernel_.empty()) return tapped(input_, taps_, fill);
    Expr x = input_;
    Shape tap_dims;
    for (size_t i = 0; i < kernel_.size(); ++i) {
      const int64_t covered = (std::ssize(taps_[i]) - 1) * stride_[i] + reach(i) + 1;
      x = pad(x, dim(i), padding_[i], covered - padding_[i] - size(i), fill);
    }
    for (size_t i = 0; i < kernel_.size(); ++i) {
      x = windows(x, dim(i), kernel_[i], stride_[i], dilation_[i]);
      tap_dims.push_back(x.rank() - 1);
    }
    return merge_last(x, tap_dims);
  }

  /// Divides each output by the count of its window.
  Expr averaged(const Arguments& a, Expr sums) const {
    if (a.has("divisor_override")) return times_exactly(sums, 1 / a.number("divisor_override"));
    std::vector<double> shares{1};
    for (const Shape& counts : counts_) {
      std::vector<double> wider;
      for (const double share : shares) {
        for (const int64_t count : counts) wider.push_back(share / static_cast<double>(count));
      }
      shares = std::move(wider);
    }
    if (std::ranges::count(shares, shares.empty() ? 0 : shares[0]) == std::ssize(shares))
      return times_exactly(sums, shares.empty() ? 1 : shares[0]);
    for (double& share : shares) {
      if (a.program().rounds_counts && share >= format(sums.dtype()).min_normal())
        share = round_to(sums.dtype(), share);
    }
    const Expr factors =
        table(a.program(), shares, promote(sums.dtype(), DType::float32), last_sizes(sums, axes_));
    return map(Function::mul, {sums, factors}, sums.dtype());
  }

 private:
  int64_t dim(size_t axis) const { return input_.rank() - axes_ + static_cast<int64_t>(axis); }
  int64_t reach(size_t axis) const { return dilation_[axis] * (kernel_[axis] - 1); }

  void add_adaptive(int64_t inputs, int64_t outputs) {
    Taps& taps = taps_.emplace_back(reserved_taps(outputs, 2 + inputs / std::max<int64_t>(outputs, 1)));
    Shape& counts = counts_.emplace_back();
    for (int64_t i = 0; i < outputs; ++i) {
      auto& list = taps[static_cast<size_t>(i)];
      for (int64_t at = i * inputs / outputs; at < ceil_div((i + 1) * inputs, outputs); ++at)
        list.push_back({at});
      counts.push_back(std::ssize(list));
    }
  }

  void add_regular(const Arguments& a, size_t axis) {
    const int64_t stride = stride_[axis];
    const int64_t padding = padding_[axis];
    const int64_t slack = size(axis) + 2 * padding - reach(axis) - 1 + (a.flag("ceil_mode") ? stride - 1 : 0);
    if (stride == 0 || kernel_[axis] == 0 || dilation_[axis] == 0 || slack < 0) {
      throw Error(fmt::format("windows of {} with strides {} leave no output of an input of {}",
                              to_string(kernel_), to_string(stride_), to_string(input_.shape())));
    }
    // With ceil_mode, no window starts in the padding at the end.
    const int64_t outputs =
        slack / stride + (a.flag("ceil_mode") && slack / stride * stride >= size(axis) + padding ? 0 : 1);
    Taps& taps = taps_.emplace_back(reserved_taps(outputs, kernel_[axis]));
    Shape& counts = counts_.emplace_back();
    for (int64_t i = 0; i < outputs; ++i) {
      auto& list = taps[static_cast<size_t>(i)];
      const int64_t start = i * stride - padding;
      for (int64_t at = start; at <= start + reach(axis); at += dilation_[axis]) {
        if (at >= 0 && at < size(axis)) list.push_back({at});
      }
      counts.push_back(a.flag("count_include_pad", true)
                           ? std::min(kernel_[axis], size(axis) + padding - start)
                           : std::ssize(list));
    }
  }

  Expr input_;
  int64_t axes_;
  Shape kernel_;  // empty if the windows adapt
  Shape stride_;
  Shape padding_;
  Shape dilation_;
  std::vector<Taps> taps_;
  std::vector<Shape> counts_;
};

Expr folded(Expr windows, Fold fold) {
  return reshape(reduce(windows, fold), reduced_shape(windows, {-1}, false));
}

Results average(const Arguments& a) {
  const Pool pool(a);
  return pool.averaged(a, folded(floating(pool.windowed(0)), Fold::sum));
}

Results average_backward(const Arguments& a) {
  const Pool pool(a);
  std::vector<Taps> back;
  Shape shape = a.self().shape();
  for (size_t i = 0; i < pool.taps().size(); ++i) {
    back.push_back(transposed(pool.taps()[i], pool.size(i)));
    shape[shape.size() - pool.taps().size() + i] = std::ssize(pool.taps()[i]);
  }
  return folded(tapped(pool.averaged(a, expand(a.tensor("grad_output"), shape)), back, 0), Fold::sum);
}

Results largest(const Arguments& a) {
  const Pool pool(a);
  const Expr x = a.self();
  const double lowest =
      is_floating(x.dtype()) ? -std::numeric_limits<double>::infinity() : format(x.dtype()).lowest;
  Results results = folded(pool.windowed(lowest), Fold::max);
  if (a.op().starts_with("max") && !a.op().ends_with("indices")) return results;
  const Expr windows = tapped(x, pool.taps(), std::nullopt);
  const Expr pick = select_first(windows, 1, Fold::max, true);
  const Shape plane = last_sizes(x, pool.axes());
  const Expr places =
      tapped(reshape(iota(a.program(), element_count(plane)), plane), pool.taps(), std::nullopt);
  Shape spread = pick.shape();
  spread.back() = places.size(-1);
  Expr place = gather(expand(places, spread), -1, pick);
  if (is_floating(x.dtype())) {
    // ATen's pools take the first of equal values, but the last NaN.
    const Expr last_nan =
        reduce(where(map(Function::isnan, {windows}, DType::boolean), places, like(places, -1)), Fold::max);
    place = where(map(Function::lt, {last_nan, like(last_nan, 0)}, DType::boolean), place, last_nan);
  }
  results.push_back(reshape(place, results[0].shape()));
  return results;
}

Results largest_backward(const Arguments& a) {
  const Expr x = a.self();
  const int64_t axes = spatial_axes(a, x);
  const Shape planes{element_count(Shape(x.shape().begin(), x.shape().end() - axes)), -1};
  const Expr zeros = constant(a.program(), 0, x.dtype(), {planes[0], element_count(last_sizes(x, axes))});
  const Expr places = take(iota(a.program(), zeros.size(1)), {0}, {reshape(a.tensor("indices"), planes)}, 0);
  return reshape(scatter_rows(zeros, places, reshape(a.tensor("grad_output"), planes), Fold::sum), x.shape());
}

}  // namespace

int64_t spatial_axes(const Arguments& a, Expr x) {
  const int64_t axes = a.op()[a.op().find_first_of("123")] - '0';
  if (x.rank() != axes + 1 && x.rank() != axes + 2) {
    throw Error(fmt::format("expected an input with {} or {} axes, got {}", axes + 1, axes + 2,
                            to_string(x.shape())));
  }
  return axes;
}

Shape last_sizes(Expr x, int64_t count) {
  return {x.shape().begin() + static_cast<int64_t>(x.axis(-count)), x.shape().end()};
}

Operators pooling_operators() {
  return {
      {"avg_pool1d avg_pool2d avg_pool3d",
       "self kernel_size stride padding ceil_mode count_include_pad divisor_override", average},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d",
       "self output_size", average},
      {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
       "max_pool3d_with_indices",
       "self kernel_size stride padding dilation ceil_mode", largest},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", "self output_size", largest},
      {"avg_pool2d_backward avg_pool3d_backward",
       "grad_output self kernel_size stride padding ceil_mode count_include_pad divisor_override",
       average_backward},
      {"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward", "grad_output self", average_backward},
      {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward",
       "grad_output self kernel_size stride padding dilation ceil_mode indices", largest_backward},
      {"adaptive_max_pool2d_backward adaptive_max_pool3d_backward", "grad_output self indices",
       largest_backward},
  };
}

}  // namespace roundoff
