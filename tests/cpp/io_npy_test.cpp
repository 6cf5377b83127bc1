#include "io_testing.h"

namespace roundoff {
namespace {

using testing::ElementsAre;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  const std::string size = bytes_of<uint32_t>({static_cast<uint32_t>(header.size() + 1)});
  return std::string("\x93NUMPY") + version + '\0' + size.substr(0, version == 1 ? 2 : 4) + header + '\n' +
         data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

class Npy : public FileTest {
 protected:
  auto loading(const std::string& content, std::optional<DType> raw_dtype = {}) const {
    return [=, this] { return load_npy(write(content), raw_dtype); };
  }
};

TEST_F(Npy, ReadsVersionsOneToThree) {
  for (const char version : {'\1', '\2', '\3'}) {
    const Tensor tensor = load_npy(write(npy(header("<f4", "(1, 2)"), bytes_of<float>({1.5, -2}), version)));
    EXPECT_EQ(tensor.view().dtype, DType::float32);
    EXPECT_THAT(tensor.view().shape, ElementsAre(1, 2));
    EXPECT_THAT(values_of(tensor), ElementsAre(1.5, -2));
  }
}

TEST_F(Npy, ReadsScalarsAndEmptyArrays) {
  EXPECT_THAT(values_of(load_npy(write(npy(header("<i8", "()"), bytes_of<int64_t>({7}))))), ElementsAre(7));
  EXPECT_THAT(load_npy(write(npy(header("<f2", "(0, 3)", "True"), ""))).view().shape, ElementsAre(0, 3));
}

TEST_F(Npy, ReadsFortranOrder) {
  const Tensor tensor = load_npy(write(npy(header("|u1", "(2, 1, 3)", "True"), "\1\4\2\5\3\6")));
  EXPECT_THAT(tensor.view().shape, ElementsAre(2, 1, 3));
  EXPECT_THAT(values_of(tensor), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(Npy, ReadsBigEndian) {
  EXPECT_THAT(values_of(load_npy(write(npy(header(">i2", "(2,)"), "\1\2\xff\xfe")))), ElementsAre(258, -2));
}

TEST_F(Npy, ReadsTheHeadersOfOtherWriters) {
  const std::string terse = R"({"shape":(2,1),"fortran_order":False,"descr":"u1"})";
  EXPECT_THAT(values_of(load_npy(write(npy(terse, "\1\2")))), ElementsAre(1, 2));
}

TEST_F(Npy, TakesTheStatedDtypeForRawBitsOnly) {
  const std::string bits = bytes_of<uint16_t>({0x3fc0});
  for (const char* descr : {"<V2", "|V2", "<u2", "<i2"}) {
    EXPECT_THAT(values_of(load_npy(write(npy(header(descr, "(1,)"), bits)), DType::bfloat16)),
                ElementsAre(1.5));
  }
  EXPECT_EQ(load_npy(write(npy(header("<f2", "(1,)"), bits)), DType::bfloat16).view().dtype, DType::float16);
  EXPECT_EQ(load_npy(write(npy(header("|u1", "(2,)"), bits)), DType::bfloat16).view().dtype, DType::uint8);
  EXPECT_THAT(loading(npy(header("<V2", "(1,)"), bits)), fails_with("untyped 2-byte elements"));
  EXPECT_THAT(loading(npy(header("<V2", "(1,)"), bits), DType::float32),
              fails_with("untyped 2-byte elements"));
}

TEST_F(Npy, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"PK\3\4 an archive", "not a .npy file"},
      {npy(header("<f4", "()"), "1234", 4), "version 4.0"},
      {npy(header("<c8", "()"), "12345678"), "unsupported dtype '<c8'"},
      {npy(header("|O", "()"), "a pickle"), "unsupported dtype '|O'"},
      {npy(header("", "()"), ""), "unsupported dtype ''"},
      {npy("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", "1234"), "holds records"},
      {npy("{'descr': '<f4', 'shape': ()}", "1234"), "expected descr, fortran_order and shape"},
      {npy("{'descr': '<f4", ""), "bad header"},
      {npy(header("<f4", "(-1,)"), ""), "negative size"},
      {npy(header("<f4", "((((1))))"), ""), "expected a 64-bit integer"},
      {npy(header("<f4", "(99999999999999999999,)"), ""), "expected a 64-bit integer"},
      {npy(header("<f4", "(4294967296, 4294967296)"), ""), "too many elements"},
      {npy(header("<f4", "(1000000000000,)"), "1234"), "needs 4000000000000 bytes, but 4 are left"},
      {npy(header("<f4", "(1,)"), "123456"), "2 bytes follow the array"},
  };
  for (const auto& [content, cause] : files) EXPECT_THAT(loading(content), fails_with(cause));
}

TEST_F(Npy, RefusesEveryTruncation) {
  const std::string whole = npy(header("<f4", "(2,)"), "12345678");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(loading(whole.substr(0, size)), fails_with("truncated"));
  }
}

TEST_F(Npy, NamesAMissingFileAndAFolder) {
  EXPECT_THAT([&] { load_npy(path); }, fails_with("No such file"));
  std::filesystem::create_directory(path);
  EXPECT_THAT([&] { load_npy(path); }, fails_with("not a regular file"));
}

}  // namespace
}  // namespace roundoff
