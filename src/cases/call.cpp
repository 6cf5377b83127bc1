#include "cases/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "cases/random.h"

namespace roundoff::cases {
namespace {

std::vector<Tensor> copies_of(const Views& views) {
  std::vector<Tensor> copies;
  for (const TensorView& view : views) copies.push_back(Tensor::copy_of(view));
  return copies;
}

std::vector<Placed> blank_outputs(const Graph& graph, const Recipe& recipe,
                                  const std::vector<Placed>& operands) {
  std::vector<Placed> outputs;
  for (const Value output : graph.outputs()) {
    const Shape shape = output.shape();
    if (recipe.in_place && outputs.empty()) {
      if (operands[0].shape != shape || operands[0].dtype != output.dtype())
        throw Error("the first operand cannot hold the output");
      outputs.push_back(operands[0]);
    } else if (recipe.output) {
      outputs.push_back(Placed::blank(output.dtype(), shape, geometry(*recipe.output, shape), true));
    }
  }
  return outputs;
}

/// Other valid values for the operand that a history changes.
Tensor earlier_values(const Subject& subject, const Recipe& recipe, const Drawn& drawn) {
  const size_t operand = recipe.history->operand;
  if (recipe.history->kind != History::Kind::two_swapped) {
    Recipe other = recipe;
    other.seed = derived(recipe.seed, "earlier");
    other.operands[operand].data = Data::usual;
    return draw(subject, other, {}).operands[operand];
  }
  // The ends, the sum and most samples of it stay as they are.
  Tensor values = Tensor::copy_of(drawn.operands[operand]);
  const auto size = static_cast<int64_t>(size_of(values.view().dtype));
  const int64_t count = element_count(values.view().shape);
  const auto element = [&](int64_t index) { return values.bytes().data() + index * size; };
  if (count > 1) std::swap_ranges(element(count * 3 / 7), element(count * 3 / 7 + 1), element(count * 5 / 6));
  return values;
}

std::string mismatch(const Graph& graph, const Views& actual) {
  if (actual.size() != graph.outputs().size())
    return fmt::format("there are {} outputs, but the computation gives {}", actual.size(),
                       graph.outputs().size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const Value wanted = graph.outputs()[i];
    if (actual[i].dtype == wanted.dtype() && actual[i].shape == wanted.shape()) continue;
    return fmt::format("output {} is {} {}, but the computation gives {} {}", i, name(actual[i].dtype),
                       to_string(actual[i].shape), name(wanted.dtype()), to_string(wanted.shape()));
  }
  return "";
}

int64_t poisoned_elements(const Tensor& output, std::byte poison) {
  const size_t size = size_of(output.view().dtype);
  int64_t count = 0;
  for (size_t at = 0; at < output.bytes().size(); at += size)
    count += std::ranges::all_of(output.bytes().subspan(at, size), [&](std::byte b) { return b == poison; });
  return count;
}

class Caller {
 public:
  Caller(const Kernel& kernel, const Subject& subject, const Recipe& recipe,
         std::shared_ptr<const Drawn> drawn)
      : kernel_(kernel),
        subject_(subject),
        recipe_(recipe),
        drawn_(*drawn),
        operands_(placed_operands(subject, recipe, drawn->operands)),
        blank_{.recipe = recipe, .drawn = std::move(drawn)} {}

  std::vector<Called> run() && {
    if (recipe_.history) {
      earlier_ = call_earlier();
      earlier_outputs_ = copies_of(earlier_.outputs);
      restore_operands();
    }
    for (const Placed& operand : operands_) written_.push_back(operand.memory->written_bytes());
    const Reply reply = invoke();
    std::vector<Called> all;
    do {
      Called& called = all.emplace_back(Called{blank_});
      called.result.implementation = reply.implementation;
      std::tie(called.result.outcome, called.result.reason) = inspect(reply, called);
    } while (reply.load_next_result && reply.load_next_result());
    return all;
  }

