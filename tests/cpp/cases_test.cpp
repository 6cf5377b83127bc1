// Generators, layouts and sizes.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "cases/random.h"
#include "cases/recipe.h"
#include "io/text.h"

namespace roundoff::cases {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;
using testing::ThrowsMessage;
using Kind = Domain::Kind;

std::vector<Data> every_data() {
  std::vector<Data> all;
  for (int data = 0; data <= static_cast<int>(Data::masked_rows); ++data)
    all.push_back(static_cast<Data>(data));
  return all;
}

std::vector<double> generated(DType dtype, const Domain& domain, Data data) {
  return values_of(generate(dtype, {6, 21}, domain, {data, 7}));
}

TEST(Random, MatchesSplitMix64) {
  Random random(0);  // the first outputs of Vigna's splitmix64.c
  EXPECT_EQ(random.bits(), 0xE220A8397B1DCDAF);
  EXPECT_EQ(random.bits(), 0x6E789E6AA1B965F4);
}

// A change here changes the inputs of every stored case name.
TEST(Generate, GivesTheSameBitsOnEveryPlatform) {
  uint64_t digest = 0;
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    for (const Data data : every_data()) {
      const Tensor tensor =
          generate(dtype, {6, 21}, {.centre = 0.25, .spread = 0.75}, {data, derived(3, "a/name")});
      for (const std::byte byte : tensor.bytes()) digest = derived(digest, static_cast<uint64_t>(byte));
    }
  }
  EXPECT_EQ(digest, 2092091612814801120U);
}

TEST(Generate, KeepsToEachDomain) {
  for (const Data data : every_data()) {
    SCOPED_TRACE(name(data));
    EXPECT_THAT(generated(DType::float16, {.kind = Kind::positive}, data), Each(AllOf(Gt(0), Le(65504))));
    EXPECT_THAT(generated(DType::bfloat16, {.kind = Kind::interval, .low = -1, .high = 2}, data),
                Each(AllOf(Ge(-1), Le(2))));
    EXPECT_THAT(generated(DType::float32, {.kind = Kind::mask, .low = -INFINITY, .high = 0}, data),
                Each(AnyOf(0, -INFINITY)));
    EXPECT_THAT(generated(DType::int64, {.kind = Kind::integer, .high = 9, .markers = {-100}}, data),
                Each(AnyOf(-100, AllOf(Ge(0), Le(9)))));

    const auto shares = generated(DType::float32, {.kind = Kind::distribution}, data);
    EXPECT_NEAR(std::accumulate(shares.begin(), shares.begin() + 21, 0.0), 1, 1e-5);
    const auto offsets = generated(DType::int32, {.kind = Kind::integer, .high = 50, .sorted = true}, data);
    EXPECT_TRUE(std::is_sorted(offsets.begin(), offsets.begin() + 21) && offsets[0] == 0 &&
                offsets[20] == 50);
    const auto places = generated(DType::int64, {.kind = Kind::integer, .high = 125, .distinct = true}, data);
    EXPECT_EQ(std::set(places.begin(), places.end()).size(), 126U);
    const bool is_finite =
        std::ranges::all_of(generated(DType::float16, {}, data), [](double x) { return std::isfinite(x); });
    EXPECT_NE(is_finite, is_non_finite(data));
  }
}

TEST(Domain, IsReadFromAnExample) {
  const auto domain = [](DType dtype, const std::vector<double>& values) {
    return domain_of(Tensor::from_values(dtype, {std::ssize(values)}, values));
  };
  EXPECT_EQ(domain(DType::float32, {1, 1, 1}).kind, Kind::real);
  EXPECT_EQ(domain(DType::float32, {1, 0, 1}).kind, Kind::mask);
  EXPECT_EQ(domain(DType::bfloat16, {0, -1e4, 0}).kind, Kind::mask);
  EXPECT_EQ(domain(DType::float32, {0.5, 0.25, 0.125, 0.125}).kind, Kind::distribution);
  EXPECT_TRUE(domain(DType::int64, {0, 3, 3, 9}).sorted);
  EXPECT_FALSE(domain(DType::int64, {0, 4, 3, 9}).sorted);
}

TEST(Placed, ShowsItsValuesInEveryArrangementAndWritesNothingElse) {
  const Tensor values = generate(DType::float16, {2, 3, 1, 5}, {}, {Data::usual, 1});
  for (int i = 0; i <= static_cast<int>(Arrangement::huge); ++i) {
    const auto arrangement = static_cast<Arrangement>(i);
    const Placed placed =
        Placed::blank(DType::float16, {2, 3, 1, 5}, geometry(arrangement, {2, 3, 1, 5}), false);
    placed.write(values);
    EXPECT_TRUE(same_bits(Tensor::copy_of(placed.view()), values)) << name(arrangement);
    if (arrangement == Arrangement::huge) continue;
    EXPECT_EQ(placed.memory->written_bytes(), count_other_bytes(values.bytes(), poison(DType::float16)))
        << name(arrangement);
  }
}

TEST(Sizes, AreSolvedFromTheExamples) {
  std::vector<std::string> names;
  const std::vector<Shape> shapes{{2, 7, 24}, {128, 3, 5}, {2}};
  const std::vector<Extents> extents{parse_extents("... h*d", shapes[0], names),
                                     parse_extents("k, h, n+1", shapes[1], names),
                                     parse_extents("k/64", shapes[2], names)};
  EXPECT_THAT(solve_sizes(extents, shapes, names), ElementsAre(3, 8, 128, 4));
  EXPECT_EQ(shape_at(extents[0], {2, 5, 64, 1}), (Shape{2, 7, 10}));
  EXPECT_FALSE(shape_at(extents[2], {2, 5, 65, 1}));
  EXPECT_THAT([&] { solve_sizes(extents, {{2, 7, 24}, {128, 3, 5}, {3}}, names); },
              ThrowsMessage<Error>(HasSubstr("example 2 is [3]")));
  for (const char* malformed : {"k/0", "k+", "2k", "k/n", "n+1*2"})
    EXPECT_THAT([&] { parse_extent(malformed, names); }, ThrowsMessage<Error>(HasSubstr(malformed)));
}

TEST(Text, StaysTextInAShell) {
  EXPECT_EQ(io::shell_word("mm/float16/m5-k3/usual"), "mm/float16/m5-k3/usual");
  EXPECT_EQ(io::shell_word("it's $HOME"), R"('it'\''s $HOME')");
  EXPECT_EQ(io::shell_word("a\x1b[2J'"), R"($'a\x1b[2J\x27')");
}

}  // namespace
}  // namespace roundoff::cases
