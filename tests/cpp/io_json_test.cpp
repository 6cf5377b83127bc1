#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <map>

#include "io/json.h"
#include "roundoff/io.h"
#include "roundoff/ops.h"

namespace roundoff {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A graph whose value 0 is an input, with one more call.
std::string graph_with(const std::string& call, const std::string& outputs = "[1]") {
  return R"({"calls":[{"op":"input","arguments":{"dtype":{"dtype":"float32"},"size":{"ints":[2]}},"results":[0]},)" +
         call + R"(],"outputs":)" + outputs + "}";
}

std::string neg(const std::string& argument, const std::string& results = "[1]") {
  return R"({"op":"neg","arguments":{"self":)" + argument + R"(},"results":)" + results + "}";
}

TEST(GraphJson, KeepsEveryTypeOfArgument) {
  Graph graph;
  const Value x = graph.input(DType::float32, {2, 2});
  const Value joined = cat({gelu(x, "tanh"), x * 0.1}, 1);
  graph.output(cast(sum(joined, {0}, true), DType::float16));
  graph.output(joined);

  const Graph parsed = parse_graph(to_json(graph));
  EXPECT_EQ(to_json(parsed), to_json(graph));
  ASSERT_EQ(parsed.outputs().size(), 2U);
  EXPECT_EQ(parsed.outputs()[0].dtype(), DType::float16);
  const Tensor input = Tensor::from_values(DType::float32, {2, 2}, std::vector<double>{1, -2, 3, 0.5});
  EXPECT_EQ(values_of(exact_values(parsed.outputs()[1], {input})), values_of(exact_values(joined, {input})));
}

TEST(GraphJson, KeepsIntegersApartFromFloats) {
  Graph graph;
  const Value x = graph.input(DType::int32, {1});
  graph.output(x * 2);
  graph.output(x * 2.0);
  const Graph parsed = parse_graph(to_json(graph));
  EXPECT_EQ(parsed.outputs()[0].dtype(), DType::int32);
  EXPECT_EQ(parsed.outputs()[1].dtype(), DType::float32);
}

TEST(GraphJson, KeepsEveryDouble) {
  for (const double number :
       {kInfinity, -kInfinity, std::nan(""), -0.0, 0.1, 5e-324, 1.7976931348623157e308}) {
    Graph graph;
    graph.output(graph.input(DType::float64, {1}) + number);
    const Graph parsed = parse_graph(to_json(graph));
    const Keywords& arguments = parsed.calls().back().arguments;
    const double kept = std::get<double>(std::map(arguments.begin(), arguments.end()).at("other"));
    EXPECT_TRUE(kept == number || (std::isnan(kept) && std::isnan(number))) << number;
    EXPECT_EQ(std::signbit(kept), std::signbit(number));
  }
}

TEST(GraphJson, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> graphs = {
      {"", "invalid JSON"},
      {"{}", "'calls' is missing"},
      {graph_with(neg(R"({"value":1})")), "call 1: self: no earlier call makes value 1"},
      {graph_with(neg(R"({"value":4294967296})")), "no earlier call makes value 4294967296"},
      {graph_with(neg(R"({"tensor":0})")), "unknown type 'tensor'"},
      {graph_with(neg("{}")), "expected one type with its value"},
      {graph_with(neg(R"({"float":"many"})")), "expected a number"},
      {graph_with(neg(R"({"value":0})", "[0]")), "value 0 is made twice"},
      {graph_with(neg(R"({"value":0})", "[1,2]")), "lists 2 results, but neg has 1"},
      {graph_with(neg(R"({"value":0})"), "[2]"), "outputs: no earlier call makes value 2"},
      {graph_with(std::string(100, '[')), "nested deeper"},
  };
  for (const auto& graph : graphs) {
    EXPECT_THAT([&] { parse_graph(graph.first); }, ThrowsMessage<Error>(HasSubstr(graph.second)));
  }
}

TEST(GraphJson, AnUnknownOperatorIsUnsupported) {
  EXPECT_THAT([] { parse_graph(graph_with(R"({"op":"frobnicate","arguments":{},"results":[1]})")); },
              ThrowsMessage<Unsupported>(HasSubstr("frobnicate")));
}

TEST(VerdictJson, HoldsTheFieldsAsOneLineOfAscii) {
  Verdict verdict;
  verdict.kind = Kind::imprecise;
  verdict.passed = false;
  verdict.reason = "two\nlines \xc2\xb1";
  verdict.accepted_by = Precision::half_sums;
  verdict.shape = {2, 3};
  verdict.max_error = kInfinity;
  verdict.worst = WorstElement{.index = {1, 2}, .actual = std::nan(""), .exact = 0.1};

  const std::string text = to_json(verdict);
  EXPECT_THAT(text, HasSubstr(R"("reason":"two\nlines \u00b1")"));
  const io::Json json = io::parse_json(text);
  EXPECT_EQ(json.at("kind"), "imprecise");
  EXPECT_EQ(json.at("passed"), false);
  EXPECT_EQ(json.at("accepted_by"), "half-sums");
  EXPECT_EQ(json.at("shape").dump(), "[2,3]");
  EXPECT_EQ(json.at("max_error"), "inf");
  EXPECT_EQ(json.at("worst").dump(),
            R"({"actual":"nan","allowance":0.0,"exact":0.1,"index":[1,2],"ulp":0.0})");
  EXPECT_TRUE(json.at("baseline").is_null());
}

}  // namespace
}  // namespace roundoff
