#pragma once

#include <stdexcept>

namespace roundoff {

/// Bad input: the message names the thing and what was expected.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An operator, or a form of one, that has no error rule.
class Unsupported : public Error {
 public:
  using Error::Error;
};

}  // namespace roundoff
