#include "runner/native_backend.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <chrono>
#include <deque>
#include <filesystem>

#include "roundoff/error.h"

namespace roundoff::runner {
namespace {

using cases::Placed;
using cases::Reply;

std::string text(const char* nullable) { return nullable ? nullable : ""; }

/// A case in the C interface's terms, with the memory that those point to.
class CCase {
 public:
  CCase(const Graph& graph, const Views& inputs, const Views& outputs) {
    auto input = inputs.begin();
    for (const Call& call : graph.calls()) {
      if (call.op == "input") {
        values_.push_back(tensor(*input++));
        continue;
      }
      std::vector<roundoff_argument>& arguments = arguments_.emplace_back();
      for (const auto& [name, given] : call.arguments) {
        arguments.push_back(std::visit([&](const auto& value) { return argument(value); }, given));
        arguments.back().name = name.c_str();
      }
      for (const Value result : call.results)
        values_.push_back(tensor({nullptr, result.dtype(), result.shape()}));
      calls_.push_back({call.op.c_str(), std::ssize(arguments), arguments.data(), std::ssize(call.results),
                        ids(call.results)});
    }
    for (const TensorView& output : outputs) outputs_.push_back(tensor(output));
    case_ = {std::ssize(values_),  values_.data(),       std::ssize(calls_), calls_.data(),
             std::ssize(outputs_), ids(graph.outputs()), outputs_.data()};
  }

  const roundoff_case* get() const { return &case_; }

 private:
  const int64_t* kept(Shape integers) { return integers_.emplace_back(std::move(integers)).data(); }
  const char* kept(std::string_view words) { return texts_.emplace_back(words).c_str(); }

  const int64_t* ids(const std::vector<Value>& values) {
    Shape positions;
    for (const Value value : values) positions.push_back(value.id());
    return kept(std::move(positions));
  }

  roundoff_tensor tensor(const TensorView& view) {
    return {const_cast<void*>(view.data), kept(name(view.dtype)), std::ssize(view.shape), kept(view.shape),
            kept(view.strides)};
  }

  roundoff_argument argument(const std::vector<double>& numbers) {
    return {nullptr, ROUNDOFF_NUMBERS, std::ssize(numbers), nullptr, numbers_.emplace_back(numbers).data(),
            nullptr};
  }
  roundoff_argument argument(const Shape& integers) {
    roundoff_argument both = argument(std::vector<double>(integers.begin(), integers.end()));
    both.kind = ROUNDOFF_INTEGERS;
    both.integers = kept(integers);
    return both;
  }
  roundoff_argument argument(const std::vector<Value>& values) {
    return {nullptr, ROUNDOFF_VALUES, std::ssize(values), ids(values), nullptr, nullptr};
  }
  roundoff_argument argument(std::string_view words) {
    return {nullptr, ROUNDOFF_TEXT, 1, nullptr, nullptr, kept(words)};
  }
  roundoff_argument argument(std::monostate) { return argument(Shape()); }
  roundoff_argument argument(bool flag) { return argument(Shape{flag ? 1 : 0}); }
  roundoff_argument argument(int64_t integer) { return argument(Shape{integer}); }
  roundoff_argument argument(double number) { return argument(std::vector{number}); }
  roundoff_argument argument(DType dtype) { return argument(name(dtype)); }
  roundoff_argument argument(Value value) { return argument(std::vector{value}); }

  std::deque<Shape> integers_;
  std::deque<std::vector<double>> numbers_;
  std::deque<std::string> texts_;
  std::deque<std::vector<roundoff_argument>> arguments_;
  std::vector<roundoff_tensor> values_;
  std::vector<roundoff_call> calls_;
  std::vector<roundoff_tensor> outputs_;
  roundoff_case case_;
};

}  // namespace

const roundoff_backend& load_backend(const std::string& path) {
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Error(dlerror());  // NOLINT(concurrency-mt-unsafe): no other thread loads libraries
  const auto get = reinterpret_cast<decltype(&roundoff_get_backend)>(dlsym(library, "roundoff_get_backend"));
  const roundoff_backend* description = get ? get() : nullptr;
  if (!description)
    throw Error(fmt::format("{}: not a backend: it has no roundoff_get_backend that gives one", path));
  return *description;
}

NativeBackend::NativeBackend(const roundoff_backend& description, const std::optional<std::string>& fault)
    : description_(description) {
  if (description.version != ROUNDOFF_BACKEND_VERSION) {
    throw Error(fmt::format("it has interface version {}, and this release takes version {}",
                            description.version, ROUNDOFF_BACKEND_VERSION));
  }
  if (!description.name || !description.run) throw Error("it lacks a name or a run function");
  if (fault && std::none_of(description.faults, description.faults + description.fault_count,
                            [&](const roundoff_fault& known) { return known.name == *fault; }))
    throw Error(fmt::format("it has no fault '{}': see roundoff list faults", *fault));
  roundoff_reply reply{};
  if (description.open) state_ = description.open(fault ? fault->c_str() : nullptr, &reply);
  if (reply.message) throw Error(reply.message);
}

NativeBackend::~NativeBackend() {
  if (description_.close) description_.close(state_);
}

NativeBackend::Answer NativeBackend::run(const Graph& graph, const Views& inputs, const Views& outputs,
                                         const std::function<void()>& before) const {
  const CCase test(graph, inputs, outputs);
  roundoff_reply reply{};
  if (before) before();
  const auto start = std::chrono::steady_clock::now();
  const int32_t status = description_.run(state_, test.get(), &reply);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {{status == ROUNDOFF_RAN           ? Reply::Status::ran
           : status == ROUNDOFF_UNSUPPORTED ? Reply::Status::refused
                                            : Reply::Status::failed,
           status == ROUNDOFF_RAN ? "" : text(reply.message), text(reply.implementation)},
          text(reply.fallback),
          elapsed.count()};
}

Reply NativeBackend::operator()(const cases::Invocation& invocation) const {
  const auto views_of = [](const std::vector<Placed>& tensors) {
    Views views;
    for (const Placed& tensor : tensors) views.push_back(tensor.view());
    return views;
  };
  return run(invocation.graph, views_of(invocation.operands), views_of(invocation.outputs)).reply;
}

}  // namespace roundoff::runner
