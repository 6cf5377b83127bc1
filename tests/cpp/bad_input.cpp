#include "bad_input.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "cases/catalog/catalog.h"
#include "cases/random.h"
#include "io/file.h"
#include "judge/reference.h"
#include "report/documents.h"
#include "report/results_file.h"
#include "report/summary.h"
#include "roundoff/io.h"
#include "runner/expectations.h"

namespace roundoff {
namespace {

constexpr char kNpy = 'n';
constexpr char kCase = 'c';
constexpr char kGraph = 'g';
constexpr char kResults = 'r';
constexpr char kExpectations = 'e';

class ScratchFile {
 public:
  explicit ScratchFile(std::string_view content) { std::ofstream(path, std::ios::binary) << content; }
  ~ScratchFile() { std::filesystem::remove(path); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("roundoff-input-{}", getpid());
};

/// A valid graph may ask for any amount of work, so only small ones are judged.
void judge_if_small(const Graph& graph) {
  constexpr int64_t kMostElements = 1 << 13;
  const auto is_large = [](const Shape& shape) { return element_count(shape) > kMostElements; };
  const auto filled = [](Value value) {
    std::vector<double> values(static_cast<size_t>(element_count(value.shape())));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 3);
    return Tensor::from_values(value.dtype(), value.shape(), values);
  };
  if (std::ranges::any_of(graph.inputs(), is_large, &Value::shape)) return;
  std::vector<Tensor> inputs;
  std::ranges::transform(graph.inputs(), std::back_inserter(inputs), filled);
  const Views views(inputs.begin(), inputs.end());
  const Program program = Problem(graph, graph.outputs(), views).lowered(Precision::standard);
  if (std::ranges::any_of(program.nodes, is_large, &Node::shape)) return;
  std::vector<Tensor> outputs;
  std::ranges::transform(graph.outputs(), std::back_inserter(outputs), filled);
  check(Views(outputs.begin(), outputs.end()), graph, views).explain();
}

void report_on(const std::string& path) {
  const report::Results results = report::read_shards({&path, 1});
  for (const runner::Record& record : results.records) report::describe(record, true);
  report::Summary(results.records).table();
  for (const auto write : {report::junit_xml, report::markdown, report::html_page}) write(results);
}

/// The run of `letters` at or after a random place.
std::string_view some_run(std::string_view text, std::string_view letters, cases::Random& random) {
  const size_t inside = text.find_first_of(letters, 1 + static_cast<size_t>(random.below(std::ssize(text))));
  if (inside == std::string_view::npos) return text.substr(text.size());
  const size_t start = std::max<size_t>(text.find_last_not_of(letters, inside) + 1, 1);
  return text.substr(start, text.find_first_not_of(letters, inside) - start);
}

}  // namespace

std::vector<std::string> sound_inputs() {
  const std::filesystem::path fixtures = ROUNDOFF_FIXTURES;
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
  std::vector<std::string> inputs{fmt::format("{}\x93NUMPY\x01{}{}{}{}abcdefghijkl", kNpy, '\0',
                                              static_cast<char>(header.size()), '\0', header),
                                  kCase + io::read_file(fixtures / "case_v1.safetensors"),
                                  kResults + io::read_file(fixtures / "results_v1.jsonl"),
                                  kExpectations + io::read_file(fixtures / "expectations_v1.toml")};
  for (const cases::CatalogCase& test : cases::catalog({cases::Tier::smoke, {"/usual"}})) {
    if (test.dtype != DType::float32 && test.dtype != DType::bfloat16)
      inputs.push_back(kGraph + to_json(draw(*test.variant.subject, test.recipe(0), {}).statement.graph));
  }
  return inputs;
}

std::string spoiled(std::string input, std::string_view donor, uint64_t seed) {
  constexpr std::string_view kDigits = "-0123456789";
  constexpr std::string_view kLetters = "_abcdefghijklmnopqrstuvwxyz0123456789";
  constexpr auto kNumbers = std::to_array<std::string_view>(
      {"", "0", "1", "2", "3", "7", "-1", "-2", "-9", "33", "1,1", "0,0", "1073741824", "4294967296",
       "4611686018427387904", "9223372036854775807", "-9223372036854775808", "1e308"});
  cases::Random random(seed);
  const auto below = [&](size_t count) {
    return static_cast<size_t>(random.below(static_cast<int64_t>(count)));
  };
  const auto replace = [&](std::string_view run, std::string_view with) {
    input.replace(static_cast<size_t>(run.data() - input.data()), run.size(), with);
  };
  if (input.size() < 2 || donor.empty()) return input;
  const size_t place = 1 + below(input.size() - 1);
  const size_t how = below(input[0] == kGraph ? 20 : 10);
  // Sets any parameter of the last call, since the catalog leaves many at their defaults.
  constexpr std::string_view kOperator = R"(},"op":")";
  if (const size_t end = input.rfind(kOperator); how >= 10 && end != std::string::npos) {
    const size_t start = end + kOperator.size();
    const std::string op = input.substr(start, input.find('"', start) - start);
    if (!has_operator(op)) return input;
    const auto parameters = operator_signature(op).parameters;
    const auto number = [&] { return kNumbers[1 + below(kNumbers.size() - 1)]; };
    const auto values = std::to_array<std::string>(
        {fmt::format(R"("int":{})", number()), fmt::format(R"("int":{})", number()),
         fmt::format(R"("ints":[{}])", number()), fmt::format(R"("ints":[{},{}])", number(), number()),
         R"("ints":[])", fmt::format(R"("float":{})", number()), R"("float":"nan")",
         fmt::format(R"("floats":[{},{}])", number(), number()), R"("bool":true)", R"("dtype":"int8")",
         fmt::format(R"("value":{})", below(3))});
    input.insert(end, fmt::format(R"(,"{}":{{{}}})", parameters[below(parameters.size())],
                                  values[below(values.size())]));
  }
  if (how < 5) replace(some_run(input, kDigits, random), kNumbers[below(kNumbers.size())]);
  if (how == 5 || how == 6) replace(some_run(input, kLetters, random), some_run(donor, kLetters, random));
  if (how == 7) input[place] = static_cast<char>(below(256));
  if (how == 8) input.erase(place, 1 + below(8));
  if (how == 9) input.resize(place);
  return input;
}

bool opens(std::string_view input) {
  if (input.empty()) return false;
  try {
    if (input[0] == kGraph) {
      judge_if_small(parse_graph(input.substr(1)));
      return true;
    }
    const ScratchFile file(input.substr(1));
    if (input[0] == kNpy) values_of(load_npy(file.path));
    if (input[0] == kCase) judge_if_small(load_case(file.path).graph);
    if (input[0] == kResults) report_on(file.path.string());
    if (input[0] == kExpectations)
      runner::Expectations(file.path, {runner::Facts(), false})
          .precision_for("add/float32/n1/usual", "float32");
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace roundoff
