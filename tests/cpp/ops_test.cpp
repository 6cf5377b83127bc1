#include "roundoff/ops.h"

#include <gmock/gmock.h>

#include <cmath>

#include "roundoff/check.h"

namespace roundoff {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<double>;

// Small cases worked by hand, which show that each function reaches its operator with the right arguments.
class Ops : public testing::Test {
 protected:
  Value input(const Shape& shape, const Numbers& values, DType dtype = DType::float32) {
    tensors_.push_back(Tensor::from_values(dtype, shape, values));
    return graph_.input(dtype, shape);
  }

  Numbers exact(Value value) const {
    return values_of(exact_values(value, Views(tensors_.begin(), tensors_.end())));
  }

  static auto are(const Numbers& values) { return testing::Pointwise(testing::DoubleNear(1e-6), values); }

 private:
  Graph graph_;
  std::vector<Tensor> tensors_;
};

TEST_F(Ops, Arithmetic) {
  const Value a = input({2}, {1, -4});
  const Value b = input({2}, {2, 2});
  EXPECT_THAT(exact(-a), are({-1, 4}));
  EXPECT_THAT(exact(a + b), are({3, -2}));
  EXPECT_THAT(exact(a - b), are({-1, -6}));
  EXPECT_THAT(exact(a * b), are({2, -8}));
  EXPECT_THAT(exact(a / b), are({0.5, -2}));
  EXPECT_THAT(exact(pow(b, a)), are({2, 0.0625}));
  EXPECT_THAT(exact(maximum(a * a, b)), are({2, 16}));
  EXPECT_THAT(exact(minimum(a * a, b)), are({1, 2}));
  EXPECT_THAT(exact(where(input({2}, {0, 1}, DType::boolean), a, b)), are({2, -4}));
}

TEST_F(Ops, ArithmeticWithScalarsOnEitherSide) {
  const Value x = input({2}, {1, -4});
  EXPECT_THAT(exact(1 + x + 0.5), are({2.5, -2.5}));
  EXPECT_THAT(exact(10 - x - 1), are({8, 13}));
  EXPECT_THAT(exact(2 * x * 0.25F), are({0.5, -2}));
  EXPECT_THAT(exact(8 / x / 2), are({4, -1}));
  EXPECT_THAT(exact(pow(x, 2)), are({1, 16}));
  EXPECT_THAT(exact(clamp(x, -2, 0.5)), are({0.5, -2}));
}

TEST_F(Ops, MathFunctionsAndActivations) {
  const Value x = input({1}, {0.25});
  const std::vector<std::pair<Value, double>> results = {
      {abs(-x), 0.25},
      {sqrt(x), 0.5},
      {rsqrt(x), 2},
      {exp(x), std::exp(0.25)},
      {log(x), std::log(0.25)},
      {sin(x), std::sin(0.25)},
      {cos(x), std::cos(0.25)},
      {erf(x), std::erf(0.25)},
      {tanh(x), std::tanh(0.25)},
      {sigmoid(x), 0.5621765},
      {relu(-x), 0},
      {leaky_relu(-x, 0.5), -0.125},
      {silu(x), 0.1405441},
      {gelu(x * 4), 0.8413447},
      {gelu(x * 4, "tanh"), 0.8411920},
  };
  for (const auto& [value, expected] : results) EXPECT_THAT(exact(value), are({expected}));
}

TEST_F(Ops, Reductions) {
  const Value x = input({2, 2}, {1, 2, 3, 6});
  EXPECT_THAT(exact(sum(x)), are({12}));
  EXPECT_THAT(exact(mean(x, {0})), are({2, 4}));
  EXPECT_THAT(exact(var(x, {1})), are({0.5, 4.5}));
  EXPECT_THAT(exact(var(x, {1}, true, 0)), are({0.25, 2.25}));
  EXPECT_THAT(exact(amax(x, {-1})), are({2, 6}));
  EXPECT_THAT(exact(amin(x)), are({1}));
  EXPECT_THAT(exact(cumsum(x, 0)), are({1, 2, 4, 8}));
  EXPECT_THAT(exact(softmax(log(x))), are({1. / 3, 2. / 3, 1. / 3, 2. / 3}));
  EXPECT_THAT(exact(exp(log_softmax(log(x), 0))), are({0.25, 0.25, 0.75, 0.75}));
  for (const Value kept : {sum(x, {1}, true), mean(x, {1}, true), var(x, {1}, true), amax(x, {1}, true)}) {
    EXPECT_THAT(kept.shape(), ElementsAre(2, 1));
  }
}

TEST_F(Ops, Products) {
  const Value a = input({1, 2}, {1, 2});
  const Value b = input({2, 2}, {1, 2, 3, 4});
  const Value bias = input({2}, {100, 200});
  EXPECT_THAT(exact(matmul(a, b)), are({7, 10}));
  EXPECT_THAT(exact(bmm(unsqueeze(a, 0), unsqueeze(b, 0))), are({7, 10}));
  EXPECT_THAT(exact(addmm(bias, a, b, 0.5, 2)), are({64, 120}));
  EXPECT_THAT(exact(linear(a, b)), are({5, 11}));
  EXPECT_THAT(exact(linear(a, b, bias)), are({105, 211}));
}

TEST_F(Ops, Int4Linear) {
  const Value x = input({1, 4}, {1, 10, 100, 1000});
  const Value codes = input({1, 4}, {0, 15, 8, 9}, DType::uint8);
  const Value scales = input({1, 2}, {1, 2});
  const Value zeros = input({1, 2}, {0, 0.5});
  EXPECT_THAT(exact(int4_linear(x, codes, scales, zeros)), are({-8 + 70 + 50 + 2500}));
}

TEST_F(Ops, Convolutions) {
  const Value x = input({1, 1, 3}, {1, 2, 3});
  const Value weight = input({1, 1, 2}, {1, 10});
  const Value bias = input({1}, {0.5});
  EXPECT_THAT(exact(conv(x, weight)), are({21, 32}));
  EXPECT_THAT(exact(conv(x, weight, {.bias = bias, .stride = {2}, .padding = {1}})), are({10.5, 32.5}));
  EXPECT_THAT(exact(conv(x, weight, {.dilation = {2}})), are({31}));
  EXPECT_THAT(exact(conv(reshape(x, {1, 3, 1, 1}), reshape(x, {3, 1, 1, 1}), {.groups = 3})), are({1, 4, 9}));
  EXPECT_THAT(exact(conv_transpose(x, weight, {.stride = {2}, .output_padding = {1}})),
              are({1, 10, 2, 20, 3, 30, 0}));
}

TEST_F(Ops, Norms) {
  const Value x = input({1, 2}, {1, 7});
  const Value weight = input({2}, {10, 20});
  const Value bias = input({2}, {1, 2});
  EXPECT_THAT(exact(layer_norm(x, {2})), are({-1, 1}));
  EXPECT_THAT(exact(layer_norm(x, {2}, weight, bias, 16)), are({-5, 14}));
  EXPECT_THAT(exact(rms_norm(x, {2})), are({0.2, 1.4}));
  EXPECT_THAT(exact(rms_norm(x, {2}, weight, 75)), are({1, 14}));
  EXPECT_THAT(exact(group_norm(x, 1, weight, bias, 16)), are({-5, 14}));
}

TEST_F(Ops, Attention) {
  const Value query = input({1, 2, 1}, {1, 1});
  const Value key = log(input({1, 2, 1}, {1, 3}));
  const Value value = input({1, 2, 1}, {0, 20});
  const Value mask = input({2, 2}, {0, 1, 1, 0}, DType::boolean);
  EXPECT_THAT(exact(sdpa(query, key, value)), are({15, 15}));
  EXPECT_THAT(exact(sdpa(query, key, value, {.mask = mask})), are({20, 0}));
  EXPECT_THAT(exact(sdpa(query, key, value, {.is_causal = true, .scale = 2})), are({0, 18}));
  const Value grouped =
      sdpa(cat({query, query, query, query}), cat({key, key}), cat({value, -value}), {.enable_gqa = true});
  EXPECT_THAT(exact(grouped), are({15, 15, 15, 15, -15, -15, -15, -15}));
}

TEST_F(Ops, ViewsAndCasts) {
  const Value x = input({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(reshape(x, {-1, 2}).shape(), ElementsAre(3, 2));
  EXPECT_THAT(squeeze(reshape(x, {1, 6, 1}), -1).shape(), ElementsAre(1, 6));
  EXPECT_THAT(exact(permute(x, {1, 0})), are({1, 4, 2, 5, 3, 6}));
  EXPECT_THAT(exact(transpose(x, 0, 1)), are({1, 4, 2, 5, 3, 6}));
  EXPECT_THAT(exact(slice(x, 1, 0, 3, 2)), are({1, 3, 4, 6}));
  EXPECT_THAT(exact(expand(select(x, 1, 2), {2, 2})), are({3, 6, 3, 6}));
  EXPECT_THAT(exact(cat({x, slice(x, 1, 0, 1)}, 1)), are({1, 2, 3, 1, 4, 5, 6, 4}));
  EXPECT_EQ(cast(x, DType::bfloat16).dtype(), DType::bfloat16);
  EXPECT_THROW(cat({}), Error);
}

}  // namespace
}  // namespace roundoff
