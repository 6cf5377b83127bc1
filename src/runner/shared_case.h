#pragma once

#include <deque>

#include "cases/catalog/catalog.h"
#include "cases/kernel.h"

namespace roundoff::runner {

/// An invocation's memory, guards and all, laid out for a worker: one copy for each thread.
class SharedCase {
 public:
  SharedCase(const cases::Invocation& invocation, int threads);

  size_t size() const { return period_ * threads_; }
  /// The message that describes it.
  std::string request(const cases::CatalogCase& test, size_t memory_size) const;
  void copy_to(std::byte* shared) const;
  /// Keeps what each thread left, unless an earlier result is the same.
  void keep_results(const std::byte* shared);
  /// Moves the next of those into the invocation's own memory. False if none is left.
  bool load_next_result();

 private:
  struct Block {
    std::shared_ptr<cases::Memory> memory;
    size_t start;    // of its guard
    size_t storage;  // of its first element
  };

  const Block& block_of(const cases::Placed& tensor) const;

  const Graph& graph_;
  std::vector<cases::Placed> tensors_;  // the operands, then the outputs
  std::vector<Block> blocks_;
  size_t threads_;
  size_t period_ = 0;
  std::deque<std::string> results_;
};

}  // namespace roundoff::runner