 private:
  std::pair<Outcome, std::string> inspect(const Reply& reply, Called& called) const {
    if (reply.status != Reply::Status::ran)
      return {reply.status == Reply::Status::refused ? Outcome::unsupported : Outcome::error, reply.message};
    const std::string malformed =
        reply.message.empty() ? mismatch(drawn_.statement.graph, reply.outputs) : reply.message;
    if (!malformed.empty()) return {Outcome::bug, malformed};
    const std::vector<Tensor>& actual = called.result.actual = copies_of(reply.outputs);

    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (recipe_.in_place && i == 0) continue;
      // Its poison would read as true.
      if (outputs_[i].dtype == DType::boolean && poisoned_elements(actual[i], poison(DType::boolean)) > 0)
        return {Outcome::bug, fmt::format("some elements of output {} were never written", i)};
      if (strays(outputs_[i], actual[i]))
        return {Outcome::overrun, fmt::format("memory beside output {} was written", i)};
    }
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Tensor now = Tensor::copy_of(operands_[i].view());
      const bool may_change = subject_.operands[i].is_written || (recipe_.in_place && i == 0);
      if (!may_change && !same_bits(now, drawn_.operands[i]))
        return {Outcome::bug, fmt::format("the kernel changed {}", subject_.operands[i].name)};
      if (may_change ? strays(operands_[i], now) : operands_[i].memory->written_bytes() != written_[i])
        return {Outcome::overrun, fmt::format("memory beside {} was written", subject_.operands[i].name)};
    }
    if (recipe_.history && earlier_.status == Reply::Status::ran) {
      called.repeats_earlier = std::ranges::equal(actual, earlier_outputs_, same_bits);
      if (must_outlive_calls() &&
          !std::ranges::equal(copies_of(earlier_.outputs), earlier_outputs_, same_bits))
        return {Outcome::bug, "the call overwrote the result of the call before: both use one buffer"};
    }
    return {Outcome::pass, ""};
  }

  Reply invoke() {
    outputs_ = blank_outputs(drawn_.statement.graph, recipe_, operands_);
    Reply reply = kernel_({drawn_.statement.graph, operands_, outputs_});

    if (outputs_.empty()) return reply;
    reply.outputs.clear();
    for (const Placed& output : outputs_) reply.outputs.push_back(output.view());
    return reply;
  }

  Reply call_earlier() {
    operands_[recipe_.history->operand].write(earlier_values(subject_, recipe_, drawn_));
    Reply reply = invoke();
    earlier_memory_ = operands_;
    earlier_memory_.insert(earlier_memory_.end(), outputs_.begin(), outputs_.end());
    return reply;
  }

  void restore_operands() {
    Placed& changed = operands_[recipe_.history->operand];
    if (recipe_.history->kind == History::Kind::other_tensor)
      changed = Placed::blank(changed.dtype, changed.shape, changed.geometry, false);
    for (size_t i = 0; i < operands_.size(); ++i) operands_[i].write(drawn_.operands[i]);
  }

  /// A result that is a view of an operand changes with it.
  bool must_outlive_calls() const {
    return recipe_.history->kind == History::Kind::other_tensor && !recipe_.in_place &&
           std::ranges::none_of(subject_.operands, &Operand::is_written);
  }

  /// Whether the memory holds more than `values`.
  static bool strays(const Placed& placed, const Tensor& values) {
    return placed.memory->written_bytes() > count_other_bytes(values.bytes(), placed.memory->fill());
  }

  const Kernel& kernel_;
  const Subject& subject_;
  const Recipe& recipe_;
  const Drawn& drawn_;
  std::vector<Placed> operands_;
  std::vector<Placed> outputs_;
  std::vector<Placed> earlier_memory_;
  Reply earlier_;
  std::vector<Tensor> earlier_outputs_;
  std::vector<std::optional<int64_t>> written_;  // of each operand's memory, before the call
  Result blank_;
};

}  // namespace

std::vector<Placed> placed_operands(const Subject& subject, const Recipe& recipe,
                                    const std::vector<Tensor>& values) {
  std::vector<Placed> operands;
  for (size_t i = 0; i < values.size(); ++i) {
    const Shape& shape = values[i].view().shape;
    const Geometry where = geometry_of(subject.operands[i], shape, recipe.operands[i]);
    operands.emplace_back(Placed::blank(subject.operands[i].dtype, shape, where, false)).write(values[i]);
  }
  if (const auto& alias = recipe.alias) {
    operands[alias->view].memory = operands[alias->base].memory;
    operands[alias->view].geometry = geometry(alias->arrangement, operands[alias->view].shape);
  }
  return operands;
}

std::vector<Called> call(const Kernel& kernel, const Subject& subject, const Recipe& recipe,
                         std::shared_ptr<const Drawn> drawn) {
  return Caller(kernel, subject, recipe, std::move(drawn)).run();
}

int64_t unwritten_elements(const Result& result) {
  int64_t count = 0;
  for (const Tensor& output : result.actual) count += poisoned_elements(output, poison(output.view().dtype));
  return result.recipe.output && !result.recipe.in_place ? count : 0;
}

}  // namespace roundoff::cases
