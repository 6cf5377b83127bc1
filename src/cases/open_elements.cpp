#include "cases/open_elements.h"

#include <algorithm>
#include <cmath>

#include "tensor/formats.h"

namespace roundoff::cases {
namespace {

// Beyond the usual values that surround it, so that it would win any maximum, and within float16.
constexpr double kStandIn = 4096;
// A weight this small is float64's rounding of zero, as at a coordinate that meets an input position.
constexpr double kNoWeight = 1e-12;

/// The exact output with `stand_in` for every NaN and infinity that the recipe added.
std::vector<double> exact_with(double stand_in, Value output, const Drawn& drawn, const Recipe& recipe) {
  std::vector<Tensor> changed;
  Views inputs = drawn.statement.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto is_special = [&](size_t operand) { return is_non_finite(recipe.operands[operand].data); };
    if (std::ranges::none_of(drawn.traits.operands_of_input[i], is_special)) continue;
    std::vector<double> values = values_of(inputs[i]);
    std::ranges::replace_if(values, [](double x) { return !std::isfinite(x); }, stand_in);
    inputs[i] = changed.emplace_back(Tensor::from_values(inputs[i].dtype, inputs[i].shape, values));
  }
  return values_of(exact_values(output, inputs));
}

struct Element {
  double exact;
  double actual;
  bool depends;  // on an input that is NaN or infinite
};

bool is_open(const Element& element, Data special, const Traits& traits) {
  const bool has_nan = special == Data::nan;
  // NaN in must be NaN out. Whether 0 * NaN or inf - inf is ever computed is up to the kernel.
  if (std::isnan(element.exact)) return !(has_nan && element.depends && std::isfinite(element.actual));
  if (std::isinf(element.exact)) return std::isnan(element.actual) || !element.depends;
  if (element.depends) return has_nan || (traits.sums && !is_masking(special));
  return !std::isfinite(element.actual) && traits.may_multiply_by_zero;
}

using Values = std::vector<double>;

/// `find_open(output)` gives a test of an element's position, exact value and actual value.
std::vector<Tensor> mended(const std::vector<Tensor>& actual, const Statement& statement, auto find_open) {
  std::vector<Tensor> copies;
  for (size_t output = 0; output < actual.size(); ++output) {
    const Value value = statement.graph.outputs()[output];
    const Tensor& copy = copies.emplace_back(Tensor::copy_of(actual[output]));
    // Picks and comparisons are defined for any operands.
    if (value.dtype() == DType::int64 || value.dtype() == DType::boolean) continue;
    const Values exact = values_of(exact_values(value, statement.inputs));
    const auto is_open_at = find_open(value);
    const Values given = values_of(copy);
    for (size_t i = 0; i < exact.size(); ++i) {
      if (is_open_at(i, exact[i], given[i]))
        encode(value.dtype(), exact[i], &copy.bytes()[i * size_of(value.dtype())]);
    }
  }
  return copies;
}

}  // namespace

std::vector<Tensor> with_open_elements_exact(const std::vector<Tensor>& actual, const Drawn& drawn,
                                             const Recipe& recipe) {
  if (!recipe.has_data(is_non_finite)) {
    return mended(actual, drawn.statement,
                  [](Value) { return [](size_t, double exact, double) { return std::isnan(exact); }; });
  }
  const Data special = std::ranges::max(recipe.operands, {}, &Choice::data).data;
  return mended(actual, drawn.statement, [&](Value output) {
    return [&, high = exact_with(kStandIn, output, drawn, recipe),
            low = exact_with(-kStandIn, output, drawn, recipe),
            is_quantised = !is_floating(output.dtype()) || is_8_bit_float(output.dtype())](
               size_t i, double exact, double given) {
      const bool depends = high[i] != low[i] &&
                           !(std::isnan(exact) && std::abs(high[i] - low[i]) < kNoWeight * kStandIn) &&
                           !(std::isnan(high[i]) && std::isnan(low[i]));
      return is_quantised || is_open({exact, given, depends}, special, drawn.traits);
    };
  });
}

std::vector<Tensor> with_masked_rows_exact(const std::vector<Tensor>& actual, const Drawn& drawn,
                                           bool all_masked) {
  return mended(actual, drawn.statement, [&](Value) {
    return
        [&](size_t, double exact, double given) { return std::isnan(given) || (all_masked && exact == 0); };
  });
}

}  // namespace roundoff::cases
