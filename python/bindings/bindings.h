#pragma once

#include <nanobind/nanobind.h>

#include "roundoff/graph.h"

namespace roundoff::python {

/// A value that keeps its graph alive.
struct HeldValue {
  explicit HeldValue(Value value) : graph(value.graph()), value(value) {}

  Graph graph;
  Value value;
};

void bind_graph(nanobind::module_& module);
void bind_verdict(nanobind::module_& module);
void bind_verbs(nanobind::module_& module);
void bind_probe(nanobind::module_& module);
void bind_reports(nanobind::module_& module);

}  // namespace roundoff::python
