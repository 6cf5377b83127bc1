#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "roundoff/tensor.h"

namespace roundoff {

class Graph;
struct GraphState;

/// A tensor in a graph: an input, or one result of an operator. Valid while the graph lives.
class Value {
 public:
  /// Values are numbered from 0 in the order in which the graph made them.
  int id() const { return id_; }
  DType dtype() const;
  Shape shape() const;
  Graph graph() const;

 private:
  friend class Graph;
  Value(GraphState* state, int id) : state_(state), id_(id) {}

  GraphState* state_;
  int id_;
};

/// An operator's argument. std::monostate is None: the operator takes its default.
using Argument = std::variant<std::monostate, bool, int64_t, double, std::string, DType, Value,
                              std::vector<int64_t>, std::vector<double>, std::vector<Value>>;
using Keywords = std::vector<std::pair<std::string, Argument>>;

/// One step of a graph. The operator "input" takes `dtype` and `size`.
struct Call {
  std::string op;
  Keywords arguments;  // by parameter name, without those that are None
  std::vector<Value> results;
};

/// The statement of a computation, in operators with ATen's names and semantics. Copies share it.
class Graph {
 public:
  Graph();

  Value input(DType dtype, const Shape& shape);
  /// `op` is a name such as "add", with or without an ATen overload ("add.Tensor").
  std::vector<Value> call(std::string_view op, std::vector<Argument> positional, Keywords keywords = {});
  void output(Value value);

  Value value(int id) const;
  const std::vector<Call>& calls() const;
  const std::vector<Value>& inputs() const;
  const std::vector<Value>& outputs() const;

 private:
  friend class Value;
  explicit Graph(std::shared_ptr<GraphState> state) : state_(std::move(state)) {}

  std::shared_ptr<GraphState> state_;
};

struct OperatorSignature {
  std::string_view name;
  std::vector<std::string_view> parameters;
};

/// Throws Unsupported if there is no such operator.
OperatorSignature operator_signature(std::string_view op);
bool has_operator(std::string_view op);
std::vector<std::string_view> operator_names();

}  // namespace roundoff
