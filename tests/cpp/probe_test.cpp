#include "roundoff/probe.h"

#include <gmock/gmock.h>

#include "io_testing.h"
#include "roundoff/ops.h"

namespace roundoff {
namespace {

using testing::HasSubstr;

enum class Fault : uint8_t { none, strides, tail, overrun, reads_output, int32_offsets, refuses_odd };

KernelFunction product(Fault fault) {
  return [fault](const Views& inputs, const Outputs& outputs) {
    const TensorView &a = inputs[0], &b = inputs[1];
    const OutputView& y = outputs[0];
    const int64_t k = a.shape[1];
    if (fault == Fault::refuses_odd && k % 8 != 0) throw std::invalid_argument("k must be a multiple of 8");
    const Shape b_strides = fault == Fault::strides ? contiguous_strides(b.shape) : b.strides;
    for (int64_t i = 0; i < y.shape[0]; ++i) {
      const int64_t row =
          fault == Fault::int32_offsets ? static_cast<int32_t>(i * a.strides[0]) : i * a.strides[0];
      for (int64_t j = 0; j < y.shape[1]; ++j) {
        float& out = static_cast<float*>(y.data)[i * y.strides[0] + j * y.strides[1]];
        float sum = fault == Fault::reads_output ? 0 * out : 0;
        for (int64_t t = 0; t < (fault == Fault::tail && k > 64 ? k / 64 * 64 : k); ++t)
          sum += static_cast<const float*>(a.data)[row + t * a.strides[1]] *
                 static_cast<const float*>(b.data)[t * b_strides[0] + j * b_strides[1]];
        out = sum;
      }
    }
    if (fault == Fault::overrun && y.shape[1] == 1 && y.strides[0] == 1)
      static_cast<float*>(y.data)[y.shape[0]] = 0;
  };
}

class Probe : public FileTest {
 protected:
  ProbeReport run(Fault fault, bool huge = false) const {
    const std::vector<double> ones(32, 1);
    const auto fn = [](const std::vector<Value>& x) { return std::vector{matmul(x[0], x[1])}; };
    return probe(product(fault), fn,
                 {Tensor::from_values(DType::float32, {4, 8}, ones),
                  Tensor::from_values(DType::float32, {8, 4}, ones)},
                 {.search = {.shapes = {"m k", "k n"}, .huge = huge, .directory = folder}});
  }
};

TEST_F(Probe, PassesARightKernelAndSavesNothing) {
  const ProbeReport report = run(Fault::none, true);
  EXPECT_TRUE(report && !report.weak && report.repeatable) << report;
  EXPECT_GT(report.trials, 200);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Probe, KeepsToTheSizesThatAKernelTakes) {
  const ProbeReport report = run(Fault::refuses_odd);
  EXPECT_TRUE(report) << report;
  EXPECT_THAT(report.refusal, HasSubstr("multiple of 8"));
  EXPECT_LT(report.refused, report.trials / 20);
}

TEST_F(Probe, ShrinksAFailureAndSavesIt) {
  const ProbeReport report = run(Fault::tail);
  EXPECT_EQ(report.trigger, "m=1 k=65 n=1");
  EXPECT_EQ(load_case(report.path).check().kind, Kind::bug);
  EXPECT_NE(run(Fault::tail).path, report.path);
}

TEST_F(Probe, NamesTheTrigger) {
  EXPECT_THAT(run(Fault::strides).trigger, HasSubstr("input 1 is transposed"));
  EXPECT_THAT(run(Fault::overrun).explain(), HasSubstr("memory beside output 0 was written"));
  EXPECT_THAT(run(Fault::reads_output).explain(), HasSubstr("poison"));
  EXPECT_THAT(run(Fault::int32_offsets, true).trigger, HasSubstr("past 2^31"));
}

TEST_F(Probe, TakesAGraphAtItsOwnSizes) {
  Graph graph;
  const Value a = graph.input(DType::float32, {3, 5});
  graph.output(matmul(a, graph.input(DType::float32, {5, 2})));
  const Tensor x(DType::float32, {3, 5}), w(DType::float32, {5, 2});
  EXPECT_TRUE(probe(product(Fault::none), graph, {x, w}));
  EXPECT_FALSE(probe(product(Fault::strides), graph, {x, w}, {.search = {.save = false}}));
  EXPECT_THAT([&] { probe(product(Fault::refuses_odd), graph, {x, w}); },
              testing::ThrowsMessage<Error>(HasSubstr("the kernel does not take the examples: k must")));
  EXPECT_THROW(probe(product(Fault::none), graph, {x, w}, {.search = {.shapes = {"m k", "k n"}}}), Error);
}

}  // namespace
}  // namespace roundoff
