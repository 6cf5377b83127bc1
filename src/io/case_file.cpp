#include <fmt/format.h>

#include "io/safetensors.h"
#include "roundoff/io.h"

namespace roundoff {
namespace {

constexpr const char* kVersionKey = "roundoff.case";
constexpr const char* kGraphKey = "roundoff.graph";
constexpr const char* kPrecisionKey = "roundoff.precision";
constexpr const char* kVersion = "1";

std::string tensor_name(std::string_view role, size_t index) { return fmt::format("{}.{}", role, index); }

// An output may be stored in another dtype than the graph's; whether that is right is for `check` to say.
void require_match(std::string_view role, size_t index, const TensorView& tensor, Value value) {
  if (tensor.shape != value.shape() || (role == "input" && tensor.dtype != value.dtype())) {
    throw Error(fmt::format("'{}' is {} {}, but the graph has {} {}", tensor_name(role, index),
                            name(tensor.dtype), to_string(tensor.shape), name(value.dtype()),
                            to_string(value.shape())));
  }
}

std::vector<Tensor> read_tensors(io::SafetensorsReader& file, std::string_view role,
                                 const std::vector<Value>& values) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < values.size(); ++i) {
    tensors.push_back(file.read(tensor_name(role, i)));
    require_match(role, i, tensors.back(), values[i]);
  }
  return tensors;
}

const std::string& metadata(const io::SafetensorsReader& file, const std::string& key) {
  if (!file.metadata().contains(key))
    throw Error(fmt::format("not a case file: its metadata lacks '{}'", key));
  return file.metadata().at(key);
}

}  // namespace

void save_case(const std::filesystem::path& path, const Graph& graph, const Views& inputs,
               const Views& actual, const Options& options) {
  std::map<std::string, TensorView> tensors;
  const auto add = [&](std::string_view role, const Views& views, const std::vector<Value>& values) {
    if (views.size() != values.size()) {
      throw Error(fmt::format("got {} {} tensors, but the graph has {}", views.size(), role, values.size()));
    }
    for (size_t i = 0; i < views.size(); ++i) {
      require_match(role, i, views[i], values[i]);
      tensors[tensor_name(role, i)] = views[i];
    }
  };
  io::naming_errors(path.string(), [&] {
    add("input", inputs, graph.inputs());
    add("actual", actual, graph.outputs());
    if (!options.baseline.empty()) add("baseline", options.baseline, graph.outputs());
  });
  save_safetensors(
      path, tensors,
      {{kVersionKey, kVersion}, {kGraphKey, to_json(graph)}, {kPrecisionKey, to_string(options.precision)}});
}

Case load_case(const std::filesystem::path& path) {
  return io::naming_errors(path.string(), [&] {
    io::SafetensorsReader file(path);
    if (const std::string& version = metadata(file, kVersionKey); version != kVersion) {
      throw Error(fmt::format("case file version {}; this release reads version {}, so upgrade roundoff",
                              version, kVersion));
    }
    Case loaded;
    loaded.graph = parse_graph(metadata(file, kGraphKey));
    loaded.precision = parse_precision(metadata(file, kPrecisionKey));
    loaded.inputs = read_tensors(file, "input", loaded.graph.inputs());
    loaded.actual = read_tensors(file, "actual", loaded.graph.outputs());
    if (file.contains(tensor_name("baseline", 0))) {
      loaded.baseline = read_tensors(file, "baseline", loaded.graph.outputs());
    }
    const size_t used = loaded.inputs.size() + loaded.actual.size() + loaded.baseline.size();
    if (file.size() != used) {
      throw Error(fmt::format("holds {} tensors, but its graph accounts for {}", file.size(), used));
    }
    return loaded;
  });
}

}  // namespace roundoff
