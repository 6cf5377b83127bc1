#include "cases/catalog/catalog.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "cases/random.h"
#include "cases/shrink.h"
#include "runner/native_backend.h"
#include "sample/sample.h"

namespace roundoff::cases {
namespace {

const std::vector<CatalogCase>& whole_catalog() {
  static const std::vector<CatalogCase> cases = catalog({Tier::large});
  return cases;
}

Reply rounded_exact_values(const Invocation& invocation) {
  Views inputs;
  for (const Placed& operand : invocation.operands) inputs.push_back(operand.view());
  for (size_t i = 0; i < invocation.outputs.size(); ++i) {
    const Placed& output = invocation.outputs[i];
    output.write(Tensor::from_values(output.dtype, output.shape,
                                     values_of(exact_values(invocation.graph.outputs()[i], inputs))));
  }
  return {};
}

Result result_of(const Kernel& kernel, const CatalogCase& test) {
  return Examiner(*test.variant.subject, kernel).examine(test.recipe(0));
}

TEST(Catalog, HasEveryOperatorAndAtLeast30Modules) {
  std::set<std::string, std::less<>> names;
  std::set<std::string, std::less<>> ops;
  for (const CatalogCase& test : whole_catalog()) {
    EXPECT_TRUE(names.insert(test.name).second) << test.name << " is there twice";
    ops.insert(test.op);
  }
  for (const std::string_view op : operator_names())
    EXPECT_TRUE(ops.contains(op)) << op << " needs an entry in src/cases/catalog/operators.cpp";
  EXPECT_GE(std::ranges::count_if(ops, [](const std::string& op) { return op.starts_with("module."); }), 30);
  for (const char* name :
       {"module.linear_bias/bfloat16/m127-k7-n101/usual", "module.int4_linear/float16/m1-k640-n8198/usual",
        "module.conv1d_speech/float32/b1-c80-o384-w3000/usual", "mul/float16/m5-n19/in-place",
        "mm/float32/m5-k19-n7/out", "mm/bfloat16/m5-k0-n7/empty", "mm/float16/m5-k19-n7/Y-transposed"})
    EXPECT_TRUE(names.contains(name)) << name;
}

// This covers the entries that sample has no kernel for.
TEST(Catalog, SmokeCasesPassWithExactValuesAndFailWithNone) {
  const Kernel idle = [](const Invocation&) { return Reply{}; };
  for (const CatalogCase& test : catalog({Tier::smoke})) {
    const Result result = result_of(rounded_exact_values, test);
    EXPECT_EQ(name(result.outcome), "pass") << test.name << ": " << result.explain();
    if (test.name.ends_with("usual") && test.dtype != DType::float16 && test.dtype != DType::float32) {
      EXPECT_EQ(name(result_of(idle, test).outcome), "bug") << test.name;
    }
  }
}

// Users' expectations name cases, so a change to the model must not rename any.
TEST(Catalog, KeepsItsNames) {
  uint64_t digest = 0;
  for (const CatalogCase& test : catalog({})) digest = derived(digest, test.name);
  EXPECT_EQ(digest, 0x9616E845789702EC) << "if cases were only added, update this";
}

TEST(Catalog, InputsDependOnlyOnTheNameAndTheSeed) {
  const std::string wanted = "linear/bfloat16/m5-k19-n7/X-large";
  const auto inputs = [](const CatalogCase& test, uint64_t seed) {
    return draw(*test.variant.subject, test.recipe(seed), {}).operands;
  };
  const CatalogCase alone = catalog({.name = wanted}).at(0);
  const CatalogCase& among_all = *std::ranges::find(whole_catalog(), wanted, &CatalogCase::name);
  EXPECT_TRUE(std::ranges::equal(inputs(alone, 5), inputs(among_all, 5), same_bits));
  EXPECT_FALSE(std::ranges::equal(inputs(alone, 5), inputs(alone, 6), same_bits));
}

TEST(Sample, EveryFaultIsFoundAndShrunk) {
  EXPECT_GE(sample::faults().size(), 40U);
  const runner::NativeBackend right(*sample::backend());
  const std::set<std::string_view> need_workers{"crash", "hang", "fallback", "leak", "race", "pollute"};
  for (const roundoff_fault& fault : sample::faults()) {
    if (need_workers.contains(fault.name)) continue;
    SCOPED_TRACE(fault.name);
    // A new backend for each case, or a stale cache would fail whichever case met an address again.
    const auto faulty = [&] {
      const auto backend = std::make_shared<runner::NativeBackend>(*sample::backend(), fault.name);
      return Kernel([backend](const Invocation& call) { return (*backend)(call); });
    };
    const auto shows_it = [&](const CatalogCase& test) {
      const bool is_huge = test.variant.tier == Tier::large && !test.name.ends_with("/huge");
      return test.op.ends_with(fault.op) && !is_huge && result_of(faulty(), test).failed();
    };
    const auto found = std::ranges::find_if(whole_catalog(), shows_it);
    if (found == whole_catalog().end()) {
      ADD_FAILURE() << "no case shows it";
      continue;
    }
    Examiner examiner(*found->variant.subject, faulty());
    const Result shrunk = shrink(examiner, result_of(faulty(), *found));
    EXPECT_TRUE(shrunk.failed());
    const Shape& sizes = shrunk.recipe.sizes;
    EXPECT_LT(element_count(sizes), std::max<int64_t>(element_count(found->variant.recipe.sizes), 2))
        << found->name;
    EXPECT_EQ(name(result_of(std::cref(right), *found).outcome), "pass") << found->name;
  }
}

}  // namespace
}  // namespace roundoff::cases
