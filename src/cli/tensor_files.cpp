#include "cli/tensor_files.h"

#include <fmt/format.h>

#include "roundoff/io.h"

namespace roundoff::cli {
namespace {

constexpr std::string_view kBeforeName = ".safetensors:";

}  // namespace

bool names_a_tensor(std::string_view text) {
  return text.ends_with(".npy") || text.find(kBeforeName) != std::string_view::npos;
}

Tensor load_tensor(const std::string& text, std::optional<DType> raw_dtype) {
  if (!names_a_tensor(text)) throw Error(fmt::format("{}: expected FILE.npy or FILE.safetensors:NAME", text));
  const size_t extension = text.find(kBeforeName);
  if (extension == std::string::npos) return load_npy(text, raw_dtype);
  const size_t name = extension + kBeforeName.size();
  return load_safetensor(text.substr(0, name - 1), text.substr(name));
}

std::vector<Tensor> load_tensors(const std::vector<std::string>& texts, std::optional<DType> raw_dtype) {
  std::vector<Tensor> tensors;
  tensors.reserve(texts.size());
  for (const std::string& text : texts) tensors.push_back(load_tensor(text, raw_dtype));
  return tensors;
}

}  // namespace roundoff::cli
