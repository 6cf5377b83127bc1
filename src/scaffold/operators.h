#pragma once

#include <string>
#include <string_view>

namespace roundoff::scaffold {

/// An operator that `roundoff new` can write.
struct Operator {
  std::string_view name;
  /// The folder under templates/families.
  std::string_view family;
  /// Its parameters, as ATen writes them. `Tensor|Scalar` is a tensor for which the catalog also gives
  /// numbers.
  std::string_view schema;
  /// The C expression that sets it apart within its family.
  std::string_view formula;
  /// Arguments for a test, in Python.
  std::string_view example;
};

/// Throws, listing the others, if there is none of that name.
const Operator& find_operator(std::string_view name);

/// One line for each family.
std::string list_operators();

}  // namespace roundoff::scaffold
