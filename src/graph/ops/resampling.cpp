// Interpolation and padding, axis by axis, and their backward passes.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/operators.h"
#include "graph/taps.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

bool named(const Arguments& a, std::string_view part) { return a.op().find(part) != std::string_view::npos; }

/// Keys' cubic convolution.
double cubic(double distance, double a) {
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/// How one axis is resampled.
class Resampling {
 public:
  /// `factor` is the scale factor that the user gave, or 0.
  Resampling(const Arguments& a, int64_t inputs, int64_t outputs, double factor)
      : inputs_(inputs),
        outputs_(outputs),
        corners_(a.flag("align_corners")),
        cubic_(named(a, "cubic")),
        smooths_(named(a, "_aa")) {
    if (inputs < 1 || outputs < 1) throw Error("expected input and output sizes of 1 or more");
    const auto in = static_cast<double>(inputs);
    const auto out = static_cast<double>(outputs);
    step_ = corners_     ? (in - 1) / std::max(out - 1, 1.0) * (outputs > 1 ? 1 : 0)
            : factor > 0 ? 1 / factor
                         : in / out;
    if (inputs == outputs && !cubic_ && !named(a, "nearest"))
      step_ = 1;  // PyTorch copies, whatever the factor
  }

  /// In float32, as PyTorch defines it.
  Taps nearest(bool exact) const {
    Taps taps = reserved_taps(outputs_, 1);
    for (int64_t i = 0; i < outputs_; ++i) {
      const float at = (static_cast<float>(i) + (exact ? 0.5F : 0.0F)) * static_cast<float>(step_);
      taps[static_cast<size_t>(i)] = {{std::min(static_cast<int64_t>(at), inputs_ - 1)}};
    }
    return taps;
  }

  /// With every coordinate moved by `shift`.
  Taps taps(double shift = 0) const {
    const double width = smooths_ ? std::max(step_, 1.0) : 1;
    const double radius = (cubic_ ? 2 : 1) * width;
    Taps all = reserved_taps(outputs_, static_cast<int64_t>(std::min(2 * radius + 1, 0x1p40)));
    for (int64_t i = 0; i < outputs_; ++i) {
      auto& list = all[static_cast<size_t>(i)];
      const double centre = coordinate(i) + shift;
      double total = 0;
      for (auto at = static_cast<int64_t>(std::floor(centre - radius)) + 1;
           static_cast<double>(at) < centre + radius; ++at) {
        const double distance = std::abs(static_cast<double>(at) - centre) / width;
        if (smooths_ && (at < 0 || at >= inputs_)) continue;
        list.push_back({std::clamp<int64_t>(at, 0, inputs_ - 1),
                        cubic_ ? cubic(distance, smooths_ ? -0.5 : -0.75) : 1 - distance});
        total += list.back().weight;
      }
      for (Tap& tap : list) tap.weight /= smooths_ ? total : 1;
    }
    return all;
  }

  /// The derivative of the result by the coordinate, on one side: they differ where it meets an input
  /// position.
  Taps slopes(double side) const {
    constexpr double kNudge = 0x1p-8;  // beyond a coordinate's error on axes of up to 2^13
    const Taps moved = taps(side * kNudge);
    const Taps still = taps();
    Taps all(moved.size());
    for (size_t i = 0; i < all.size(); ++i) {
      // One tap for each position: at a border, large weights that cancel would bring their roundings in.
      const auto add = [&list = all[i]](const std::vector<Tap>& more, double factor) {
        for (const Tap tap : more) {
          const auto same = std::ranges::find(list, tap.position, &Tap::position);
          (same == list.end() ? list.emplace_back(Tap{tap.position, 0}) : *same).weight +=
              factor * tap.weight;
        }
      };
      add(moved[i], 1 / kNudge);
      add(still[i], -1 / kNudge);
    }
    return all;
  }

  /// Those of both sides, or one with the variance of both if they are alike.
  std::vector<Taps> distinct_slopes() const {
    const Taps before = slopes(-1);
    Taps after = slopes(1);
    const auto is_opposite = [](Tap a, Tap b) {
      return a.position == b.position && std::abs(a.weight + b.weight) < 1e-6;
    };
    if (!std::ranges::equal(before, after, [&](const auto& a, const auto& b) {
          return std::ranges::equal(a, b, is_opposite);
        }))
      return {before, after};
    for (auto& list : after) {
      for (Tap& tap : list) tap.weight *= std::numbers::sqrt2;
    }
    return {after};
  }

  /// Zero, with the error of each coordinate.
  Expr coordinate_errors(Program& program, DType dtype) const {
    // The step, its product with the index and the half that is taken off are each rounded in float32, the
    // first alike for all. The fraction, and its product with a difference, are rounded in the tensor's
    // dtype.
    constexpr double kRoundings = 2;  // in standard deviations
    const bool exact = step_ * 256 == std::floor(step_ * 256);
    std::vector<double> wholes;
    std::vector<double> fractions;
    for (int64_t i = 0; i < outputs_; ++i) {
      wholes.push_back(exact ? 0 : kRoundings * (coordinate(i) + 0.5));
      fractions.push_back(kRoundings * (coordinate(i) - std::floor(coordinate(i))));
    }
    return with_error(rounding_errors(program, fractions, dtype),
                      rounding_errors(program, wholes, promote(dtype, DType::float32)));
  }

  /// Horner's steps for a cubic's outer weights round near 3 and 6, and are then multiplied by up to 4 and 2.
  std::optional<Expr> weight_error(Program& program, DType dtype) const {
    if (!cubic_) return std::nullopt;
    return reshape(rounding_errors(program, {24}, promote(dtype, DType::float32)), {});
  }

 private:
  double coordinate(int64_t i) const {
    const auto index = static_cast<double>(i);
    return corners_ && !smooths_ ? index * step_ : (index + 0.5) * step_ - 0.5;
  }

  int64_t inputs_;
  int64_t outputs_;
  bool corners_;
  bool cubic_;
  bool smooths_;
  double step_;
};

Expr resampled(const Arguments& a, Expr x, int64_t dim, const Resampling& axis,
               std::optional<int64_t> back_to) {
  const auto apply = [&](Expr from, const Taps& taps, std::optional<Expr> weight_error = {}) {
    return weighted(from, dim, back_to ? transposed(taps, *back_to) : taps, weight_error);
  };
  if (named(a, "nearest")) return apply(x, axis.nearest(named(a, "exact")));
  if (!is_floating(x.dtype())) throw Unsupported("only floating tensors can be interpolated");
  Expr y = apply(x, axis.taps(), axis.weight_error(a.program(), x.dtype()));
  Shape along(static_cast<size_t>(-dim), 1);
  along[0] = -1;
  const Expr errors = reshape(axis.coordinate_errors(a.program(), x.dtype()), along);
  // An error that is zero must not bring NaN from a neighbour that the result does not use.
  const Expr finite =
      where(map(Function::lt, {map(Function::abs, {x}), like(x, INFINITY)}, DType::boolean), x, like(x, 0));
  for (const Taps& slopes : axis.distinct_slopes()) {
    y = with_error(y, back_to ? roughly_weighted(finite * errors, dim, transposed(slopes, *back_to))
                              : roughly_weighted(finite, dim, slopes) * errors);
  }
  return y;
}

Results interpolate(const Arguments& a) {
  const bool backward = a.has("grad_output");
  Expr x = a.tensor(backward ? "grad_output" : a.has("input") ? "input" : "self");
  const int64_t axes = spatial_axes(a, x);
  std::vector<double> factors = a.numbers("scale_factors");
  if (factors.empty()) {
    factors = {a.number("scales_d", 0), a.number("scales_h", 0), a.number("scales_w", a.number("scales", 0))};
    factors.erase(factors.begin(), factors.end() - axes);
  }
  const Shape inputs = backward ? a.integers("input_size") : x.shape();
  if (std::ssize(factors) != axes || std::ssize(inputs) != x.rank())
    throw Error("expected a scale factor and an input size for each axis");
  for (int64_t dim = -1; dim >= -axes; --dim) {
    const int64_t in = inputs.end()[dim];
    const double factor = factors.end()[dim];
    if (factor != 0 && !(factor >= 0x1p-30 && factor <= 0x1p30))
      throw Error(fmt::format("expected a scale factor from 2^-30 to 2^30, got {}", factor));
    const int64_t out = a.has("output_size")
                            ? a.per_axis("output_size", axes).end()[dim]
                            : static_cast<int64_t>(std::clamp(static_cast<double>(in) * factor, 0.0, 0x1p40));
    if (backward && x.size(dim) != out) throw Error("the gradient does not have the output's size");
    x = resampled(a, x, dim, Resampling(a, in, out, factor), backward ? std::optional(in) : std::nullopt);
  }
  return x;
}

Results pad_with_own(const Arguments& a) {
  const Expr self = a.self();
  const int64_t axes = spatial_axes(a, self);
  const Shape amounts = a.integers("padding");
  if (std::ssize(amounts) != 2 * axes) throw Error(fmt::format("expected {} amounts of padding", 2 * axes));
  const bool backward = a.has("grad_output");
  std::vector<Taps> all;
  for (int64_t dim = -axes; dim < 0; ++dim) {
    const int64_t last = self.size(dim) - 1;
    const int64_t before = amounts[static_cast<size_t>(-2 * dim - 2)];
    const int64_t after = amounts[static_cast<size_t>(-2 * dim - 1)];
    const int64_t limit = named(a, "reflection") ? last : INT32_MAX;
    if (last < 0 || std::max(before, after) > limit || std::min(before, after) < -INT32_MAX) {
      throw Error(fmt::format("cannot pad a size of {} by {} and {}", last + 1, before, after));
    }
    Taps taps = reserved_taps(last + 1 + before + after, 1);
    for (int64_t i = 0; i < std::ssize(taps); ++i) {
      const int64_t at = i - before;
      taps[static_cast<size_t>(i)] = {
          {named(a, "reflection") ? last - std::abs(last - std::abs(at)) : std::clamp<int64_t>(at, 0, last)}};
    }
    all.push_back(backward ? transposed(taps, last + 1) : taps);
  }
  const Expr terms = tapped(backward ? a.tensor("grad_output") : self, all, 0);
  return reshape(backward ? reduce(terms, Fold::sum) : terms, reduced_shape(terms, {-1}, false));
}

}  // namespace

Operators resampling_operators() {
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d",
       "input output_size scale_factors self scales scales_d scales_h scales_w", interpolate},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d "
       "_upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       "input output_size align_corners scale_factors self scales scales_d scales_h scales_w", interpolate},
      {"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
       "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
       "_upsample_nearest_exact3d_backward upsample_linear1d_backward upsample_bilinear2d_backward "
       "upsample_trilinear3d_backward upsample_bicubic2d_backward _upsample_bilinear2d_aa_backward "
       "_upsample_bicubic2d_aa_backward",
       "grad_output output_size input_size align_corners scales scales_d scales_h scales_w", interpolate},
      {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
       "replication_pad3d",
       "self padding", pad_with_own},
      {"reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
       "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
       "grad_output self padding", pad_with_own},
  };
}

}  // namespace roundoff
