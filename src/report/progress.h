#pragma once

#include <chrono>
#include <cstdint>

namespace roundoff::report {

/// A bar on standard error, if that is a terminal.
class Progress {
 public:
  explicit Progress(int64_t total);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(int64_t failures);
  /// Before anything else is printed. The next `advance` draws it again.
  void clear();

 private:
  int64_t total_;
  int64_t done_ = 0;
  bool is_terminal_;
  bool is_drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace roundoff::report
