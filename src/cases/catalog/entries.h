#pragma once

#include <span>
#include <string_view>

namespace roundoff::cases {

/// One line of the catalog. docs/catalog.md describes each part.
struct Entry {
  std::string_view names;  // "exp log", "add.alpha"; after a "|" come aliases, which get only the smoke cases
  std::string_view operands;  // "X[m k] W[n k]:weight"
  std::string_view program;   // "H = linear(X, W); @(H, dim=-1)", where @ is the name up to its dot
  std::string_view sizes;     // "m=3 k=17 n=5; k=4097; large k=70000"; later sets change the first
};

std::span<const Entry> operator_entries();
std::span<const Entry> module_entries();

}  // namespace roundoff::cases
