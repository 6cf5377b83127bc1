#pragma once

#include <optional>
#include <string>

namespace roundoff::scaffold {

/// The project that the user asks for.
struct Request {
  std::string op;
  /// The operator whose arguments and formula it starts with, if not its own.
  std::optional<std::string> like;
  std::string target = "cpu";
  bool with_torch = false;
};

}  // namespace roundoff::scaffold
