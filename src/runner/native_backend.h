#pragma once

#include <optional>
#include <string>

#include "cases/kernel.h"
#include "roundoff/backend.h"

namespace roundoff::runner {

/// The description that a shared library exports. The library stays loaded.
const roundoff_backend& load_backend(const std::string& path);

/// A backend with the C interface, started in this process.
class NativeBackend {
 public:
  /// Throws if it has another version or cannot start.
  explicit NativeBackend(const roundoff_backend& description, const std::optional<std::string>& fault = {});
  ~NativeBackend();
  NativeBackend(const NativeBackend&) = delete;
  NativeBackend& operator=(const NativeBackend&) = delete;

  struct Answer {
    cases::Reply reply;
    std::string fallback;
    double seconds;
  };
  /// `before` runs last thing before the backend does.
  Answer run(const Graph& graph, const Views& inputs, const Views& outputs,
             const std::function<void()>& before = {}) const;
  cases::Reply operator()(const cases::Invocation& invocation) const;
  int64_t live_objects() const { return description_.live_objects ? description_.live_objects(state_) : 0; }

 private:
  const roundoff_backend& description_;
  void* state_ = nullptr;
};

}  // namespace roundoff::runner
