#include <fmt/format.h>

#include <map>

#include "io/file.h"
#include "io/json.h"
#include "roundoff/io.h"

namespace roundoff {
namespace {

using io::Json;

Json ids_of(const std::vector<Value>& values) {
  Json ids = Json::array();
  for (const Value value : values) ids.push_back(value.id());
  return ids;
}

// Every argument names its type: 2 and 2.0 promote differently, and an empty list would have none.
struct ArgumentWriter {
  Json operator()(std::monostate) const { return nullptr; }
  Json operator()(bool flag) const { return {{"bool", flag}}; }
  Json operator()(int64_t number) const { return {{"int", number}}; }
  Json operator()(double number) const { return {{"float", io::from_double(number)}}; }
  Json operator()(const std::string& text) const { return {{"string", text}}; }
  Json operator()(DType dtype) const { return {{"dtype", name(dtype)}}; }
  Json operator()(Value value) const { return {{"value", value.id()}}; }
  Json operator()(const std::vector<int64_t>& numbers) const { return {{"ints", numbers}}; }
  Json operator()(const std::vector<Value>& values) const { return {{"values", ids_of(values)}}; }
  Json operator()(const std::vector<double>& numbers) const {
    Json list = Json::array();
    for (const double number : numbers) list.push_back(io::from_double(number));
    return {{"floats", list}};
  }
};

/// Replays the calls. It keeps the file's numbers for values apart from the graph's own, so that a file
/// still opens after an operator has gained results.
class GraphReader {
 public:
  Graph read(const Json& json) {
    size_t index = 0;
    for (const Json& call : io::as_array(io::member(json, "calls"))) {
      io::naming_errors(fmt::format("call {}", index++), [&] { replay(call); });
    }
    io::naming_errors("outputs", [&] {
      for (const Value output : values(io::member(json, "outputs"))) graph_.output(output);
    });
    return graph_;
  }

 private:
  void replay(const Json& call) {
    const std::string& op = io::as_string(io::member(call, "op"));
    const std::vector<Value> results = graph_.call(op, {}, keywords(io::member(call, "arguments")));
    const std::vector<int64_t> ids = io::as_integers(io::member(call, "results"));
    if (ids.size() > results.size()) {
      throw Error(fmt::format("lists {} results, but {} has {}", ids.size(), op, results.size()));
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!values_.emplace(ids[i], results[i]).second)
        throw Error(fmt::format("value {} is made twice", ids[i]));
    }
  }

  Keywords keywords(const Json& arguments) const {
    Keywords keywords;
    for (const auto& item : io::as_object(arguments)) {
      keywords.emplace_back(item.first, io::naming_errors(item.first, [&] { return argument(item.second); }));
    }
    return keywords;
  }

  Argument argument(const Json& json) const {
    if (json.is_null()) return {};
    const Json::object_t& typed = io::as_object(json);
    if (typed.size() != 1) throw Error("expected one type with its value");
    const auto& [type, content] = *typed.begin();
    if (type == "bool") return io::as_bool(content);
    if (type == "int") return io::as_integer(content);
    if (type == "float") return io::as_double(content);
    if (type == "string") return io::as_string(content);
    if (type == "dtype") return parse_dtype(io::as_string(content));
    if (type == "value") return value(io::as_integer(content));
    if (type == "ints") return io::as_integers(content);
    if (type == "values") return values(content);
    if (type != "floats") throw Error(fmt::format("unknown type '{}'", type));
    std::vector<double> numbers;
    for (const Json& number : io::as_array(content)) numbers.push_back(io::as_double(number));
    return numbers;
  }

  Value value(int64_t id) const {
    if (!values_.contains(id)) throw Error(fmt::format("no earlier call makes value {}", id));
    return values_.at(id);
  }

  std::vector<Value> values(const Json& ids) const {
    std::vector<Value> values;
    for (const int64_t id : io::as_integers(ids)) values.push_back(value(id));
    return values;
  }

  Graph graph_;
  std::map<int64_t, Value> values_;
};

}  // namespace

std::string to_json(const Graph& graph) {
  Json calls = Json::array();
  for (const Call& call : graph.calls()) {
    Json arguments = Json::object();
    for (const auto& [name, argument] : call.arguments)
      arguments[name] = std::visit(ArgumentWriter(), argument);
    calls.push_back({{"op", call.op}, {"arguments", arguments}, {"results", ids_of(call.results)}});
  }
  return io::dump({{"calls", calls}, {"outputs", ids_of(graph.outputs())}});
}

Graph io::as_graph(const Json& json) { return GraphReader().read(json); }

Graph parse_graph(std::string_view json) {
  return io::naming_errors("graph", [&] { return io::as_graph(io::parse_json(json)); });
}

}  // namespace roundoff
