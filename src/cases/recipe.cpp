#include "cases/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cases/random.h"

namespace roundoff::cases {
namespace {

/// The values that `source`'s memory shows through these strides.
Tensor seen_through(const Tensor& source, const Shape& shape, Arrangement arrangement) {
  return Tensor::copy_of(
      {source.view().data, source.view().dtype, shape, geometry(arrangement, shape).strides});
}

Tensor values_for(const Operand& operand, const Domain& domain, const Shape& shape, Choice choice,
                  const Draw& draw) {
  const bool is_as_given = choice.data == Data::example || domain.kind == Domain::Kind::fixed;
  const Tensor values = is_as_given && operand.example && operand.example->view().shape == shape
                            ? *operand.example
                            : generate(operand.dtype, shape, domain, draw);
  return repeats_values(choice.arrangement) ? seen_through(values, shape, choice.arrangement) : values;
}

/// The domain of integers that must stay within an axis, if that is narrower than their own.
std::optional<Domain> narrowed(Domain domain, std::optional<int64_t> axis_size) {
  if (domain.bound == Domain::Bound::none || !axis_size) return std::nullopt;
  const auto size = static_cast<double>(*axis_size);
  const double highest = std::max(domain.bound == Domain::Bound::below_size ? size - 1 : size, 0.0);
  if (domain.high <= highest) return std::nullopt;
  domain.high = highest;
  domain.low = std::min(domain.low, highest);
  return domain;
}

Recipe values_only(Recipe recipe) {
  for (Choice& choice : recipe.operands) {
    if (!repeats_values(choice.arrangement)) choice.arrangement = Arrangement::contiguous;
  }
  return {.sizes = recipe.sizes, .operands = recipe.operands, .seed = recipe.seed, .alias = recipe.alias};
}

}  // namespace

bool Recipe::has_data(bool (*is_such)(Data)) const {
  return std::ranges::any_of(operands, is_such, &Choice::data);
}

bool same_values(const Recipe& a, const Recipe& b) { return values_only(a) == values_only(b); }

Shape shape_of(const Operand& operand, const Shape& sizes) {
  const std::optional<Shape> shape = shape_at(operand.extents, sizes);
  if (!shape) throw Error(fmt::format("these sizes give {} no whole shape", operand.name));
  return *shape;
}

Geometry geometry_of(const Operand& operand, const Shape& shape, Choice choice) {
  const bool is_example = choice == Choice{Data::example, Arrangement::as_example} && operand.example &&
                          operand.example->view().shape == shape;
  return is_example ? Geometry{operand.example_strides} : geometry(choice.arrangement, shape);
}

Drawn draw(const Subject& subject, const Recipe& recipe, const std::vector<double>& thresholds) {
  const auto drawn = [&](size_t i, const Domain& domain) {
    const Choice choice = recipe.operands[i];
    return values_for(
        subject.operands[i], domain, shape_of(subject.operands[i], recipe.sizes), choice,
        {choice.data, derived(recipe.seed, i), static_cast<int>(recipe.seed % kBands), thresholds});
  };
  std::vector<Tensor> operands;
  for (size_t i = 0; i < subject.operands.size(); ++i)
    operands.push_back(drawn(i, subject.operands[i].domain));
  if (const auto& alias = recipe.alias) {
    const Shape shape = operands[alias->view].view().shape;
    if (element_count(shape) > element_count(operands[alias->base].view().shape))
      throw Error("the view does not fit into its base");
    operands[alias->view] = seen_through(operands[alias->base], shape, alias->arrangement);
  }
  Statement statement = subject.state(recipe.sizes, operands);
  Traits traits(statement, operands);

  // Only the computation knows which axis an operand indexes.
  bool redrawn = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Domain& own = subject.operands[i].domain;
    const auto domain =
        narrowed(own, own.ends_at ? recipe.sizes[*own.ends_at] : traits.operands[i].axis_size);
    if (domain) operands[i] = drawn(i, *domain);
    redrawn |= domain.has_value();
  }
  if (redrawn) statement = subject.state(recipe.sizes, operands);
  return {std::move(operands), std::move(statement), std::move(traits)};
}

std::string describe(const Recipe& recipe, const Subject& subject) {
  std::vector<std::string> parts;
  std::vector<std::string> sizes;
  for (size_t i = 0; i < recipe.sizes.size(); ++i)
    sizes.push_back(fmt::format("{}={}", subject.size_names[i], recipe.sizes[i]));
  if (!sizes.empty()) parts.push_back(fmt::format("{}", fmt::join(sizes, " ")));
  const auto name_of = [&](size_t operand) { return subject.operands[operand].name; };
  for (size_t i = 0; i < recipe.operands.size(); ++i) {
    const auto [data, arrangement] = recipe.operands[i];
    if (data != Data::usual) parts.push_back(fmt::format("{} has {}", name_of(i), description(data)));
    if (arrangement > Arrangement::as_example)
      parts.push_back(fmt::format("{} is {}", name_of(i), description(arrangement)));
  }
  if (recipe.alias) {
    parts.push_back(fmt::format("{} is a {} view of the memory of {}", name_of(recipe.alias->view),
                                name(recipe.alias->arrangement), name_of(recipe.alias->base)));
  }
  if (recipe.in_place) parts.push_back(fmt::format("the output is {} itself", name_of(0)));
  if (recipe.output && recipe.output != Arrangement::contiguous)
    parts.push_back(fmt::format("the output is {}", description(*recipe.output)));
  if (recipe.history) {
    constexpr std::array kBefore{"was another tensor", "was the same tensor with other values",
                                 "was the same tensor with two elements swapped"};
    parts.push_back(fmt::format("in the call before, {} {}", name_of(recipe.history->operand),
                                kBefore[static_cast<size_t>(recipe.history->kind)]));
  }
  return parts.empty() ? "usual values, contiguous" : fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace roundoff::cases
