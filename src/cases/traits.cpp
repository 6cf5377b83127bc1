#include "cases/traits.h"

#include <algorithm>
#include <cmath>

#include "cases/placement.h"
#include "graph/lower.h"
#include "judge/reference.h"
#include "judge/sample.h"
#include "model/parallel.h"
#include "tensor/formats.h"

namespace roundoff::cases {
namespace {

using Set = std::vector<size_t>;  // of operands

Program lowered(const Statement& statement) {
  return lower(statement.graph.calls(), statement.graph.outputs(), statement.inputs, Precision::standard);
}

/// By content, because a tracer may have copied them.
Set operands_equal_to(const TensorView& input, const std::vector<Tensor>& operands) {
  Set equal;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].view().data == input.data) return {i};
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].view().shape == input.shape && same_bits(operands[i], Tensor::copy_of(input)))
      equal.push_back(i);
  }
  return equal;
}

bool is_any_of(Function function, std::initializer_list<Function> functions) {
  return std::ranges::find(functions, function) != functions.end();
}

bool is_partial(Function function) { return std::isnan(info(function).value(-2, 0.5, 1)); }

bool moves_elements(const Node& node, const Program& program) {
  if (node.kind != Primitive::view) return node.kind != Primitive::map;
  const Node& viewed = program.nodes[static_cast<size_t>(node.operands[0])];
  return node.shape != viewed.shape || node.strides != contiguous_strides(node.shape);
}

bool is_finite(const TensorView& tensor) {
  return std::ranges::all_of(values_of(tensor), [](double x) { return std::isfinite(x); });
}

bool does_arithmetic(const Node& node) {
  return node.kind == Primitive::map || node.kind == Primitive::scan || node.kind == Primitive::reduce ||
         node.sums();
}

bool takes_scores(const Node& node) {
  return node.kind == Primitive::softmax || (node.kind == Primitive::reduce && node.fold == Fold::max);
}

bool strains_float16(const Node& node, double value) {
  // A kernel may store a sum before it adds the bias, which may take half of it away.
  const double limit = format(DType::float16).highest / 2;
  if (node.dtype != DType::float16 || !std::isfinite(value)) return false;
  if (node.kind == Primitive::map && node.function == Function::sigmoid)
    return value < 1 / limit;  // 1 + exp(-x)
  return std::abs(value) > limit * std::min(std::abs(node.scale.value_or(1)), 1.0);
}

/// The nodes from which something further is computed.
std::vector<bool> intermediates(const Program& program) {
  std::vector<bool> used(program.nodes.size(), false);
  for (size_t id = used.size(); id-- > 0;) {
    if (program.nodes[id].kind == Primitive::view && !used[id]) continue;
    for (const int operand : program.nodes[id].operands) used[static_cast<size_t>(operand)] = true;
  }
  return used;
}

std::vector<double> values_of_node(const Program& program, int node, const Views& inputs) {
  const int64_t count = element_count(program.nodes[static_cast<size_t>(node)].shape);
  if (count == 0) return {};
  const Plan plan(program, node, inputs);
  Column values = Sample({{0, count}}).evaluate(Executor<double>(plan, {Pass::values})).values;
  values.resize(static_cast<size_t>(count));
  return values;
}

}  // namespace

