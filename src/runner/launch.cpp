#include "runner/launch.h"

#include <fmt/format.h>

#include <algorithm>

#include "roundoff/error.h"
#include "runner/process.h"

namespace roundoff::runner {
namespace {

constexpr std::string_view kProgramPrefix = "exec:";

constexpr BackendForm kForms[] = {
    {"sample", "the bundled C++ kernels"},
    {"torch[:DEVICE]", "PyTorch's eager kernels"},
    {"inductor[:DEVICE]", "torch.compile"},
    {"executorch[:portable|xnnpack|metal]", "ExecuTorch, through its Python runtime or --runner"},
    {"onnxruntime[:PROVIDER]", "ONNX Runtime"},
    {"mlx[:cpu|gpu]", "MLX"},
    {"PATH", "a shared library with the C interface"},
    {"FILE.py:CLASS, MODULE:CLASS", "a subclass of roundoff.Backend"},
    {"exec:COMMAND", "any program that speaks the protocol"},
};

std::vector<std::string> unwrapped_command(const std::string& backend) {
  if (backend.starts_with(kProgramPrefix))
    return {"/bin/sh", "-c", "exec " + backend.substr(kProgramPrefix.size())};
  const bool is_framework = std::ranges::any_of(
      kForms, [&](const BackendForm& form) { return form.syntax.starts_with(backend + "[:"); });
  if (backend == "sample" ||
      (!is_framework && !backend.ends_with(".py") && std::filesystem::is_regular_file(backend)))
    return {own_program().string(), "worker", "--", backend};
  if (is_framework || backend.find(':') != std::string::npos)
    return {python_program(), "-P", "-m", "roundoff._backends.worker", backend};
  throw Error(fmt::format("unknown backend '{}', and no such library: see roundoff list backends", backend));
}

}  // namespace

std::vector<std::string> Launch::command() const {
  std::vector<std::string> words = unwrapped_command(backend);
  if (!wrapper.empty())
    words.insert(words.begin(), {"/bin/sh", "-c", "exec env " + wrapper + " \"$@\"", "sh"});
  return words;
}

std::span<const BackendForm> backend_forms() { return kForms; }

}  // namespace roundoff::runner
