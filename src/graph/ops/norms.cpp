#include <fmt/format.h>

#include <algorithm>

#include "graph/operators.h"
#include "roundoff/error.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

struct Normalised {
  Expr value;
  Expr mean;
  Expr scale;
};

Expr inverse_deviation(Expr variance, double eps) {
  variance.node().parameter = eps;
  return map(Function::rsqrt, {variance + eps});
}

/// Along the last axis.
Normalised normalise(const Arguments& a, Expr x) {
  const Expr average = running_mean(x);
  const Expr scale = inverse_deviation(variance(x, average, 0, a.precision()), a.number("eps", 1e-5));
  return {(x - average) * scale, average, scale};
}

/// A parameter in the input's dtype or a wider one, reshaped to `shape`.
std::optional<Expr> parameter(const Arguments& a, std::string_view name, const Shape& shape) {
  const auto given = a.optional_tensor(name);
  if (given && given->count() != element_count(shape)) {
    throw Error(fmt::format("expected {} elements in '{}', got shape {}", element_count(shape), name,
                            to_string(given->shape())));
  }
  return given ? std::optional(reshape(*given, shape)) : std::nullopt;
}

Expr affine(const Arguments& a, Expr x, const Shape& parameter_shape) {
  Expr y = x;
  if (const auto weight = parameter(a, "weight", parameter_shape)) y = y * *weight;
  if (const auto bias = parameter(a, "bias", parameter_shape)) y = y + *bias;
  return cast(y, a.tensor("input").dtype());
}

Shape normalised_dims(const Arguments& a) {
  const Shape shape = a.tensor("input").shape();
  const Shape last =
      a.has("normalized_shape") || shape.empty() ? a.integers("normalized_shape") : Shape{shape.back()};
  if (last.empty() || last.size() > shape.size() || !std::equal(last.rbegin(), last.rend(), shape.rbegin())) {
    throw Error(
        fmt::format("expected an input whose shape ends in {}, got {}", to_string(last), to_string(shape)));
  }
  Shape dims;
  for (int64_t dim = -std::ssize(last); dim < 0; ++dim) dims.push_back(dim);
  return dims;
}

Results layer_norm(const Arguments& a) {
  const Expr x = floating(a.tensor("input"));
  const Shape dims = normalised_dims(a);
  const Normalised n = normalise(a, merge_last(x, dims));
  const Expr y = reshape(affine(a, n.value, {n.value.size(-1)}), x.shape());
  if (a.op() == "layer_norm") return y;
  const Shape kept = reduced_shape(x, dims, true);
  return {y, reshape(n.mean, kept), reshape(n.scale, kept)};
}

Results rms_norm(const Arguments& a) {
  const Expr x = merge_last(floating(a.tensor("input")), normalised_dims(a));
  const Expr mean_square = mean(x * x);
  mean_square.node().role = Role::variance;
  const double eps = a.number("eps", ulp(promote(x.dtype(), DType::float32), 1));
  return reshape(affine(a, x * inverse_deviation(mean_square, eps), {x.size(-1)}), a.tensor("input").shape());
}

/// The input as [batch, channels, positions].
Expr channelled(const Arguments& a) {
  const Expr x = floating(a.tensor("input"));
  if (x.rank() < 2) throw Error(fmt::format("expected an input [N, C, ...], got {}", to_string(x.shape())));
  return reshape(x, {x.size(0), x.size(1), element_count(reduced_shape(x, {0, 1}, false))});
}

Results group_norm(const Arguments& a) {
  const Expr x = channelled(a);
  const int64_t groups = a.integer(a.op() == "group_norm" ? "num_groups" : "group");
  if (groups < 1 || x.size(1) % groups != 0) {
    throw Error(fmt::format("cannot divide {} channels into {} groups", x.size(1), groups));
  }
  const Normalised n = normalise(a, reshape(x, {x.size(0), groups, x.size(1) / groups * x.size(2)}));
  const Expr y = reshape(affine(a, reshape(n.value, x.shape()), {x.size(1), 1}), a.tensor("input").shape());
  if (a.op() == "group_norm") return y;
  return {y, reshape(n.mean, {x.size(0), groups}), reshape(n.scale, {x.size(0), groups})};
}

Results batch_norm(const Arguments& a) {
  if (a.op() == "batch_norm" && a.tensor("input").count() == 0) return a.tensor("input");
  const Expr x = channelled(a);
  const Shape per_channel{x.size(1), 1};
  const bool training = a.flag("training");
  const auto result = [&](Expr y, Expr average, Expr scale) -> Results {
    y = reshape(cast(y, x.dtype()), a.tensor("input").shape());
    if (a.op() == "batch_norm") return y;
    const auto saved = [&](Expr statistic) {
      return slice(reshape(statistic, {x.size(1)}), 0, 0, training ? x.size(1) : 0);
    };
    return {y, saved(average), saved(scale)};
  };
  if (training) {
    const Normalised n = normalise(a, merge_last(x, {0, 2}));
    return result(affine(a, (x - n.mean) * n.scale, per_channel), n.mean, n.scale);
  }
  const auto average = parameter(a, "running_mean", per_channel);
  const auto spread = parameter(a, "running_var", per_channel);
  if (!average || !spread) throw Error("expected running_mean and running_var outside training");
  if (has(a.precision(), Precision::folded_batch_norm)) {
    Expr source = x;
    while (source.node().kind == Primitive::view) source = Expr(a.program(), source.node().operands[0]);
    if (source.node().kind == Primitive::contract) source.node().scale = source.node().scale.value_or(1);
  }
  // Folded into one multiply and add, as kernels do; its error covers that of the textbook form.
  Expr scale = map(Function::rsqrt, {*spread + a.number("eps", 1e-5)});
  if (const auto weight = parameter(a, "weight", per_channel)) scale = scale * *weight;
  const auto bias = parameter(a, "bias", per_channel);
  return result(x * scale + (bias ? *bias - *average * scale : -(*average * scale)), *average, scale);
}

}  // namespace

Operators norm_operators() {
  return {
      {"layer_norm native_layer_norm", "input normalized_shape weight bias eps", layer_norm},
      {"rms_norm", "input normalized_shape weight eps", rms_norm},
      {"group_norm", "input num_groups weight bias eps", group_norm},
      {"native_group_norm", "input weight bias N C HxW group eps", group_norm},
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
       "input weight bias running_mean running_var training momentum eps", batch_norm},
  };
}

}  // namespace roundoff
