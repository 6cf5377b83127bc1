#include "oracle.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/rules.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

using Elements = std::vector<Noisy>;

Noisy after_rounding(Noisy x, const Grid& grid) {
  if (!std::isfinite(x.value)) return {x.value, 0};
  if (grid.precision == 0) return x;
  const double full =
      std::abs(x.value) < grid.min_normal ? grid.least_variance : square(ulp(grid.dtype, x.value)) / 12;
  return {x.value,
          x.variance + (round_to(grid.dtype, x.value) == x.value ? std::min(full, 3 * x.variance) : full)};
}

class Oracle {
 public:
  explicit Oracle(const Plan& plan) : plan_(plan) {}

  Elements run() {
    for (id_ = 0; id_ <= plan_.output; ++id_) {
      rule_ = rule_for(plan_.program, node(), {}, id_ == plan_.stored, DType::float64);
      Elements made(node().kind == Primitive::source ? 0 : static_cast<size_t>(element_count(node().shape)));
      for (size_t i = 0; i < made.size(); ++i) {
        made[i] = element(static_cast<int64_t>(i));
        if (node().kind != Primitive::constant) made[i] = after_rounding(made[i], rule_.result);
        if (!is_floating(node().dtype)) made[i].value = round_to(node().dtype, made[i].value);
      }
      tensors_.push_back(std::move(made));
    }
    return tensors_.back();
  }

 private:
  const Node& node() const { return plan_.node(id_); }
  const Shape& shape_of(size_t operand) const { return plan_.node(node().operands[operand]).shape; }

  Noisy at(size_t operand, int64_t i) const {
    const int id = node().operands[operand];
    const Node& from = plan_.node(id);
    if (from.kind != Primitive::source) return tensors_[static_cast<size_t>(id)].at(static_cast<size_t>(i));
    const auto* data = static_cast<const char*>(plan_.inputs[static_cast<size_t>(from.index)].data);
    return {decode(from.dtype, data + i * static_cast<int64_t>(size_of(from.dtype)))};
  }

  Elements row(int64_t index, int64_t count) const {
    Elements terms;
    for (int64_t k = 0; k < count; ++k) terms.push_back(at(0, index * shape_of(0).back() + k));
    return terms;
  }

  Noisy element(int64_t i) const {
    const int64_t length = node().shape.empty() ? 1 : node().shape.back();
    switch (node().kind) {
      case Primitive::constant:
        return {node().number, square(constant_error(node().number, rule_.result))};
      case Primitive::iota:
        return {static_cast<double>(i)};
      case Primitive::table:
        return {node().numbers->at(static_cast<size_t>(i))};
      case Primitive::view:
      case Primitive::gather:
        return moved(i);
      case Primitive::concat:
        return joined(i / length, i % length);
      case Primitive::scatter:
        return scattered(i);
      case Primitive::map:
        return mapped(i);
      case Primitive::reduce:
        return folded(row(i, shape_of(0).back()));
      case Primitive::scan:
        return folded(row(i / length, i % length + 1));
      case Primitive::select:
        return selected(row(i / length, shape_of(0).back()), i % length);
      case Primitive::softmax:
        return normalised(i / length, i % length);
      default:
        return contracted(i / length, i % length);
    }
  }

  Noisy moved(int64_t i) const {
    const Shape index = unravel(i, node().shape);
    int64_t offset = std::inner_product(index.begin(), index.end(), node().strides.begin(), node().offset);
    for (size_t k = 0; k < node().indexed.size(); ++k)
      offset += static_cast<int64_t>(at(k + 1, i).value) * node().indexed[k].stride;
    return at(0, offset);
  }

  Noisy joined(int64_t index, int64_t column) const {
    size_t part = 0;
    while (column >= shape_of(part).back()) column -= shape_of(part++).back();
    return at(part, index * shape_of(part).back() + column);
  }

  Noisy scattered(int64_t i) const {
    Elements terms{at(0, i)};
    const int64_t length = node().shape.back();
    const int64_t updates = shape_of(1).back();
    for (int64_t k = i / length * updates; k < (i / length + 1) * updates; ++k) {
      if (at(1, k).value == static_cast<double>(i % length)) terms.push_back(at(2, k));
    }
    return node().fold == Fold::assign ? terms.back() : folded(terms);
  }

  /// To first order, with slopes from central differences.
  Noisy mapped(int64_t i) const {
    std::array<Noisy, 3> x{};
    for (size_t k = 0; k < node().operands.size(); ++k) x[k] = at(k, i);
    const auto f = [&](size_t k, double step) {
      return info(node().function)
          .value(x[0].value + (k == 0 ? step : 0), x[1].value + (k == 1 ? step : 0),
                 x[2].value + (k == 2 ? step : 0));
    };
    Noisy y{node().function == Function::convert ? round_to(node().dtype, x[0].value) : f(0, 0)};
    x[0].variance += rule_.own.argument * square(x[0].value);
    for (size_t k = 0; k < x.size(); ++k) {
      const double step = 1e-6 * std::max(std::abs(x[k].value), 1e-3);
      if (x[k].variance > 0 && f(k, step) != f(k, -step))
        y.variance += square((f(k, step) - f(k, -step)) / (2 * step)) * x[k].variance;
    }
    y.variance += rule_.own.relative * square(y.value) + rule_.own.absolute;
    return y;
  }

