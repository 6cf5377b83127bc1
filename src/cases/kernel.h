#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cases/placement.h"
#include "roundoff/check.h"

namespace roundoff::cases {

struct Invocation {
  const Graph& graph;
  const std::vector<Placed>& operands;
  const std::vector<Placed>& outputs;  // to write; empty if the kernel is to return its own
};

struct Reply {
  enum class Status : uint8_t { ran, refused, failed };

  Status status = Status::ran;
  std::string message = {};         // why it did not run, or what is wrong with the form of its results
  std::string implementation = {};  // which one ran
  Views outputs = {};               // its own, if it was given none
  std::shared_ptr<void> owner = {};
  /// For a kernel that ran several times: puts what another run left, if it differs, in the same memory.
  std::function<bool()> load_next_result = {};
};

/// Whatever is under test: a function, a Python callable, a backend.
using Kernel = std::function<Reply(const Invocation&)>;

}  // namespace roundoff::cases
