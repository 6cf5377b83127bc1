#include "runner/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <thread>

#include "cases/random.h"

namespace roundoff::runner {
namespace {

constexpr int kMostShards = 4096;

/// Neighbours stay together, because they share what a backend compiles. Each taker still gets many blocks.
size_t block_size(size_t cases, int takers) {
  return std::clamp<size_t>(cases / 64 / static_cast<size_t>(takers), 1, 32);
}

}  // namespace

Shard Shard::parse(const std::string& text) {
  Shard shard{0, 0};
  const char* end = text.data() + text.size();
  const char* slash = std::from_chars(text.data(), end, shard.index).ptr;
  if (*slash != '/' || std::from_chars(slash + 1, end, shard.count).ptr != end || shard.index < 1 ||
      shard.index > shard.count || shard.count > kMostShards)
    throw Error(
        fmt::format("expected a shard from 1/N to N/N, with N up to {}, got '{:.40}'", kMostShards, text));
  return shard;
}

std::string Shard::to_string() const { return fmt::format("{}/{}", index, count); }

Cases Shard::of(const std::vector<cases::CatalogCase>& all) const {
  const size_t block = block_size(all.size(), count);
  Cases taken;
  for (size_t i = 0; i < all.size(); ++i) {
    if (static_cast<int>(i / block % static_cast<size_t>(count)) + 1 == index) taken.push_back(&all[i]);
  }
  return taken;
}

void shuffle(Cases& cases, uint64_t seed) {
  cases::Random random(cases::derived(seed, "shuffle"));
  for (size_t left = cases.size(); left > 1; --left)
    std::swap(cases[left - 1], cases[static_cast<size_t>(random.below(static_cast<int64_t>(left)))]);
}

void run_all(const Cases& cases, Lane& first, int jobs,
             const std::function<bool(const cases::CatalogCase&, Record)>& sink) {
  const size_t block = block_size(cases.size(), jobs);
  std::atomic<size_t> next = 0;
  std::atomic<bool> stopped = false;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto work = [&](Lane& lane) {
    try {
      for (size_t begin = next.fetch_add(block); begin < cases.size(); begin = next.fetch_add(block)) {
        for (size_t i = begin; i < std::min(begin + block, cases.size()); ++i) {
          if (stopped) return;
          Record record = lane.run(*cases[i]);
          const std::scoped_lock lock(mutex);
          if (!sink(*cases[i], std::move(record))) stopped = true;
        }
      }
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      stopped = true;
    }
  };
  std::vector<std::thread> others;
  for (int job = 1; job < jobs; ++job) {
    others.emplace_back([&] {
      Lane lane = first.twin();
      work(lane);
    });
  }
  work(first);
  for (std::thread& other : others) other.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace roundoff::runner
