#pragma once

#include <functional>

#include "roundoff/backend.h"

namespace roundoff::runner {

/// The worker's side of the protocol for a backend with the C interface, until the requests end.
void serve(const std::function<const roundoff_backend&()>& load);

}  // namespace roundoff::runner
