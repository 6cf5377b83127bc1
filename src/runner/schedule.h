#pragma once

#include <functional>

#include "runner/lane.h"

namespace roundoff::runner {

using Cases = std::vector<const cases::CatalogCase*>;

/// Part `index` of `count`, counted from 1.
struct Shard {
  int index = 1;
  int count = 1;

  static Shard parse(const std::string& text);
  std::string to_string() const;
  Cases of(const std::vector<cases::CatalogCase>& all) const;
};

/// The same order for the same seed, on every platform.
void shuffle(Cases& cases, uint64_t seed);

/// Runs the cases on `first` and on `jobs - 1` further lanes. Records come to `sink` one at a time, until it
/// returns false.
void run_all(const Cases& cases, Lane& first, int jobs,
             const std::function<bool(const cases::CatalogCase&, Record)>& sink);

}  // namespace roundoff::runner
