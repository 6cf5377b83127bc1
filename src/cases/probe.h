#pragma once

#include "cases/search.h"

namespace roundoff::cases {

/// What a report keeps of its failure.
struct Failure {
  Result result;
  std::vector<Placed> operands;
};

/// `probe` in the terms that every language's kernels are translated to.
struct Probe {
  Kernel kernel;
  Kernel baseline = {};
  decltype(Subject::state) state;
  Views examples;
  std::vector<size_t> written = {};  // the examples that the computation changes
  Delivery delivery;
  bool negative_strides = false;
};

ProbeReport run_probe(const Probe& probe, const SearchOptions& options);

}  // namespace roundoff::cases
