#pragma once

#include <random>
#include <vector>

#include "roundoff/check.h"
#include "roundoff/ops.h"
#include "tensor/formats.h"

namespace roundoff {

/// A graph whose inputs are drawn as they are declared.
struct Drawn {
  explicit Drawn(DType dtype) : dtype(dtype) {}

  Value given(DType type, const Shape& shape, const std::vector<double>& values) {
    tensors.push_back(Tensor::from_values(type, shape, values));
    return graph.input(type, shape);
  }
  Value normal(const Shape& shape, double mean = 0, double deviation = 1) {
    return drawn(dtype, shape, std::normal_distribution<double>(mean, deviation));
  }
  Value integers(DType type, const Shape& shape, int below) {
    return drawn(type, shape, std::uniform_int_distribution<int>(0, below - 1));
  }
  template <class Distribution>
  Value drawn(DType type, const Shape& shape, Distribution distribution) {
    std::vector<double> values(static_cast<size_t>(element_count(shape)));
    for (double& value : values) value = distribution(random);
    return given(type, shape, values);
  }
  Value call(std::string_view op, std::vector<Argument> arguments) {
    return graph.call(op, std::move(arguments))[0];
  }
  Views inputs() const { return {tensors.begin(), tensors.end()}; }

  DType dtype;
  Graph graph;
  std::vector<Tensor> tensors;
  std::mt19937_64 random{1};
};

}  // namespace roundoff
