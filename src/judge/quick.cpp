#include "judge/quick.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "model/parallel.h"

namespace roundoff {
namespace {

// Tiles are grouped in strands that depend on shapes alone and merge in order, so threads cannot change a
// sum.
constexpr int64_t kMaxStrands = 64;
constexpr int64_t kSliceMemory = 1 << 21;  // elements, for all strands
constexpr int64_t kPiece = 2048;           // elements that are tallied at once, to stay in L1
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Doubt {
  double share;
  Range elements;
};

struct Strand {
  Totals totals;
  std::optional<Slices> z2;
  std::vector<Doubt> doubts;
  int64_t wrong_non_finite = 0;
};

bool worse(const Element& a, const Element& b) {
  return a.share != b.share ? a.share > b.share : a.index < b.index;
}

/// One thread's part of a survey.
template <class T>
class Surveyor {
 public:
  Surveyor(const Reference& reference, const Strided& actual) : store_(reference.store()), actual_(actual) {}

  /// False if float arithmetic cannot be trusted here.
  bool add(Strand& strand, Tile<T> exact, Range elements) {
    const int64_t count = elements.size();
    load(actual_, elements.begin, count, actuals_.data());
    Comparison<T> comparison{exact, actuals_.data(), count, true, z2_.data(), shares_.data()};
    Totals totals = tally(store_, comparison);
    if (!totals.finite()) {
      if (!set_aside_non_finite(strand, comparison, elements)) return false;
      totals = tally(store_, comparison);
      if (!totals.finite() && sizeof(T) == 4) return false;
    }
    if (totals.max_share > worst.share) {
      const int64_t i = std::max_element(shares_.data(), shares_.data() + count) - shares_.data();
      const double value = comparison.exact.value[i];
      const double variance = comparison.exact.variance ? comparison.exact.variance[i] : 0;
      const double actual = comparison.actual[i];
      worst = {elements.begin + i, actual, value, store_.allowance(value, variance, actual),
               totals.max_share};
    }
    if (totals.exceeds) strand.doubts.push_back({totals.max_share, elements});
    strand.totals.merge(totals);
    strand.z2->add(elements.begin, z2_.data(), count);
    return true;
  }

  Element worst;

 private:
  /// Judges the elements that are not finite, and leaves the others in `comparison`.
  bool set_aside_non_finite(Strand& strand, Comparison<T>& comparison, Range elements) {
    const Tile<T> exact = comparison.exact;
    comparison.exact = {values_.reserve(kPiece), variances_.reserve(kPiece)};
    int64_t wrong = 0;
    for (int64_t i = 0; i < comparison.count; ++i) {
      T value = exact.value[i];
      T variance = exact.variance ? exact.variance[i] : 0;
      T& actual = actuals_.data()[i];
      const bool trusted = std::isfinite(value) && std::isfinite(variance);
      if (!trusted && sizeof(T) == 4) return false;
      if (!trusted || !std::isfinite(actual)) {
        if (!store_.accepts_non_finite(value, variance, actual)) {
          ++wrong;
          if (worst.share < kInfinity)
            worst = {elements.begin + i, actual, value, store_.allowance(value, variance, actual), kInfinity};
        }
        value = variance = actual = 0;
      }
      comparison.exact.value[i] = value;
      comparison.exact.variance[i] = variance;
    }
    if (wrong > 0) strand.doubts.push_back({kInfinity, elements});
    strand.wrong_non_finite += wrong;
    return true;
  }

  const Store& store_;
  const Strided& actual_;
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
  for (const Strand& strand : strands) {
    result.totals.merge(strand.totals);
    result.wrong_non_finite += strand.wrong_non_finite;
    z2.merge(*strand.z2);
    doubts.insert(doubts.end(), strand.doubts.begin(), strand.doubts.end());
  }
  std::ranges::stable_sort(doubts, std::greater(), &Doubt::share);
  for (const Doubt& doubt : doubts) result.doubted.push_back(doubt.elements);
  result.scores = scores_of(result.totals, z2);
  return result;
}

template <class T>
std::optional<Survey> survey_in(const Reference& reference, const Strided& actual) {
  const FlushSubnormals flush(std::is_same_v<T, float>);
  const Region& region = reference.plan().last();
  const Tile<T> memorised = reference.memorised<T>();
  const Executor<T>& executor = reference.quick<T>();
  const int64_t overhead = Slices(reference.shape(), {}).overhead();
  const int64_t most_strands =
      std::min({kMaxStrands, kSliceMemory / (overhead + 1), 4 * worthwhile_threads(region.cost()) - 3});
  const int64_t strand_tiles = ceil_div(region.tile_count(), most_strands);
  std::vector<Strand> strands(static_cast<size_t>(ceil_div(region.tile_count(), strand_tiles)));
  std::atomic<bool> trusted = true;
  std::mutex mutex;
  Element worst;

  const auto work = [&](Jobs& jobs) {
    std::optional<typename Executor<T>::Worker> worker;
    Surveyor<T> surveyor(reference, actual);
    for (int64_t job = 0; jobs.next(job) && trusted;) {
      if (!memorised.value && !worker) worker.emplace(executor);
      const Range tiles{job * strand_tiles, std::min(region.tile_count(), (job + 1) * strand_tiles)};
      Strand& strand = strands[static_cast<size_t>(job)];
      strand.z2.emplace(reference.shape(), Range{region.tile(tiles.begin).begin * region.width(),
                                                 region.tile(tiles.end - 1).end * region.width()});
      for (int64_t index = tiles.begin; index < tiles.end && trusted; ++index) {
        const Range rows = region.tile(index);
        const Range elements{rows.begin * region.width(), rows.end * region.width()};
        const Tile<T> exact = worker ? worker->evaluate(rows) : memorised.from(elements.begin);
        for (int64_t at = elements.begin; at < elements.end; at += kPiece) {
          if (!surveyor.add(strand, exact.from(at - elements.begin),
                            {at, std::min(at + kPiece, elements.end)}))
            trusted = false;
        }
      }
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

bool Survey::objects() const {
  return std::ranges::any_of(scores, [](const Score& score) { return !(std::abs(score.level) <= 1); });
}

Survey survey(const Reference& reference, const Strided& actual) {
  std::optional<Survey> result =
      reference.quick_in_float() ? survey_in<float>(reference, actual) : std::nullopt;
  return result ? *std::move(result) : *survey_in<double>(reference, actual);
}

}  // namespace roundoff
