#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cases/recipe.h"

namespace roundoff::cases {

/// Each tier includes those before it.
enum class Tier : uint8_t { smoke, standard, large };

struct SizeSet {
  Shape sizes = {};
  Tier tier = Tier::smoke;
  std::shared_ptr<const Subject> subject = {};
};

/// One computation in one dtype. Its first sizes get every kind of input, and the others a few.
using Family = std::vector<SizeSet>;

struct Variant {
  std::string name;  // its sizes, and what is special in it: "m5-k19-n7/Y-transposed"
  Tier tier;
  std::shared_ptr<const Subject> subject;
  Recipe recipe;  // without a seed
};

/// Those up to `tier`.
std::vector<Variant> variants_of(const Family& family, Tier tier);

}  // namespace roundoff::cases
