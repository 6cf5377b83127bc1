#pragma once

// What the seeded test and the fuzzer share. The first byte of an input says which format the rest has.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace roundoff {

/// A .npy file, a case file, results, expectations, and a graph for each operator of the catalog.
std::vector<std::string> sound_inputs();
/// Changes a number, a name or a few bytes. `donor` is another input, to take names from.
std::string spoiled(std::string input, std::string_view donor, uint64_t seed);
/// Reads it, and then judges it or reports on it. False if that ends in an Error; nothing else may go wrong.
bool opens(std::string_view input);

}  // namespace roundoff
