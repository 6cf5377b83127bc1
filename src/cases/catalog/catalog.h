#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cases/catalog/variants.h"

namespace roundoff::cases {

struct CatalogCase {
  std::string name;  // "mm.square/bfloat16/n9/Y-transposed"
  std::string op;    // its row in a summary: "mm", "module.rope"
  DType dtype;
  Variant variant;
  std::string origin = {};  // for a user's case, as JSON: where a Python backend finds the module itself

  /// Its inputs depend on nothing but its name and `seed`.
  Recipe recipe(uint64_t seed) const;
};

struct Selection {
  Tier tier = Tier::standard;
  std::vector<std::string> texts = {};  // a name must hold one of them, if there are any
  std::vector<DType> dtypes = {};
  std::vector<std::string> ops = {};
  std::optional<std::string> name = {};  // just this case

  /// False if no case of this family is wanted.
  bool may_take(const std::string& stem, DType dtype) const;
  bool takes(const std::string& name, const std::string& op, DType dtype) const;
};

/// Adds the selected cases of one family. `stem` is the first part of their names.
void add_cases(std::vector<CatalogCase>& cases, const std::string& stem, const std::string& op, DType dtype,
               const Family& family, const Selection& selection);

std::vector<CatalogCase> catalog(const Selection& selection);

std::string_view name(Tier tier);
Tier parse_tier(std::string_view name);

}  // namespace roundoff::cases
