#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "roundoff/graph.h"

// Each function adds one operator, with ATen's semantics, to the graph of its operands. Graph::call reaches
// the operators and parameters that are not here.
namespace roundoff {

/// A number in a graph. As in PyTorch, a float promotes an integer tensor and an integer does not.
struct Scalar {
  Scalar(std::integral auto number) : argument(static_cast<int64_t>(number)) {}
  Scalar(std::floating_point auto number) : argument(static_cast<double>(number)) {}

  Argument argument;
};

using Dims = std::vector<int64_t>;

// Arithmetic, with broadcasting.
Value operator-(Value x);
Value operator+(Value a, Value b);
Value operator+(Value a, const Scalar& b);
Value operator+(const Scalar& a, Value b);
Value operator-(Value a, Value b);
Value operator-(Value a, const Scalar& b);
Value operator-(const Scalar& a, Value b);
Value operator*(Value a, Value b);
Value operator*(Value a, const Scalar& b);
Value operator*(const Scalar& a, Value b);
Value operator/(Value a, Value b);
Value operator/(Value a, const Scalar& b);
Value operator/(const Scalar& a, Value b);
Value pow(Value base, Value exponent);
Value pow(Value base, const Scalar& exponent);
Value maximum(Value a, Value b);
Value minimum(Value a, Value b);
Value clamp(Value x, const Scalar& min, const Scalar& max);
Value where(Value condition, Value a, Value b);

// Math functions and activations.
Value abs(Value x);
Value sqrt(Value x);
Value rsqrt(Value x);
Value exp(Value x);
Value log(Value x);
Value sin(Value x);
Value cos(Value x);
Value erf(Value x);
Value tanh(Value x);
Value sigmoid(Value x);
Value relu(Value x);
Value leaky_relu(Value x, double negative_slope = 0.01);
Value silu(Value x);
/// `approximate` is "none" or "tanh".
Value gelu(Value x, const std::string& approximate = "none");

// Reductions. Without `dims` they reduce every dimension.
Value sum(Value x, const Dims& dims = {}, bool keepdim = false);
Value mean(Value x, const Dims& dims = {}, bool keepdim = false);
Value var(Value x, const Dims& dims = {}, bool keepdim = false, int64_t correction = 1);
Value amax(Value x, const Dims& dims = {}, bool keepdim = false);
Value amin(Value x, const Dims& dims = {}, bool keepdim = false);
Value cumsum(Value x, int64_t dim);
Value softmax(Value x, int64_t dim = -1);
Value log_softmax(Value x, int64_t dim = -1);

// Products.
Value matmul(Value a, Value b);
Value bmm(Value a, Value b);
/// beta * bias + alpha * (a @ b)
Value addmm(Value bias, Value a, Value b, double beta = 1, double alpha = 1);
/// `weight` is [N, K].
Value linear(Value x, Value weight, std::optional<Value> bias = {});
/// A linear layer with the weight (code - 8) * scale + zero. `codes` is [N, K], with one code from 0 to 15 in
/// each element. `scales` and `zeros` are [N, K / group size].
Value int4_linear(Value x, Value codes, Value scales, Value zeros);

/// Each list has one number for each spatial dimension, or one for all.
struct ConvOptions {
  std::optional<Value> bias = {};
  Dims stride = {1};
  Dims padding = {0};
  Dims output_padding = {0};  // for conv_transpose
  Dims dilation = {1};
  int64_t groups = 1;
};

/// In 1 to 3 dimensions, channels first. `weight` is [out, in / groups, ...].
Value conv(Value x, Value weight, const ConvOptions& options = {});
/// `weight` is [in, out / groups, ...].
Value conv_transpose(Value x, Value weight, const ConvOptions& options = {});

// Norms. `normalized_shape` is the shape of the last dimensions.
Value layer_norm(Value x, const Shape& normalized_shape, std::optional<Value> weight = {},
                 std::optional<Value> bias = {}, double eps = 1e-5);
Value rms_norm(Value x, const Shape& normalized_shape, std::optional<Value> weight = {},
               std::optional<double> eps = {});
Value group_norm(Value x, int64_t num_groups, std::optional<Value> weight = {},
                 std::optional<Value> bias = {}, double eps = 1e-5);

struct AttentionOptions {
  std::optional<Value> mask = {};  // boolean, true where a query attends; or floating, added to the scores
  bool is_causal = false;
  std::optional<double> scale = {};  // by default 1 / sqrt(head size)
  bool enable_gqa = false;           // groups of query heads share a key and a value head
};

/// Scaled dot-product attention over [..., heads, tokens, head size].
Value sdpa(Value query, Value key, Value value, const AttentionOptions& options = {});

// Views and casts.
Value reshape(Value x, const Shape& shape);
Value permute(Value x, const Dims& dims);
Value transpose(Value x, int64_t dim0, int64_t dim1);
Value expand(Value x, const Shape& shape);
Value squeeze(Value x, int64_t dim);
Value unsqueeze(Value x, int64_t dim);
Value slice(Value x, int64_t dim, int64_t start, int64_t end, int64_t step = 1);
Value select(Value x, int64_t dim, int64_t index);
Value cat(const std::vector<Value>& values, int64_t dim = 0);
Value cast(Value x, DType dtype);

}  // namespace roundoff
