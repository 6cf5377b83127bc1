// The operator table, and the two users of its builders: Graph, for shapes, and lower, for evaluation.

#include "roundoff/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "graph/lower.h"
#include "graph/operators.h"
#include "roundoff/error.h"

namespace roundoff {
namespace {

constexpr std::string_view kInput = "input";

struct Entry {
  OperatorSignature signature;
  Results (*build)(const Arguments&);
};

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> found;
  while (!text.empty()) {
    found.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(text.size(), found.back().size() + 1));
  }
  return found;
}

Results build_input(const Arguments& a) {
  const Expr source = append(
      a.program(), {.kind = Primitive::source, .dtype = a.dtype("dtype"), .shape = a.integers("size")});
  return append(a.program(), as_view(source));
}

const std::unordered_map<std::string_view, Entry>& table() {
  static const auto entries = [] {
    std::unordered_map<std::string_view, Entry> all{{kInput, {{kInput, {"dtype", "size"}}, build_input}}};
    for (const auto family : {elementwise_operators, activation_operators, creation_operators, view_operators,
                              reduction_operators, product_operators, convolution_operators, norm_operators,
                              attention_operators, indexing_operators, quantized_operators, pooling_operators,
                              resampling_operators, sorting_operators, grid_sampling_operators}) {
      for (const Operator& op : family()) {
        for (const std::string_view name : words(op.names))
          all[name] = {{name, words(op.parameters)}, op.build};
      }
    }
    return all;
  }();
  return entries;
}

std::string_view without_overload(std::string_view op) { return op.substr(0, op.find('.')); }

const Entry& entry(std::string_view op) {
  const auto found = table().find(without_overload(op));
  if (found == table().end()) throw Unsupported(fmt::format("the operator '{}' has no error rule", op));
  return found->second;
}

Keywords bind(const OperatorSignature& signature, std::vector<Argument> positional, Keywords keywords) {
  const auto& parameters = signature.parameters;
  if (positional.size() > parameters.size()) {
    throw Error(fmt::format("{}: got {} arguments, but the parameters are {}", signature.name,
                            positional.size(), fmt::join(parameters, ", ")));
  }
  for (size_t i = 0; i < positional.size(); ++i)
    keywords.emplace_back(parameters[i], std::move(positional[i]));
  std::erase_if(keywords, [](const auto& keyword) { return keyword.second.index() == 0; });
  for (const auto& [name, argument] : keywords) {
    if (std::ranges::find(parameters, name) == parameters.end()) {
      throw Unsupported(fmt::format("{}: there is no parameter '{}': the parameters are {}", signature.name,
                                    name, fmt::join(parameters, ", ")));
    }
    if (std::ranges::count(keywords, name, &Keywords::value_type::first) > 1) {
      throw Error(fmt::format("{}: '{}' is given twice", signature.name, name));
    }
  }
  return keywords;
}

/// Adds the call's primitives to the program, and the nodes of its results to `nodes`.
void build(const Call& call, int index, Program& program, std::vector<int>& nodes, Precision precision) {
  program.current_call = index;
  try {
    Results results = entry(call.op).build(Arguments(call, program, nodes, precision));
    for (const Expr result : results) nodes.push_back(cast(result, result.dtype()).id());  // no longer weak
  } catch (const Unsupported& error) {
    throw Unsupported(fmt::format("{}: {}", call.op, error.what()));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", call.op, error.what()));
  }
}

void bind_input(Program& program, int view_node, int index, const TensorView& input) {
  Node& view = Expr(program, view_node).node();
  if (input.dtype != view.dtype || input.shape != view.shape) {
    throw Error(fmt::format("input {} is {} {}, but the graph takes {} {}", index, name(input.dtype),
                            to_string(input.shape), name(view.dtype), to_string(view.shape)));
  }
  view.strides = input.strides;
  Expr(program, view.operands[0]).node().index = index;
}

}  // namespace

