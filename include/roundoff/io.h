#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "roundoff/check.h"

// A file that cannot be read or written gives an Error that names it and the cause. Writes are atomic: one
// that fails leaves an earlier file of that name as it was.
namespace roundoff {

/// Everything that a verdict depends on.
struct Case {
  Graph graph;
  std::vector<Tensor> inputs;
  std::vector<Tensor> actual;
  std::vector<Tensor> baseline;  // empty if there is none
  Precision precision = Precision::standard;

  Verdict check() const {
    return roundoff::check(Views(actual.begin(), actual.end()), graph, Views(inputs.begin(), inputs.end()),
                           {.precision = precision, .baseline = Views(baseline.begin(), baseline.end())});
  }
};

void save_case(const std::filesystem::path& path, const Graph& graph, const Views& inputs,
               const Views& actual, const Options& options = {});
Case load_case(const std::filesystem::path& path);

/// NumPy has no bfloat16 or float8, so their files hold untyped bytes, or integers of the same size.
/// `raw_dtype` is the dtype of such elements. Files of other types keep their own.
Tensor load_npy(const std::filesystem::path& path, std::optional<DType> raw_dtype = std::nullopt);

/// Reads one tensor, and none of the file's others.
Tensor load_safetensor(const std::filesystem::path& path, const std::string& name);
void save_safetensors(const std::filesystem::path& path, const std::map<std::string, TensorView>& tensors,
                      const std::map<std::string, std::string>& metadata = {});

// JSON on one line. Numbers that are not finite are the strings "inf", "-inf" and "nan".
std::string to_json(const Verdict& verdict);
std::string to_json(const Graph& graph);
Graph parse_graph(std::string_view json);

}  // namespace roundoff
