#include "cases/shrink.h"

#include <algorithm>

#include "roundoff/io.h"

namespace roundoff::cases {
namespace {

/// Rising. Faults set in at small sizes, at powers of two, and just after them.
Shape smaller_sizes(int64_t size) {
  Shape sizes{1, 2, 3, 4, 5, 6, 7};
  for (int64_t power = 8; power < size; power *= 2)
    sizes.insert(sizes.end(), {power, power + 1, power + power / 2});
  std::erase_if(sizes, [&](int64_t candidate) { return candidate >= size; });
  return sizes;
}

class Shrinker {
 public:
  Shrinker(Examiner& examiner, Result failure) : examiner_(examiner), best_(std::move(failure)) {}

  Result run() && {
    simplify();
    // Once one axis is short, another may become free to follow.
    if (shorten()) {
      simplify();
      shorten();
    }
    examiner_.note_if_unrepeatable(best_);
    return std::move(best_);
  }

 private:
  bool accepts(auto change) {
    Recipe recipe = best_.recipe;
    change(recipe);
    if (recipe == best_.recipe) return false;
    Result result = examiner_.examine(recipe);
    const bool alike =
        result.outcome == best_.outcome && result.verdict.has_value() == best_.verdict.has_value();
    // A small case is worth less than one that leaves no doubt.
    if (!alike || (is_plain(best_) && !is_plain(result) && result.outcome != Outcome::imprecise))
      return false;
    best_ = std::move(result);
    return true;
  }

  void simplify() {
    // Only a call before can show a stale cache for what it is.
    if (best_.reason.empty()) accepts([](Recipe& r) { r.history.reset(); });
    accepts([](Recipe& r) { r.alias.reset(); });
    accepts([](Recipe& r) { r.in_place = false; });
    if (best_.recipe.output) accepts([](Recipe& r) { r.output = Arrangement::contiguous; });
    if (accepts([](Recipe& r) { std::ranges::fill(r.operands, Choice()); })) return;
    for (size_t i = 0; i < best_.recipe.operands.size(); ++i) {
      accepts([&](Recipe& r) { r.operands[i].arrangement = Arrangement::contiguous; });
      accepts([&](Recipe& r) { r.operands[i].data = Data::usual; });
    }
  }

  bool shorten() {
    bool shortened = false;
    for (size_t name = 0; name < best_.recipe.sizes.size(); ++name) {
      shortened |= std::ranges::any_of(smaller_sizes(best_.recipe.sizes[name]), [&](int64_t size) {
        return accepts([&](Recipe& r) { r.sizes[name] = size; });
      });
    }
    return shortened;
  }

  Examiner& examiner_;
  Result best_;
};

}  // namespace

Result shrink(Examiner& examiner, Result failure) {
  return failure.is_pooled ? std::move(failure) : Shrinker(examiner, std::move(failure)).run();
}

void save(const Result& failure, const std::filesystem::path& path) {
  if (failure.actual.empty()) throw Error("there is no case to save: " + failure.reason);
  const Statement& statement = failure.drawn->statement;
  save_case(path, statement.graph, statement.inputs, {failure.actual.begin(), failure.actual.end()},
            {.precision = statement.precision});
}

}  // namespace roundoff::cases
