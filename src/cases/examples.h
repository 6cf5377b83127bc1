#pragma once

#include "cases/recipe.h"

namespace roundoff::cases {

/// Operands like the examples, with the axes that `shapes` names. Gives the examples' sizes.
Shape add_operands(Subject& subject, const Views& examples, const std::vector<std::string>& shapes);

/// The recipe that gives the examples themselves.
Recipe examples_recipe(const Subject& subject, const Shape& sizes);

/// Narrows each operand's domain to what the computation is defined for, as far as its example shows that.
void fit_domains(Subject& subject, const Shape& sizes, const Drawn& examples);

}  // namespace roundoff::cases