struct GraphState : std::enable_shared_from_this<GraphState> {
  std::vector<Call> calls;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  Program program;         // gives the shapes and dtypes
  std::vector<int> nodes;  // of each value

  const Node& node(int value) const {
    return program.nodes[static_cast<size_t>(nodes[static_cast<size_t>(value)])];
  }
};

DType Value::dtype() const { return state_->node(id_).dtype; }
Shape Value::shape() const { return state_->node(id_).shape; }
Graph Value::graph() const { return Graph(state_->shared_from_this()); }

Graph::Graph() : state_(std::make_shared<GraphState>()) {}

Value Graph::input(DType dtype, const Shape& shape) { return call(kInput, {dtype, shape}).front(); }

std::vector<Value> Graph::call(std::string_view op, std::vector<Argument> positional, Keywords keywords) {
  const OperatorSignature& signature = entry(op).signature;
  Call call{std::string(signature.name), bind(signature, std::move(positional), std::move(keywords)), {}};
  for (const auto& [name, argument] : call.arguments) {
    const auto foreign = [&](Value value) { return value.state_ != state_.get(); };
    const auto* one = std::get_if<Value>(&argument);
    const auto* many = std::get_if<std::vector<Value>>(&argument);
    if ((one && foreign(*one)) || (many && std::ranges::any_of(*many, foreign))) {
      throw Error(fmt::format("{}: '{}' belongs to another graph", call.op, name));
    }
  }
  const auto first = static_cast<int>(state_->nodes.size());
  build(call, static_cast<int>(state_->calls.size()), state_->program, state_->nodes, Precision::standard);
  for (int id = first; id < std::ssize(state_->nodes); ++id) call.results.push_back(value(id));
  if (call.op == kInput) state_->inputs.push_back(call.results.front());
  return state_->calls.emplace_back(std::move(call)).results;
}

void Graph::output(Value value) {
  if (value.state_ != state_.get()) throw Error("the output belongs to another graph");
  state_->outputs.push_back(value);
}

Value Graph::value(int id) const {
  if (id < 0 || id >= std::ssize(state_->nodes)) {
    throw Error(fmt::format("there is no value {}: the graph has {} so far", id, state_->nodes.size()));
  }
  return {state_.get(), id};
}

const std::vector<Call>& Graph::calls() const { return state_->calls; }
const std::vector<Value>& Graph::inputs() const { return state_->inputs; }
const std::vector<Value>& Graph::outputs() const { return state_->outputs; }

OperatorSignature operator_signature(std::string_view op) { return entry(op).signature; }
bool has_operator(std::string_view op) { return table().contains(without_overload(op)); }

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, found] : table()) {
    if (name != kInput) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Program lower(std::span<const Call> calls, std::span<const Value> outputs, std::span<const TensorView> inputs,
              Precision precision) {
  const auto declared = std::ranges::count(calls, kInput, &Call::op);
  if (declared != std::ssize(inputs)) {
    throw Error(fmt::format("the graph takes {} inputs, but got {}", declared, inputs.size()));
  }
  Program program;
  program.rounds_counts = has(precision, Precision::rounded_counts);
  std::vector<int> nodes;
  int bound = 0;
  for (size_t index = 0; index < calls.size(); ++index) {
    build(calls[index], static_cast<int>(index), program, nodes, precision);
    if (!calls[index].results.empty() && std::ssize(nodes) != calls[index].results.back().id() + 1) {
      throw Error(fmt::format("{}: its arguments no longer give {} results", calls[index].op,
                              calls[index].results.size()));
    }
    if (calls[index].op != kInput) continue;
    bind_input(program, nodes.back(), bound, inputs[static_cast<size_t>(bound)]);
    ++bound;
  }
  for (const Value output : outputs) program.outputs.push_back(nodes[static_cast<size_t>(output.id())]);
  return program;
}

}  // namespace roundoff
