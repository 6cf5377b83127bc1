#pragma once

#include "scaffold/operators.h"
#include "scaffold/template.h"

namespace roundoff::scaffold {

/// The words and facts that the templates use, which mostly follow from the operator's schema.
/// Throws for an unknown target.
Vocabulary vocabulary_for(const Operator& op, std::string_view target, bool with_torch);

}  // namespace roundoff::scaffold
