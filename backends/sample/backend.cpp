// The C interface: runs a case's calls one by one, in float32, and rounds each result to its dtype.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "call.h"
#include "sample.h"

namespace sample {
namespace {

using Table = std::map<std::string, Results (*)(const Call&), std::less<>>;

const Table& table() {
  static const Table kernels = [] {
    Table all;
    for (const auto family : {pointwise_kernels, reduction_kernels, norm_kernels, product_kernels,
                              convolution_kernels, pooling_kernels, attention_kernels, move_kernels}) {
      for (const Kernel& kernel : family()) {
        for (std::string_view rest = kernel.operators; !rest.empty();) {
          const std::string_view op = rest.substr(0, rest.find(' '));
          all.emplace(op, kernel.run);
          rest.remove_prefix(std::min(rest.size(), op.size() + 1));
        }
      }
    }
    return all;
  }();
  return kernels;
}

void run_case(const roundoff_case& test, State& state) {
  const Fault fault = state.fault;
  if (fault == "output-cleared-first") store(Array(shape_of(test.outputs[0])), test.outputs[0], "");

  std::vector<std::unique_ptr<Array>> values(static_cast<size_t>(test.value_count));
  for (size_t i = 0; i < values.size(); ++i) {
    if (test.values[i].data) values[i] = std::make_unique<Array>(load(test.values[i], fault));
  }
  for (const roundoff_call& call : std::span(test.calls, static_cast<size_t>(test.call_count))) {
    const auto kernel = table().find(call.op);
    if (kernel == table().end()) throw Unsupported(std::string("there is no kernel for ") + call.op);
    Results results = kernel->second(Call(test, call, values, state));
    for (size_t i = 0; i < results.size(); ++i) {
      const roundoff_tensor& wanted = test.values[call.results[i]];
      results[i].shape = shape_of(wanted);
      round_all(results[i], wanted.dtype, fault);
      values[static_cast<size_t>(call.results[i])] = std::make_unique<Array>(std::move(results[i]));
    }
  }
  for (int64_t i = 0; i < test.output_count; ++i)
    store(*values[static_cast<size_t>(test.output_values[i])], test.outputs[i], fault);

  if (fault == "scratch-in-input" && test.values[0].data &&
      shape_of(test.values[0]) == shape_of(test.outputs[0]))
    store(*values[static_cast<size_t>(test.output_values[0])], test.values[0], "");
}

/// The faults that are not in the numbers. They keep to one operator, so that most of a run goes on as usual.
void misbehave(const roundoff_case& test, State& state, roundoff_reply& reply) {
  if (test.call_count != 1 || std::string_view(test.calls[0].op) != "add") return;
  const Fault fault = state.fault;
  if (fault == "leak") ++state.buffers;
  if (fault == "race") ++state.calls;
  const roundoff_tensor& x = test.values[0];
  const bool is_stepped_pair =
      test.value_count == 3 && test.calls[0].argument_count == 2 && x.rank == 2 && x.strides[1] == 2;
  if (!is_stepped_pair) return;
  if (fault == "fallback") reply.fallback = "add ran on the generic path";
  if (fault == "crash") {
    std::fputs("add: expected a contiguous tensor\n", stderr);
    std::abort();
  }
  while (fault == "hang") std::this_thread::sleep_for(std::chrono::seconds(1));
}

int32_t run(void* opaque, const roundoff_case* test, roundoff_reply* reply) {
  State& state = *static_cast<State*>(opaque);
  const auto refuse = [&](int32_t status, const std::exception& error) {
    thread_local std::string message;
    reply->message = (message = error.what()).c_str();
    return status;
  };
  try {
    implementation = "loops";
    misbehave(*test, state, *reply);
    run_case(*test, state);
    reply->implementation = implementation;
    return ROUNDOFF_RAN;
  } catch (const Unsupported& error) {
    return refuse(ROUNDOFF_UNSUPPORTED, error);
  } catch (const std::exception& error) {
    return refuse(ROUNDOFF_FAILED, error);
  }
}

}  // namespace

thread_local const char* implementation = nullptr;

const roundoff_backend* backend() {
  static const std::string operators = [] {
    std::string names;
    for (const auto& [name, kernel] : table()) names += name + ' ';
    return names;
  }();
  static const roundoff_backend description{
      .version = ROUNDOFF_BACKEND_VERSION,
      .name = "sample",
      .operators = operators.c_str(),
      .dtypes = "float32 float16 bfloat16 bool uint8 int64",
      .precision = nullptr,
      .fault_count = std::ssize(faults()),
      .faults = faults().data(),
      .open = [](const char* fault, roundoff_reply*) -> void* { return new State{fault ? fault : ""}; },
      .close = [](void* state) { delete static_cast<State*>(state); },
      .run = run,
      .live_objects = [](void* state) -> int64_t { return static_cast<State*>(state)->buffers; },
  };
  return &description;
}

}  // namespace sample

extern "C" const roundoff_backend* roundoff_get_backend() { return sample::backend(); }
