#include <fmt/format.h>

#include <algorithm>

#include "graph/operators.h"
#include "graph/winograd.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape spatial(Expr x) { return {x.shape().begin() + 2, x.shape().end()}; }

Window window_of(const Arguments& a, const Shape& input, const Shape& kernel, bool transposed) {
  const int64_t axes = std::ssize(kernel);
  const std::string_view named = a.is_text("padding") ? a.text("padding", "") : "";
  if (!named.empty() && (transposed || (named != "same" && named != "valid"))) {
    throw Error(fmt::format("expected sizes, or 'same' or 'valid' if not transposed, for 'padding', got '{}'",
                            named));
  }
  Window w{.kernel = kernel,
           .stride = a.per_axis("stride", axes, 1),
           .padding = named.empty() ? a.per_axis("padding", axes, 0) : Shape(kernel.size(), 0),
           .dilation = a.per_axis("dilation", axes, 1),
           .spread = Shape(kernel.size(), 1),
           .output = {}};
  const Shape extra = a.per_axis("output_padding", axes, 0);
  for (size_t i = 0; i < kernel.size(); ++i) {
    if (w.stride[i] == 0 || w.dilation[i] == 0 || kernel[i] == 0) {
      throw Error("expected positive strides, dilations and kernel sizes");
    }
    const int64_t reach = element_count({w.dilation[i], kernel[i] - 1});
    int64_t slack = input[i] + (named == "same" ? reach : 2 * w.padding[i]) - reach - 1;
    if (named == "same") w.padding[i] = reach / 2;
    if (transposed) {
      slack = element_count({input[i], w.stride[i]}) - w.stride[i] - 2 * w.padding[i] + reach + extra[i];
      w.padding[i] = reach - w.padding[i];
      std::swap(w.stride[i], w.spread[i]);
    }
    if (slack < 0) {
      throw Error(fmt::format("a kernel of {} leaves no output of an input of {}", to_string(kernel),
                              to_string(input)));
    }
    w.output.push_back(slack / w.stride[i] + 1);
  }
  return w;
}

/// [groups, outputs, channels, taps...]. A transposed convolution is a plain one with the kernel mirrored.
Expr filters_of(Expr weight, int64_t groups, bool transposed) {
  Expr filters = reshape(weight, joined({groups, weight.size(0) / groups, weight.size(1)}, spatial(weight)));
  if (!transposed) return filters;
  filters = transpose(filters, 1, 2);
  for (int64_t axis = 3; axis < filters.rank(); ++axis) filters = flip(filters, axis);
  return filters;
}

Expr convolve(Expr x, Expr filters, const Window& window, std::optional<Expr> bias, Precision precision) {
  Program& program = x.program();
  const int64_t batch = x.size(0);
  const int64_t groups = filters.size(0);
  const int64_t outputs = filters.size(1);
  const int64_t channels = filters.size(2);
  const Shape shape = joined({batch, groups * outputs}, window.output);
  Node node{.kind = Primitive::contract,
            .dtype = x.dtype(),
            .shape = {batch, groups, outputs, element_count(window.output)},
            .window = window};
  if (bias) bias = expand(reshape(cast(*bias, x.dtype()), {groups, outputs, 1}), node.shape);
  if (x.count() == 0) return bias ? reshape(*bias, shape) : constant(program, 0, x.dtype(), shape);

  const Expr images = reshape(x, joined({batch, groups, channels}, spatial(x)));
  const Shape ones{1, 1};
  if (has(precision, Precision::winograd | Precision::winograd_4) && window.kernel == Shape{3, 3} &&
      window.stride == ones && window.dilation == ones && window.spread == ones) {
    const Expr y = winograd(images, filters, window, has(precision, Precision::winograd_4) ? 4 : 2);
    return reshape(bias ? y + *bias : y, shape);
  }
  const Expr rows =
      expand(move_axis(filters, 2, -1), joined({batch, groups, outputs}, joined(window.kernel, {channels})));
  node.operands = {reshape(rows, {batch, groups, outputs, channels * element_count(window.kernel)}).id(),
                   append(program, as_view(images)).id()};
  if (bias) node.operands.push_back(bias->id());
  return reshape(append(program, std::move(node)), shape);
}

/// The window of the convolution that takes the gradient back to an input of this size.
Window reversed(Window w, const Shape& input) {
  std::swap(w.stride, w.spread);
  for (size_t i = 0; i < input.size(); ++i) w.padding[i] = w.dilation[i] * (w.kernel[i] - 1) - w.padding[i];
  w.output = input;
  return w;
}

