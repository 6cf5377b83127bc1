#pragma once

#include <nanobind/nanobind.h>

#include "report/watch.h"
#include "roundoff/graph.h"

namespace roundoff::python {

/// A value that keeps its graph alive.
struct HeldValue {
  explicit HeldValue(Value value) : graph(value.graph()), value(value) {}

  Graph graph;
  Value value;
};

/// For a long call: it releases the GIL, and still stops on Ctrl-C.
struct Unlocked {
  nanobind::gil_scoped_release release;
  report::Watch watch{[] {
    const nanobind::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  }};
};

void bind_graph(nanobind::module_& module);
void bind_verdict(nanobind::module_& module);
void bind_verbs(nanobind::module_& module);
void bind_probe(nanobind::module_& module);
void bind_reports(nanobind::module_& module);

}  // namespace roundoff::python
