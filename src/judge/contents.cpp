#include "judge/contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "judge/sample.h"

namespace roundoff {
namespace {

constexpr int64_t kLooks = 24;  // wrong elements, each of which may cost a row of the computation

double value_at(const Strided& tensor, int64_t element) {
  double value = 0;
  load(tensor, element, 1, &value);
  return value;
}

/// Where an output that is in the wrong order takes each element from.
struct Disorder {
  std::string cause;
  std::function<int64_t(int64_t)> source;
};

std::vector<Disorder> disorders_of(const Shape& shape) {
  std::vector<Disorder> all;
  const Shape strides = contiguous_strides(shape);
  const int64_t total = element_count(shape);
  const auto laid_out_as = [&](const Shape& order, std::string cause) {
    all.push_back({std::move(cause), [=](int64_t element) {
                     int64_t source = 0;
                     for (size_t i = order.size(); i-- > 0;) {
                       const auto axis = static_cast<size_t>(order[i]);
                       source += element % shape[axis] * strides[axis];
                       element /= shape[axis];
                     }
                     return source;
                   }});
  };
  Shape identity(shape.size());
  std::iota(identity.begin(), identity.end(), 0);
  for (size_t b = shape.size(); b-- > 0;) {
    for (size_t a = b; a-- > 0;) {
      Shape order = identity;
      std::swap(order[a], order[b]);
      laid_out_as(order, fmt::format("the output is transposed: axes {} and {} are swapped in memory", a, b));
    }
  }
  if (shape.size() > 3) {
    std::rotate(identity.begin() + 1, identity.begin() + 2, identity.end());
    laid_out_as(identity, "the output is transposed: it was written channels-last");
  }
  for (size_t axis = shape.size(); axis-- > 0;) {
    const auto along = [&, size = shape[axis], stride = strides[axis]](std::string_view how, auto moved) {
      all.push_back({fmt::format("the wrong elements hold the results {} along axis {}", how, axis),
                     [=](int64_t element) {
                       const int64_t index = element / stride % size;
                       return element + ((moved(index, size) + size) % size - index) * stride;
                     }});
    };
    along("of the position before", [](int64_t i, int64_t) { return i - 1; });
    along("of the position after", [](int64_t i, int64_t) { return i + 1; });
    along("of the first position", [](int64_t, int64_t) { return 0; });
    along("in reverse", [](int64_t i, int64_t size) { return size - 1 - i; });
    along("of neighbours, swapped in pairs", [](int64_t i, int64_t) { return i ^ 1; });
  }
  for (const int64_t step : {-1, 1}) {
    all.push_back(
        {fmt::format("the wrong elements hold the results of the element {}", step < 0 ? "before" : "after"),
         [=](int64_t element) { return (element + step + total) % total; }});
  }
  return all;
}

/// Whether the output at each of `elements` is a right result for its source.
bool holds_results(const Reference& reference, const Strided& actual, std::span<const int64_t> elements,
                   const Disorder& disorder) {
  return std::ranges::all_of(elements, [&](int64_t element) {
    const int64_t source = disorder.source(element);
    if (source == element) return false;
    const Exact exact = Sample({{source, source + 1}}).evaluate(reference.precise());
    return reference.store().share(exact.values[0], exact.variances[0], value_at(actual, element)) <= 1;
  });
}

std::string unwritten(const Reference& reference, const Strided& actual, const Shape& wrong) {
  const double held = value_at(actual, wrong[0]);
  const bool one = wrong.size() == 1;
  const auto* const subject = one ? "this element was" : "these elements were";
  const auto all_hold = [&](auto value_of) {
    return std::ranges::all_of(wrong, [&](int64_t element) {
      const double value = value_at(actual, element);
      return value == value_of(element) || (std::isnan(value) && std::isnan(value_of(element)));
    });
  };
  if (all_hold([=](int64_t) { return held; })) {
    if (held == 0) return fmt::format("{} never written, or written as zero", subject);
    if (std::isnan(held)) return fmt::format("{} never written, or computed as NaN", subject);
    const auto exact = [&](int64_t element) {
      return Sample({{element, element + 1}}).evaluate(reference.precise()).values[0];
    };
    if (std::isfinite(held) && wrong.size() > 2 && exact(wrong.front()) != exact(wrong.back())) {
      return fmt::format("{} never written, or clamped: all hold {:.6g}", subject, held);
    }
  }
  const Views& inputs = reference.problem().inputs;
  for (size_t i = 0; i < inputs.size() && wrong.size() > 2; ++i) {
    if (inputs[i].shape == reference.shape() &&
        all_hold([&](int64_t element) { return value_at(Strided(inputs[i]), element); })) {
      return fmt::format("{} never computed: they equal input {}", subject, i);
    }
  }
  return "";
}

}  // namespace

std::string contents_of_wrong(const Reference& reference, const Strided& actual, const Survey& survey) {
  const Shape wrong = survey.some_wrong(kLooks);
  if (wrong.empty()) return "";
  if (std::string cause = unwritten(reference, actual, wrong); !cause.empty()) return cause;
  for (const Disorder& disorder : disorders_of(reference.shape())) {
    if (holds_results(reference, actual, wrong, disorder)) return disorder.cause;
  }
  return "";
}

std::string inputs_of_wrong(const Reference& reference, const Survey& survey) {
  constexpr int64_t kExamined = 512;
  const Shape wrong = survey.some_wrong(kExamined);
  const Views& inputs = reference.problem().inputs;
  for (size_t i = 0; i < inputs.size() && wrong.size() >= 8; ++i) {
    if (inputs[i].shape != reference.shape()) continue;
    const Strided input(inputs[i]);
    std::string best;
    double least = 0.5;  // a range that holds more of the input says little
    for (const bool by_size : {false, true}) {
      const auto at = [&](int64_t element) {
        return by_size ? std::abs(value_at(input, element)) : value_at(input, element);
      };
      double low = INFINITY;
      double high = -low;
      for (const int64_t element : wrong) {
        low = std::min(low, at(element));
        high = std::max(high, at(element));
      }
      double inside = 0;
      for (int64_t n = 0; n < kExamined; ++n) {
        const double value = at(n * (reference.count() / kExamined | 1) % reference.count());
        inside += value >= low && value <= high ? 1.0 / kExamined : 0;
      }
      if (!(inside < least) || (low == high && inside == 0)) continue;
      least = 0.9 * inside;
      best = fmt::format("only where {}input {} is from {:.4g} to {:.4g}", by_size ? "the size of " : "", i,
                         low, high);
    }
    if (!best.empty()) return best;
  }
  return "";
}

}  // namespace roundoff
