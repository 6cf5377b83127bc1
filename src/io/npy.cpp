#include "io/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "roundoff/io.h"

namespace roundoff {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kLongestHeader = 1 << 20;

struct NumpyType {
  std::string_view code;
  DType dtype;
};
constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {"b1", DType::boolean},
    {"u1", DType::uint8},
    {"i1", DType::int8},
    {"u2", DType::uint16},
    {"i2", DType::int16},
    {"u4", DType::uint32},
    {"i4", DType::int32},
    {"i8", DType::int64},
    {"f1", DType::float8_e5m2},  // as ml_dtypes writes it; its other formats are untyped
    {"f2", DType::float16},
    {"f4", DType::float32},
    {"f8", DType::float64},
});

struct Header {
  std::string descr;
  bool fortran_order = false;
  Shape shape;
};

/// Reads the one Python literal that a header holds: {'descr': '<f4', 'fortran_order': False, 'shape': (2,)}
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    expect("{");
    items_until("}", [&] {
      const std::string key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw Error("holds records; expected plain numbers");
        descr = quoted();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape.emplace();
        expect("(");
        items_until(")", [&] { shape->push_back(integer()); });
      } else {
        throw Error(fmt::format("bad header: unknown key '{}'", key));
      }
    });
    if (!descr || !fortran_order || !shape)
      throw Error("bad header: expected descr, fortran_order and shape");
    return {*descr, *fortran_order, *shape};
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw Error(fmt::format("bad header: expected {} at '{}'", expected, rest_.substr(0, 24)));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(token);
  }

  template <typename ReadItem>
  void items_until(std::string_view closing, ReadItem read_item) {
    while (!accept(closing)) {
      read_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string quoted() {
    const std::string_view quote = accept("'") ? "'" : "\"";
    if (quote != "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return std::string(text);
  }

  int64_t integer() {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) fail("a 64-bit integer");
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  std::string_view rest_;
};

Header read_header(io::InputFile& file) {
  if (file.read_text(kMagic.size(), "the signature") != kMagic) throw Error("not a .npy file");
  const uint64_t major = file.read_little_endian(1, "the version");
  const uint64_t minor = file.read_little_endian(1, "the version");
  if (major < 1 || major > 3) throw Error(fmt::format(".npy version {}.{}; expected 1 to 3", major, minor));
  const uint64_t size = file.read_little_endian(major == 1 ? 2 : 4, "the header's size");
  if (size > kLongestHeader) {
    throw Error(fmt::format("a header of {} bytes; the limit is {}", size, kLongestHeader));
  }
  return HeaderParser(file.read_text(size, "the header")).parse();
}

DType element_type(std::string_view descr, std::optional<DType> raw_dtype) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (raw_dtype) {
    const bool numpy_lacks_it = *raw_dtype == DType::bfloat16 || name(*raw_dtype).starts_with("float8");
    const auto is = [&](char kind) { return code == fmt::format("{}{}", kind, size_of(*raw_dtype)); };
    if (is('V') || (numpy_lacks_it && (is('u') || is('i')))) return *raw_dtype;
  }
  if (code.starts_with('V')) {
    throw Error(
        fmt::format("holds untyped {}-byte elements; state a dtype of that size, as in --dtype bfloat16",
                    code.substr(1)));
  }
  const auto* type = std::ranges::find(kNumpyTypes, code, &NumpyType::code);
  if (type == kNumpyTypes.end()) {
    throw Error(fmt::format("unsupported dtype '{}'; expected booleans, integers or real floats", descr));
  }
  return type->dtype;
}

void swap_byte_order(const Tensor& tensor) {
  const size_t width = size_of(tensor.view().dtype);
  const std::span<std::byte> bytes = tensor.bytes();
  for (size_t start = 0; start < bytes.size(); start += width)
    std::ranges::reverse(bytes.subspan(start, width));
}

Tensor from_column_major(const Tensor& stored) {
  TensorView view = stored.view();
  view.strides = contiguous_strides(Shape(view.shape.rbegin(), view.shape.rend()));
  std::ranges::reverse(view.strides);
  return Tensor::copy_of(view);
}

}  // namespace

Tensor io::read_npy(InputFile& file, std::optional<DType> raw_dtype) {
  const Header header = read_header(file);
  const Tensor stored = file.read_tensor(element_type(header.descr, raw_dtype), header.shape);
  if (file.remaining() > 0)
    throw Error(
        fmt::format("{} bytes follow the array of shape {}", file.remaining(), to_string(header.shape)));
  if (header.descr.starts_with('>')) swap_byte_order(stored);
  return header.fortran_order ? from_column_major(stored) : stored;
}

Tensor load_npy(const std::filesystem::path& path, std::optional<DType> raw_dtype) {
  return io::naming_errors(path.string(), [&] {
    io::InputFile file(path);
    return io::read_npy(file, raw_dtype);
  });
}

}  // namespace roundoff