  Noisy folded(const Elements& terms) const {
    if (node().fold != Fold::sum) {
      const Noisy best = selected(terms, 0);
      return {best.value, node().noiseless ? 0 : best.variance};
    }
    Noisy total;
    double squares = 0;
    double count = 0;
    for (const Noisy term : terms) {
      total = {total.value + term.value, total.variance + term.variance};
      squares += square(term.value);
      count += term.value != 0 ? 1 : 0;
    }
    const SumError error = rule_.sum_error(count);
    if (count > 1) total.variance += error.of_squares * squares + error.of_total * square(total.value);
    return total;
  }

  Noisy selected(Elements terms, int64_t rank) const {
    std::ranges::stable_sort(terms, [&](Noisy a, Noisy b) {
      return node().fold == Fold::max ? a.value > b.value : a.value < b.value;
    });
    return terms[static_cast<size_t>(rank)];
  }

  Noisy normalised(int64_t index, int64_t column) const {
    const int64_t length = node().shape.back();
    const int64_t seen =
        node().causal == Causal::no ? length : std::min(length, index % node().shape.end()[-2] + 1);
    if (column >= seen) return {};
    const Elements x = row(index, seen);
    const double top = std::ranges::max(x, {}, &Noisy::value).value;
    double total = 0;
    for (const Noisy term : x) total += std::exp(term.value - top);
    const double p = std::exp(x[static_cast<size_t>(column)].value - top) / total;
    const double step = square(kRounding * std::ldexp(1.0, -rule_.step.precision));
    const SumError error = rule_.sum_error(static_cast<double>(seen));
    double relative = 2 * square(rule_.step.deviation) + step + error.of_total;
    for (size_t j = 0; j < x.size(); ++j) {
      const double share = std::exp(x[j].value - top) / total;
      if (share == 0) continue;
      const double of_term = x[j].variance + (step + 2 * rule_.own.argument) * square(x[j].value - top) +
                             rule_.own.relative + rule_.own.argument * square(top);
      relative += square((static_cast<int64_t>(j) == column ? 1 : 0) - share) * of_term +
                  square(share) * (step + error.of_squares);
    }
    return {p, square(p) * relative};
  }

  /// Term `k` of a column of the right operand, whose matrix starts at `start`.
  Noisy right_term(int64_t start, int64_t k, int64_t column) const {
    const Shape& shape = shape_of(1);
    if (!node().window) return at(1, start + k * shape.back() + column);
    const Window& w = *node().window;
    const Shape tap = unravel(k / shape[2], w.kernel);
    const Shape place = unravel(column, w.output);
    int64_t offset = k % shape[2];
    for (size_t axis = 0; axis < tap.size(); ++axis) {
      const int64_t position = place[axis] * w.stride[axis] + tap[axis] * w.dilation[axis] - w.padding[axis];
      if (position < 0 || position % w.spread[axis] != 0 || position / w.spread[axis] >= shape[axis + 3])
        return {};
      offset = offset * shape[axis + 3] + position / w.spread[axis];
    }
    return at(1, start + offset);
  }

  Noisy contracted(int64_t index, int64_t column) const {
    const Shape position = unravel(index * node().shape.back(), node().shape);
    const Shape strides = contiguous_strides(shape_of(1));
    int64_t start = 0;
    for (size_t axis = 0; axis + 2 < position.size(); ++axis)
      start += position[axis] % shape_of(1)[axis] * strides[axis];
    Noisy y;
    double squares = 0;
    double count = 0;
    for (int64_t k = 0; k < shape_of(0).back(); ++k) {
      const Noisy a = at(0, index * shape_of(0).back() + k);
      const Noisy b = right_term(start, k, column);
      y.value += a.value * b.value;
      y.variance += a.variance * square(b.value) + (square(a.value) + a.variance) * b.variance;
      squares += square(a.value * b.value);
      count += a.value != 0 ? 1 : 0;
    }
    const SumError error = rule_.sum_error(count);
    y.variance += error.of_squares * squares + error.of_total * square(y.value);
    if (const auto scale = node().scale)
      y = {y.value * *scale, after_rounding(y, rule_.step).variance * square(*scale)};
    if (node().operands.size() < 3) return y;
    const Noisy addend = at(2, index * node().shape.back() + column);
    const double carried =
        error.of_start * std::abs(addend.value) * (std::abs(addend.value) + std::abs(y.value));
    return {y.value + addend.value, after_rounding(y, rule_.step).variance + addend.variance + carried};
  }

  const Plan& plan_;
  std::vector<Elements> tensors_;
  int id_ = 0;
  Rule rule_;
};

}  // namespace

std::vector<Noisy> oracle(const Plan& plan) { return Oracle(plan).run(); }

}  // namespace roundoff
