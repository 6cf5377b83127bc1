#include "cases/examples.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "tensor/formats.h"

namespace roundoff::cases {
namespace {

using Kind = Domain::Kind;

/// An example is placed at the start of its storage, where it cannot run backwards.
Shape usable_strides(const TensorView& example) {
  const bool forwards = std::ranges::all_of(example.strides, [](int64_t stride) { return stride >= 0; });
  return forwards ? example.strides : contiguous_strides(example.shape);
}

bool has_distinct_rows(const Tensor& example) {
  const std::vector<double> values = values_of(example);
  const int64_t width = example.view().shape.empty() ? 1 : example.view().shape.back();
  for (auto row = values.begin(); row != values.end(); row += width) {
    if (std::ssize(std::set<double>(row, row + width)) < width) return false;
  }
  return true;
}

void fit_integers(Operand& operand, const Traits::OfOperand& use, bool overwrites) {
  Domain& domain = operand.domain;
  if (!use.axis_size) return;
  domain.kind = Kind::integer;  // even if it holds only 0 and 1
  const auto size = static_cast<double>(*use.axis_size);
  if (domain.high <= size)
    domain.bound = domain.high < size ? Domain::Bound::below_size : Domain::Bound::up_to_size;
  if (domain.low < 0) {
    std::set<double> markers;
    for (const double value : values_of(*operand.example)) {
      if (value < 0) markers.insert(value);
    }
    domain.markers.assign(markers.begin(), markers.end());
    domain.low = std::min(0.0, domain.high);
    domain.nonzero = false;
  }
  if (!overwrites) return;
  // Of two writes to one place either may win. Drawn along another axis than the last, they might collide.
  const Shape& shape = operand.example->view().shape;
  const bool is_one_row = shape.empty() || shape.back() == element_count(shape);
  const bool is_all_distinct = domain.high - domain.low + 1 >= static_cast<double>(element_count(shape));
  domain.distinct = true;
  if (!is_one_row && !is_all_distinct && !has_distinct_rows(*operand.example)) domain.kind = Kind::fixed;
}

/// Offsets that fn reads as numbers, to cut an axis into segments, show in no graph.
void follow_total(Domain& offsets, const Shape& sizes) {
  const auto total = std::ranges::find(sizes, static_cast<int64_t>(offsets.high));
  if (total == sizes.end()) return;
  offsets.ends_at = static_cast<size_t>(total - sizes.begin());
  offsets.bound = Domain::Bound::up_to_size;
}

bool searches(const Graph& graph) {
  return std::ranges::any_of(
      graph.calls(), [](const Call& call) { return call.op == "searchsorted" || call.op == "bucketize"; });
}

int64_t undefined_outputs(const Statement& statement) {
  int64_t count = 0;
  for (const Value output : statement.graph.outputs())
    count += std::ranges::count_if(values_of(exact_values(output, statement.inputs)),
                                   [](double x) { return std::isnan(x); });
  return count;
}

/// Tries ever narrower domains, with the other operands at their examples.
void fit_reals(Subject& subject, size_t operand, const Shape& sizes, int64_t undefined_in_examples) {
  Domain& domain = subject.operands[operand].domain;
  const auto is_defined_for = [&](Data data) {
    Recipe recipe = examples_recipe(subject, sizes);
    recipe.operands[operand] = {data};
    try {
      return undefined_outputs(draw(subject, recipe, {}).statement) <= undefined_in_examples;
    } catch (const Error&) {
      return false;
    }
  };
  if (std::ranges::all_of(std::array{Data::broad, Data::far_below, Data::large_mean, Data::tiny},
                          is_defined_for))
    return;
  domain.kind = Kind::positive;
  if (domain.low >= 0 &&
      std::ranges::all_of(std::array{Data::broad, Data::large_mean, Data::tiny}, is_defined_for))
    return;
  domain.kind = std::isfinite(domain.high - domain.low) ? Kind::interval : Kind::fixed;
}

}  // namespace

Shape add_operands(Subject& subject, const Views& examples, const std::vector<std::string>& shapes) {
  if (!shapes.empty() && shapes.size() != examples.size()) {
    throw Error(fmt::format("got {} shapes for {} example tensors: expected one for each", shapes.size(),
                            examples.size()));
  }
  std::vector<Extents> extents;
  std::vector<Shape> example_shapes;
  for (size_t i = 0; i < examples.size(); ++i) {
    const TensorView& example = examples[i];
    example_shapes.push_back(example.shape);
    extents.push_back(parse_extents(shapes.empty() ? "..." : shapes[i], example.shape, subject.size_names));
    subject.operands.push_back({.name = fmt::format("input {}", i),
                                .dtype = example.dtype,
                                .extents = extents.back(),
                                .domain = domain_of(example),
                                .example = Tensor::copy_of(example),
                                .example_strides = usable_strides(example)});
  }
  return solve_sizes(extents, example_shapes, subject.size_names);
}

Recipe examples_recipe(const Subject& subject, const Shape& sizes) {
  return {.sizes = sizes,
          .operands = std::vector<Choice>(subject.operands.size(), {Data::example, Arrangement::as_example})};
}

void fit_domains(Subject& subject, const Shape& sizes, const Drawn& examples) {
  const int64_t undefined = examples.traits.has_domain ? undefined_outputs(examples.statement) : 0;
  for (size_t i = 0; i < subject.operands.size(); ++i) {
    Operand& operand = subject.operands[i];
    if (operand.domain.kind == Kind::fixed) continue;
    fit_integers(operand, examples.traits.operands[i], examples.traits.overwrites);
    if (operand.domain.kind == Kind::integer && operand.domain.sorted &&
        !examples.traits.operands[i].axis_size)
      follow_total(operand.domain, sizes);
    if (operand.domain.kind != Kind::real) continue;
    operand.domain.sorted &=
        searches(examples.statement.graph);  // otherwise it is so by chance, or a linspace
    if (format(operand.dtype).lowest > 0) {
      operand.domain.kind = Kind::interval;  // scales, of a format with no sign and a vast range
    } else if (examples.traits.has_domain) {
      fit_reals(subject, i, sizes, undefined);
    }
  }
}

}  // namespace roundoff::cases
