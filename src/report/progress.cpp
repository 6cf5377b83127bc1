#include "report/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace roundoff::report {

Progress::Progress(int64_t total) : total_(total), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::advance(int64_t failures) {
  constexpr int64_t kWidth = 30;
  ++done_;
  const auto now = std::chrono::steady_clock::now();
  if (!is_terminal_ || (is_drawn_ && now < next_draw_)) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  const std::string filled(static_cast<size_t>(done_ * kWidth / total_), '#');
  std::fputs(fmt::format("\r[{:<{}}] {}/{}, {} failed", filled, kWidth, done_, total_, failures).c_str(),
             stderr);
  is_drawn_ = true;
}

void Progress::clear() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace roundoff::report
