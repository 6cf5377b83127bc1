#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roundoff::runner {

/// How a backend's workers are started and called.
struct Launch {
  std::string backend = "sample";
  std::optional<std::string> inject = {};
  std::map<std::string, std::string> options = {};
  std::string wrapper = {};  // a shell command, which gets the worker's as further words
  double timeout = 120;      // seconds for one call
  int threads = 1;
  int repeat = 1;

  /// Throws Error for a backend of no known form.
  std::vector<std::string> command() const;
};

struct BackendForm {
  std::string_view syntax;
  std::string_view description;
};

std::span<const BackendForm> backend_forms();

}  // namespace roundoff::runner
