// The vector functions against the C library's, on each SIMD target.

#include "graph/functions.h"

#include <cmath>
#include <limits>

#include "model/simd/kernels.h"
#include "on_each_target.h"

namespace roundoff {
namespace {

template <class T>
std::vector<T> arguments() {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  std::vector<T> x{0,
                   1,
                   -1,
                   0.5,
                   2.5,
                   kInfinity,
                   -kInfinity,
                   std::numeric_limits<T>::quiet_NaN(),
                   std::numeric_limits<T>::max(),
                   std::numeric_limits<T>::lowest()};
  for (int step = -3000; step < 3000; ++step) x.push_back(static_cast<T>(step * 0.00251));
  for (int step = -4000; step < 2000; ++step) {
    for (const double sign : {-1, 1}) x.push_back(static_cast<T>(sign * std::exp(step * 0.0071)));
  }
  return x;
}

template <class T>
void expect_accurate(const FunctionInfo& function) {
  constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  const Node node{.kind = Primitive::map,
                  .dtype = DType::float64,
                  .shape = {},
                  .operands = std::vector<int>(static_cast<size_t>(function.arity)),
                  .function = function.function};
  std::vector<T> x = arguments<T>();
  const size_t count = x.size();
  std::vector<T> other(x.rbegin(), x.rend());
  x.resize(count + kSlack);
  other.resize(count + kSlack);
  std::vector<T> y(x.size());
  const std::array<Tile<T>, 3> operands{{{x.data()}, {other.data()}, {x.data()}}};
  map_kernels<T>().map(node, {}, operands.data(), {y.data()}, static_cast<int64_t>(count));
  for (size_t i = 0; i < count; ++i) {
    const double wanted = static_cast<T>(function.value(x[i], other[i], x[i]));
    if (y[i] == wanted || (std::isnan(y[i]) && std::isnan(wanted))) continue;
    const bool absolute = (function.function == Function::erf && std::abs(x[i]) >= 1.0 / 16) ||
                          function.function == Function::sin || function.function == Function::cos;
    const double allowed =
        4 * kEpsilon * (absolute ? 1 : std::abs(wanted)) + 8 * std::numeric_limits<T>::min();
    ASSERT_LE(std::abs(y[i] - wanted), allowed)
        << function.name << " of " << x[i] << " and " << other[i] << " is " << y[i];
    ASSERT_TRUE(std::isfinite(wanted)) << function.name << " of " << x[i];
  }
}

ROUNDOFF_ON_EACH_TARGET(Functions);

TEST_P(Functions, AreWithinFourUlpsAndRightAtTheEdges) {
  for (const FunctionInfo& function : all_functions()) {
    expect_accurate<float>(function);
    expect_accurate<double>(function);
  }
}

TEST_P(Functions, AJumpWithinReachIsCoveredAndOneBeyondAddsNothing) {
  const Node node{.kind = Primitive::map,
                  .dtype = DType::float32,
                  .shape = {},
                  .operands = {0},
                  .function = Function::floor};
  std::array<double, 3 + kSlack> x{2.999, 2.95, 2.5};
  std::array<double, 3 + kSlack> noise{1e-4, 1e-4, 1e-4};
  std::array<double, 3 + kSlack> y{};
  std::array<double, 3 + kSlack> variance{};
  const Tile<double> operand{x.data(), noise.data()};
  map_kernels<double>().map(node, {}, &operand, {y.data(), variance.data()}, 3);
  EXPECT_NEAR(variance[0], 0.5, 0.01);  // a near tie is crossed half of the time
  EXPECT_NEAR(kSigmas * std::sqrt(variance[1]), 1.001, 1e-6);
  EXPECT_EQ(variance[2], 0);
}

}  // namespace
}  // namespace roundoff
