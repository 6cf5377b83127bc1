#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace roundoff::cli {

/// The exit status. Of several cases, the largest counts.
enum class Status : uint8_t { passed = 0, finding = 1, bad_input = 2 };

struct CheckArguments {
  std::vector<std::string> files;
  std::optional<std::string> op;
  std::vector<std::string> operator_arguments;
  std::vector<std::string> actual;
  std::vector<std::string> baseline;
  std::optional<std::string> precision;
  std::optional<std::string> dtype;
  std::optional<std::string> save;
  bool allow_weak = false;
  bool json = false;
  int threads = 0;
};

Status run_check(const CheckArguments& arguments);

}  // namespace roundoff::cli
