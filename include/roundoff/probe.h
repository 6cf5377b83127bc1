#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "roundoff/check.h"

namespace roundoff {

/// Memory for a kernel to write. It starts as NaN, and has guards around it. Strides count elements.
struct OutputView {
  void* data;
  DType dtype;
  Shape shape;
  Shape strides;
};

using Outputs = std::vector<OutputView>;

/// A kernel throws a std::exception for inputs that it does not support.
using KernelFunction = std::function<void(const Views& inputs, const Outputs& outputs)>;
/// Builds a computation's outputs from its inputs, whatever their sizes.
using GraphFunction = std::function<std::vector<Value>(const std::vector<Value>& inputs)>;

/// What `probe` may try, and what it does with a failure.
struct SearchOptions {
  /// One for each example, naming its axes: {"m k", "k n"}. An axis may also be 3, 2*d, h*d, k/64, n+1, or _
  /// to keep it; "..." keeps several. Without names, sizes stay as they are.
  std::vector<std::string> shapes = {};
  uint64_t seed = 0;
  bool layouts = true;        // strides and offsets
  bool aliasing = true;       // operands that share memory with each other, or with an elementwise output
  bool extremes = true;       // large arguments and large means
  bool non_finite = true;     // NaN and infinities
  bool strict_masks = false;  // fail, and not just caution, over a softmax row that starts masked
  bool huge = false;          // offsets past 2^31; it reserves addresses, not memory
  double time_limit = 30;     // seconds, after which no further trial starts
  bool save = true;           // a failure, in a new folder under `directory`
  std::filesystem::path directory = {};  // by default, the one for temporary files
};

struct ProbeOptions {
  SearchOptions search = {};
  Precision precision = Precision::standard;
  KernelFunction baseline = {};  // a second implementation
};

namespace cases {
struct Failure;
}

struct ProbeReport {
  Kind kind = Kind::rounding;
  bool passed = true;
  bool weak = false;       // no trial proved anything
  bool repeatable = true;  // equal inputs gave equal bits
  int trials = 0;          // that the kernel ran, before shrinking
  int refused = 0;         // by the kernel
  int unconfirmed = 0;     // that just failed, where other seeds passed
  int untried = 0;         // for lack of time
  std::string refusal;     // the first
  std::vector<std::string> cautions;

  // Of the failure, once shrunk.
  std::string trigger;  // what is special in its inputs
  std::string explanation;
  std::optional<Verdict> verdict;  // unless the fault is not in the output's numbers
  Views inputs;                    // as they lay in memory; valid while a copy of the report lives
  std::filesystem::path path;      // of its case file, if one was saved
  std::shared_ptr<const cases::Failure> failure;

  explicit operator bool() const { return passed; }
  std::string explain() const;
  /// Writes the failure as a case file.
  void save(const std::filesystem::path& file) const;
};

std::ostream& operator<<(std::ostream& stream, const ProbeReport& report);

/// Searches for inputs, like the examples, on which the kernel is wrong. If it throws on the examples
/// themselves, that is an Error.
ProbeReport probe(const KernelFunction& kernel, const GraphFunction& fn, const Views& examples,
                  const ProbeOptions& options = {});
/// A graph has fixed sizes, so `shapes` must be empty.
ProbeReport probe(const KernelFunction& kernel, const Graph& graph, const Views& examples,
                  const ProbeOptions& options = {});

}  // namespace roundoff
