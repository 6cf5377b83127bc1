#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "judge/slips.h"
#include "tensor/formats.h"
#include "tensor/layout.h"

namespace roundoff {
namespace {

constexpr int64_t kZero = -1;
/// The index that is read in place of `index`, or kZero.
using Misread = int64_t (*)(int64_t index, int64_t size);

struct Misreading {
  std::string_view how;
  Misread source;
};

// The likeliest first.
constexpr std::array<Misreading, 9> kMisreadings{{
    {"the last position of {} is missing", [](int64_t i, int64_t size) { return i + 1 == size ? kZero : i; }},
    {"the last position of {} is read from the one before",
     [](int64_t i, int64_t size) { return std::min(i, size - 2); }},
    {"the last two positions of {} are swapped",
     [](int64_t i, int64_t size) { return i + 2 < size ? i : 2 * size - 3 - i; }},
    {"{} is read in reverse", [](int64_t i, int64_t size) { return size - 1 - i; }},
    {"{} is read one position early", [](int64_t i, int64_t) { return i - 1; }},
    {"{} is read one position late", [](int64_t i, int64_t size) { return i + 1 == size ? kZero : i + 1; }},
    {"neighbours in {} are swapped", [](int64_t i, int64_t size) { return std::min(i ^ 1, size - 1); }},
    {"only the first position of {} is read", [](int64_t, int64_t) { return int64_t{0}; }},
    {"the first position of {} is missing", [](int64_t i, int64_t) { return i == 0 ? kZero : i; }},
}};

Tensor misread(const TensorView& input, size_t axis, Misread source) {
  const Shape strides = contiguous_strides(input.shape);
  const std::optional<Tensor> copy =
      input.strides == strides ? std::nullopt : std::optional(Tensor::copy_of(input));
  const auto* original = static_cast<const std::byte*>(copy ? copy->view().data : input.data);
  const int64_t size = input.shape[axis];
  const int64_t step = strides[axis] * static_cast<int64_t>(size_of(input.dtype));
  struct Move {
    int64_t to;
    int64_t from;
    int64_t bytes;
  };
  std::vector<Move> moves;
  for (int64_t i = 0; i < size; ++i) {
    if (source(i, size) == kZero) continue;
    const Move move{i * step, source(i, size) * step, 0};
    const auto goes_on = [&](const Move& last) {
      return last.to + last.bytes == move.to && last.from + last.bytes == move.from;
    };
    (moves.empty() || !goes_on(moves.back()) ? moves.emplace_back(move) : moves.back()).bytes += step;
  }
  Tensor changed(input.dtype, input.shape);
  const std::span<std::byte> out = changed.bytes();
  for (int64_t first = 0; first < std::ssize(out); first += step * size) {
    for (const auto [to, from, bytes] : moves)
      std::memcpy(out.data() + first + to, original + first + from, static_cast<size_t>(bytes));
  }
  return changed;
}

/// As in "input 2 (bias of linear)".
std::string name_of_input(const Problem& problem, size_t index) {
  const int id = problem.graph.inputs()[index].id();
  for (const Call& call : problem.calls) {
    for (const auto& [name, argument] : call.arguments) {
      const auto* value = std::get_if<Value>(&argument);
      if (value && value->id() == id && name != "self" && name != "other" && name != "input")
        return fmt::format("input {} ({} of {})", index, name, call.op);
    }
  }
  return fmt::format("input {}", index);
}

void add_layouts(std::vector<Slip>& slips, const TensorView& input, size_t index, const std::string& name) {
  const auto with_strides = [&](std::string cause, const Shape& strides) {
    if (strides == input.strides) return;
    slips.push_back({std::move(cause), [=](Problem& problem, std::vector<Tensor>&) {
                       problem.inputs[index].strides = strides;
                     }});
  };
  // Only memory between the tensor's own elements is known to be there.
  int64_t extent = 1;
  for (size_t axis = 0; axis < input.shape.size(); ++axis)
    extent += (input.shape[axis] - 1) * input.strides[axis];
  if (extent < element_count(input.shape) ||
      std::ranges::any_of(input.strides, [](int64_t stride) { return stride < 0; }))
    return;
  Shape strides = contiguous_strides(input.shape);
  with_strides(fmt::format("the strides of {} are ignored: it is read as if contiguous", name), strides);
  if (strides.size() < 2) return;
  strides.back() = input.shape.end()[-2];
  strides.end()[-2] = 1;
  with_strides(fmt::format("{} is read transposed", name), strides);
}

}  // namespace

std::vector<Slip> slips_in_inputs(const Reference& reference) {
  const Problem& problem = reference.problem();
  std::vector<size_t> live;
  for (const int id : reference.live_nodes()) {
    const Node& node = reference.plan().node(id);
    if (node.kind == Primitive::source && element_count(node.shape) > 0)
      live.push_back(static_cast<size_t>(node.index));
  }
  std::vector<Slip> slips;
  std::vector<std::string> names;
  for (size_t n = 0; n < live.size(); ++n) {
    const TensorView& input = problem.inputs[live[n]];
    names.push_back(name_of_input(problem, live[n]));
    add_layouts(slips, input, live[n], names[n]);
    if (n == 0 || problem.inputs[live[n - 1]].shape != input.shape ||
        problem.inputs[live[n - 1]].dtype != input.dtype)
      continue;
    slips.push_back({fmt::format("{} and {} are swapped", names[n - 1], names[n]),
                     [a = live[n - 1], b = live[n]](Problem& other, std::vector<Tensor>&) {
                       std::swap(other.inputs[a], other.inputs[b]);
                     }});
  }
  for (const auto& [how, source] : kMisreadings) {
    for (size_t n = 0; n < live.size(); ++n) {
      const Shape& shape = problem.inputs[live[n]].shape;
      for (size_t axis = shape.size(); axis-- > 0;) {
        if (shape[axis] < 2) continue;
        const std::string what = shape.size() > 1 ? fmt::format("axis {} of {}", axis, names[n]) : names[n];
        const auto make = [index = live[n], axis, source = source](Problem& other,
                                                                   std::vector<Tensor>& kept) {
          other.inputs[index] = kept.emplace_back(misread(other.inputs[index], axis, source)).view();
        };
        slips.push_back({fmt::format(fmt::runtime(how), what), make, element_count(shape)});
      }
    }
  }
  return slips;
}

}  // namespace roundoff
