#include "runner/shared_case.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "io/json.h"
#include "roundoff/io.h"

namespace roundoff::runner {
namespace {

size_t aligned(size_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

SharedCase::SharedCase(const cases::Invocation& invocation, int threads)
    : graph_(invocation.graph), tensors_(invocation.operands), threads_(static_cast<size_t>(threads)) {
  tensors_.insert(tensors_.end(), invocation.outputs.begin(), invocation.outputs.end());
  for (const cases::Placed& tensor : tensors_) {
    if (std::ranges::count(blocks_, tensor.memory, &Block::memory) > 0) continue;
    const size_t size = tensor.memory->storage().size();
    // Storage that is too large to copy has no guards, but as much room before it, for offsets that wrap.
    const size_t guard =
        tensor.memory->guarded().empty() ? aligned(size) : (tensor.memory->guarded().size() - size) / 2;
    blocks_.push_back({tensor.memory, period_, period_ + guard});
    period_ += aligned(size + 2 * guard);
  }
}

const SharedCase::Block& SharedCase::block_of(const cases::Placed& tensor) const {
  return *std::ranges::find(blocks_, tensor.memory, &Block::memory);
}

// Formatted directly: building JSON values first would be most of a small case's cost.
std::string SharedCase::request(const cases::CatalogCase& test, size_t memory_size) const {
  std::vector<std::string> values;
  for (const Call& call : graph_.calls()) {
    for (const Value value : call.results)
      values.push_back(fmt::format(R"({{"dtype":"{}","shape":{}}})", name(value.dtype()), value.shape()));
  }
  std::vector<std::string> tensors;
  for (const cases::Placed& tensor : tensors_) {
    tensors.push_back(fmt::format(R"({{"storage":{},"bytes":{},"offset":{},"strides":{}}})",
                                  block_of(tensor).storage, tensor.memory->storage().size(),
                                  tensor.geometry.offset, tensor.geometry.strides));
  }
  const auto outputs = tensors.begin() + std::ssize(graph_.inputs());
  const std::string graph = to_json(graph_);
  return fmt::format(
      R"({{"case":{},"program":"{:016x}","graph":{},"values":[{}],"inputs":[{}],"outputs":[{}],"memory":{},"threads":{},"period":{},"origin":{}}})",
      io::dump(test.name), std::hash<std::string>()(graph + test.origin), graph, fmt::join(values, ","),
      fmt::join(tensors.begin(), outputs, ","), fmt::join(outputs, tensors.end(), ","), memory_size, threads_,
      period_, test.origin.empty() ? "null" : test.origin);
}

void SharedCase::copy_to(std::byte* shared) const {
  for (std::byte* copy = shared; copy != shared + size(); copy += period_) {
    for (const Block& block : blocks_) std::ranges::copy(block.memory->guarded(), copy + block.start);
    for (const cases::Placed& tensor : tensors_) {
      if (tensor.memory->guarded().empty())
        tensor.write(Tensor::copy_of(tensor.view()), copy + block_of(tensor).storage);
    }
  }
}

void SharedCase::keep_results(const std::byte* shared) {
  for (const std::byte* copy = shared; copy != shared + size(); copy += period_) {
    std::string result;
    for (const Block& block : blocks_)
      result.append(reinterpret_cast<const char*>(copy + block.start), block.memory->guarded().size());
    if (std::ranges::count(results_, result) == 0) results_.push_back(std::move(result));
  }
}

bool SharedCase::load_next_result() {
  if (results_.empty()) return false;
  const char* from = results_.front().data();
  for (const Block& block : blocks_) {
    const std::span<std::byte> bytes = block.memory->guarded();
    std::memcpy(bytes.data(), from, bytes.size());
    from += bytes.size();
  }
  results_.pop_front();
  return true;
}

}  // namespace roundoff::runner
