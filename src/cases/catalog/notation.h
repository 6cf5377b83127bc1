#pragma once

#include "cases/catalog/entries.h"
#include "cases/catalog/variants.h"

namespace roundoff::cases {

/// The entry for one of its operators, in one floating dtype. Throws Error if its text is malformed.
Family parse_entry(const Entry& entry, std::string_view op, DType dtype);

/// Whether `dtype` makes a difference to it.
bool has_floating_parts(const Entry& entry);

}  // namespace roundoff::cases
