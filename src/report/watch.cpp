#include "report/watch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

namespace roundoff::report {

Watch::~Watch() {
  if (is_drawn_) std::fputs("\r\x1b[K", stderr);
}

void Watch::between_jobs(double share_done) {
  constexpr double kQuietSeconds = 2;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (seconds < next_) return;
  next_ = seconds + 0.1;
  if (poll_) poll_();
  if (seconds < kQuietSeconds || isatty(STDERR_FILENO) == 0) return;
  std::fputs(
      fmt::format("\rroundoff: {:.0f} s; this pass is {:.0f}% done\x1b[K", seconds, 100 * share_done).c_str(),
      stderr);
  is_drawn_ = true;
}

}  // namespace roundoff::report
