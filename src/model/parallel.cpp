#include "model/parallel.h"

#include <dlfcn.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <algorithm>
#include <exception>
#include <future>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "roundoff/check.h"

namespace roundoff {
namespace {

std::atomic<int> thread_limit{0};
thread_local bool sharing = false;
thread_local Watcher* watcher = nullptr;

#if defined(__x86_64__)
constexpr unsigned kFlushBits = 0x8040;  // flush-to-zero and denormals-are-zero
bool flushing() { return (_mm_getcsr() & kFlushBits) != 0; }
void set_flushing(bool flush) { _mm_setcsr(flush ? _mm_getcsr() | kFlushBits : _mm_getcsr() & ~kFlushBits); }
#else
// Arm has no penalty for subnormals.
bool flushing() { return false; }
void set_flushing(bool /*flush*/) {}
#endif

struct Sharing {
  Sharing() { sharing = true; }
  ~Sharing() { sharing = false; }
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;
};

// An OpenMP team does not survive a fork, and libgomp then waits for it for ever.
std::atomic<bool> forked = false;
[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

/// Runs `work` on the host program's OpenMP threads, if it has enough. After each of PyTorch's operators they
/// spin for milliseconds, and threads of our own would get half of their cores.
bool run_on_host_team(const std::function<void()>& work, int threads) {
  using Parallel = void(void (*)(void*), void*, unsigned, unsigned);
  auto* const parallel = reinterpret_cast<Parallel*>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  auto* const team_size =
      reinterpret_cast<int (*)()>(parallel ? dlsym(RTLD_DEFAULT, "omp_get_max_threads") : nullptr);
  if (forked || !team_size || team_size() < threads) return false;
  std::exception_ptr failure;
  std::once_flag failed;
  std::atomic<int> joined = 0;
  auto guarded = [&] {
    try {
      if (joined++ < threads) work();
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  // The whole team, because libgomp ends the threads that a smaller one leaves out.
  parallel([](void* task) { (*static_cast<decltype(guarded)*>(task))(); }, &guarded, 0, 0);
  if (failure) std::rethrow_exception(failure);
  return true;
}

}  // namespace

Watcher::Watcher() : previous_(std::exchange(watcher, this)) {}
Watcher::~Watcher() { watcher = previous_; }

bool Jobs::goes_on() {
  try {
    if (watcher)
      watcher->between_jobs(std::min(1.0, static_cast<double>(next_) / static_cast<double>(count_)));
  } catch (...) {
    given_up_ = true;
    throw;
  }
  return !given_up_.load(std::memory_order_relaxed);
}

bool Jobs::next(int64_t& job) {
  job = next_.fetch_add(1, std::memory_order_relaxed);
  return job < count_ && goes_on();
}

void set_thread_count(int count) {
  if (count < 0) throw Error("expected a thread count of 0 or more, got " + std::to_string(count));
  thread_limit = count;
}

void share_jobs(int64_t count, const std::function<void(Jobs&)>& worker, int64_t max_threads) {
  Jobs jobs(count);
  int64_t threads = sharing ? 1 : std::min(count, max_threads);
  if (threads > 1) {
    const int limit = thread_limit;
    threads = std::min<int64_t>(threads, limit > 0 ? limit : tbb::this_task_arena::max_concurrency());
  }
  if (threads <= 1) return worker(jobs);

  const auto work = [&, flush = flushing()] {
    const Sharing inside;
    const FlushSubnormals inherited(flush);
    worker(jobs);
  };
  if (run_on_host_team(work, static_cast<int>(threads))) return;
#ifdef ROUNDOFF_THREAD_SANITIZER
  // It cannot see the synchronisation in an installed oneTBB, and would report races where there are none.
  std::vector<std::future<void>> helpers;
  for (int64_t helper = 1; helper < threads; ++helper)
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
#else
  tbb::task_group group;
  for (int64_t helper = 1; helper < threads; ++helper) group.run(work);
  group.run_and_wait(work);
#endif
}

FlushSubnormals::FlushSubnormals(bool flush) : previous_(flushing()) { set_flushing(flush); }
FlushSubnormals::~FlushSubnormals() { set_flushing(previous_); }

}  // namespace roundoff
