#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>

namespace roundoff {

/// While one lives, the thread that made it tells it of each job that it takes.
class Watcher {
 public:
  Watcher();
  virtual ~Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// An exception from it ends the work on all threads.
  virtual void between_jobs(double share_done) = 0;

 private:
  Watcher* previous_;
};

/// Hands out the numbers 0 to count - 1, each once.
class Jobs {
 public:
  explicit Jobs(int64_t count) : count_(count) {}

  bool next(int64_t& job);
  /// For a job that is long: lets a watcher in. False if the work has been given up.
  bool goes_on();

 private:
  std::atomic<int64_t> next_{0};
  std::atomic<bool> given_up_{false};
  int64_t count_;
};

/// Waking a thread costs as much as some 10^5 elementwise operations.
inline int64_t worthwhile_threads(double operations) { return 1 + static_cast<int64_t>(operations / 2e5); }

/// Runs `worker` on up to `max_threads` threads until the jobs are gone. Inside another such call it runs on
/// the calling thread alone. Workers inherit the caller's treatment of subnormals.
void share_jobs(int64_t count, const std::function<void(Jobs&)>& worker,
                int64_t max_threads = std::numeric_limits<int64_t>::max());

template <class Body>
void parallel_for(int64_t count, const Body& body,
                  int64_t max_threads = std::numeric_limits<int64_t>::max()) {
  if (max_threads == 1 || count == 1) {
    for (int64_t job = 0; job < count; ++job) body(job);
    return;
  }
  share_jobs(
      count,
      [&](Jobs& jobs) {
        for (int64_t job = 0; jobs.next(job);) body(job);
      },
      max_threads);
}

/// Sets whether this thread flushes subnormals, whatever the host program chose, until the scope ends.
/// Variances underflow float32 all the time, and subnormal arithmetic is very slow on some processors.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool flush);
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  bool previous_;
};

}  // namespace roundoff