/// Each window of `dense` times each element of `sparse`, summed: [sparse's channels, a group of dense's,
/// taps...].
Expr correlated(Expr sparse, Expr dense, const Window& w, int64_t groups) {
  const int64_t channels = dense.size(1) / groups;
  Expr patches = reshape(dense, joined({dense.size(0), groups, channels}, spatial(dense)));
  const auto dim = [](size_t axis) { return 3 + static_cast<int64_t>(axis); };
  Shape summed{0};
  for (size_t i = 0; i < w.kernel.size(); ++i) {
    const int64_t covered = (w.output[i] - 1) * w.stride[i] + w.dilation[i] * (w.kernel[i] - 1) + 1;
    patches = pad(patches, dim(i), w.padding[i], covered - w.padding[i] - patches.size(dim(i)), 0);
    summed.push_back(dim(i));
  }
  for (size_t i = 0; i < w.kernel.size(); ++i)
    patches = windows(patches, dim(i), w.kernel[i], w.stride[i], w.dilation[i]);
  patches = merge_last(patches, summed);
  const Expr lhs = merge_last(
      reshape(sparse, joined({sparse.size(0), groups, sparse.size(1) / groups}, w.output)), summed);
  const Expr rhs = reshape(patches, {groups, channels * element_count(w.kernel), lhs.size(-1)});
  return reshape(contract(lhs, transpose(rhs, 1, 2)), joined({sparse.size(1), channels}, w.kernel));
}

Results convolution(const Arguments& a) {
  const bool transposed = a.flag("transposed", a.op().starts_with("conv_transpose"));
  const Expr weight = a.tensor("weight");
  const Expr given = a.tensor("input");
  const bool is_named = a.op().ends_with('d') && !a.has("grad_output");
  const int64_t axes = is_named ? a.op()[a.op().size() - 2] - '0' : weight.rank() - 2;
  const Expr x = given.rank() == axes + 1 && !a.has("grad_output") ? unsqueeze(given, 0) : given;
  const int64_t groups = a.integer("groups", 1);
  if (axes < 1 || axes > 3 || weight.rank() != axes + 2 || x.rank() != axes + 2 || groups < 1 ||
      weight.size(0) % groups != 0 || x.size(1) % groups != 0 ||
      (transposed ? x.size(1) != weight.size(0) : x.size(1) / groups != weight.size(1))) {
    throw Error(fmt::format("expected input [N, C, ...] and weight [{}, ...] with groups = {}, got {} and {}",
                            transposed ? "C, O / groups" : "O, C / groups", groups, to_string(given.shape()),
                            to_string(weight.shape())));
  }
  if (x.dtype() != weight.dtype()) {
    throw Error(
        fmt::format("expected one dtype, got input {} and weight {}", name(x.dtype()), name(weight.dtype())));
  }

  const Expr filters = filters_of(weight, groups, transposed);
  const Window window = window_of(a, spatial(x), spatial(weight), transposed);
  const int64_t outputs = groups * filters.size(1);
  if (a.has("grad_output")) {
    const Expr gradient =
        expand(cast(a.tensor("grad_output"), x.dtype()), joined({x.size(0), outputs}, window.output));
    const Window back = reversed(window, spatial(x));
    return {convolve(gradient, filters_of(weight, groups, !transposed), back, std::nullopt, a.precision()),
            transposed ? correlated(x, gradient, back, groups) : correlated(gradient, x, window, groups),
            reshape(sum_to(gradient, joined({outputs}, Shape(window.output.size(), 1))), {outputs})};
  }
  const auto bias = a.optional_tensor("bias");
  if (bias && bias->shape() != Shape{outputs}) {
    throw Error(fmt::format("expected a bias of shape [{}], got {}", outputs, to_string(bias->shape())));
  }
  const Expr y = convolve(x, filters, window, bias, a.precision());
  return given.rank() == x.rank() ? y : reshape(y, joined({outputs}, window.output));
}

}  // namespace

Operators convolution_operators() {
  return {
      {"convolution", "input weight bias stride padding dilation transposed output_padding groups",
       convolution},
      {"convolution_backward",
       "grad_output input weight bias_sizes stride padding dilation transposed output_padding groups "
       "output_mask",
       convolution},
      {"conv1d conv2d conv3d", "input weight bias stride padding dilation groups", convolution},
      {"conv_transpose1d conv_transpose2d conv_transpose3d",
       "input weight bias stride padding output_padding groups dilation", convolution},
  };
}

}  // namespace roundoff
