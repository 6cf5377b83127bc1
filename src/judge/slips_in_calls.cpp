#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "judge/slips.h"

namespace roundoff {
namespace {

// Operators that get mistaken for each other.
const std::vector<std::vector<std::string_view>>& families() {
  static const std::vector<std::vector<std::string_view>> all{
      {"relu", "leaky_relu", "relu6", "gelu", "silu", "hardswish", "mish", "elu", "softplus"},
      {"sigmoid", "hardsigmoid", "tanh", "hardtanh"},
      {"layer_norm", "rms_norm"},
      {"softmax", "log_softmax"},
      {"_softmax", "_log_softmax"},
      {"sum", "mean"},
      {"var", "std"},
      {"amax", "amin"},
      {"maximum", "minimum"},
      {"add", "sub"},
      {"mul", "div"},
      {"floor", "trunc", "round", "ceil"},
      {"fmod", "remainder"},
      {"exp", "exp2", "expm1"},
      {"log", "log2", "log10", "log1p"},
      {"sqrt", "rsqrt"},
      {"sin", "cos"},
      {"lt", "le"},
      {"gt", "ge"},
      {"upsample_nearest1d", "_upsample_nearest_exact1d"},
      {"upsample_nearest2d", "_upsample_nearest_exact2d"},
      {"reflection_pad1d", "replication_pad1d"},
      {"reflection_pad2d", "replication_pad2d"},
  };
  return all;
}

class Catalogue {
 public:
  Catalogue(const Problem& problem, int index, std::vector<Slip>& slips)
      : call_(problem.calls[static_cast<size_t>(index)]),
        index_(static_cast<size_t>(index)),
        name_(name_of_call(problem, index)),
        slips_(slips) {
    for (size_t i = 0; i < call_.arguments.size(); ++i) of_argument(i);
    of_operands();
    of_causal_mask();
    for (const auto& family : families()) {
      if (std::ranges::find(family, call_.op) == family.end()) continue;
      for (const std::string_view other : family) {
        if (other != call_.op)
          add(fmt::format("it computes {} in place of {}", other, name_),
              [=](Call& call) { call.op = other; });
      }
    }
  }

 private:
  void add(std::string cause, const std::function<void(Call&)>& change) {
    slips_.push_back({std::move(cause), [change, index = index_](Problem& problem, std::vector<Tensor>&) {
                        change(problem.calls[index]);
                      }});
  }

  void of_argument(size_t i) {
    const std::string& name = call_.arguments[i].first;
    const Argument& given = call_.arguments[i].second;
    const auto instead = [&](const Argument& other, const std::string& other_text,
                             const std::string& given_text) {
      add(fmt::format("{} matches {}={}, not {}", name_, name, other_text, given_text),
          [=](Call& call) { call.arguments[i].second = other; });
    };
    if (const auto* flag = std::get_if<bool>(&given))
      return instead(!*flag, *flag ? "False" : "True", *flag ? "True" : "False");
    constexpr std::array<std::string_view, 6> kFixed{"self", "input", "other", "size", "shape", "dtype"};
    if (std::ranges::find(kFixed, name) != kFixed.end()) return;
    add(fmt::format("{} ignores {}", name_, name),
        [=](Call& call) { call.arguments.erase(call.arguments.begin() + static_cast<int64_t>(i)); });
    if (const auto* whole = std::get_if<int64_t>(&given); whole && std::in_range<int32_t>(*whole)) {
      for (const int64_t other : {*whole - 1, *whole + 1})
        instead(other, std::to_string(other), std::to_string(*whole));
    }
    if (const auto* list = std::get_if<Shape>(&given); list && list->size() > 1) {
      const Shape reversed(list->rbegin(), list->rend());
      Shape swapped = *list;
      for (size_t at = 1; at < swapped.size(); at += 2) std::swap(swapped[at - 1], swapped[at]);
      for (const Shape& other : std::set{reversed, swapped}) {
        if (other != *list) instead(other, to_string(other), to_string(*list));
      }
    }
  }

  void of_causal_mask() {
    const auto find = [&](std::string_view name) {
      return std::ranges::find(call_.arguments, name, &Keywords::value_type::first);
    };
    const auto* causal =
        find("is_causal") == call_.arguments.end() ? nullptr : std::get_if<bool>(&find("is_causal")->second);
    if (!causal || !*causal) return;
    const auto length = [&](std::string_view name) {
      return std::get<Value>(find(name)->second).shape().end()[-2];
    };
    const auto moved = [&](int64_t diagonal, std::string_view how) {
      add(fmt::format("the causal mask of {} {}", name_, how),
          [=](Call& call) { call.arguments.emplace(call.arguments.begin(), "diagonal", diagonal); });
    };
    moved(1, "lets each query see one key too many");
    moved(-1, "hides each query's own key");
    if (length("key") != length("query"))
      moved(length("key") - length("query"), "is aligned to the last key, not the first");
  }

  void of_operands() {
    std::vector<size_t> tensors;
    for (size_t i = 0; i < call_.arguments.size(); ++i) {
      if (std::holds_alternative<Value>(call_.arguments[i].second)) tensors.push_back(i);
    }
    for (const size_t i : tensors) {
      const Value operand = std::get<Value>(call_.arguments[i].second);
      if (call_.results.size() != 1 || operand.shape() != call_.results[0].shape() || call_.op == "to")
        continue;
      add(fmt::format("{} is left out{}", name_,
                      tensors.size() > 1 ? ": its result is its " + call_.arguments[i].first : ""),
          [=](Call& call) {
            call.arguments = {{"self", operand}, {"dtype", call.results[0].dtype()}};
            call.op = "to";
          });
    }
    for (size_t n = 1; n < tensors.size(); ++n) {
      const size_t a = tensors[n - 1];
      const size_t b = tensors[n];
      if (std::get<Value>(call_.arguments[a].second).shape() !=
          std::get<Value>(call_.arguments[b].second).shape())
        continue;
      add(fmt::format("{} swaps {} and {}", name_, call_.arguments[a].first, call_.arguments[b].first),
          [=](Call& call) { std::swap(call.arguments[a].second, call.arguments[b].second); });
    }
  }

  const Call& call_;
  size_t index_;
  std::string name_;
  std::vector<Slip>& slips_;
};

}  // namespace

std::string name_of_call(const Problem& problem, int call) {
  const auto own = problem.calls.begin() + call;
  if (std::ranges::count(problem.calls, own->op, &Call::op) == 1) return own->op;
  return fmt::format("{} number {}", own->op,
                     std::ranges::count(problem.calls.begin(), own, own->op, &Call::op) + 1);
}

std::vector<Slip> slips_in_calls(const Reference& reference) {
  std::set<int> calls;
  for (const int id : reference.live_nodes()) {
    const Node& node = reference.plan().node(id);
    if (node.kind != Primitive::view && node.kind != Primitive::source) calls.insert(node.call);
  }
  std::vector<Slip> slips;
  for (const int call : calls) Catalogue(reference.problem(), call, slips);
  return slips;
}

}  // namespace roundoff
