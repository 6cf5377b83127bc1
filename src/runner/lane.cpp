#include "runner/lane.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>

#include "cases/shrink.h"
#include "io/paths.h"
#include "roundoff/io.h"
#include "roundoff/picture.h"

namespace roundoff::runner {
namespace {

using cases::CatalogCase;
using cases::Outcome;

constexpr size_t kMostLookedInto = 10;

/// The others say nothing of what ran before.
bool may_depend_on_history(Outcome outcome) {
  return outcome >= Outcome::imprecise && outcome <= Outcome::timeout;
}

}  // namespace

bool Attention::claim(const std::string& op) {
  const std::scoped_lock lock(mutex_);
  return operators_.size() < kMostLookedInto && operators_.insert(op).second;
}

void Attention::release(const std::string& op) {
  const std::scoped_lock lock(mutex_);
  operators_.erase(op);
}

struct Lane::Attempt {
  cases::Result result;
  Incidents incidents;
  Outcome outcome;
};

cases::Kernel Lane::kernel_for(const CatalogCase& test) {
  return [this, &test](const cases::Invocation& invocation) { return worker_.call(test, invocation); };
}

Precision Lane::precision_for(const CatalogCase& test) {
  return facts().precision | plan_.precision | plan_.expectations.precision_for(test.name, name(test.dtype));
}

void Lane::prepare_worker() {
  if (!worker_.is_running()) history_.clear();
  facts();
}

Lane::Attempt Lane::attempt(const CatalogCase& test) {
  prepare_worker();
  history_.push_back(&test);
  cases::Examiner examiner(*test.variant.subject, kernel_for(test), {precision_for(test)});
  cases::Result result = examiner.examine(test.recipe(plan_.seed));
  Incidents incidents = worker_.take_incidents();
  Outcome outcome = result.outcome;
  // A case that cannot be stated is a fault in its definition, and must not vanish among the unsupported.
  if (outcome == Outcome::invalid) outcome = Outcome::error;
  // Wrong numbers outrank a leak or a fallback, which are then reported beside them.
  if (incidents.outcome && (incidents.outcome != Outcome::leak || !is_failure(outcome)))
    outcome = *incidents.outcome;
  if (!incidents.fallback.empty() && !plan_.allow_fallback && outcome <= Outcome::weak)
    outcome = Outcome::fallback;
  return {std::move(result), std::move(incidents), outcome};
}

Record Lane::run(const CatalogCase& test) {
  Record record{test.name, test.op, std::string(name(test.dtype))};
  if (const Expectation* skip = plan_.expectations.find(Expectation::Kind::skip, record.name, record.dtype)) {
    record.outcome = Outcome::skipped;
    record.reason = skip->reason;
    return record;
  }
  prepare_worker();  // outside the case's time
  const auto start = std::chrono::steady_clock::now();
  const auto [result, incidents, outcome] = attempt(test);
  record.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  record.outcome = outcome;
  record.implementation = result.implementation;
  record.unconfirmed = result.unconfirmed;
  record.unrepeatable = result.differs;
  record.fallback = incidents.fallback;
  record.stage = incidents.stage;
  record.signal = incidents.signal;
  if (const Precision declared = plan_.expectations.precision_for(record.name, record.dtype);
      declared != Precision::standard)
    record.declared = to_string(declared);
  if (result.verdict) record.error_ulps = result.verdict->mean_error_ulps;
  record.reason = outcome == Outcome::fallback                         ? incidents.fallback
                  : outcome == incidents.outcome                       ? incidents.reason
                  : outcome != Outcome::pass || !result.reason.empty() ? result.headline()
                                                                       : "";
  if (incidents.outcome == Outcome::leak && outcome != Outcome::leak)
    record.reason += "; " + incidents.reason;
  plan_.expectations.mark(record);
  if (result.verdict && outcome == result.outcome && (is_failure(outcome) || plan_.explains_passes))
    record.explanation = result.explain();
  if (!is_failure(outcome)) return record;

  record.output = incidents.output;
  if (result.verdict && !result.verdict->passed) {
    record.verdict = to_json(*result.verdict);
    const cases::Statement& statement = result.drawn->statement;
    if (plan_.draws_pictures)
      record.picture =
          to_json(picture_of(*result.verdict, result.actual[static_cast<size_t>(result.verdict->output)],
                             statement.graph, statement.inputs));
  }
  if (record.expected || !plan_.looks_into_failures) return record;
  const bool is_looked_into = attention_.claim(test.op);
  if (is_looked_into || !plan_.folder.empty()) keep_artifact(incidents.artifact, record);
  if ((is_looked_into || plan_.isolates_all) && may_depend_on_history(outcome) && !result.differs &&
      history_.size() > 1 && !isolate(test, {history_.begin(), history_.end() - 1}, record)) {
    if (is_looked_into) attention_.release(test.op);
    plan_.expectations.mark(record);
  } else if (is_looked_into && outcome >= Outcome::imprecise && outcome <= Outcome::overrun) {
    shrink(test, result, record);
  }
  return record;
}

bool Lane::fails_after(std::span<const CatalogCase* const> earlier, const CatalogCase& test) {
  worker_.stop();
  for (const CatalogCase* other : earlier) attempt(*other);
  return may_depend_on_history(attempt(test).outcome);
}

bool Lane::isolate(const CatalogCase& test, const History& earlier, Record& failure) {
  if (fails_after({}, test)) return true;
  std::span<const CatalogCase* const> suspects = earlier;
  const bool recurs = fails_after(suspects, test);
  while (recurs && suspects.size() > 1) {
    const auto late = suspects.subspan(suspects.size() / 2);
    const auto early = suspects.first(suspects.size() / 2);
    const auto guilty = fails_after(late, test) ? late : fails_after(early, test) ? early : suspects;
    if (guilty.size() == suspects.size()) break;
    suspects = guilty;
  }
  // A kernel that fails by chance would get some case blamed.
  const bool is_certain = recurs && !fails_after({}, test) && fails_after(suspects, test);
  worker_.stop();
  if (!is_certain) {
    failure.unrepeatable = true;
    failure.reason += "; it passed in a fresh worker, and no earlier case makes it fail reliably";
    return false;
  }
  if (suspects.size() == 1) failure.spoiled_by = suspects[0]->name;
  failure.reason =
      fmt::format("it passes alone, but not after {}: {}",
                  suspects.size() == 1 ? failure.spoiled_by
                                       : fmt::format("the {} cases from {} to {}", suspects.size(),
                                                     suspects.front()->name, suspects.back()->name),
                  failure.reason);
  failure.outcome = Outcome::polluted;
  return false;
}

void Lane::shrink(const CatalogCase& test, const cases::Result& result, Record& failure) {
  const cases::Subject& subject = *test.variant.subject;
  cases::Examiner examiner(subject, kernel_for(test), {precision_for(test)});
  const cases::Result small = cases::shrink(examiner, result);
  worker_.take_incidents();
  Record::Shrunk& shrunk = failure.shrunk.emplace();
  for (size_t i = 0; i < subject.size_names.size(); ++i)
    shrunk.sizes[subject.size_names[i]] = small.recipe.sizes[i];
  shrunk.trigger = describe(small.recipe, subject);
  if (plan_.folder.empty() || !small.verdict) return;
  std::string stem = test.name;
  std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  std::filesystem::create_directories(plan_.folder);
  shrunk.file = io::unused_path(plan_.folder / (stem + ".safetensors")).string();
  cases::save(small, shrunk.file);
}

void Lane::keep_artifact(const std::filesystem::path& artifact, Record& failure) const {
  if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(artifact))) return;
  const std::filesystem::path folder = plan_.folder.empty() ? io::new_folder() : plan_.folder;
  std::filesystem::create_directories(folder);
  failure.artifact = (folder / artifact.filename()).string();
  std::filesystem::copy_file(artifact, failure.artifact, std::filesystem::copy_options::overwrite_existing);
}

double Lane::time(const CatalogCase& test) {
  const cases::Subject& subject = *test.variant.subject;
  const cases::Recipe recipe = test.recipe(plan_.seed);
  if (timed_ != &test) drawn_ = std::make_shared<cases::Drawn>(draw(subject, recipe, {}));
  timed_ = &test;
  cases::call(kernel_for(test), subject, recipe, drawn_);
  return worker_.take_incidents().kernel_seconds;
}

}  // namespace roundoff::runner
