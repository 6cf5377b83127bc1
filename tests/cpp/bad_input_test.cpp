#include "bad_input.h"

#include <gtest/gtest.h>

#include <span>

namespace roundoff {
namespace {

TEST(BadInput, OpensOrGivesAnError) {
  const std::vector<std::string> inputs = sound_inputs();
  uint64_t seed = 0;
  for (const std::string& input : inputs) {
    const int tries = input[0] == 'g' ? 40 : 500;
    int refused = 0;
    for (int i = 0; i < tries; ++i, ++seed) {
      const std::string bad = spoiled(input, inputs[seed % inputs.size()], seed);
      EXPECT_NO_THROW(refused += opens(bad) ? 0 : 1) << bad;
    }
    EXPECT_GT(refused, 0) << input;
  }
  for (const std::string& file : std::span(inputs).first(4)) EXPECT_TRUE(opens(file)) << file;
}

}  // namespace
}  // namespace roundoff
