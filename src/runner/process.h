#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace roundoff::runner {

/// An open file that no child inherits by chance.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  static Descriptor null_device();
  /// It has no name, so it goes with the last process that has it open.
  static Descriptor anonymous_file();
  int number() const { return number_; }

 private:
  friend struct Pipe;
  explicit Descriptor(int opened);

  int number_ = -1;
};

struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};

/// `files` maps the child's descriptors, all below 10, to ours. Throws Error if the program cannot be run.
pid_t spawn(std::vector<std::string> words, const std::map<int, int>& files, bool in_own_group);
/// The status, as from waitpid.
int wait_for(pid_t child);

/// A process group, and its scratch folder. Neither outlives this object, or this process however it ends.
class Child {
 public:
  Child(const std::vector<std::string>& words, const std::map<int, int>& files);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  const std::filesystem::path& scratch() const { return scratch_; }
  struct Ending {
    std::string description;  // "was killed by SIGSEGV"; empty while it runs
    std::string signal;
  };
  Ending ending() const;
  void kill() const;

 private:
  std::filesystem::path scratch_;
  pid_t leader_ = 0;
  pid_t guard_ = 0;
  Descriptor lifeline_;
};

std::filesystem::path own_program();
/// That of the environment in which the command is installed, even if it is not activated.
std::string python_program();

}  // namespace roundoff::runner
