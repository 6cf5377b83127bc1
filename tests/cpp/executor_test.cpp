// Every fast path against the scalar oracle, on each SIMD target.

#include "model/executor.h"

#include <cmath>
#include <map>

#include "drawn.h"
#include "judge/reference.h"
#include "judge/sample.h"
#include "on_each_target.h"
#include "oracle.h"

namespace roundoff {
namespace {

using D = Drawn&;

// Sizes are one off a multiple of a vector, a panel or a tile, unless the name says that they are whole.
const std::map<std::string, Value (*)(D)>& graphs() {
  static const std::map<std::string, Value (*)(D)> all{
      {"arithmetic",
       [](D d) {
         return (d.normal({67, 65}) * d.normal({65}) - d.normal({67, 1})) / d.normal({67, 65}, 9) + 0.3;
       }},
      {"activations",
       [](D d) { return gelu(d.normal({4099})) + gelu(d.normal({4099}), "tanh") * silu(d.normal({4099})); }},
      {"functions by differences",
       [](D d) {
         return log(d.normal({600}, 9) * 1.1) + sin(d.normal({600}) * 0.3) * rsqrt(d.normal({600}, 9) + 0.1);
       }},
      {"choices",
       [](D d) {
         return where(d.call("gt", {d.normal({33, 33}), 0.5}), relu(d.normal({33, 33})) * 0.7,
                      abs(d.normal({33})));
       }},
      {"transposed",
       [](D d) { return transpose(exp(transpose(d.normal({50, 70}), 0, 1)), 0, 1) * d.normal({50, 70}); }},
      {"sliced and joined",
       [](D d) { return cat({slice(d.normal({9, 40}) * 0.3, 1, 3, 33, 2), d.normal({9, 7})}, 1); }},
      {"view of a view",
       [](D d) { return slice(reshape(transpose(d.normal({60, 50}), 0, 1), {30, 100}), 0, 3, 20) * 0.3; }},
      {"sum of rows", [](D d) { return sum(d.normal({35, 131}, 1), {1}); }},
      {"mean of columns", [](D d) { return mean(exp(d.normal({131, 35})), {0}); }},
      {"sum of long rows", [](D d) { return sum(d.normal({3, 140001}, 1) * 0.3, {1}); }},
      {"largest", [](D d) { return amax(d.normal({35, 131}), {1}) * amin(d.normal({35, 5}), {1}); }},
      {"cumsum", [](D d) { return cumsum(d.normal({70, 9}, 1), 0); }},
      {"softmax", [](D d) { return softmax(d.normal({35, 67}, 0, 3) * 0.9); }},
      {"log_softmax", [](D d) { return log_softmax(d.normal({5, 33, 7}), 1); }},
      {"layer_norm",
       [](D d) { return layer_norm(d.normal({3, 2050}, 1), {2050}, d.normal({2050}), d.normal({2050})); }},
      {"group_norm", [](D d) { return group_norm(d.normal({2, 6, 35}), 3, d.normal({6}), d.normal({6})); }},
      {"linear", [](D d) { return linear(d.normal({31, 258}), d.normal({67, 258}), d.normal({67})); }},
      {"whole panels", [](D d) { return matmul(d.normal({26, 64}), d.normal({64, 128})); }},
      {"odd terms",
       [](D d) { return addmm(d.normal({5, 1}), d.normal({5, 2051}), d.normal({2051, 3}), 0.7, 0.3); }},
      {"broadcast batches", [](D d) { return matmul(d.normal({2, 1, 7, 18}), d.normal({3, 18, 33})); }},
      {"noisy operands", [](D d) { return matmul(tanh(d.normal({13, 130})), d.normal({130, 70}) * 0.3); }},
      {"int4",
       [](D d) {
         return int4_linear(d.normal({7, 128}), d.integers(DType::int8, {35, 128}, 16), d.normal({35, 4}),
                            d.normal({35, 4}));
       }},
      {"conv1d",
       [](D d) { return conv(d.normal({2, 18, 131}), d.normal({7, 18, 3}), {.bias = d.normal({7})}); }},
      {"strided conv2d",
       [](D d) {
         return conv(d.normal({2, 6, 15, 17}), d.normal({4, 3, 3, 2}),
                     {.stride = {2, 3}, .padding = {2, 1}, .dilation = {1, 2}, .groups = 2});
       }},
      {"stacked depthwise conv3d",
       [](D d) {
         return conv(conv(d.normal({1, 3, 6, 7, 8}), d.normal({3, 1, 2, 3, 2}), {.groups = 3}),
                     d.normal({2, 3, 1, 2, 2}), {.padding = {1}});
       }},
      {"conv_transpose2d",
       [](D d) {
         return conv_transpose(d.normal({2, 4, 7, 6}), d.normal({4, 3, 3, 4}),
                               {.stride = {2, 3},
                                .padding = {1, 4},
                                .output_padding = {1, 0},
                                .dilation = {2, 1},
                                .groups = 2});
       }},
      {"causal grouped attention",
       [](D d) {
         return sdpa(d.normal({1, 4, 41, 16}), d.normal({1, 2, 70, 16}), d.normal({1, 2, 70, 9}),
                     {.is_causal = true, .enable_gqa = true});
       }},
      {"masked attention",
       [](D d) {
         return sdpa(d.normal({2, 15, 10}), d.normal({2, 40, 10}), d.normal({2, 40, 10}),
                     {.mask = d.integers(DType::boolean, {15, 40}, 2)});
       }},
      {"embedding",
       [](D d) {
         return d.call("embedding", {d.normal({11, 35}) * 0.3, d.integers(DType::int64, {9, 8}, 11)});
       }},
      {"scatter_add",
       [](D d) {
         return d.call("scatter_add", {d.normal({5, 9}), int64_t{0}, d.integers(DType::int64, {12, 9}, 5),
                                       d.normal({12, 9})});
       }},
      {"long terms", [](D d) { return linear(d.normal({100, 1030}), d.normal({70, 1030})); }},
      {"whole softmax rows", [](D d) { return softmax(d.normal({40, 128}) * 0.9); }},
      {"avg_pool2d",
       [](D d) {
         return d.call("avg_pool2d", {d.normal({2, 9, 11}), Shape{3}, Shape{2}, Shape{1}, true, false});
       }},
      {"bilinear",
       [](D d) { return d.call("upsample_bilinear2d", {d.normal({1, 2, 7, 9}), Shape{11, 13}, false}); }},
      {"bilinear by 2",
       [](D d) { return d.call("upsample_bilinear2d", {d.normal({1, 2, 7, 9}), Shape{14, 18}, false}); }},
      {"max_pool2d",
       [](D d) { return d.call("max_pool2d", {d.normal({3, 41, 39}), Shape{3}, Shape{2}, Shape{1}}) * 0.3; }},
      {"one row by a matrix",
       [](D d) { return linear(d.normal({1, 131}), d.normal({130, 131}), d.normal({130})); }},
      {"few rows by a matrix",
       [](D d) { return linear(d.normal({3, 131}), d.normal({130, 131}), d.normal({130})); }},
      {"gather of a softmax's logarithm",
       [](D d) {
         return d.call("gather",
                       {log_softmax(d.normal({90, 67})), int64_t{1}, d.integers(DType::int64, {90, 2}, 67)});
       }},
      {"index_reduce",
       [](D d) {
         return d.call("index_reduce", {d.normal({5, 35}), int64_t{0}, d.integers(DType::int64, {19}, 5),
                                        d.normal({19, 35}), std::string("mean")});
       }},
      {"top-k", [](D d) { return d.call("topk", {d.normal({6, 70}), int64_t{5}}); }},
  };
  return all;
}

struct Deviation {
  double value = 0;           // the largest, over the outputs' rms
  double variance_ratio = 1;  // of the sums
  double odd_variances = 0;   // the share that is off by more than 5%
};

template <class T>
Deviation deviation(const Plan& plan, Pass pass, const std::vector<Noisy>& wanted) {
  const auto count = static_cast<double>(wanted.size());
  const Exact got = Sample({{0, std::ssize(wanted)}}).evaluate(Executor<T>(plan, {pass}));
  double mean_square = 0;
  for (const Noisy x : wanted) mean_square += x.value * x.value / count;
  Deviation found;
  double got_variance = 1e-300;
  double wanted_variance = 1e-300;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double error = std::abs(got.values[i] - wanted[i].value) / std::sqrt(mean_square);
    if (!(error <= found.value)) found.value = std::isnan(error) ? INFINITY : error;
    if (pass == Pass::values || wanted[i].variance < 1e-30) continue;
    got_variance += got.variances[i];
    wanted_variance += wanted[i].variance;
    found.odd_variances += std::abs(got.variances[i] / wanted[i].variance - 1) < 0.05 ? 0 : 1 / count;
  }
  found.variance_ratio = got_variance / wanted_variance;
  return found;
}

ROUNDOFF_ON_EACH_TARGET(Executors);

TEST_P(Executors, AgreeWithTheOracle) {
  for (const auto& [title, build] : graphs()) {
    for (const DType dtype : {DType::bfloat16, DType::float16, DType::float32}) {
      SCOPED_TRACE(title + " in " + std::string(name(dtype)));
      Drawn drawn(dtype);
      const Value output = build(drawn);
      const Problem problem(drawn.graph, {output}, drawn.inputs());
      const Reference reference(problem, 0, {});
      const Plan& plan = reference.plan();
      const std::vector<Noisy> wanted = oracle(plan);

      EXPECT_LT(deviation<double>(plan, Pass::values, wanted).value, 1e-12);
      EXPECT_LT(deviation<float>(plan, Pass::values, wanted).value, 2e-5);
      const Deviation precise = deviation<double>(plan, Pass::errors, wanted);
      EXPECT_LT(precise.value, 1e-12);
      // The oracle's rules are of first order, and differ at kinks and where a value is nearly zero.
      EXPECT_LT(precise.odd_variances, 0.03);
      const Deviation estimated = deviation<double>(plan, Pass::estimate, wanted);
      EXPECT_LT(estimated.value, 1e-12);
      EXPECT_NEAR(estimated.variance_ratio, 1, 0.25);
      const Deviation quick = deviation<float>(plan, Pass::estimate, wanted);
      EXPECT_LT(quick.value, 2e-5);
      // Float arithmetic doubles the variance of float32 roundings, since it has the same itself.
      EXPECT_GT(quick.variance_ratio, 0.9 * estimated.variance_ratio);
      EXPECT_LT(quick.variance_ratio, 2.4 * estimated.variance_ratio);
    }
  }
}

// The replicas round for real, so they check the rules themselves.
TEST_P(Executors, ReplicasErrAboutAsMuchAsTheModelSays) {
  for (const auto& [title, build] : graphs()) {
    SCOPED_TRACE(title);
    Drawn drawn(DType::bfloat16);
    const Value output = cast(build(drawn), DType::float32);
    const Problem problem(drawn.graph, {output}, drawn.inputs());
    const Reference reference(problem, 0, {});
    const Sample all({{0, reference.count()}});
    const Exact exact = all.evaluate(reference.precise());
    double observed = 0;
    double predicted = 0;
    for (int number = Replica::kOnTrueGrids; number < Replica::kCount; ++number) {
      const Column values =
          all.evaluate(Executor<double>(reference.plan(), {Pass::replica, {}, number}, &reference.precise()))
              .values;
      for (size_t i = 0; i < static_cast<size_t>(all.count()); ++i) {
        observed += std::pow(values[i] - exact.values[i], 2);
        predicted += exact.variances[i];
      }
    }
    EXPECT_LE(observed, 2 * predicted + 1e-40);
    EXPECT_GE(observed + 1e-40, predicted / 3);
  }
}

}  // namespace
}  // namespace roundoff
