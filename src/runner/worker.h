#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "cases/catalog/catalog.h"
#include "cases/kernel.h"
#include "cases/result.h"
#include "runner/facts.h"
#include "runner/launch.h"

namespace roundoff::runner {

class Connection;

/// What happened in a case's calls, besides their numbers.
struct Incidents {
  std::optional<cases::Outcome> outcome;  // crash, timeout, race or leak: the first
  std::string reason;
  std::string signal;
  std::string stage;  // the last that a call reached, if it did not finish
  std::string fallback;
  std::string output;
  std::filesystem::path artifact;  // until the worker starts again
  double kernel_seconds = 0;       // of the last call
};

/// Not an Error, because it ends the run and not just a case.
struct CannotStart : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A backend in a process of its own, which starts again whenever it is needed.
class Worker {
 public:
  explicit Worker(Launch launch);
  ~Worker();

  /// These start it.
  const Facts& facts();
  cases::Reply call(const cases::CatalogCase& test, const cases::Invocation& invocation);

  bool is_running() const { return connection_ && !is_broken_; }
  void stop();
  Incidents take_incidents() { return std::exchange(incidents_, {}); }

 private:
  struct Answer {
    cases::Reply reply;
    int64_t growth = 0;  // of its live objects
  };

  void start();
  Answer ask(const std::string& request);
  /// Ends the process after a call that it did not finish properly.
  Answer give_up(std::optional<cases::Outcome> outcome, const std::string& reason);
  void note(cases::Outcome outcome, const std::string& reason);

  Launch launch_;
  Facts facts_;
  std::unique_ptr<Connection> connection_;
  bool is_broken_ = false;
  Incidents incidents_;
};

}  // namespace roundoff::runner
