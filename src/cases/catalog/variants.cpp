#include "cases/catalog/variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace roundoff::cases {
namespace {

using enum Arrangement;

// A block has many weights, which kernels read alike.
constexpr size_t kMostOperandsInTurn = 4;

class Expander {
 public:
  Expander(const SizeSet& set, std::vector<Variant>& variants)
      : set_(set), subject_(*set.subject), operands_(subject_.operands), variants_(variants) {}

  /// The cheapest cases, which show whether a kernel works at all.
  void add_smoke() {
    add("usual", plain(), Tier::smoke);
    if (operands_.empty()) return;
    add("integers", plain(Data::integers), Tier::smoke);
    add_for_all(stepped, Tier::smoke);
  }

  void add_further_sizes() {
    add("usual", plain(), set_.tier);
    if (!operands_.empty()) add("edges", plain(Data::edges), set_.tier);
    if (!operands_.empty() && set_.tier != Tier::large && is_light()) add("positive", plain(Data::positive));
  }

  void add_thorough(Tier tier) {
    const Drawn drawn = draw(subject_, plain(), {});
    add_sizes();
    add_outputs(drawn);
    if (operands_.empty()) return;
    add_layouts(drawn);
    if (drawn.traits.computes) add_data(drawn.traits);
    if (tier == Tier::large) add_for_all(huge, Tier::large);
  }

 private:
  Recipe plain(Data data = Data::usual) const {
    return {
        .sizes = set_.sizes, .operands = std::vector<Choice>(operands_.size(), {data}), .output = contiguous};
  }

  std::vector<size_t> operands_in_turn() const {
    std::vector<size_t> chosen;
    for (size_t i = 0; i < operands_.size() && chosen.size() < kMostOperandsInTurn; ++i) {
      if (operands_[i].domain.kind != Domain::Kind::fixed) chosen.push_back(i);
    }
    return chosen;
  }

  /// Making its operands takes no longer than a few small cases.
  bool is_light() const {
    return std::ranges::all_of(operands_, [&](const Operand& operand) {
      return element_count(shape_of(operand, set_.sizes)) < 1 << 17;
    });
  }

  void add(std::string_view label, Recipe recipe, Tier tier = Tier::standard) {
    std::string sizes;
    for (size_t i = 0; i < recipe.sizes.size(); ++i)
      sizes += fmt::format("{}{}{}", subject_.size_names[i], recipe.sizes[i],
                           i + 1 < recipe.sizes.size() ? '-' : '/');
    variants_.push_back({sizes + std::string(label), tier, set_.subject, std::move(recipe)});
  }

  void add_for_all(Arrangement arrangement, Tier tier = Tier::standard) {
    Recipe recipe = plain();
    for (Choice& choice : recipe.operands) choice.arrangement = arrangement;
    add(name(arrangement), std::move(recipe), tier);
  }

  void add_for_one(size_t operand, Choice choice) {
    Recipe recipe = plain();
    recipe.operands[operand] = choice;
    const std::string_view what = choice.data == Data::usual ? name(choice.arrangement) : name(choice.data);
    add(fmt::format("{}-{}", operands_[operand].name, what), std::move(recipe));
  }

  /// Not every computation takes every size.
  void add_if_valid(std::string_view label, Recipe recipe) {
    try {
      const Drawn drawn = draw(subject_, recipe, {});
      for (const Value output : drawn.statement.graph.outputs()) exact_values(output, drawn.statement.inputs);
    } catch (const Error&) {
      return;
    }
    add(label, std::move(recipe));
  }

  void add_sizes() {
    if (set_.sizes.empty()) return;
    Recipe ones = plain();
    std::ranges::fill(ones.sizes, 1);
    add_if_valid("ones", ones);
    // The first size is mostly a batch, and the second mostly summed over.
    for (size_t name = 0; name < std::min<size_t>(set_.sizes.size(), 2); ++name) {
      Recipe empty = plain();
      empty.sizes[name] = 0;
      add_if_valid("empty", empty);
    }
  }

  void add_outputs(const Drawn& drawn) {
    Recipe recipe = plain();
    const Value output = drawn.statement.graph.outputs().front();
    recipe.output = output.shape().size() > 1 ? transposed : stepped;
    add("out", recipe);
    if (operands_.empty() || !drawn.traits.operands[0].is_elementwise ||
        operands_[0].domain.kind == Domain::Kind::fixed || output.dtype() != operands_[0].dtype ||
        output.shape() != drawn.operands[0].view().shape)
      return;
    recipe = plain();
    recipe.in_place = true;
    add("in-place", recipe);
  }

  void add_layouts(const Drawn& drawn) {
    for (const size_t i : operands_in_turn()) {
      const size_t rank = operands_[i].extents.size();
      if (rank > 1) add_for_one(i, {Data::usual, transposed});
      if (rank > 3) add_for_one(i, {Data::usual, drawn.traits.has_softmax ? heads_swapped : channels_last});
      if (rank > 0 && operands_[i].domain.is_free()) add_for_one(i, {Data::usual, broadcast_first});
    }
    for (const Arrangement arrangement : {padded_rows, unaligned, far}) add_for_all(arrangement);
    if (operands_.size() < 2 || operands_[1].domain.kind != Domain::Kind::real ||
        !operands_[1].domain.is_free())
      return;
    Recipe recipe = plain();
    recipe.history = {History::Kind::same_tensor, 1};
    add("second-call", recipe);
    if (operands_[0].dtype != operands_[1].dtype || operands_[0].domain.kind == Domain::Kind::fixed ||
        drawn.operands[0].view().shape != drawn.operands[1].view().shape)
      return;
    recipe = plain();
    recipe.alias = {0, 1, contiguous};
    add("aliased", recipe);
  }

  void add_data(const Traits& traits) {
    for (const Data data : {Data::negative, Data::tiny}) add(name(data), plain(data));
    if (!traits.sums) {
      for (const Data data : {Data::halves, Data::wide}) add(name(data), plain(data));
    }
    bool is_first_real = true;
    for (const size_t i : operands_in_turn()) {
      const auto add_each = [&](std::initializer_list<Data> kinds) {
        for (const Data data : kinds) add_for_one(i, {data});
      };
      if (operands_[i].domain.kind == Domain::Kind::mask) add_each({Data::rising, Data::zero_rows});
      if (operands_[i].domain.kind != Domain::Kind::real || size_of(operands_[i].dtype) == 1) continue;
      if (traits.operands[i].is_score) add_each({Data::masked_start, Data::masked_rows, Data::far_below});
      if (!std::exchange(is_first_real, false)) continue;
      add_each({Data::large, Data::infinite});
      if (!traits.sorts) add_each({Data::nan});
      if (traits.sums) add_each({Data::vast_mean, Data::zero_rows});
    }
  }

  const SizeSet& set_;
  const Subject& subject_;
  const std::vector<Operand>& operands_;
  std::vector<Variant>& variants_;
};

}  // namespace

std::vector<Variant> variants_of(const Family& family, Tier tier) {
  std::vector<Variant> variants;
  Expander first(family.front(), variants);
  first.add_smoke();
  if (tier == Tier::smoke) return variants;
  first.add_thorough(tier);
  for (const SizeSet& set : std::span(family).subspan(1)) {
    if (set.tier <= tier) Expander(set, variants).add_further_sizes();
  }
  return variants;
}

}  // namespace roundoff::cases
