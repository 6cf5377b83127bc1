#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "array.h"
#include "bindings.h"
#include "report/documents.h"
#include "report/speed.h"

namespace nb = nanobind;

namespace roundoff::python {

void bind_reports(nb::module_& module) {
  using report::Speedup;
  nb::class_<Speedup>(module, "Speedup")
      .def_ro("median", &Speedup::median)
      .def_ro("low", &Speedup::low)
      .def_ro("high", &Speedup::high)
      .def("__repr__", &Speedup::to_string);

  module.def("speedup", [](const std::function<double()>& old_time, const std::function<double()>& new_time) {
    report::Race race;
    race.add(old_time, new_time);
    return race.speedup();
  });
  module.def(
      "verdict_html",
      [](const Verdict& verdict, const Array& actual, const Graph& graph, const Arrays& inputs) {
        return report::html_fragment(verdict, picture_of(verdict, actual.view, graph, views_of(inputs)));
      },
      nb::call_guard<Unlocked>());
}

}  // namespace roundoff::python
