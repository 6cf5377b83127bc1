#include "cases/catalog/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cases/catalog/notation.h"
#include "cases/random.h"
#include "io/file.h"
#include "model/parallel.h"

namespace roundoff::cases {
namespace {

constexpr std::array<std::string_view, 3> kTierNames{"smoke", "default", "large"};

void add_entry(std::vector<CatalogCase>& cases, const Entry& entry, std::string_view prefix,
               Selection selection) {
  for (const std::string_view word : split(entry.names)) {
    if (word == "|") selection.tier = Tier::smoke;
    const std::string stem = fmt::format("{}{}", prefix, word);
    if (word == "|") continue;
    const std::string_view op = word.substr(0, word.find('.'));
    io::naming_errors("the catalog's entry " + stem, [&] {
      const bool is_floating = has_floating_parts(entry);
      for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
        const Family family = parse_entry(entry, op, dtype);
        const DType shown = is_floating ? dtype : family.front().subject->operands.front().dtype;
        add_cases(cases, stem, fmt::format("{}{}", prefix, op), shown, family, selection);
        if (!is_floating) break;
      }
    });
  }
}

}  // namespace

bool Selection::may_take(const std::string& stem, DType dtype) const {
  return (dtypes.empty() || std::ranges::count(dtypes, dtype) > 0) &&
         (!name || name->starts_with(fmt::format("{}/{}/", stem, roundoff::name(dtype))));
}

bool Selection::takes(const std::string& full, const std::string& op, DType dtype) const {
  const auto is_in_name = [&](const std::string& text) { return full.find(text) != std::string::npos; };
  return (texts.empty() || std::ranges::any_of(texts, is_in_name)) &&
         (ops.empty() || std::ranges::count(ops, op) > 0) &&
         (dtypes.empty() || std::ranges::count(dtypes, dtype) > 0) && name.value_or(full) == full;
}

Recipe CatalogCase::recipe(uint64_t seed) const {
  Recipe seeded = variant.recipe;
  seeded.seed = derived(seed, name);
  return seeded;
}

void add_cases(std::vector<CatalogCase>& cases, const std::string& stem, const std::string& op, DType dtype,
               const Family& family, const Selection& selection) {
  if (!selection.may_take(stem, dtype) ||
      (!selection.ops.empty() && std::ranges::count(selection.ops, op) == 0))
    return;
  for (Variant& variant : variants_of(family, selection.tier)) {
    std::string full = fmt::format("{}/{}/{}", stem, name(dtype), variant.name);
    if (selection.takes(full, op, dtype)) cases.push_back({std::move(full), op, dtype, std::move(variant)});
  }
}

std::vector<CatalogCase> catalog(const Selection& selection) {
  const auto& operators = operator_entries();
  const auto& modules = module_entries();
  std::vector<std::vector<CatalogCase>> by_entry(operators.size() + modules.size());
  // From the end: the modules take longest.
  parallel_for(std::ssize(by_entry), [&](int64_t job) {
    const size_t i = by_entry.size() - 1 - static_cast<size_t>(job);
    const bool is_module = i >= operators.size();
    add_entry(by_entry[i], is_module ? modules[i - operators.size()] : operators[i],
              is_module ? "module." : "", selection);
  });
  std::vector<CatalogCase> cases;
  for (std::vector<CatalogCase>& part : by_entry) std::ranges::move(part, std::back_inserter(cases));
  return cases;
}

std::string_view name(Tier tier) { return kTierNames[static_cast<size_t>(tier)]; }

Tier parse_tier(std::string_view name) {
  const auto* found = std::ranges::find(kTierNames, name);
  if (found == kTierNames.end())
    throw Error(fmt::format("unknown tier '{}': expected smoke, default or large", name));
  return static_cast<Tier>(found - kTierNames.begin());
}

}  // namespace roundoff::cases
