#include <random>

#include "io/safetensors.h"
#include "io_testing.h"
#include "roundoff/ops.h"

namespace roundoff {
namespace {

using testing::ElementsAre;

class CaseFile : public FileTest {
 protected:
  CaseFile() { graph.output(graph.input(DType::float16, {2}) * 3); }

  static Tensor halves(double first, double second) {
    return Tensor::from_values(DType::float16, {2}, std::vector{first, second});
  }

  auto loading() const {
    return [this] { load_case(path); };
  }

  std::map<std::string, std::string> valid_metadata() const {
    save_case(path, graph, {input}, {right});
    return io::SafetensorsReader(path).metadata();
  }

  Graph graph;
  const Tensor input = halves(1, 2);
  const Tensor right = halves(3, 6);
  const Tensor wrong = halves(3, 7);
};

TEST_F(CaseFile, GivesTheSameVerdictAgain) {
  const Options options = {.precision = Precision::fused | Precision::tf32, .baseline = {right}};
  save_case(path, graph, {input}, {wrong}, options);
  const Case loaded = load_case(path);
  EXPECT_EQ(loaded.precision, options.precision);
  EXPECT_THAT(values_of(loaded.baseline.at(0)), ElementsAre(3, 6));
  EXPECT_EQ(loaded.check().kind, Kind::bug);
  EXPECT_EQ(to_json(loaded.check()), to_json(check(wrong, graph, {input}, options)));
}

// Users keep case files. Never write this one again: add another for each new version.
TEST_F(CaseFile, OpensVersion1) {
  const Case loaded = load_case(ROUNDOFF_FIXTURES "/case_v1.safetensors");
  EXPECT_EQ(loaded.inputs.size(), 3U);
  EXPECT_EQ(loaded.precision, Precision::fast_math);
  const Verdict verdict = loaded.check();
  EXPECT_EQ(verdict.kind, Kind::rounding);
  EXPECT_EQ(verdict.output_count, 2);
  ASSERT_TRUE(verdict.baseline.has_value());
}

TEST_F(CaseFile, IsNotWrittenUnlessItCouldBeRead) {
  EXPECT_THAT([&] { save_case(path, graph, {}, {right}); }, fails_with("got 0 input tensors"));
  EXPECT_THAT([&] { save_case(path, graph, {input}, {Tensor(DType::float16, {3})}); },
              fails_with("'actual.0' is float16 [3], but the graph has float16 [2]"));
  EXPECT_FALSE(exists(path));
}

TEST_F(CaseFile, NamesWhatIsWrongWithItsMetadata) {
  const std::vector<std::tuple<std::string, std::string, std::string>> changes = {
      {"roundoff.case", "2", "version 2; this release reads version 1"},
      {"roundoff.graph", "{", "graph: invalid JSON"},
      {"roundoff.precision", "sloppy", "sloppy"},
  };
  for (const auto& [key, text, cause] : changes) {
    auto metadata = valid_metadata();
    metadata[key] = text;
    save_safetensors(path, {{"input.0", input}, {"actual.0", right}}, metadata);
    EXPECT_THAT(loading(), fails_with(cause));
  }
  save_safetensors(path, {{"weight", input}});
  EXPECT_THAT(loading(), fails_with("not a case file"));
}

TEST_F(CaseFile, NamesWhatIsWrongWithItsTensors) {
  const auto metadata = valid_metadata();
  save_safetensors(path, {{"input.0", input}}, metadata);
  EXPECT_THAT(loading(), fails_with("no tensor 'actual.0'"));
  save_safetensors(path, {{"input.0", Tensor(DType::float32, {2})}, {"actual.0", right}}, metadata);
  EXPECT_THAT(loading(), fails_with("'input.0' is float32 [2], but the graph has float16 [2]"));
  save_safetensors(path, {{"input.0", input}, {"actual.0", right}, {"actual.1", right}}, metadata);
  EXPECT_THAT(loading(), fails_with("holds 3 tensors, but its graph accounts for 2"));
}

TEST_F(CaseFile, RefusesEveryTruncation) {
  save_case(path, graph, {input}, {right});
  for (auto size = file_size(path); size-- > 0;) {
    resize_file(path, size);
    EXPECT_THAT(loading(), fails_with("truncated"));
  }
}

TEST_F(CaseFile, OpensOrNamesTheFileAfterRandomDamage) {
  std::filesystem::copy_file(ROUNDOFF_FIXTURES "/case_v1.safetensors", path);
  const std::string whole = content();
  const std::string replacements = "0123456789-.e\"\\[]{},:\xff";
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = whole;
    damaged[random() % whole.size()] = replacements[random() % replacements.size()];
    try {
      EXPECT_EQ(load_case(write(damaged)).actual.size(), 2U);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith(path.string() + ": "));
    }
  }
}

}  // namespace
}  // namespace roundoff
