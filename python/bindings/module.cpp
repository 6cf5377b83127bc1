#include "bindings.h"
#include "roundoff/error.h"

namespace nb = nanobind;

NB_MODULE(_core, module) {
  const nb::exception<roundoff::Error> error(module, "Error", PyExc_ValueError);
  const nb::exception<roundoff::Unsupported> unsupported(module, "Unsupported", error);
  roundoff::python::bind_graph(module);
  roundoff::python::bind_verdict(module);
  roundoff::python::bind_verbs(module);
  roundoff::python::bind_probe(module);
  roundoff::python::bind_reports(module);
}
