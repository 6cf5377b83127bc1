#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "cases/recipe.h"

namespace roundoff::cases {

enum class Outcome : uint8_t {
  pass,
  weak,         // it proves nothing: zeros would pass too, or the inputs break the computation itself
  unsupported,  // the kernel refused
  invalid,      // the computation does not take such inputs, or they are too costly
  skipped,      // by an expectation
  imprecise,
  bug,
  overrun,  // memory outside the outputs was written
  error,    // the kernel said that it failed
  // Only a worker's cases end in these.
  crash,
  timeout,
  fallback,  // the numbers are right, but the kernel under test never ran
  race,
  leak,
  polluted,  // it passes alone, and fails after another case
  stale,     // of an expectation that matches no case
};

constexpr std::array<std::string_view, 16> kOutcomeNames{
    "pass",  "weak",  "unsupported", "invalid",  "skipped", "imprecise", "bug",      "overrun",
    "error", "crash", "timeout",     "fallback", "race",    "leak",      "polluted", "stale"};
static_assert(kOutcomeNames.size() == static_cast<size_t>(Outcome::stale) + 1);

Outcome parse_outcome(std::string_view name);
inline std::string_view name(Outcome outcome) { return kOutcomeNames[static_cast<size_t>(outcome)]; }
inline bool is_failure(Outcome outcome) { return outcome >= Outcome::imprecise; }

struct Result {
  Recipe recipe;
  Outcome outcome = Outcome::pass;
  std::string reason = {};  // what the verdict cannot say, or all there is to say without one
  std::optional<Verdict> verdict = {};
  std::string implementation = {};
  bool unconfirmed = false;  // its output just failed, and those on other seeds passed
  bool is_caution = false;   // its output failed for a reason that is not held against it
  bool is_pooled = false;    // it stands for several calls
  bool differs = false;      // from that of another call on the same inputs

  std::shared_ptr<const Drawn> drawn = {};
  std::vector<Tensor> actual = {};  // empty unless it fits the computation

  bool failed() const { return is_failure(outcome); }
  bool ran() const { return outcome != Outcome::unsupported && outcome != Outcome::invalid; }
  /// Why, in a line.
  std::string headline() const;
  /// The outcome and why, in up to about ten lines.
  std::string explain() const;
};

}  // namespace roundoff::cases
