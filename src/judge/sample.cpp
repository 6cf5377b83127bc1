#include "judge/sample.h"

#include <algorithm>

#include "model/parallel.h"

namespace roundoff {

Sample::Sample(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  for (const Range range : ranges) {
    if (ranges_.empty() || range.begin > ranges_.back().end) ranges_.push_back(range);
    ranges_.back().end = std::max(ranges_.back().end, range.end);
  }
  for (const Range range : ranges_) count_ += range.size();
}

Sample Sample::spread(const Plan& plan, int64_t elements, double cost, int64_t least_rows) {
  constexpr int64_t kShortestRun = 128;  // elements: a call for fewer costs more than they do
  const Region& region = plan.last();
  const int64_t width = region.width();
  const int64_t rows =
      std::max(least_rows, std::min(elements / width, static_cast<int64_t>(cost / region.row_cost)));
  if (rows >= region.rows) return Sample({{0, region.rows * width}});
  // Products are made several rows at a time, and each run reads their right operands anew.
  const auto by_pass = static_cast<int64_t>(region.pass_cost / region.row_cost);
  const int64_t run = std::min(rows, std::max({ceil_div(kShortestRun, width),
                                               int64_t{rows >= 24   ? 6
                                                       : rows >= 16 ? 2
                                                                    : 1},
                                               std::min(by_pass, rows >= 8 ? rows / 2 : rows)}));
  const int64_t runs = rows / run;
  std::vector<Range> ranges;
  for (int64_t i = 0; i < runs; ++i) {
    const double place = runs == 1 ? 1 : static_cast<double>(i) / static_cast<double>(runs - 1);
    const auto first = static_cast<int64_t>(place * static_cast<double>(region.rows - run));
    ranges.push_back({first * width, (first + run) * width});
  }
  return Sample(std::move(ranges));
}

std::vector<Sample> Sample::in_parts(const Plan& plan) {
  constexpr int64_t kElements = 1 << 18;
  const Region& region = plan.last();
  const int64_t part = round_up(kElements, region.width() * region.tile_rows);
  const int64_t count = region.rows * region.width();
  std::vector<Sample> parts;
  for (int64_t begin = 0; begin < count; begin += part)
    parts.push_back(Sample({{begin, std::min(begin + part, count)}}));
  return parts;
}

Sample Sample::with_runs_up_to(int64_t elements) const {
  std::vector<Range> ends;
  for (const Range range : ranges_) ends.push_back({std::max(range.begin, range.end - elements), range.end});
  return Sample(std::move(ends));
}

int64_t Sample::element(int64_t i) const {
  auto range = ranges_.begin();
  for (; i >= range->size(); ++range) i -= range->size();
  return range->begin + i;
}

Column Sample::load(const Strided& tensor) const {
  Column values = column();
  double* to = values.data();
  for (const Range range : ranges_) {
    roundoff::load(tensor, range.begin, range.size(), to);
    to += range.size();
  }
  return values;
}

template <class T>
Exact Sample::evaluate(const Executor<T>& executor) const {
  const FlushSubnormals flush(std::is_same_v<T, float>);
  const Region& region = executor.plan().last();
  const int64_t width = region.width();
  struct Piece {
    Range elements;
    int64_t at;  // in the sample
  };
  std::vector<Piece> pieces;
  int64_t at = 0;
  for (const Range range : ranges_) {
    for (int64_t begin = range.begin; begin < range.end; begin = pieces.back().elements.end) {
      pieces.push_back({{begin, std::min(range.end, (begin / width + region.tile_rows) * width)}, at});
      at += pieces.back().elements.size();
    }
  }

  Exact exact{column(), executor.run().pass <= Pass::errors ? column() : Column{}};
  const auto work = [&](Jobs& jobs) {
    typename Executor<T>::Worker worker(executor);
    for (int64_t job = 0; jobs.next(job);) {
      const auto [elements, to] = pieces[static_cast<size_t>(job)];
      const Tile<T> tile = worker.evaluate({elements.begin / width, ceil_div(elements.end, width)})
                               .from(elements.begin % width);
      std::copy_n(tile.value, elements.size(), exact.values.begin() + to);
      if (tile.variance) std::copy_n(tile.variance, elements.size(), exact.variances.begin() + to);
    }
  };
  share_jobs(std::ssize(pieces), work,
             std::min(Executor<T>::max_workers(region),
                      worthwhile_threads(region.row_cost * static_cast<double>(count_) /
                                         static_cast<double>(width))));
  return exact;
}

template Exact Sample::evaluate(const Executor<float>&) const;
template Exact Sample::evaluate(const Executor<double>&) const;

}  // namespace roundoff
