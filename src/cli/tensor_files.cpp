#include "cli/tensor_files.h"

#include <fmt/format.h>

#include <charconv>

#include "cli/npz.h"
#include "io/file.h"
#include "roundoff/io.h"

namespace roundoff::cli {
namespace {

constexpr std::string_view kForms =
    "FILE.npy, FILE.npz:NAME, FILE.safetensors:NAME, or FILE:DTYPE:SHAPE as in y.bin:float16:8x64";

/// The path and the name in "FILE.EXTENSION:NAME".
std::optional<std::pair<std::string, std::string>> named_in(std::string_view text,
                                                            const std::string& extension) {
  const size_t start = text.find(extension + ':');
  if (start == std::string_view::npos) return std::nullopt;
  return std::pair{std::string(text.substr(0, start + extension.size())),
                   std::string(text.substr(start + extension.size() + 1))};
}

struct Dump {
  std::string path;
  std::string dtype;
  Shape shape;
};

std::optional<Dump> as_dump(std::string_view text) {
  const size_t last = text.rfind(':');
  const size_t first = last == std::string_view::npos ? last : text.substr(0, last).rfind(':');
  if (first == std::string_view::npos) return std::nullopt;
  Dump dump{std::string(text.substr(0, first)), std::string(text.substr(first + 1, last - first - 1)), {}};
  for (const char* at = text.data() + last + 1; at < text.data() + text.size();) {
    const auto [end, error] = std::from_chars(at, text.data() + text.size(), dump.shape.emplace_back());
    if (error != std::errc() || (end != text.data() + text.size() && *end != 'x')) return std::nullopt;
    at = end + 1;
  }
  return dump;
}

Tensor load_dump(const Dump& dump) {
  return io::naming_errors(dump.path, [&] {
    io::InputFile file(dump.path);
    const DType dtype = parse_dtype(dump.dtype);
    if (const uint64_t size = io::byte_count(dtype, dump.shape); size != file.remaining())
      throw Error(fmt::format("{} {} takes {} bytes, but the file has {}", dump.dtype, to_string(dump.shape),
                              size, file.remaining()));
    return file.read_tensor(dtype, dump.shape);
  });
}

}  // namespace

bool names_a_tensor(std::string_view text) {
  return text.ends_with(".npy") || text.ends_with(".npz") || named_in(text, ".npz") ||
         named_in(text, ".safetensors") || as_dump(text);
}

Tensor load_tensor(const std::string& text, std::optional<DType> raw_dtype) {
  if (const auto named = named_in(text, ".safetensors")) return load_safetensor(named->first, named->second);
  if (const auto named = named_in(text, ".npz")) return load_npz(named->first, named->second, raw_dtype);
  if (text.ends_with(".npz")) return load_npz(text, "", raw_dtype);
  if (text.ends_with(".npy")) return load_npy(text, raw_dtype);
  if (const auto dump = as_dump(text)) return load_dump(*dump);
  throw Error(fmt::format("{}: expected {}", text, kForms));
}

std::vector<Tensor> load_tensors(const std::vector<std::string>& texts, std::optional<DType> raw_dtype) {
  std::vector<Tensor> tensors;
  tensors.reserve(texts.size());
  for (const std::string& text : texts) tensors.push_back(load_tensor(text, raw_dtype));
  return tensors;
}

}  // namespace roundoff::cli
