#include "roundoff/gtest.h"
#include "roundoff/ops.h"

namespace roundoff {
namespace {

using testing::HasSubstr;
using testing::Not;

Tensor halves(const std::vector<double>& values) {
  return Tensor::from_values(DType::float16, {std::ssize(values)}, values);
}

template <typename Actual>
std::string explanation(const CorrectnessMatcher& matcher, const Actual& actual) {
  testing::StringMatchResultListener listener;
  testing::ExplainMatchResult(matcher, actual, &listener);
  return listener.str();
}

class IsCorrectMatcher : public testing::Test {
 protected:
  IsCorrectMatcher() { graph.output(graph.input(DType::float16, {3}) / 3); }

  Graph graph;
  const Tensor input = halves({1, 2, 4});
  const Tensor right = halves({1. / 3, 2. / 3, 4. / 3});
  const Tensor wrong = halves({1. / 3, 2. / 3, 1.5});
};

TEST_F(IsCorrectMatcher, MatchesTensorsViewsAndListsOfThem) {
  EXPECT_THAT(right, IsCorrect(graph, {input}));
  EXPECT_THAT(right.view(), IsCorrect(graph, {input}));
  EXPECT_THAT(Views{right}, IsCorrect(graph, {input}));
  EXPECT_THAT(wrong, Not(IsCorrect(graph, {input})));
}

TEST_F(IsCorrectMatcher, MatchesAgainstAnExpected) {
  const Expected expected = expect(graph, {input});
  EXPECT_THAT(right, IsCorrect(expected));
  EXPECT_THAT(wrong, Not(IsCorrect(expected)));
  EXPECT_THAT(explanation(IsCorrect(expected, {.baseline = {right}}), wrong),
              HasSubstr(expected.check({wrong}, {right}).explain()));
}

TEST_F(IsCorrectMatcher, PrintsTheTensorAndTheVerdict) {
  EXPECT_EQ(testing::PrintToString(wrong), "float16 [3]");
  EXPECT_THAT(explanation(IsCorrect(graph, {input}), wrong),
              HasSubstr(check(wrong, graph, {input}).explain()));
}

TEST_F(IsCorrectMatcher, ThrowsOnAWrongShapeEvenWhenNegated) {
  EXPECT_THROW(testing::Value(halves({1}), Not(IsCorrect(graph, {input}))), Error);
}

TEST_F(IsCorrectMatcher, RefusesAWeakPassUnlessAllowed) {
  // The exact sum, 1, is far below what float32 may lose while it adds the large terms.
  Graph cancelling;
  cancelling.output(sum(cancelling.input(DType::float32, {3})));
  const Tensor terms = Tensor::from_values(DType::float32, {3}, std::vector{1e12, 1.0, -1e12});
  const Tensor zero(DType::float32, {});
  EXPECT_THAT(zero, Not(IsCorrect(cancelling, {terms})));
  EXPECT_THAT(explanation(IsCorrect(cancelling, {terms}), zero), HasSubstr("without allow_weak"));
  EXPECT_THAT(zero, IsCorrect(cancelling, {terms}, {.allow_weak = true}));
  EXPECT_THAT(zero, IsCorrect(expect(cancelling, {terms}), {.allow_weak = true}));
}

}  // namespace
}  // namespace roundoff
