#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "runner/process.h"
#include "runner/protocol.h"

namespace roundoff::runner {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline after(double seconds) {
  return std::chrono::steady_clock::now() + std::chrono::microseconds(static_cast<int64_t>(seconds * 1e6));
}

/// One worker process: lines each way, what it prints, and the memory that it shares. Nothing that the
/// process does can block this one past a deadline.
class Connection {
 public:
  explicit Connection(const std::vector<std::string>& command);
  /// Gives the process a moment to end by itself.
  ~Connection();

  /// It is written during `receive`.
  void send(const std::string& line) { unsent_ += line + '\n'; }
  /// Nothing if the process has ended, or the deadline has passed.
  std::optional<std::string> receive(Deadline deadline);
  /// Its standard output and error since the last time. The middle of a flood is left out.
  std::string take_output() { return std::exchange(output_, {}); }

  /// At least so many bytes.
  const Mapping& memory(size_t size);
  const Child& child() const { return *child_; }

 private:
  void exchange(int milliseconds);

  Pipe requests_;  // its reader stays open, so that writing to a dead worker raises no signal
  Descriptor replies_;
  Descriptor printed_;
  Descriptor memory_file_ = Descriptor::anonymous_file();
  Mapping memory_{memory_file_.number()};
  std::optional<Child> child_;
  std::string unsent_;
  std::string received_;
  std::string output_;
};

}  // namespace roundoff::runner
