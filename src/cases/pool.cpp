#include "cases/pool.h"

#include <algorithm>

namespace roundoff::cases {
namespace {

/// Adds the calls of `part` to `whole`, and gives its outputs there.
std::vector<Value> append(Graph& whole, const Graph& part) {
  std::vector<Value> moved;  // by their ids in `part`
  const auto move = [&](Value& value) { value = moved[static_cast<size_t>(value.id())]; };
  for (Call call : part.calls()) {
    for (auto& [name, argument] : call.arguments) {
      if (auto* one = std::get_if<Value>(&argument)) move(*one);
      if (auto* many = std::get_if<std::vector<Value>>(&argument)) std::ranges::for_each(*many, move);
    }
    for (const Value result : whole.call(call.op, {}, std::move(call.arguments))) moved.push_back(result);
  }
  std::vector<Value> outputs = part.outputs();
  std::ranges::for_each(outputs, move);
  return outputs;
}

}  // namespace

Result pooled(const std::vector<Result>& calls) {
  const auto whole = std::make_shared<Drawn>(*calls.front().drawn);
  Statement& statement = whole->statement = {
      Graph(), {}, whole->statement.precision, std::make_shared<std::vector<Result>>(calls)};
  std::vector<std::vector<Value>> outputs(calls.front().actual.size());
  for (const Result& call : calls) {
    const Statement& part = call.drawn->statement;
    statement.inputs.insert(statement.inputs.end(), part.inputs.begin(), part.inputs.end());
    const std::vector<Value> own = append(statement.graph, part.graph);
    for (size_t i = 0; i < own.size(); ++i) outputs[i].push_back(own[i]);
  }
  Result result{.recipe = calls.front().recipe, .is_pooled = true, .drawn = whole};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value stacked = statement.graph.call("stack", {outputs[i]}).front();
    statement.graph.output(stacked);
    auto next = result.actual.emplace_back(stacked.dtype(), stacked.shape()).bytes().begin();
    for (const Result& call : calls) next = std::ranges::copy(call.actual[i].bytes(), next).out;
  }
  return result;
}

}  // namespace roundoff::cases
