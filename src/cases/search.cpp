#include "cases/search.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "cases/examples.h"
#include "cases/random.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff::cases {
namespace {

using enum Arrangement;
using Clock = std::chrono::steady_clock;

// Each usual tile and vector width, one past it, and some multiples that are no power of two.
constexpr std::array<int64_t, 30> kSizes{1,   2,   3,   4,   5,   7,    8,    9,    15,   16,
                                         17,  24,  32,  33,  48,  64,   65,   96,   128,  129,
                                         192, 256, 257, 512, 513, 1024, 1025, 2049, 4096, 4097};
constexpr std::array<int64_t, 16> kMixedSizes{1, 1, 2, 3, 4, 6, 8, 11, 16, 19, 32, 35, 64, 70, 130, 260};
// Past 2^16 and, where that is refused, past 2^15 or 2^14: by a sixteenth, so that what lies beyond shows in
// a sum.
constexpr std::array<int64_t, 3> kLongSizes{69'633, 34'817, 17'409};
constexpr int64_t kLongestWithOthersFull = 130;

// Elements computed. A trial of the first size takes a few milliseconds, and one of the second some tens.
constexpr double kUsualWork = 1 << 18;
constexpr double kLongWork = 1 << 22;

// A truncating store moves half of the outputs. Among so many, that is far beyond chance.
constexpr double kPooledOutputs = 512;
constexpr double kMostPooledCalls = 96;

constexpr int kRepeats = 6;
constexpr int kMixes = 40;

constexpr std::array kOrdinaryData{Data::centred,     Data::integers,   Data::positive, Data::negative,
                                   Data::tiny,        Data::edges,      Data::outliers, Data::sparse,
                                   Data::zeros,       Data::zero_rows,  Data::constant, Data::ties,
                                   Data::halves,      Data::thresholds, Data::rising,   Data::falling,
                                   Data::uneven_rows, Data::wide,       Data::small,    Data::minute};
constexpr std::array kExtremeData{Data::broad,     Data::large,     Data::vast,          Data::large_mean,
                                  Data::vast_mean, Data::far_below, Data::farthest_below};
// For one operand among usual others. Zeros in one let the others' share of the result show undiluted.
constexpr std::array kSingleData{Data::zeros,   Data::tiny,      Data::negative, Data::positive,
                                 Data::sparse,  Data::zero_rows, Data::edges,    Data::rising,
                                 Data::falling, Data::constant};
// With these, an element too many or too few changes a sum or a maximum.
constexpr std::array kTailData{Data::usual, Data::edges, Data::negative, Data::integers, Data::positive};
constexpr std::array kStrides{transposed,    stepped,      padded_rows,     unaligned,
                              offset,        column_major, channels_last,   heads_swapped,
                              outer_stepped, aligned_rows, loose_unit_axes, far};
constexpr std::array kBroadcasts{broadcast_first, broadcast_last, broadcast_all};

/// Ends the search from any depth.
struct Found {
  Result failure;
};

class Search {
 public:
  Search(Examiner& examiner, const Shape& sizes, const Traits& traits, const Scope& scope,
         const std::function<void(const Result&)>& observe, int& untried)
      : examiner_(examiner),
        operands_(examiner.subject().operands),
        traits_(traits),
        scope_(scope),
        options_(scope.options),
        observe_(observe),
        untried_(untried),
        random_(options_.seed),
        examples_(sizes),
        base_(sizes),
        least_(sizes),
        units_(sizes.size(), 1),
        work_(std::max(kUsualWork, traits.work)) {}

  void run() {
    Recipe examples = examples_recipe(examiner_.subject(), examples_);
    examples.output = usual_output();
    attempt(examples, INFINITY);
    deadline_ = Clock::now() + std::chrono::duration<double>(options_.time_limit);
    repeat(examples, INFINITY);
    find_units();
    lighten_base();
    try_histories();
    for (const Data data : all_data()) attempt(with(base_, data), work_);
    try_bands();
    try_layouts();
    try_aliases();
    try_each_size();
    try_sizes_together();
    try_each_operand();
    try_extremes_on_other_paths();
    try_non_finite();
    try_long_axes();
    try_mixes();
    try_empty();
    try_pooled();
    attempt(examples, INFINITY);  // after whatever state the other calls left behind
  }

 private:
  /// Whether the kernel ran it.
  bool attempt(const Recipe& recipe, double most_work) {
    if (Clock::now() > deadline_) {
      ++untried_;
      return true;
    }
    return note(examiner_.examine(recipe, most_work));
  }

  bool note(Result result) {
    observe_(result);
    if (result.failed()) throw Found{std::move(result)};
    return result.ran();
  }

  /// A race needs several calls to show. Equal bits cost no verdict.
  void repeat(const Recipe& recipe, double most_work) {
    for (int i = 0; i < kRepeats && attempt(recipe, most_work); ++i) continue;
  }

  std::optional<Arrangement> usual_output() const {
    return scope_.delivery == Delivery::writes ? std::optional(contiguous) : std::nullopt;
  }

  Recipe with(const Shape& sizes, Data data = Data::usual) {
    return {.sizes = sizes,
            .operands = std::vector<Choice>(operands_.size(), {data}),
            .seed = random_.bits(),
            .output = usual_output()};
  }

  Recipe with_one(const Shape& sizes, size_t operand, Data data) {
    Recipe recipe = with(sizes);
    recipe.operands[operand].data = data;
    return recipe;
  }

  std::vector<Data> all_data() const {
    std::vector<Data> all(kOrdinaryData.begin(), kOrdinaryData.end());
    if (options_.extremes) all.insert(all.end(), kExtremeData.begin(), kExtremeData.end());
    return all;
  }

  bool varies(size_t operand) const { return operands_[operand].domain.kind != Domain::Kind::fixed; }
  bool may_repeat_values(size_t operand) const {
    return operands_[operand].domain.is_free() && !operands_[operand].is_written;
  }

  // Sizes.

  Shape resized(Shape sizes, size_t name, int64_t size) const {
    sizes[name] = round_up(size, units_[name]);
    return sizes;
  }

  /// A kernel or a computation may take only multiples of some number, and only sizes from some number on.
  void find_units() {
    for (size_t name = 0; name < examples_.size(); ++name) {
      const int64_t size = std::max<int64_t>(examples_[name], 1);
      const auto accepts = [&](int64_t other) {
        Shape sizes = least_;
        sizes[name] = other;
        return attempt(with(sizes), 4 * work_);
      };
      for (int64_t unit = 1; unit <= size; unit = unit < 16     ? unit + 1
                                                  : unit < size ? std::min(size, unit + 8)
                                                                : size + 1) {
        if (size % unit != 0) continue;
        units_[name] = unit;
        if (accepts(size + unit) || (size > unit && accepts(size - unit))) break;
      }
      for (int64_t few = 3; few < size; few *= 2) {
        const int64_t least = round_up(few, units_[name]);
        if (least >= size || !accepts(least)) continue;
        least_[name] = least;
        break;
      }
    }
  }

  /// Large examples would make every trial slow.
  void lighten_base() {
    if (base_.empty() || work_ <= kUsualWork) return;
    Shape sizes = base_;
    for (int64_t longest = *std::ranges::max_element(base_) / 2; longest >= 8; longest /= 2) {
      for (size_t name = 0; name < sizes.size(); ++name)
        sizes = resized(sizes, name, std::max(least_[name], std::min(sizes[name], longest)));
      if (!attempt(with(sizes), kUsualWork)) continue;
      base_ = sizes;
      work_ = kUsualWork;
      return;
    }
  }

  /// One axis at `size`, with the others as full as they can cheaply be.
  bool attempt_size(size_t name, int64_t size, Data data, double most_work) {
    const bool is_long = size > kLongestWithOthersFull;
    return attempt(with(resized(is_long ? least_ : base_, name, size), data), most_work) ||
           (least_ != base_ && attempt(with(resized(is_long ? base_ : least_, name, size), data), most_work));
  }

  void try_each_size() {
    for (size_t name = 0; name < base_.size(); ++name) {
      int64_t previous = 0;
      for (size_t i = 0; i < kSizes.size(); ++i) {
        const int64_t size = round_up(kSizes[i], units_[name]);
        if (std::exchange(previous, size) == size) continue;
        attempt_size(name, size, kTailData[i % kTailData.size()], std::max(work_, kLongWork / 4));
      }
    }
  }

  void try_sizes_together() {
    if (base_.empty()) return;
    for (const int64_t size : {1, 2, 4, 8, 16, 17, 32, 33, 64, 65, 128, 129, 257}) {
      Shape sizes = base_;
      for (size_t name = 0; name < sizes.size(); ++name) sizes = resized(sizes, name, size);
      attempt(with(sizes), kLongWork / 2);
    }
    for (size_t first = 0; first < base_.size(); ++first) {
      for (size_t second = 0; second < base_.size(); ++second) {
        if (first == second) continue;
        // A path for one row, with a long axis that has a tail; then two axes that each have several tiles.
        attempt(with(resized(resized(least_, first, 1), second, 263), Data::edges), work_);
        if (first > second) continue;
        attempt(with(resized(resized(least_, first, 131), second, 70)), work_);
        // A cache that is keyed on the number of elements takes these for the same.
        attempt(with(resized(resized(base_, first, base_[second]), second, base_[first])), work_);
      }
    }
    // Many tiles at once, where threads and blocks race, and offsets pass 2^16.
    for (const int64_t size : {290, 130, 70, 40, 20, 10}) {
      Shape sizes = base_;
      for (size_t name = 0; name < sizes.size(); ++name)
        sizes = resized(sizes, name, size + 3 * static_cast<int64_t>(name));
      const Recipe recipe = with(sizes);
      if (!attempt(recipe, kLongWork / 2)) continue;
      return repeat(recipe, kLongWork / 2);
    }
  }

  void try_long_axes() {
    for (size_t name = 0; name < base_.size(); ++name) {
      // Terms of one sign let a 16-bit sum drift furthest.
      attempt_size(name, 3001, Data::positive, kLongWork);
      Shape ones = least_;
      for (size_t other = 0; other < ones.size(); ++other) ones = resized(ones, other, 1);
      for (const int64_t size : kLongSizes) {
        const auto runs_with = [&](const Shape& others) {
          return attempt(with(resized(others, name, size), Data::edges), kLongWork) &&
                 attempt(with(resized(others, name, size), Data::positive), kLongWork);
        };
        if (runs_with(least_) || (ones != least_ && runs_with(ones))) break;
      }
    }
  }

  /// A sum of nothing is 0. What else a kernel does with an empty tensor is not held against it.
  void try_empty() {
    for (size_t name = 0; name < base_.size() && traits_.sums && !traits_.has_softmax; ++name) {
      if (Clock::now() > deadline_) return;
      Result result = examiner_.examine(with(resized(base_, name, 0)), work_);
      if (result.failed() && result.verdict) note(std::move(result));
    }
  }

  // Calls, layouts and memory.

  void try_histories() {
    using enum History::Kind;
    for (size_t operand = 0; operand < operands_.size(); ++operand) {
      for (const History::Kind kind : {other_tensor, same_tensor, two_swapped}) {
        if (!varies(operand) || (kind == two_swapped && !operands_[operand].domain.is_free())) continue;
        Recipe recipe = with(base_);
        recipe.history = {kind, operand};
        attempt(recipe, work_);
      }
    }
  }

  std::vector<Arrangement> strides() const {
    std::vector<Arrangement> all(kStrides.begin(), kStrides.end());
    if (scope_.negative_strides) all.push_back(flipped);
    return all;
  }

  /// Of `arrangements`, those that differ for this shape.
  static std::vector<Arrangement> distinct(const std::vector<Arrangement>& arrangements, const Shape& shape) {
    std::vector<Geometry> seen{geometry(contiguous, shape)};
    std::vector<Arrangement> kept;
    for (const Arrangement arrangement : arrangements) {
      Geometry where = geometry(arrangement, shape);
      if (std::ranges::find(seen, where) != seen.end()) continue;
      seen.push_back(std::move(where));
      kept.push_back(arrangement);
    }
    return kept;
  }

  void try_layouts() {
    if (scope_.delivery == Delivery::either) {
      Recipe written = with(base_);
      written.output = contiguous;
      attempt(written, work_);
    }
    if (!options_.layouts) return;
    std::vector<Arrangement> arrangements = strides();
    if (options_.huge) arrangements.push_back(huge);
    try_arrangements(base_, arrangements);
    for (size_t operand = 0; operand < operands_.size(); ++operand) {
      if (!may_repeat_values(operand)) continue;
      const Shape shape = shape_of(operands_[operand], base_);
      for (const Arrangement broadcast : distinct({kBroadcasts.begin(), kBroadcasts.end()}, shape)) {
        Recipe recipe = with(base_);
        recipe.operands[operand].arrangement = broadcast;
        attempt(recipe, work_);
      }
    }
    // Paths for a size of 1, and for whole tiles, have their own assumptions about strides.
    Shape tiled = base_;
    for (size_t name = 0; name < base_.size(); ++name) {
      try_arrangements(resized(base_, name, 1), {transposed, stepped, padded_rows, loose_unit_axes});
      tiled = resized(tiled, name, base_.size() > 3 ? 16 : 64);
    }
    if (tiled != base_) try_arrangements(tiled, {transposed, stepped, unaligned});
  }

  /// Each operand in turn, all at once, and the output. The values stay the same, and so mostly do the
  /// results.
  void try_arrangements(const Shape& sizes, const std::vector<Arrangement>& arrangements) {
    const Recipe plain = with(sizes, Data::centred);
    if (!attempt(plain, work_)) return;
    for (size_t operand = 0; operand < operands_.size(); ++operand) {
      for (const Arrangement arrangement : distinct(arrangements, shape_of(operands_[operand], sizes))) {
        Recipe recipe = plain;
        recipe.operands[operand].arrangement = arrangement;
        attempt(recipe, work_);
      }
    }
    for (const Arrangement arrangement : arrangements) {
      Recipe all = plain;
      for (Choice& choice : all.operands) choice.arrangement = arrangement;
      if (operands_.size() > 1) attempt(all, work_);
      Recipe written = plain;
      written.output = arrangement;
      if (scope_.delivery != Delivery::returns) attempt(written, work_);
    }
  }

  void try_aliases() {
    if (!options_.aliasing) return;
    Shape square = base_;
    for (size_t name = 0; name < square.size(); ++name) square = resized(square, name, 12);
    for (size_t base = 0; base < operands_.size(); ++base) {
      for (size_t view = 0; view < operands_.size(); ++view) {
        if (base == view || !may_alias(base, view)) continue;
        try_alias(base_, base, view);
        if (square != base_ && base < view) try_alias(square, base, view);
      }
    }
    if (scope_.delivery != Delivery::returns && traits_.operands[0].is_elementwise) {
      Recipe recipe = with(base_);
      recipe.output = contiguous;
      recipe.in_place = true;
      attempt(recipe, work_);
    }
  }

  bool may_alias(size_t base, size_t view) const {
    const Operand& a = operands_[base];
    const Operand& b = operands_[view];
    return a.dtype == b.dtype && !a.is_written && !b.is_written && b.domain.kind == Domain::Kind::real &&
           b.domain.is_free() &&
           (a.domain.kind == Domain::Kind::real || a.domain.kind == Domain::Kind::positive);
  }

  void try_alias(const Shape& sizes, size_t base, size_t view) {
    Recipe recipe = with(sizes);
    for (const Arrangement arrangement : {contiguous, transposed}) {
      if (arrangement == transposed && (!options_.layouts || operands_[view].extents.size() < 2)) continue;
      recipe.alias = {base, view, arrangement};
      attempt(recipe, work_);
    }
  }

  // Data.

  /// An approximation that is slightly off in one stretch shows only if most arguments lie there.
  void try_bands() {
    Shape sizes = base_;
    for (size_t name = 0; name < sizes.size(); ++name)
      sizes = resized(sizes, name, sizes.size() == 1 ? 1024 : sizes.size() == 2 ? 32 : sizes[name]);
    for (int band = 0; band < kBands && !traits_.sums; ++band) {
      Recipe recipe = with(sizes, Data::band);
      recipe.seed = recipe.seed / kBands * kBands + static_cast<uint64_t>(band);
      attempt(recipe, work_);
    }
  }

  /// Longer rows and other layouts get code of their own, which may lack the care that the usual path takes.
  void try_extremes_on_other_paths() {
    if (!options_.extremes || !traits_.sums) return;
    for (size_t name = 0; name < base_.size(); ++name) {
      for (const Data data : {Data::vast, Data::vast_mean})
        attempt(with(resized(least_, name, 263), data), work_);
    }
    if (!options_.layouts) return;
    for (const Arrangement arrangement :
         distinct({transposed, channels_last}, shape_of(operands_[0], base_))) {
      for (const Data data : {Data::vast, Data::vast_mean}) {
        Recipe recipe = with_one(base_, 0, data);
        recipe.operands[0].arrangement = arrangement;
        attempt(recipe, work_);
      }
    }
  }

  void try_pooled() {
    if (traits_.output_count == 0 || !traits_.has_floating_outputs || Clock::now() > deadline_) return;
    const double calls =
        std::min({kPooledOutputs / traits_.output_count, kLongWork / 4 / traits_.work, kMostPooledCalls});
    if (calls >= 4) note(examiner_.examine_pooled(with(examples_), static_cast<int>(calls)));
  }

  void try_each_operand() {
    for (size_t operand = 0; operand < operands_.size() && operands_.size() > 1; ++operand) {
      if (!varies(operand)) continue;
      for (const Data data : kSingleData) attempt(with_one(base_, operand, data), work_);
      if (!options_.extremes || !is_floating(operands_[operand].dtype)) continue;
      for (const Data data : kExtremeData) attempt(with_one(base_, operand, data), work_);
    }
  }

  void try_non_finite() {
    for (size_t operand = 0; operand < operands_.size() && options_.non_finite; ++operand) {
      if (operands_[operand].domain.kind != Domain::Kind::real || size_of(operands_[operand].dtype) == 1)
        continue;
      // Libraries disagree on where NaN sorts.
      if (!traits_.sorts) attempt(with_one(base_, operand, Data::nan), work_);
      // A trial has as few as two infinities, each of either sign.
      for (int trial = 0; trial < 4; ++trial) attempt(with_one(base_, operand, Data::infinite), work_);
      try_hidden_nan(operand);
      if (!traits_.operands[operand].is_score) continue;
      for (const Data data : {Data::masked, Data::masked_start, Data::masked_rows})
        attempt(with_one(base_, operand, data), work_);
      for (size_t name = 0; name < base_.size(); ++name)
        attempt(with_one(resized(least_, name, 1100), operand, Data::masked_start), work_);
    }
  }

  /// A kernel that masks by multiplying lets it through. Either value of a mask may be the one that hides.
  void try_hidden_nan(size_t operand) {
    for (size_t mask = 0; mask < operands_.size(); ++mask) {
      for (const Data data : {Data::sparse, Data::edges, Data::positive, Data::zeros}) {
        if (operands_[mask].domain.kind != Domain::Kind::mask || traits_.sorts) continue;
        Recipe recipe = with_one(base_, operand, Data::nan);
        recipe.operands[mask].data = data;
        attempt(recipe, work_);
      }
    }
  }

  /// Some faults need a size, a kind of data and a layout together.
  void try_mixes() {
    const std::vector<Data> kinds = all_data();
    const std::vector<Arrangement> arrangements = strides();
    for (int mix = 0; mix < kMixes; ++mix) {
      Recipe recipe = with(base_, random_.pick(kinds));
      for (Choice& choice : recipe.operands) {
        if (random_.chance(0.5) && operands_.size() > 1)
          choice.data = random_.chance(0.5) ? Data::usual : random_.pick(kinds);
        if (options_.layouts && random_.chance(0.3)) choice.arrangement = random_.pick(arrangements);
      }
      if (scope_.delivery != Delivery::returns && random_.chance(0.5))
        recipe.output = options_.layouts ? random_.pick(arrangements) : contiguous;
      for (size_t name = 0; name < base_.size(); ++name)
        recipe.sizes = resized(recipe.sizes, name, random_.pick(kMixedSizes));
      while (!attempt(recipe, work_) && recipe.sizes != least_) {
        const auto name = static_cast<size_t>(random_.below(std::ssize(base_)));
        const auto differs = std::ranges::mismatch(recipe.sizes, least_);
        if (recipe.sizes[name] != least_[name]) {
          recipe.sizes[name] = least_[name];
        } else {
          *differs.in1 = *differs.in2;
        }
      }
    }
  }

  Examiner& examiner_;
  const std::vector<Operand>& operands_;
  const Traits& traits_;
  const Scope& scope_;
  const SearchOptions& options_;
  const std::function<void(const Result&)>& observe_;
  int& untried_;
  Random random_;
  Shape examples_;
  Shape base_;   // the sizes of most trials
  Shape least_;  // small sizes that run, but not 1
  Shape units_;  // each size is a multiple of its unit
  double work_;
  std::chrono::time_point<Clock, std::chrono::duration<double>> deadline_{
      std::chrono::duration<double>(INFINITY)};
};

}  // namespace

std::optional<Result> search(Examiner& examiner, const Shape& sizes, const Traits& traits, const Scope& scope,
                             const std::function<void(const Result&)>& observe, int& untried) {
  try {
    Search(examiner, sizes, traits, scope, observe, untried).run();
  } catch (Found& found) {
    return std::move(found.failure);
  }
  return std::nullopt;
}

}  // namespace roundoff::cases
