// `probe` with a Python kernel and a Python computation.

#include "cases/probe.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "array.h"
#include "bindings.h"
#include "roundoff/io.h"

namespace nb = nanobind;

namespace roundoff::python {
namespace {

using cases::Placed;
using Bytes = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;

/// An array of `bytes` that keeps `owner` alive.
template <class Owner>
Bytes as_bytes(std::span<std::byte> bytes, const Owner& owner) {
  const nb::capsule capsule(new Owner(owner), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return {bytes.data(), {bytes.size()}, capsule};
}

/// What _probe.Slot holds.
nb::tuple slot(Bytes storage, DType dtype, const Shape& shape, const cases::Geometry& geometry) {
  const auto address = reinterpret_cast<uintptr_t>(storage.data());
  return nb::make_tuple(address, storage, name(dtype), nb::tuple(nb::cast(shape)),
                        nb::tuple(nb::cast(geometry.strides)), geometry.offset);
}

nb::list slots(const std::vector<Placed>& tensors) {
  nb::list list;
  for (const Placed& tensor : tensors)
    list.append(
        slot(as_bytes(tensor.memory->storage(), tensor.memory), tensor.dtype, tensor.shape, tensor.geometry));
  return list;
}

/// `call(operands, outputs)` gives arrays, or whether the kernel ran and what went wrong.
cases::Kernel as_kernel(const nb::object& call) {
  if (call.is_none()) return {};
  return [&call](const cases::Invocation& invocation) -> cases::Reply {
    const nb::object answer = call(slots(invocation.operands), slots(invocation.outputs));
    if (nb::isinstance<nb::tuple>(answer)) {
      const auto [ran, message] = nb::cast<std::tuple<bool, std::string>>(answer);
      return {.status = ran ? cases::Reply::Status::ran : cases::Reply::Status::refused, .message = message};
    }
    return {.outputs = views_of(nb::cast<Arrays>(answer)), .owner = std::make_shared<nb::object>(answer)};
  };
}

/// `state(operands)` gives a graph, its inputs and a precision, or else why fn does not take the operands.
cases::Statement stated(const nb::object& state, const std::vector<Tensor>& operands) {
  nb::list list;
  for (const Tensor& operand : operands) {
    const TensorView& view = operand.view();
    list.append(slot(as_bytes(operand.bytes(), operand), view.dtype, view.shape, {view.strides}));
  }
  const nb::object answer = state(list);
  if (nb::isinstance<nb::str>(answer)) throw Error(nb::cast<std::string>(answer));
  const auto [graph, inputs, precision] = nb::cast<std::tuple<Graph, Arrays, std::string>>(answer);
  return {graph, views_of(inputs), parse_precision(precision), std::make_shared<nb::object>(answer)};
}

ProbeReport probe(const nb::object& kernel, const nb::object& baseline, const nb::object& state,
                  const Arrays& examples, const std::vector<size_t>& written, bool takes_out, bool needs_out,
                  bool negative_strides, const SearchOptions& options) {
  using enum cases::Delivery;
  return cases::run_probe(
      {.kernel = as_kernel(kernel),
       .baseline = as_kernel(baseline),
       .state = [&](const Shape&, const std::vector<Tensor>& operands) { return stated(state, operands); },
       .examples = views_of(examples),
       .written = written,
       .delivery = needs_out   ? writes
                   : takes_out ? either
                               : returns,
       .negative_strides = negative_strides},
      options);
}

}  // namespace

void bind_probe(nb::module_& module) {
  nb::class_<SearchOptions>(module, "SearchOptions")
      .def(nb::init<>())
      .def_rw("shapes", &SearchOptions::shapes)
      .def_rw("seed", &SearchOptions::seed)
      .def_rw("layouts", &SearchOptions::layouts)
      .def_rw("aliasing", &SearchOptions::aliasing)
      .def_rw("extremes", &SearchOptions::extremes)
      .def_rw("non_finite", &SearchOptions::non_finite)
      .def_rw("strict_masks", &SearchOptions::strict_masks)
      .def_rw("huge", &SearchOptions::huge)
      .def_rw("time_limit", &SearchOptions::time_limit)
      .def_rw("save", &SearchOptions::save)
      .def_rw("directory", &SearchOptions::directory);

  nb::class_<ProbeReport>(module, "ProbeReport")
      .def_prop_ro("kind", [](const ProbeReport& report) { return name(report.kind); })
      .def_ro("passed", &ProbeReport::passed)
      .def_ro("weak", &ProbeReport::weak)
      .def_ro("repeatable", &ProbeReport::repeatable)
      .def_ro("trials", &ProbeReport::trials)
      .def_ro("refused", &ProbeReport::refused)
      .def_ro("unconfirmed", &ProbeReport::unconfirmed)
      .def_ro("untried", &ProbeReport::untried)
      .def_ro("cautions", &ProbeReport::cautions)
      .def_ro("trigger", &ProbeReport::trigger)
      .def_prop_ro("path",
                   [](const ProbeReport& report) {
                     return report.path.empty() ? std::nullopt : std::optional(report.path);
                   })
      .def_prop_ro("operands",
                   [](const ProbeReport& report) {
                     return slots(report.failure ? report.failure->operands : std::vector<Placed>());
                   })
      .def_prop_ro("verdict",
                   [](const ProbeReport& report) -> nb::object {
                     if (!report.verdict) return nb::none();
                     const cases::Result& result = report.failure->result;
                     const cases::Statement& statement = result.drawn->statement;
                     std::vector<Array> inputs;
                     for (const TensorView& input : statement.inputs)
                       inputs.emplace_back(Tensor::copy_of(input));
                     return nb::make_tuple(Verdict(*report.verdict),
                                           std::vector<Array>(result.actual.begin(), result.actual.end()),
                                           Graph(statement.graph), std::move(inputs));
                   })
      .def("explain", &ProbeReport::explain)
      .def("save", &ProbeReport::save);

  module.def("address", [](const Array& array) { return reinterpret_cast<uintptr_t>(array.view.data); });
  module.def("probe", probe, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg());
}

}  // namespace roundoff::python
