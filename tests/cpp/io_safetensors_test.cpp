#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <csignal>

#include "io/safetensors.h"
#include "io_testing.h"

namespace roundoff {
namespace {

using testing::ElementsAre;

std::string safetensors(const std::string& header, const std::string& data) {
  return bytes_of<uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, dtype, shape, offsets);
}

std::string with_entries(const std::vector<std::string>& entries, const std::string& data) {
  return safetensors(fmt::format("{{{}}}", fmt::join(entries, ",")), data);
}

std::string one_tensor(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return with_entries({entry("x", dtype, shape, offsets)}, "1234");
}

/// Makes writes fail as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &earlier_);
    const rlimit limit = {bytes, earlier_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &earlier_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit earlier_{};
};

using Safetensors = FileTest;

TEST_F(Safetensors, KeepsEveryDtype) {
  for (int index = 0; index <= static_cast<int>(DType::float64); ++index) {
    const auto dtype = static_cast<DType>(index);
    const Tensor saved = Tensor::from_values(dtype, {3, 1}, std::vector<double>{1, 2, 4});
    save_safetensors(path, {{"x", saved}});
    const Tensor loaded = load_safetensor(path, "x");
    EXPECT_EQ(loaded.view().dtype, dtype);
    EXPECT_THAT(loaded.view().shape, ElementsAre(3, 1));
    EXPECT_EQ(values_of(loaded), values_of(saved));
  }
}

TEST_F(Safetensors, KeepsStridedScalarAndEmptyTensorsAndMetadata) {
  const std::vector<float> data = {1, 2, 3, 4, 5, 6};
  const std::string note = std::string(100, '[') + "\"\\";
  save_safetensors(path,
                   {{"transposed", {data.data(), DType::float32, {3, 2}, {1, 3}}},
                    {"reversed", {&data[2], DType::float32, {3}, {-1}}},
                    {"scalar", {&data[4], DType::float32, {}}},
                    {"empty", {nullptr, DType::int8, {0, 2}}}},
                   {{"note", note}});
  io::SafetensorsReader file(path);
  EXPECT_THAT(values_of(file.read("transposed")), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values_of(file.read("reversed")), ElementsAre(3, 2, 1));
  EXPECT_THAT(values_of(file.read("scalar")), ElementsAre(5));
  EXPECT_THAT(file.read("empty").view().shape, ElementsAre(0, 2));
  EXPECT_THAT(file.metadata(), ElementsAre(testing::Pair("note", note)));
}

TEST_F(Safetensors, ReadsATensorBesideOneOfAnUnknownDtype) {
  write(with_entries({entry("packed", "F4", "[2]", "[0,1]"), entry("x", "U8", "[1]", "[1,2]")}, "\1\2"));
  EXPECT_THAT(values_of(load_safetensor(path, "x")), ElementsAre(2));
  EXPECT_THAT([&] { load_safetensor(path, "packed"); }, fails_with("'packed': unsupported dtype 'F4'"));
  EXPECT_THAT([&] { load_safetensor(path, "y"); }, fails_with("no tensor 'y'; it holds 'packed', 'x'"));
}

TEST_F(Safetensors, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"1234", "truncated: the header's size"},
      {"a text file", "not a safetensors file"},
      {safetensors("{\"x\":", ""), "header: invalid JSON"},
      {safetensors("[]", ""), "expected an object"},
      {safetensors(std::string(1'000'000, '['), ""), "nested deeper than 32"},
      {safetensors(R"({"x":{}})", ""), "'data_offsets' is missing"},
      {safetensors(R"({"__metadata__":{"a":1}})", ""), "expected a string, got 1"},
      {one_tensor("F32", "[2]", "[0,4]"), "F32 [2] takes 8 bytes, but its data_offsets span 4"},
      {one_tensor("F32", "[1.5]", "[0,4]"), "expected a 64-bit integer, got 1.5"},
      {one_tensor("F32", "[-1]", "[0,4]"), "negative size"},
      {one_tensor("F32", "[4294967296,4294967296]", "[0,4]"), "too many elements"},
      {one_tensor("F32", "[1]", "[0,18446744073709551615]"), "expected a 64-bit integer"},
      {one_tensor("F32", "[1]", "[4,0]"), "expected a begin and an end"},
      {one_tensor("F32", "[1000000000000]", "[0,4000000000000]"), "truncated: the data"},
      {one_tensor("U8", "[2]", "[2,4]"), "leave a gap at byte 0"},
      {one_tensor("U8", "[2]", "[0,2]"), "2 bytes follow the last tensor"},
      {with_entries({entry("x", "U8", "[2]", "[0,2]"), entry("y", "U8", "[2]", "[1,3]")}, "123"),
       "overlap at byte 1"},
  };
  for (const auto& [content, cause] : files) {
    write(content);
    EXPECT_THAT([&] { load_safetensor(path, "x"); }, fails_with(cause));
  }
}

TEST_F(Safetensors, AFailedWriteLeavesTheEarlierFileAndNothingElse) {
  write("earlier");
  for (const int64_t size : {100, 100'000}) {  // the first fails only when it is flushed
    const Tensor tensor(DType::float32, {size});
    const auto save = [&] {
      const FileSizeLimit limit(200);
      save_safetensors(path, {{"x", tensor}});
    };
    EXPECT_THAT(save, fails_with("cannot write"));
    EXPECT_EQ(content(), "earlier");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
  }
}

TEST_F(Safetensors, ReplacesOnlyRegularFiles) {
  std::filesystem::create_directory(path);
  EXPECT_THAT([&] { save_safetensors(path, {}); }, fails_with("not a regular file"));
}

}  // namespace
}  // namespace roundoff
