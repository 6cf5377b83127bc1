#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "roundoff/precision.h"

namespace roundoff::runner {

/// What a worker says of itself when it starts.
struct Facts {
  using Names = std::set<std::string, std::less<>>;
  struct Fault {
    std::string name;
    std::string op;
    std::string description;
  };

  std::string name;
  std::string version;
  std::optional<Names> operators;  // none if it decides case by case
  std::optional<Names> dtypes;
  Precision precision = Precision::standard;
  std::vector<Fault> faults;
  std::string sanitizer;  // "thread", "address" or empty
  bool gil = false;
};

}  // namespace roundoff::runner
