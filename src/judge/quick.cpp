#include "judge/quick.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>

#include "judge/sample.h"
#include "model/parallel.h"

namespace roundoff {
namespace {

// Tiles are grouped in strands that depend on shapes alone and merge in order, so threads cannot change a
// sum.
constexpr int64_t kMaxStrands = 64;
constexpr int64_t kSliceMemory = 1 << 21;  // elements, for all strands
constexpr int64_t kPiece = 2048;           // elements that are tallied at once, to stay in L1
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Most right 16-bit outputs are the rounded exact value nearly everywhere, and such an element passes
// whatever its variance. So after a piece like that, the next ones are only sifted for mismatches.
constexpr int64_t kLeastSifted = 1 << 17;  // elements of an output
constexpr int64_t kSiftedRun = 31;         // pieces; those between the runs stand for them in the allowance
constexpr size_t kFewMismatches = kPiece / 64;
constexpr double kNearTie = 0.5 + 0x1p-6;  // ulps: 128 or more of float32's, which decide such ties
constexpr double kPlainSignal = 8;         // allowances: zeros would fail, so the pass is not weak

constexpr int64_t kPairs = 2048;
constexpr size_t kMostRuns = 1 << 14;  // of wrong elements, in a strand
constexpr double kWellBeyond = 1.25;   // allowances; a right element may pass an estimated one by a little

struct Doubt {
  double share;
  Range elements;
};

struct Strand {
  Totals totals;
  std::optional<Slices> z2;
  std::vector<Doubt> doubts;
  int64_t wrong_non_finite = 0;
  int64_t unjudged = 0;
  double sifted = 0;  // elements
  std::vector<Range> wrong;
  std::vector<Pair> pairs;
};

/// A step that visits every index of every axis alike.
int64_t step_across(int64_t count) {
  int64_t step = ceil_div(count, kPairs);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

bool worse(const Element& a, const Element& b) {
  return a.share != b.share ? a.share > b.share : a.index < b.index;
}

/// One thread's part of a survey.
template <class T>
class Surveyor {
 public:
  Surveyor(const Reference& reference, const Strided& actual)
      : store_(reference.store()),
        actual_(actual),
        executor_(reference.quick<T>()),
        region_(reference.plan().last()),
        memorised_(reference.memorised<T>()),
        may_sift_(std::is_same_v<T, float> && size_of(store_.dtype) <= 2 &&
                  reference.count() >= kLeastSifted),
        pair_step_(step_across(reference.count())),
        multiplies_(std::ranges::any_of(region_.steps, [&](const Step& step) {
          return !step.loads && reference.plan().node(step.node).kind == Primitive::contract;
        })) {}

  /// False if float arithmetic cannot be trusted here.
  bool add_tiles(Strand& strand, Range tiles, Jobs& jobs) {
    to_sift_ = 0;
    for (int64_t index = tiles.begin; index < tiles.end; ++index) {
      if (index % 32 == 31 && !jobs.goes_on()) break;
      const Range rows = region_.tile(index);
      const Range elements{rows.begin * region_.width(), rows.end * region_.width()};
      // Beside a product, variances cost little and a second evaluation much.
      evaluate(rows, to_sift_ == 0 || multiplies_);
      for (int64_t at = elements.begin; at < elements.end; at += kPiece) {
        const Range piece{at, std::min(at + kPiece, elements.end)};
        load(actual_, piece.begin, piece.size(), actuals_.data());
        for (int64_t i = round_up(at, pair_step_); i < piece.end; i += pair_step_)
          strand.pairs.push_back({*exact_at(i).value, actuals_.data()[i - at]});
        if (to_sift_ > 0 && sift_piece(strand, piece)) continue;
        if (!has_variances_) evaluate(rows, true);
        if (!add(strand, exact_at(at), piece)) return false;
      }
      if (!add_strays(strand)) return false;
    }
    return !executor_.divided_by_infinity();
  }

  Element worst;

 private:
  void evaluate(Range rows, bool with_variances) {
    if (!memorised_.value && !worker_) worker_.emplace(executor_);
    held_ = {rows.begin * region_.width(), rows.end * region_.width()};
    exact_ = worker_ ? worker_->evaluate(rows, with_variances) : memorised_.from(held_.begin);
    has_variances_ = with_variances;
  }
  Tile<T> exact_at(int64_t element) const { return exact_.from(element - held_.begin); }

  /// False if the piece needs the full tests.
  bool sift_piece(Strand& strand, Range piece) {
    if constexpr (std::is_same_v<T, float>) {
      std::array<int, kFewMismatches> mismatched;
      const float* const values = exact_at(piece.begin).value;
      const Totals totals = sift(store_, values, actuals_.data(), piece.size(), mismatched);
      if (!totals.finite()) return false;
      for (const int i : std::span(mismatched).first(static_cast<size_t>(totals.mismatches))) {
        const float actual = actuals_.data()[i];
        if (std::abs(actual - values[i]) > kNearTie * store_.ulp(values[i], 0))
          strays_.emplace_back(piece.begin + i, actual);
      }
      strand.totals.merge(totals);
      strand.sifted += totals.count;
      --to_sift_;
    }
    return true;
  }

  /// Gives the full tests to the mismatches that sifting left.
  bool add_strays(Strand& strand) {
    for (const auto& [element, actual] : strays_) {
      const int64_t row = element / region_.width();
      if (!has_variances_ || element >= held_.end) evaluate({row, row + 1}, true);
      actuals_.data()[0] = actual;
      const Comparison<T> comparison{exact_at(element), actuals_.data(), 1, true, z2_.data(), shares_.data()};
      const Totals own = tally(store_, comparison);
      if (!own.finite()) return false;
      record(strand, comparison, {element, element + 1},
             {.z2 = own.z2,
              .z = own.z,
              .z_sign = own.z_sign,
              .z_w = own.z_w,
              .max_share = own.max_share,
              .exceeds = own.exceeds});
    }
    strays_.clear();
    return true;
  }

  bool add(Strand& strand, Tile<T> exact, Range elements) {
    const int64_t count = elements.size();
    Comparison<T> comparison{exact, actuals_.data(), count, true, z2_.data(), shares_.data()};
    Totals totals = tally(store_, comparison);
    if (!totals.finite()) {
      if (!set_aside_non_finite(strand, comparison, elements)) return false;
      totals = tally(store_, comparison);
      if (!totals.finite() && sizeof(T) == 4) return false;
    }
    record(strand, comparison, elements, totals);
    const bool clean =
        totals.mismatches * kPiece <= kFewMismatches * totals.count / 2 && totals.max_signal > kPlainSignal;
    to_sift_ = may_sift_ && clean ? kSiftedRun : 0;
    return true;
  }

  void record(Strand& strand, const Comparison<T>& comparison, Range elements, const Totals& totals) {
    const int64_t count = elements.size();
    if (totals.max_share > worst.share) {
      const int64_t i = std::max_element(shares_.data(), shares_.data() + count) - shares_.data();
      const double value = comparison.exact.value[i];
      const double variance = comparison.exact.variance ? comparison.exact.variance[i] : 0;
      const double actual = comparison.actual[i];
      worst = {elements.begin + i, actual, value, store_.allowance(value, variance, actual),
               totals.max_share};
    }
    if (totals.exceeds) strand.doubts.push_back({totals.max_share, elements});
    for (const int64_t i : not_finite_) shares_.data()[i] = std::numeric_limits<T>::infinity();
    for (int64_t i = 0;
         i < count && (totals.exceeds || !not_finite_.empty()) && strand.wrong.size() < kMostRuns; ++i) {
      if (!(shares_.data()[i] > kWellBeyond)) continue;
      if (strand.wrong.empty() || strand.wrong.back().end != elements.begin + i)
        strand.wrong.push_back({elements.begin + i, 0});
      strand.wrong.back().end = elements.begin + i + 1;
    }
    not_finite_.clear();
    strand.totals.merge(totals);
    strand.z2->add(elements.begin, z2_.data(), count);
  }

  /// Judges the elements that are not finite, and leaves the others in `comparison`.
  bool set_aside_non_finite(Strand& strand, Comparison<T>& comparison, Range elements) {
    const Tile<T> exact = comparison.exact;
    comparison.exact = {values_.reserve(kPiece), variances_.reserve(kPiece)};
    for (int64_t i = 0; i < comparison.count; ++i) {
      T value = exact.value[i];
      T variance = exact.variance ? exact.variance[i] : 0;
      T& actual = actuals_.data()[i];
      const bool trusted = std::isfinite(value) && std::isfinite(variance);
      if (!trusted && sizeof(T) == 4) return false;
      if (!trusted || !std::isfinite(actual)) {
        if (!store_.accepts_non_finite(value, variance, actual)) {
          not_finite_.push_back(i);
          if (worst.share < kInfinity)
            worst = {elements.begin + i, actual, value, store_.allowance(value, variance, actual), kInfinity};
        }
        strand.unjudged += std::isfinite(value) && !trusted ? 1 : 0;
        value = variance = actual = 0;
      }
      comparison.exact.value[i] = value;
      comparison.exact.variance[i] = variance;
    }
    if (!not_finite_.empty()) strand.doubts.push_back({kInfinity, elements});
    strand.wrong_non_finite += std::ssize(not_finite_);
    return true;
  }

  const Store& store_;
  const Strided& actual_;
  const Executor<T>& executor_;
  const Region& region_;
  Tile<T> memorised_;
  bool may_sift_;
  int64_t pair_step_;
  bool multiplies_;
  std::optional<typename Executor<T>::Worker> worker_;
  Tile<T> exact_;
  Range held_;  // the elements of exact_
  bool has_variances_ = false;
  int64_t to_sift_ = 0;  // pieces
  std::vector<std::pair<int64_t, T>> strays_;
  std::vector<int64_t> not_finite_;  // in the piece, and wrongly so
  Buffer<T> actuals_{kPiece};
  Buffer<T> z2_{kPiece};
  Buffer<T> shares_{kPiece};
  Buffer<T> values_;
  Buffer<T> variances_;
};

Survey merged(const Reference& reference, const std::vector<Strand>& strands) {
  Survey result;
  Slices z2(reference.shape(), {0, reference.count()});
  std::vector<Doubt> doubts;
  double sifted = 0;
  for (const Strand& strand : strands) {
    sifted += strand.sifted;
    result.unjudged += strand.unjudged;
    result.all_wrong_known &= strand.wrong.size() < kMostRuns;
    result.wrong.insert(result.wrong.end(), strand.wrong.begin(), strand.wrong.end());
    result.pairs.insert(result.pairs.end(), strand.pairs.begin(), strand.pairs.end());
    result.totals.merge(strand.totals);
    result.wrong_non_finite += strand.wrong_non_finite;
    z2.merge(*strand.z2);
    doubts.insert(doubts.end(), strand.doubts.begin(), strand.doubts.end());
  }
  for (double* const sum : {&result.totals.w2, &result.totals.allowances})
    *sum *= result.totals.count / (result.totals.count - sifted);
  result.wrong = Sample(std::move(result.wrong)).ranges();
  std::ranges::stable_sort(doubts, std::greater(), &Doubt::share);
  for (const Doubt& doubt : doubts) result.doubted.push_back(doubt.elements);
  result.scores = scores_of(result.totals, z2);
  return result;
}

template <class T>
std::optional<Survey> survey_in(const Reference& reference, const Strided& actual) {
  const FlushSubnormals flush(std::is_same_v<T, float>);
  const Region& region = reference.plan().last();
  reference.quick<T>();  // before the threads are taken
  const int64_t overhead = Slices(reference.shape(), {}).overhead();
  const int64_t most_strands =
      std::min({kMaxStrands, kSliceMemory / (overhead + 1), 4 * worthwhile_threads(region.cost()) - 3});
  const int64_t strand_tiles = ceil_div(region.tile_count(), most_strands);
  std::vector<Strand> strands(static_cast<size_t>(ceil_div(region.tile_count(), strand_tiles)));
  std::atomic<bool> trusted = true;
  std::mutex mutex;
  Element worst;

  const auto work = [&](Jobs& jobs) {
    Surveyor<T> surveyor(reference, actual);
    for (int64_t job = 0; jobs.next(job) && trusted;) {
      const Range tiles{job * strand_tiles, std::min(region.tile_count(), (job + 1) * strand_tiles)};
      Strand& strand = strands[static_cast<size_t>(job)];
      strand.z2.emplace(reference.shape(), Range{region.tile(tiles.begin).begin * region.width(),
                                                 region.tile(tiles.end - 1).end * region.width()});
      if (!surveyor.add_tiles(strand, tiles, jobs)) trusted = false;
    }
    const std::scoped_lock lock(mutex);
    if (worse(surveyor.worst, worst)) worst = surveyor.worst;
  };
  share_jobs(std::ssize(strands), work, Executor<T>::max_workers(region));
  if (!trusted) return std::nullopt;
  Survey result = merged(reference, strands);
  result.worst = worst;
  result.in_float = std::is_same_v<T, float>;
  return result;
}

}  // namespace

bool Survey::objects(double factor) const {
  return std::ranges::any_of(scores, [=](const Score& score) { return !(std::abs(score.level) <= factor); });
}

Shape Survey::some_wrong(int64_t count) const {
  int64_t total = 0;
  for (const Range run : wrong) total += run.size();
  count = std::min(count, total);
  Shape found;
  auto run = wrong.begin();
  for (int64_t n = 0, skipped = 0; n < count; ++n) {
    const int64_t rank = n * total / count;
    for (; rank - skipped >= run->size(); ++run) skipped += run->size();
    found.push_back(run->begin + rank - skipped);
  }
  return found;
}

Survey survey(const Reference& reference, const Strided& actual) {
  std::optional<Survey> result =
      reference.quick_in_float() ? survey_in<float>(reference, actual) : std::nullopt;
  return result ? *std::move(result) : *survey_in<double>(reference, actual);
}

}  // namespace roundoff
