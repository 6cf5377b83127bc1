#include <fmt/format.h>

#include <algorithm>

#include "graph/operators.h"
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

Results convolution(const Arguments& a) {
  const bool transposed = a.flag("transposed", a.op().starts_with("conv_transpose"));
  const Expr weight = a.tensor("weight");
  const Expr given = a.tensor("input");
  const int64_t axes = a.op().ends_with('d') ? a.op()[a.op().size() - 2] - '0' : weight.rank() - 2;
  const Expr x = given.rank() == axes + 1 ? unsqueeze(given, 0) : given;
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

  // [groups, outputs, taps..., channels]. A transposed convolution is a plain one with the kernel mirrored.
  Expr filters = reshape(weight, joined({groups, weight.size(0) / groups, weight.size(1)}, spatial(weight)));
  if (transposed) {
    filters = transpose(filters, 1, 2);
    for (int64_t axis = 3; axis < filters.rank(); ++axis) filters = flip(filters, axis);
  }
  const int64_t batch = x.size(0);
  const int64_t outputs = filters.size(1);
  const int64_t channels = filters.size(2);
  const int64_t terms = channels * element_count(spatial(weight));
  filters = reshape(expand(move_axis(filters, 2, -1),
                           joined({batch, groups, outputs}, joined(spatial(weight), {channels}))),
                    {batch, groups, outputs, terms});

  const Window window = window_of(a, spatial(x), spatial(weight), transposed);
  Node node{.kind = Primitive::contract,
            .dtype = x.dtype(),
            .shape = {batch, groups, outputs, element_count(window.output)},
            .window = window};
  Expr result = constant(a.program(), 0, x.dtype(), node.shape);
  const Expr images = append(a.program(), as_view(reshape(x, joined({batch, groups, channels}, spatial(x)))));
  node.operands = {filters.id(), images.id()};
  if (const auto bias = a.optional_tensor("bias")) {
    if (bias->shape() != Shape{groups * outputs}) {
      throw Error(
          fmt::format("expected a bias of shape [{}], got {}", groups * outputs, to_string(bias->shape())));
    }
    result = expand(reshape(cast(*bias, x.dtype()), {groups, outputs, 1}), node.shape);
    node.operands.push_back(result.id());
  }
  if (x.count() > 0) result = append(a.program(), std::move(node));
  const Shape image = joined({groups * outputs}, window.output);
  return reshape(result, given.rank() == x.rank() ? joined({batch}, image) : image);
}

}  // namespace

Operators convolution_operators() {
  return {
      {"convolution", "input weight bias stride padding dilation transposed output_padding groups",
       convolution},
      {"conv1d conv2d conv3d", "input weight bias stride padding dilation groups", convolution},
      {"conv_transpose1d conv_transpose2d conv_transpose3d",
       "input weight bias stride padding output_padding groups dilation", convolution},
  };
}

}  // namespace roundoff