Traits::Traits(const Statement& statement, const std::vector<Tensor>& given) : operands(given.size()) {
  const Program program = lowered(statement);
  std::vector<Set> origins(
      program.nodes.size());  // the operands that reach a node, but not through a product
  std::vector<int64_t> positions(program.nodes.size(), -1);  // for a view of an iota, its length
  const auto limit = [&](int node, int64_t size, bool is_index) {
    for (const size_t operand : origins[static_cast<size_t>(node)]) {
      if (format(given[operand].view().dtype).category != Category::integer) continue;
      operands[operand].axis_size = std::min(size, operands[operand].axis_size.value_or(size));
      operands[operand].is_index |= is_index;
    }
  };

  for (size_t id = 0; id < program.nodes.size(); ++id) {
    const Node& node = program.nodes[id];
    const auto of = [&](size_t operand) { return static_cast<size_t>(node.operands[operand]); };
    const size_t first = node.kind == Primitive::contract ? 2 : 0;
    for (size_t i = first; i < (node.kind == Primitive::gather ? 1 : node.operands.size()); ++i)
      origins[id].insert(origins[id].end(), origins[of(i)].begin(), origins[of(i)].end());
    std::ranges::sort(origins[id]);
    origins[id].erase(std::unique(origins[id].begin(), origins[id].end()), origins[id].end());

    const auto count = static_cast<double>(element_count(node.shape));
    if (node.kind != Primitive::view && node.kind != Primitive::constant) work += count;
    computes |= does_arithmetic(node) || node.kind == Primitive::select;
    sums |= node.sums() || node.kind == Primitive::scan || node.kind == Primitive::scatter;
    // Linear interpolation states its sum of two taps as an addition.
    sums |= node.kind == Primitive::map && node.function == Function::add &&
            statement.graph.calls()[static_cast<size_t>(node.call)].op.find("upsample") != std::string::npos;
    for (size_t i = 0; i < node.operands.size() && moves_elements(node, program); ++i) {
      for (const size_t operand : origins[of(i)]) operands[operand].is_elementwise = false;
    }
    if (takes_scores(node)) {
      for (const size_t operand : origins[id]) operands[operand].is_score = true;
    }
    switch (node.kind) {
      case Primitive::source:
        origins[id] = operands_equal_to(statement.inputs[static_cast<size_t>(node.index)], given);
        operands_of_input.push_back(origins[id]);
        break;
      case Primitive::constant:
        if (std::isfinite(node.number) && node.number != 0) constants.push_back(std::abs(node.number));
        break;
      case Primitive::iota:
        positions[id] = element_count(node.shape);
        break;
      case Primitive::view:
        positions[id] = positions[of(0)];
        break;
      case Primitive::map:
        has_domain |= is_partial(node.function);
        // Padding behind a mask may hold anything. Other conditions are often applied as a factor.
        if (node.function == Function::where) {
          const Set& deciding = origins[of(0)];
          may_multiply_by_zero |= deciding.empty() || std::ranges::any_of(deciding, [&](size_t operand) {
                                    return is_floating(given[operand].view().dtype);
                                  });
        }
        if (node.operands.size() == 1) positions[id] = positions[of(0)];
        if (!is_any_of(node.function, {Function::eq, Function::ne, Function::lt, Function::le})) break;
        for (const size_t side : {0, 1}) {
          if (positions[of(side)] >= 0) limit(node.operands[1 - side], positions[of(side)], false);
        }
        break;
      case Primitive::gather:
        for (size_t i = 0; i < node.indexed.size(); ++i)
          limit(node.operands[i + 1], node.indexed[i].size, true);
        may_multiply_by_zero = true;
        break;
      case Primitive::scatter:
        overwrites |= node.fold == Fold::assign;
        may_multiply_by_zero = true;
        break;
      case Primitive::scan:
        may_multiply_by_zero = true;
        break;
      case Primitive::select:
        sorts |= node.shape.back() > 1;
        break;
      case Primitive::softmax:
        has_softmax = true;
        break;
      case Primitive::contract:
        work += count * static_cast<double>(program.nodes[of(0)].shape.back()) / 16;
        may_multiply_by_zero |= node.window.has_value() || has_softmax;
        break;
      default:
        break;
    }
  }
  for (const Value output : statement.graph.outputs()) {
    output_count += static_cast<double>(element_count(output.shape()));
    has_floating_outputs &= is_floating(output.dtype());
  }
  std::ranges::sort(constants);
  constants.erase(std::unique(constants.begin(), constants.end()), constants.end());
}

Breakdown find_breakdown(const Statement& statement) {
  const FlushSubnormals keep_subnormals(false);
  const Program program = lowered(statement);
  const std::vector<bool> is_intermediate = intermediates(program);
  std::vector<bool> finite(program.nodes.size(), true);
  std::vector<bool> is_computed(program.nodes.size(), false);
  Breakdown found;
  for (size_t id = 0; id < program.nodes.size(); ++id) {
    const Node& node = program.nodes[id];
    const bool from_finite =
        std::ranges::all_of(node.operands, [&](int operand) { return finite[static_cast<size_t>(operand)]; });
    finite[id] = node.kind == Primitive::source ? is_finite(statement.inputs[static_cast<size_t>(node.index)])
                                                : from_finite && std::isfinite(node.number);
    is_computed[id] = does_arithmetic(node) || std::ranges::any_of(node.operands, [&](int operand) {
                        return is_computed[static_cast<size_t>(operand)];
                      });
    if (takes_scores(node) && is_floating(node.dtype)) {
      const auto source = static_cast<size_t>(node.operands[0]);
      const std::vector<double> scores = values_of_node(program, node.operands[0], statement.inputs);
      const int64_t width = program.nodes[source].shape.back();
      for (auto row = scores.begin(); row != scores.end(); row += width) {
        const double top = *std::max_element(row, row + width);
        found.starts_masked |= *row == -INFINITY;
        found.all_masked |= top == -INFINITY;
        if (!is_computed[source] || !std::isfinite(top) ||
            (node.kind != Primitive::softmax && !node.noiseless))
          continue;
        found.blurs_scores |= ulp(program.nodes[source].dtype, top) >= 1;
        found.undefined |= ulp(promote(program.nodes[source].dtype, DType::float32), top) >= 1;
      }
    }
    if (!does_arithmetic(node) || !is_floating(node.dtype)) continue;
    const std::vector<double> values = values_of_node(program, static_cast<int>(id), statement.inputs);
    const auto is_beyond_float32 = [&](double x) {
      return !(std::abs(x) <= format(promote(node.dtype, DType::float32)).highest);
    };
    finite[id] = std::ranges::none_of(values, is_beyond_float32);
    found.undefined |= from_finite && !finite[id] && is_intermediate[id];
    found.strains_float16 |= std::ranges::any_of(values, [&](double x) { return strains_float16(node, x); });
  }
  return found;
}

}  // namespace roundoff::cases
