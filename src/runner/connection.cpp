#include "runner/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <bit>

namespace roundoff::runner {
namespace {

constexpr size_t kLongestLine = 16 << 20;
constexpr size_t kKeptOutput = 64 << 10;  // at each end
constexpr size_t kLeastMemory = 1 << 20;
constexpr double kGraceSeconds = 2;

/// One read takes all that a pipe holds. The pipe is closed at its end.
void read_into(std::string& text, Descriptor& pipe) {
  std::array<char, 1 << 16> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by read
  const ssize_t count = read(pipe.number(), buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), static_cast<size_t>(count));
  if (count == 0) pipe = {};
}

}  // namespace

Connection::Connection(const std::vector<std::string>& command) {
  Pipe replies;
  Pipe printed;
  const Descriptor nothing = Descriptor::null_device();
  child_.emplace(command, std::map<int, int>{{STDIN_FILENO, nothing.number()},
                                             {STDOUT_FILENO, printed.writer.number()},
                                             {STDERR_FILENO, printed.writer.number()},
                                             {kRequests, requests_.reader.number()},
                                             {kReplies, replies.writer.number()},
                                             {kMemory, memory_file_.number()}});
  replies_ = std::move(replies.reader);
  printed_ = std::move(printed.reader);
  fcntl(requests_.writer.number(), F_SETFL, O_NONBLOCK);
}

Connection::~Connection() {
  requests_.writer = {};
  for (const Deadline deadline = after(kGraceSeconds); receive(deadline);) {
  }
}

void Connection::exchange(int milliseconds) {
  if (!unsent_.empty()) {
    const ssize_t count = write(requests_.writer.number(), unsent_.data(), unsent_.size());
    if (count > 0) unsent_.erase(0, static_cast<size_t>(count));
  }
  // In this order, whatever was printed before a reply is seen with it.
  std::array<pollfd, 3> files{{{replies_.number(), POLLIN, 0},
                               {printed_.number(), POLLIN, 0},
                               {unsent_.empty() ? -1 : requests_.writer.number(), POLLOUT, 0}}};
  poll(files.data(), files.size(), milliseconds);
  if (files[0].revents != 0) read_into(received_, replies_);
  if (files[1].revents != 0) read_into(output_, printed_);
  if (output_.size() > 3 * kKeptOutput)
    output_.replace(kKeptOutput, output_.size() - 2 * kKeptOutput, "\n...\n");
}

std::optional<std::string> Connection::receive(Deadline deadline) {
  size_t searched = 0;
  for (bool has_ended = false; std::chrono::steady_clock::now() < deadline;) {
    const size_t end = received_.size() > kLongestLine ? received_.size() : received_.find('\n', searched);
    if (end != std::string::npos) {
      std::string line = received_.substr(0, end);
      received_.erase(0, end + 1);
      return line;
    }
    if (has_ended) break;
    searched = received_.size();
    // The end of the pipe is no sure sign: the worker's own children may hold it open.
    exchange(replies_.number() < 0 ? 1 : 100);
    has_ended = received_.size() == searched && !child_->ending().description.empty();
    if (has_ended) exchange(0);
  }
  return std::nullopt;
}

const Mapping& Connection::memory(size_t size) {
  if (size > memory_.size() || memory_.size() == 0) {
    size = std::bit_ceil(std::max(size, kLeastMemory));
    if (ftruncate(memory_file_.number(), static_cast<off_t>(size)) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot grow the shared memory");
    memory_.resize(size);
  }
  return memory_;
}

}  // namespace roundoff::runner
