#pragma once

#include <chrono>
#include <functional>

#include "model/parallel.h"

namespace roundoff::report {

/// While it lives, a long check on this thread shows its progress on a terminal, and calls `poll` ten times a
/// second. `poll` may throw to stop the check.
class Watch : Watcher {
 public:
  explicit Watch(std::function<void()> poll = {}) : poll_(std::move(poll)) {}
  ~Watch() override;
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

 private:
  void between_jobs(double share_done) override;

  std::function<void()> poll_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double next_ = 0.1;  // seconds from the start
  bool is_drawn_ = false;
};

}  // namespace roundoff::report
