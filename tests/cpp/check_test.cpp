#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "drawn.h"
#include "on_each_target.h"
#include "roundoff/io.h"

namespace roundoff {
namespace {

using testing::HasSubstr;

/// A linear layer large enough for float arithmetic, estimates and several threads.
struct Layer : Drawn {
  static constexpr size_t kRows = 150;
  static constexpr size_t kTerms = 256;
  static constexpr size_t kColumns = 130;

  explicit Layer(DType dtype = DType::bfloat16) : Drawn(dtype) {
    const Value x = normal({kRows, kTerms});
    graph.output(linear(x, normal({kColumns, kTerms})));
  }

  /// In order, with a running sum in `sums`.
  std::vector<double> kernel(DType sums = DType::float32, size_t terms = kTerms) const {
    const std::vector<double> x = values_of(tensors[0]);
    const std::vector<double> w = values_of(tensors[1]);
    std::vector<double> y(kRows * kColumns);
    for (size_t i = 0; i < y.size(); ++i) {
      for (size_t k = 0; k < terms; ++k) {
        y[i] = static_cast<float>(y[i] + x[i / kColumns * kTerms + k] * w[i % kColumns * kTerms + k]);
        if (k % 16 == 15) y[i] = round_to(sums, y[i]);
      }
    }
    return y;
  }
  Tensor stored(const std::vector<double>& y) const {
    return Tensor::from_values(dtype, {kRows, kColumns}, y);
  }
  Verdict judge(const std::vector<double>& y, const Options& options = {}) const {
    return check(stored(y), graph, inputs(), options);
  }
};

ROUNDOFF_ON_EACH_TARGET(Verdicts);

TEST_P(Verdicts, TellTheThreeKindsApart) {
  const Layer layer;
  EXPECT_EQ(layer.judge(layer.kernel()).kind, Kind::rounding);

  const Verdict narrow = layer.judge(layer.kernel(DType::bfloat16));
  EXPECT_EQ(narrow.kind, Kind::imprecise);
  EXPECT_FALSE(narrow);
  EXPECT_EQ(narrow.accepted_by, Precision::half_sums);
  EXPECT_TRUE(layer.judge(layer.kernel(DType::bfloat16), {.precision = Precision::half_sums}));

  const Verdict cut = layer.judge(layer.kernel(DType::float32, Layer::kTerms - 1));
  EXPECT_EQ(cut.kind, Kind::bug);
  EXPECT_EQ(cut.cause, "the last term of the sum in linear (K=256) is missing");
}

TEST_P(Verdicts, SeeOneElementThatIsOneUlpOff) {
  const Layer layer;
  std::vector<double> y = layer.kernel();
  const size_t spoiled = 77 * Layer::kColumns + 129;
  y[spoiled] += 1.1 * ulp(layer.dtype, y[spoiled]);
  const Verdict verdict = layer.judge(y);
  EXPECT_EQ(verdict.kind, Kind::bug);
  EXPECT_EQ(verdict.worst->index, (Shape{77, 129}));
}

TEST(Check, GivesTheSameVerdictOnAnyNumberOfThreadsAndThroughExpect) {
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    const Layer layer(dtype);
    const Expected expected = expect(layer.graph, layer.inputs());
    for (const auto& y : {layer.kernel(), layer.kernel(DType::float16), layer.kernel(DType::float32, 250)}) {
      const std::string first = to_json(expected.check(layer.stored(y)));
      for (const int threads : {1, 2, 7, 0}) {
        set_thread_count(threads);
        EXPECT_EQ(to_json(layer.judge(y)), first) << threads << " threads";
      }
    }
  }
}

TEST(Check, OneExpectedServesSeveralThreads) {
  const Layer layer;
  const Expected expected = expect(layer.graph, layer.inputs());
  const Tensor narrow = layer.stored(layer.kernel(DType::bfloat16));
  std::array<Kind, 3> kinds{};
  std::vector<std::thread> threads;
  for (Kind& kind : kinds) threads.emplace_back([&] { kind = expected.check(narrow).kind; });
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(kinds, testing::Each(Kind::imprecise));
}

TEST(Check, AssertCorrectThrowsTheExplanation) {
  const Layer layer;
  const Tensor zeros(layer.dtype, {Layer::kRows, Layer::kColumns});
  EXPECT_THAT([&] { assert_correct(zeros, layer.graph, layer.inputs()); },
              testing::ThrowsMessage<Incorrect>(HasSubstr("bug: ")));
}

TEST(Check, NamesWhatDoesNotMatchTheGraph) {
  const Layer layer;
  const Tensor right = layer.stored(layer.kernel());
  const auto fails_with = [](const char* text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { check(Tensor(layer.dtype, {3}), layer.graph, layer.inputs()); },
              fails_with("has shape [3], but the computation gives [150, 130]"));
  EXPECT_THAT([&] { check(Tensor(DType::float32, {150, 130}), layer.graph, layer.inputs()); },
              fails_with("has dtype float32, but the computation gives bfloat16"));
  EXPECT_THAT([&] { check(right, layer.graph, {layer.tensors[0]}); },
              fails_with("takes 2 inputs, but got 1"));
  EXPECT_THAT([&] { check(right, layer.graph, {layer.tensors[1], layer.tensors[0]}); },
              fails_with("input 0 is bfloat16 [130, 256], but the graph takes bfloat16 [150, 256]"));
  EXPECT_THAT([] { parse_precision("fused+quick"); }, fails_with("unknown precision 'quick'"));
}

}  // namespace
}  // namespace roundoff
