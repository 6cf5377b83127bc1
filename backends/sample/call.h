#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "array.h"

namespace sample {

/// What lasts from one case to the next. Threads share it, so only faults change it.
struct State {
  std::string fault;
  std::map<const void*, Array> packed_weights = {};
  float alpha = 1;
  int64_t calls = 0;
  std::atomic<int64_t> buffers = 0;
};

/// Which kernels the calling thread ran last.
extern thread_local const char* implementation;

/// One operator's arguments, as a kernel reads them.
class Call {
 public:
  Call(const roundoff_case& test, const roundoff_call& call,
       const std::vector<std::unique_ptr<Array>>& values, State& state)
      : op(call.op), fault(state.fault), state(state), test_(test), call_(call), values_(values) {}

  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool is_tensor(std::string_view name) const { return has(name) && find(name)->kind == ROUNDOFF_VALUES; }
  const Array& tensor(std::string_view name = "self", int64_t index = 0) const {
    return *values_[position(name, index)];
  }
  int64_t count(std::string_view name) const { return find(name)->count; }
  /// Null unless it is an input of the case.
  const void* address(std::string_view name) const { return test_.values[position(name, 0)].data; }
  /// A tensor or a number, broadcast.
  Array spread(std::string_view name, const Shape& shape) const;
  double number(std::string_view name, double fallback) const {
    return has(name) ? find(name)->numbers[0] : fallback;
  }
  float real(std::string_view name, double fallback) const {
    return static_cast<float>(number(name, fallback));
  }
  int64_t integer(std::string_view name, int64_t fallback = 0) const {
    return has(name) ? find(name)->integers[0] : fallback;
  }
  Shape integers(std::string_view name) const;
  std::string_view text(std::string_view name) const {
    return has(name) && find(name)->text ? find(name)->text : "";
  }

  int64_t result_count() const { return call_.result_count; }
  Shape shape(int64_t result = 0) const { return shape_of(test_.values[call_.results[result]]); }
  std::string_view dtype() const { return test_.values[call_.results[0]].dtype; }
  std::string_view dtype(std::string_view name) const { return test_.values[position(name, 0)].dtype; }

  std::string_view op;
  Fault fault;
  State& state;

 private:
  const roundoff_argument* find(std::string_view name) const;
  size_t position(std::string_view name, int64_t index) const;

  const roundoff_case& test_;
  const roundoff_call& call_;
  const std::vector<std::unique_ptr<Array>>& values_;
};

/// In row-major order. The caller gives each its shape, and rounds it.
struct Results : std::vector<Array> {
  Results() = default;
  Results(Array only) { push_back(std::move(only)); }  // NOLINT(google-explicit-constructor)
};

struct Kernel {
  std::string_view operators;  // separated by spaces
  Results (*run)(const Call& call);
};

using Kernels = std::vector<Kernel>;

Kernels pointwise_kernels();
Kernels reduction_kernels();
Kernels norm_kernels();
Kernels product_kernels();
Kernels convolution_kernels();
Kernels pooling_kernels();
Kernels attention_kernels();
Kernels move_kernels();

/// In 8 lanes, as a vector unit adds.
float dot(const float* a, const float* b, int64_t count);
float sum(const float* x, int64_t count, const Call& call);

struct Moments {
  float mean;
  float squares;  // of the distances from the mean
};
Moments moments(const float* x, int64_t count, const Call& call);

}  // namespace sample
