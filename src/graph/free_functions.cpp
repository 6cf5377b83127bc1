#include "roundoff/error.h"
#include "roundoff/ops.h"

namespace roundoff {
namespace {

template <typename T>
Argument as_argument(const std::optional<T>& optional) {
  return optional ? Argument(*optional) : Argument();
}
Argument as_argument(const Scalar& scalar) { return scalar.argument; }
template <typename T>
Argument as_argument(const T& argument) {
  return argument;
}

/// The arguments are in the order of ATen's schema.
template <typename... Arguments>
Value call(std::string_view op, Value first, const Arguments&... rest) {
  return first.graph().call(op, {first, as_argument(rest)...}).front();
}

Value convolution(Value x, Value weight, bool transposed, const ConvOptions& options) {
  return call("convolution", x, weight, options.bias, options.stride, options.padding, options.dilation,
              transposed, options.output_padding, options.groups);
}

}  // namespace

Value operator-(Value x) { return call("neg", x); }
Value operator+(Value a, Value b) { return call("add", a, b); }
Value operator+(Value a, const Scalar& b) { return call("add", a, b); }
Value operator+(const Scalar& a, Value b) { return b + a; }
Value operator-(Value a, Value b) { return call("sub", a, b); }
Value operator-(Value a, const Scalar& b) { return call("sub", a, b); }
Value operator-(const Scalar& a, Value b) { return call("rsub", b, a); }
Value operator*(Value a, Value b) { return call("mul", a, b); }
Value operator*(Value a, const Scalar& b) { return call("mul", a, b); }
Value operator*(const Scalar& a, Value b) { return b * a; }
Value operator/(Value a, Value b) { return call("div", a, b); }
Value operator/(Value a, const Scalar& b) { return call("div", a, b); }
Value operator/(const Scalar& a, Value b) { return call("reciprocal", b) * a; }  // as PyTorch states it
Value pow(Value base, Value exponent) { return call("pow", base, exponent); }
Value pow(Value base, const Scalar& exponent) { return call("pow", base, exponent); }
Value maximum(Value a, Value b) { return call("maximum", a, b); }
Value minimum(Value a, Value b) { return call("minimum", a, b); }
Value clamp(Value x, const Scalar& min, const Scalar& max) { return call("clamp", x, min, max); }
Value where(Value condition, Value a, Value b) { return call("where", condition, a, b); }

Value abs(Value x) { return call("abs", x); }
Value sqrt(Value x) { return call("sqrt", x); }
Value rsqrt(Value x) { return call("rsqrt", x); }
Value exp(Value x) { return call("exp", x); }
Value log(Value x) { return call("log", x); }
Value sin(Value x) { return call("sin", x); }
Value cos(Value x) { return call("cos", x); }
Value erf(Value x) { return call("erf", x); }
Value tanh(Value x) { return call("tanh", x); }
Value sigmoid(Value x) { return call("sigmoid", x); }
Value relu(Value x) { return call("relu", x); }
Value leaky_relu(Value x, double negative_slope) { return call("leaky_relu", x, negative_slope); }
Value silu(Value x) { return call("silu", x); }
Value gelu(Value x, const std::string& approximate) { return call("gelu", x, approximate); }

Value sum(Value x, const Dims& dims, bool keepdim) { return call("sum", x, dims, keepdim); }
Value mean(Value x, const Dims& dims, bool keepdim) { return call("mean", x, dims, keepdim); }
Value var(Value x, const Dims& dims, bool keepdim, int64_t correction) {
  return call("var", x, dims, correction, keepdim);
}
Value amax(Value x, const Dims& dims, bool keepdim) { return call("amax", x, dims, keepdim); }
Value amin(Value x, const Dims& dims, bool keepdim) { return call("amin", x, dims, keepdim); }
Value cumsum(Value x, int64_t dim) { return call("cumsum", x, dim); }
Value softmax(Value x, int64_t dim) { return call("softmax", x, dim); }
Value log_softmax(Value x, int64_t dim) { return call("log_softmax", x, dim); }

Value matmul(Value a, Value b) { return call("matmul", a, b); }
Value bmm(Value a, Value b) { return call("bmm", a, b); }
Value addmm(Value bias, Value a, Value b, double beta, double alpha) {
  return call("addmm", bias, a, b, beta, alpha);
}
Value linear(Value x, Value weight, std::optional<Value> bias) { return call("linear", x, weight, bias); }
Value int4_linear(Value x, Value codes, Value scales, Value zeros) {
  return call("int4_linear", x, codes, scales, zeros);
}
Value conv(Value x, Value weight, const ConvOptions& options) {
  return convolution(x, weight, false, options);
}
Value conv_transpose(Value x, Value weight, const ConvOptions& options) {
  return convolution(x, weight, true, options);
}

Value layer_norm(Value x, const Shape& normalized_shape, std::optional<Value> weight,
                 std::optional<Value> bias, double eps) {
  return call("layer_norm", x, normalized_shape, weight, bias, eps);
}
Value rms_norm(Value x, const Shape& normalized_shape, std::optional<Value> weight,
               std::optional<double> eps) {
  return call("rms_norm", x, normalized_shape, weight, eps);
}
Value group_norm(Value x, int64_t num_groups, std::optional<Value> weight, std::optional<Value> bias,
                 double eps) {
  return call("group_norm", x, num_groups, weight, bias, eps);
}

Value sdpa(Value query, Value key, Value value, const AttentionOptions& options) {
  constexpr double kDropout = 0;
  return call("scaled_dot_product_attention", query, key, value, options.mask, kDropout, options.is_causal,
              options.scale, options.enable_gqa);
}

Value reshape(Value x, const Shape& shape) { return call("reshape", x, shape); }
Value permute(Value x, const Dims& dims) { return call("permute", x, dims); }
Value transpose(Value x, int64_t dim0, int64_t dim1) { return call("transpose", x, dim0, dim1); }
Value expand(Value x, const Shape& shape) { return call("expand", x, shape); }
Value squeeze(Value x, int64_t dim) { return call("squeeze", x, dim); }
Value unsqueeze(Value x, int64_t dim) { return call("unsqueeze", x, dim); }
Value slice(Value x, int64_t dim, int64_t start, int64_t end, int64_t step) {
  return call("slice", x, dim, start, end, step);
}
Value select(Value x, int64_t dim, int64_t index) { return call("select", x, dim, index); }
Value cat(const std::vector<Value>& values, int64_t dim) {
  if (values.empty()) throw Error("cat: expected at least one tensor");
  return values.front().graph().call("cat", {values, dim}).front();
}
Value cast(Value x, DType dtype) { return call("to.dtype", x, dtype); }

}  // namespace roundoff
