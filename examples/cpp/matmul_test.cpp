// Tests a matrix product without a tolerance.
#include <roundoff/gtest.h>
#include <roundoff/roundoff.h>

#include <random>
#include <vector>

namespace {

using roundoff::DType;

constexpr int kRows = 32;
constexpr int kDepth = 512;
constexpr int kColumns = 48;

std::vector<float> random_floats(int count, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

// The kernel under test. A `depth` below kDepth gives it a fault.
std::vector<float> multiply(const std::vector<float>& a, const std::vector<float>& b, int depth) {
  std::vector<float> c(kRows * kColumns);
  for (int i = 0; i < kRows; ++i) {
    for (int k = 0; k < depth; ++k) {
      for (int j = 0; j < kColumns; ++j) c[i * kColumns + j] += a[i * kDepth + k] * b[k * kColumns + j];
    }
  }
  return c;
}

class Matmul : public testing::Test {
 protected:
  Matmul() {
    const roundoff::Value left = graph.input(DType::float32, {kRows, kDepth});
    const roundoff::Value right = graph.input(DType::float32, {kDepth, kColumns});
    graph.output(matmul(left, right));
  }

  roundoff::Graph graph;
  const std::vector<float> a = random_floats(kRows * kDepth, 1);
  const std::vector<float> b = random_floats(kDepth * kColumns, 2);
  const roundoff::Views inputs = {{a.data(), DType::float32, {kRows, kDepth}},
                                  {b.data(), DType::float32, {kDepth, kColumns}}};
};

TEST_F(Matmul, DiffersOnlyByRounding) {
  const std::vector<float> c = multiply(a, b, kDepth);
  const roundoff::TensorView actual(c.data(), DType::float32, {kRows, kColumns});
  EXPECT_THAT(actual, roundoff::IsCorrect(graph, inputs));
}

TEST_F(Matmul, ADroppedTermIsABug) {
  const std::vector<float> c = multiply(a, b, kDepth - 1);
  const roundoff::TensorView actual(c.data(), DType::float32, {kRows, kColumns});
  const roundoff::Verdict verdict = roundoff::check(actual, graph, inputs);
  EXPECT_EQ(verdict.kind, roundoff::Kind::bug) << verdict;
}

}  // namespace
