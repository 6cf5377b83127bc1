// Arrays and the verbs.

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "array.h"
#include "bindings.h"
#include "roundoff/check.h"
#include "roundoff/io.h"

namespace nb = nanobind;

namespace roundoff::python {
namespace {

nb::ndarray<nb::numpy, double> exact_array(const HeldValue& held, const Arrays& inputs) {
  auto tensor = [&] {
    const Unlocked unlocked;
    return std::make_unique<Tensor>(exact_values(held.value, views_of(inputs)));
  }();
  const std::vector<size_t> shape(tensor->view().shape.begin(), tensor->view().shape.end());
  void* const data = tensor->bytes().data();
  const nb::capsule owner(tensor.release(),
                          [](void* held_tensor) noexcept { delete static_cast<Tensor*>(held_tensor); });
  return {data, shape.size(), shape.data(), owner};
}

}  // namespace

void bind_verbs(nb::module_& module) {
  const auto unlocked = nb::call_guard<Unlocked>();
  nb::class_<Array>(module, "Array")
      .def(nb::init<const Foreign&, std::string_view>())
      .def("copy", [](const Array& array) { return Array(Tensor::copy_of(array.view)); }, unlocked);

  nb::class_<Expected>(module, "Expected")
      .def(
          "check",
          [](const Expected& expected, const Arrays& actual, const Arrays& baseline) {
            return expected.check(views_of(actual), views_of(baseline));
          },
          unlocked)
      .def(
          "tolerance",
          [](const Expected& expected) {
            const auto [atol, rtol] = expected.tolerance();
            return std::vector{atol, rtol};
          },
          unlocked)
      .def(
          "audit",
          [](const Expected& expected, double atol, double rtol) { return expected.audit({atol, rtol}); },
          unlocked)
      .def_prop_ro("inputs", [](const Expected& expected) {
        return std::vector<Array>(expected.inputs().begin(), expected.inputs().end());
      });

  module.def(
      "check",
      [](const Arrays& actual, const Graph& graph, const Arrays& inputs, std::string_view precision,
         const Arrays& baseline) {
        return check(views_of(actual), graph, views_of(inputs),
                     {parse_precision(precision), views_of(baseline)});
      },
      unlocked);
  module.def(
      "expect",
      [](const Graph& graph, const Arrays& inputs, std::string_view precision) {
        return expect(graph, views_of(inputs), parse_precision(precision));
      },
      unlocked);
  module.def(
      "save_case",
      [](const std::filesystem::path& path, const Arrays& actual, const Graph& graph, const Arrays& inputs,
         std::string_view precision, const Arrays& baseline) {
        save_case(path, graph, views_of(inputs), views_of(actual),
                  {parse_precision(precision), views_of(baseline)});
      },
      unlocked);
  module.def("exact_values", exact_array);
  module.def("set_thread_count", set_thread_count);
}

}  // namespace roundoff::python
