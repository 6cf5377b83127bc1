#include "runner/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <mutex>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "io/paths.h"
#include "roundoff/error.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it

namespace roundoff::runner {
namespace {

// Between opening a file and marking it close-on-exec, no other thread may start a child.
std::mutex opening;

// It waits until the pipe on its input closes, which the system does even for a killed runner.
constexpr const char* kGuard = R"(read -r line; kill -s KILL -- "-$1"; rm -rf -- "$2")";

std::string signal_name(int number) {
  static const std::map<int, const char*> names{
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGILL, "SIGILL"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
      {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  return names.contains(number) ? names.at(number) : fmt::format("signal {}", number);
}

}  // namespace

// Above the numbers that `spawn` hands out.
Descriptor::Descriptor(int opened) : number_(opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, 10)) {
  if (number_ < 0) throw std::system_error(errno, std::generic_category(), "cannot open a worker's files");
  close(opened);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor Descriptor::null_device() { return Descriptor(open("/dev/null", O_RDWR | O_CLOEXEC)); }

Descriptor Descriptor::anonymous_file() {
#ifdef __linux__
  return Descriptor(memfd_create("roundoff", MFD_CLOEXEC));
#else
  const io::TemporaryFolder folder;
  return Descriptor(open((folder.path / "memory").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
#endif
}

Pipe::Pipe() {
  const std::scoped_lock lock(opening);
  std::array ends{-1, -1};
  if (pipe(ends.data()) != 0) throw std::system_error(errno, std::generic_category(), "cannot open a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

pid_t spawn(std::vector<std::string> words, const std::map<int, int>& files, bool in_own_group) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [theirs, ours] : files) posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (in_own_group) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const std::scoped_lock lock(opening);
  const int error = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw Error(fmt::format("cannot run {}: {}", words[0], std::generic_category().message(error)));
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

Child::Child(const std::vector<std::string>& words, const std::map<int, int>& files) {
  Pipe lifeline;
  const Descriptor nothing = Descriptor::null_device();
  leader_ = spawn(words, files, true);
  scratch_ = io::new_folder();
  guard_ = spawn({"/bin/sh", "-c", kGuard, "roundoff-guard", std::to_string(leader_), scratch_.string()},
                 {{0, lifeline.reader.number()}, {1, nothing.number()}, {2, nothing.number()}}, true);
  lifeline_ = std::move(lifeline.writer);
}

Child::~Child() {
  kill();
  lifeline_ = {};
  wait_for(guard_);
  wait_for(leader_);  // last, so that no other group can take its number
}

Child::Ending Child::ending() const {
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(leader_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
    return {};
  if (info.si_code == CLD_EXITED) return {fmt::format("exited with status {}", info.si_status), ""};
  return {"was killed by " + signal_name(info.si_status), signal_name(info.si_status)};
}

void Child::kill() const { ::kill(-leader_, SIGKILL); }

std::filesystem::path own_program() {
#ifdef __APPLE__
  std::array<char, PATH_MAX> path{};
  uint32_t size = path.size();
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::canonical(path.data());
#else
  return std::filesystem::read_symlink("/proc/self/exe");
#endif
}

std::string python_program() {
  if (const char* chosen = std::getenv("ROUNDOFF_PYTHON")) return chosen;  // NOLINT(concurrency-mt-unsafe)
  const std::filesystem::path folder = own_program().parent_path();
  // A repaired wheel keeps the command in lib/pythonX.Y/site-packages/roundoff.scripts.
  const std::filesystem::path beside =
      (folder / (folder.extension() == ".scripts" ? "../../../../bin/python3" : "python3"))
          .lexically_normal();
  return std::filesystem::exists(beside) ? beside.string() : "python3";
}

}  // namespace roundoff::runner
