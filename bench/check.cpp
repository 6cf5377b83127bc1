// Prints the seconds that `check` takes on a case file, at best.
// usage: roundoff_check_bench CASE

#include <algorithm>
#include <chrono>
#include <iostream>

#include "roundoff/io.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const roundoff::Case loaded = roundoff::load_case(argv[1]);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    if (!loaded.check()) return 1;
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::cout << best.count() << '\n';
}
