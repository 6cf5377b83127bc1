#include "judge/slices.h"

#include <algorithm>

#include "judge/tally.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

constexpr int64_t kShortLine = 16;
constexpr int64_t kLongLine = 1 << 16;

int64_t line_length(const Shape& shape) {
  int64_t line = 1;
  for (size_t axis = shape.size(); axis-- > 0 && line < kShortLine;) {
    if (line > 1 && line * shape[axis] > kLongLine) return line * kShortLine;
    line *= shape[axis];
  }
  return line;
}

}  // namespace

Slices::Slices(const Shape& shape, Range part)
    : shape_(&shape),
      line_(line_length(shape)),
      first_line_(part.begin / line_),
      lines_(static_cast<size_t>(ceil_div(part.end, line_) - first_line_)),
      positions_(line_ <= kLongLine ? static_cast<size_t>(line_) : 0) {}

template <class T>
void Slices::add(int64_t begin, const T* values, int64_t count) {
  auto line = static_cast<size_t>(begin / line_ - first_line_);
  for (int64_t position = begin % line_; count > 0; position = 0) {
    const int64_t run = std::min(count, line_ - position);
    lines_[line++] += static_cast<float>(
        accumulate(values, run, positions_.empty() ? nullptr : positions_.data() + position));
    values += run;
    count -= run;
  }
}

template void Slices::add(int64_t, const float*, int64_t);
template void Slices::add(int64_t, const double*, int64_t);

void Slices::merge(const Slices& other) {
  const auto to = lines_.begin() + (other.first_line_ - first_line_);
  std::transform(other.lines_.begin(), other.lines_.end(), to, to, std::plus());
  std::ranges::transform(other.positions_, positions_, positions_.begin(), std::plus());
}

std::vector<Slices::Sums> Slices::sums() const {
  const int64_t count = element_count(*shape_);
  std::vector<Sums> all;
  bool lines_covered = lines_.size() == 1;
  int64_t step = count;
  for (size_t axis = 0; axis < shape_->size(); ++axis) {
    const int64_t size = (*shape_)[axis];
    step /= size;
    const bool across_lines = step % line_ == 0;
    // A slice of one element says nothing that the test of that element does not.
    if (size == 1 || size == count || (!across_lines && (line_ % (step * size) != 0 || positions_.empty())))
      continue;
    lines_covered |= across_lines && size == std::ssize(lines_);
    const std::vector<float>& parts = across_lines ? lines_ : positions_;
    const int64_t run = across_lines ? step / line_ : step;
    std::vector<double> values(static_cast<size_t>(size));
    for (auto part = parts.begin(); part != parts.end();) {
      for (double& value : values) {
        for (int64_t i = 0; i < run; ++i) value += *part++;
      }
    }
    all.push_back({static_cast<int>(axis), step, std::move(values)});
  }
  if (!lines_covered) all.push_back({-1, line_, {lines_.begin(), lines_.end()}});
  return all;
}

}  // namespace roundoff
