#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "cases/kernel.h"
#include "roundoff/backend.h"

namespace roundoff::runner {

/// The description that a shared library exports. The library stays loaded.
const roundoff_backend& load_backend(const std::string& path);

/// A backend with the C interface, started in this process.
class Backend {
 public:
  /// Throws if it has another version, lacks the fault or cannot start.
  explicit Backend(const roundoff_backend& description, const std::optional<std::string>& fault = {});
  ~Backend();
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  std::string name() const { return description_.name; }
  Precision precision() const { return precision_; }
  const std::set<std::string, std::less<>>& operators() const { return operators_; }
  const std::set<std::string, std::less<>>& dtypes() const { return dtypes_; }
  std::span<const roundoff_fault> faults() const;

  /// The operands must be the graph's inputs, and the outputs must be given.
  cases::Reply operator()(const cases::Invocation& invocation) const;

 private:
  /// The first operator or dtype that it does not declare, if any.
  std::string undeclared(const Graph& graph) const;

  const roundoff_backend& description_;
  std::set<std::string, std::less<>> operators_;
  std::set<std::string, std::less<>> dtypes_;
  Precision precision_ = Precision::standard;
  void* state_ = nullptr;
};

}  // namespace roundoff::runner
