#pragma once

#include <limits>
#include <optional>

#include "cases/call.h"

namespace roundoff::cases {

/// What a kernel is held to.
struct Terms {
  Precision precision = Precision::standard;  // besides the statement's own
  Kernel baseline = {};                       // a second implementation, which may excuse an imprecise kernel
  bool strict_masks = true;                   // or it may require that each row of a softmax starts unmasked
};

/// Tries recipes on one kernel for one subject.
class Examiner {
 public:
  Examiner(const Subject& subject, Kernel kernel, Terms terms = {})
      : subject_(subject), kernel_(std::move(kernel)), terms_(std::move(terms)) {}

  /// Among hundreds of verdicts on a right kernel, one may just fail by chance. Such a failure counts only if
  /// the recipe fails on other seeds too. A recipe that needs more than `most_work` is invalid.
  Result examine(const Recipe& recipe, double most_work = std::numeric_limits<double>::infinity());
  /// Judges so many calls on fresh values together. It fails only if three such rounds do.
  Result examine_pooled(Recipe recipe, int calls);
  /// Calls the kernel again on the inputs of a failure, and adds to its reason if the result changes.
  void note_if_unrepeatable(Result& failure);

  const Subject& subject() const { return subject_; }

 private:
  /// The values of the latest recipe. The next often differs only in layout.
  struct Prepared {
    Recipe recipe;
    std::shared_ptr<const Drawn> drawn;
    std::optional<Result> passed;
  };

  Result attempt(const Recipe& recipe, double most_work);
  void prepare(const Recipe& recipe, double most_work);
  Result call_and_judge(const Recipe& recipe);
  Result judged(Called called);
  void judge(Result& result);
  std::string excuse(const Result& failure, const std::vector<Tensor>& judged);
  bool rounds_its_steps(const Result& failure);

  const Subject& subject_;
  Kernel kernel_;
  Terms terms_;
  std::optional<Prepared> prepared_;
  std::optional<bool> rounds_its_steps_;
};

/// Whether a failure is beyond what chance does to a right kernel.
bool is_plain(const Result& failure);

}  // namespace roundoff::cases
