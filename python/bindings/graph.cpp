#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "roundoff/error.h"

namespace nb = nanobind;

namespace roundoff::python {
namespace {

Argument to_argument(nb::handle given) {
  if (given.is_none()) return {};
  if (nb::isinstance<HeldValue>(given)) return nb::cast<const HeldValue&>(given).value;
  if (nb::isinstance<nb::bool_>(given)) return nb::cast<bool>(given);
  if (nb::isinstance<nb::str>(given)) return nb::cast<std::string>(given);
  if (int64_t whole = 0; !PyFloat_Check(given.ptr()) && nb::try_cast(given, whole, false)) return whole;
  if (double number = 0; nb::try_cast(given, number)) return number;
  if (std::vector<int64_t> wholes; nb::try_cast(given, wholes, false)) return wholes;
  if (std::vector<double> numbers; nb::try_cast(given, numbers)) return numbers;
  if (std::vector<HeldValue> held; nb::try_cast(given, held)) {
    std::vector<Value> values;
    for (const HeldValue& one : held) values.push_back(one.value);
    return values;
  }
  throw Unsupported(std::string("an operator cannot take the argument ") + nb::repr(given).c_str());
}

std::vector<HeldValue> call(Graph& graph, std::string_view op, const nb::list& args, const nb::dict& kwargs) {
  std::vector<Argument> positional;
  for (const nb::handle argument : args) positional.push_back(to_argument(argument));
  Keywords keywords;
  for (const auto [name, argument] : kwargs)
    keywords.emplace_back(nb::cast<std::string>(name), to_argument(argument));
  std::vector<HeldValue> results;
  for (const Value value : graph.call(op, std::move(positional), std::move(keywords)))
    results.emplace_back(value);
  return results;
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<HeldValue>(module, "Value")
      .def_prop_ro("dtype", [](const HeldValue& held) { return name(held.value.dtype()); })
      .def_prop_ro("shape", [](const HeldValue& held) { return held.value.shape(); });

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("input", [](Graph& graph, std::string_view dtype,
                       const Shape& shape) { return HeldValue(graph.input(parse_dtype(dtype), shape)); })
      .def("call", call)
      .def("output", [](Graph& graph, const HeldValue& held) { graph.output(held.value); });

  module.def("has_operator", has_operator);
  module.def("operator_names", operator_names);
}

}  // namespace roundoff::python
