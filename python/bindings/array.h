#pragma once

#include <nanobind/ndarray.h>

#include <variant>

#include "roundoff/check.h"

namespace roundoff::python {

using Foreign = nanobind::ndarray<nanobind::ro, nanobind::device::cpu>;

/// A view that keeps its memory alive.
struct Array {
  /// The dtype is stated, because DLPack and the buffer protocol cannot carry all of ours.
  Array(const Foreign& array, std::string_view dtype)
      : owner(array),
        view(array.data(), parse_dtype(dtype), Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
             Shape(array.stride_ptr(), array.stride_ptr() + array.ndim())) {
    if (array.itemsize() != size_of(view.dtype))
      throw Error("the array's elements are not the size of " + std::string(dtype));
  }
  explicit Array(const Tensor& tensor) : owner(tensor), view(tensor.view()) {}

  std::variant<Foreign, Tensor> owner;
  TensorView view;
};

using Arrays = std::vector<const Array*>;

inline Views views_of(const Arrays& arrays) {
  Views views;
  for (const Array* array : arrays) views.push_back(array->view);
  return views;
}

}  // namespace roundoff::python
