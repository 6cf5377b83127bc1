#pragma once

#include <mutex>
#include <set>
#include <span>

#include "runner/expectations.h"
#include "runner/worker.h"

namespace roundoff::runner {

/// What all lanes of a run share.
struct Plan {
  Launch launch;
  uint64_t seed = 0;
  Precision precision = Precision::standard;  // besides the backend's own
  bool allow_fallback = false;
  bool looks_into_failures = true;
  bool isolates_all = false;  // or only the failures that are looked into
  bool draws_pictures = false;
  bool explains_passes = false;
  std::filesystem::path folder = {};  // for case files and artifacts
  Expectations expectations = {};
};

/// One fault can fail thousands of cases. Only the first of each operator is looked into, and only so many.
class Attention {
 public:
  bool claim(const std::string& op);
  void release(const std::string& op);

 private:
  std::mutex mutex_;
  std::set<std::string> operators_;
};

/// Runs cases on one worker, one after another.
class Lane {
 public:
  Lane(const Plan& plan, Attention& attention) : plan_(plan), attention_(attention), worker_(plan.launch) {}

  /// Another lane of the same run.
  Lane twin() const { return {plan_, attention_}; }
  const Facts& facts() { return worker_.facts(); }
  /// The case must outlive the lane.
  Record run(const cases::CatalogCase& test);
  /// The seconds that the kernel itself takes for one call, whose results are not judged.
  double time(const cases::CatalogCase& test);

 private:
  using History = std::vector<const cases::CatalogCase*>;
  struct Attempt;

  cases::Kernel kernel_for(const cases::CatalogCase& test);
  Precision precision_for(const cases::CatalogCase& test);
  void prepare_worker();
  Attempt attempt(const cases::CatalogCase& test);
  bool fails_after(std::span<const cases::CatalogCase* const> earlier, const cases::CatalogCase& test);
  /// False if the case is not to blame.
  bool isolate(const cases::CatalogCase& test, const History& earlier, Record& failure);
  void shrink(const cases::CatalogCase& test, const cases::Result& result, Record& failure);
  void keep_artifact(const std::filesystem::path& artifact, Record& failure) const;

  const Plan& plan_;
  Attention& attention_;
  Worker worker_;
  History history_;  // since the worker started
  const cases::CatalogCase* timed_ = nullptr;
  std::shared_ptr<const cases::Drawn> drawn_;  // for that case
};

}  // namespace roundoff::runner
