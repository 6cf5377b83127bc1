#pragma once

#include "scaffold/request.h"
#include "scaffold/template.h"

namespace roundoff::scaffold {

/// The words and facts that the templates use, which mostly follow from the operator's schema.
/// Throws if the request names something unknown.
Vocabulary vocabulary_for(const Request& request);

}  // namespace roundoff::scaffold
