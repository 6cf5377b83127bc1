#pragma once

#include <cstdint>
#include <string_view>

namespace roundoff::cases {

/// SplitMix64. Unlike the distributions of <random>, it gives the same numbers on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }
  /// From 0 to count - 1.
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }
  /// Between 0 and 1, both excluded.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  bool chance(double probability) { return uniform() < probability; }
  double sign() { return (bits() & 1) != 0 ? 1 : -1; }
  /// Bell-shaped with variance 1, and never 0: a sum of three uniform numbers, which needs no math library.
  double bell() {
    constexpr uint64_t kPart = (uint64_t{1} << 21) - 1;
    const uint64_t z = bits();
    return (static_cast<double>((z & kPart) + (z >> 21 & kPart) + (z >> 42 & kPart)) + 1.5) * 0x1p-20 - 3;
  }
  const auto& pick(const auto& items) { return items[below(static_cast<int64_t>(std::size(items)))]; }

 private:
  uint64_t state_;
};

/// A seed for one part of whatever `seed` is for.
inline uint64_t derived(uint64_t seed, uint64_t part) { return Random(Random(seed).bits() ^ part).bits(); }
inline uint64_t derived(uint64_t seed, std::string_view name) {
  for (const char letter : name) seed = derived(seed, static_cast<uint8_t>(letter));
  return seed;
}

}  // namespace roundoff::cases
