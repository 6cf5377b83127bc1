#include "roundoff/verdict.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "roundoff/io.h"
#include "roundoff/tolerance.h"

namespace nb = nanobind;

namespace roundoff::python {

void bind_verdict(nb::module_& module) {
  nb::class_<WorstElement>(module, "WorstElement")
      .def_prop_ro("index", [](const WorstElement& worst) { return nb::tuple(nb::cast(worst.index)); })
      .def_ro("actual", &WorstElement::actual)
      .def_ro("exact", &WorstElement::exact)
      .def_ro("allowance", &WorstElement::allowance)
      .def_ro("ulp", &WorstElement::ulp);

  nb::class_<BaselineComparison>(module, "BaselineComparison")
      .def_prop_ro("kind", [](const BaselineComparison& baseline) { return name(baseline.kind); })
      .def_ro("kernel_to_exact", &BaselineComparison::kernel_to_exact)
      .def_ro("baseline_to_exact", &BaselineComparison::baseline_to_exact)
      .def_ro("kernel_to_baseline", &BaselineComparison::kernel_to_baseline)
      .def_ro("drift_envelope_passes", &BaselineComparison::drift_envelope_passes);

  nb::class_<Evidence>(module, "Evidence")
      .def_ro("examined", &Evidence::examined)
      .def_ro("histogram", &Evidence::histogram)
      .def_ro("too_high", &Evidence::too_high)
      .def_ro("too_low", &Evidence::too_low)
      .def_ro("bias_ulps", &Evidence::bias_ulps)
      .def_ro("exact_mean", &Evidence::exact_mean)
      .def_ro("actual_mean", &Evidence::actual_mean)
      .def_ro("exact_spread", &Evidence::exact_spread)
      .def_ro("actual_spread", &Evidence::actual_spread);

  nb::class_<Audit>(module, "Audit")
      .def_prop_ro("right_kernels_can_fail", &Audit::right_kernels_can_fail)
      .def_ro("exposed", &Audit::exposed)
      .def_ro("right_kernels_tried", &Audit::right_kernels_tried)
      .def_ro("right_kernels_failing", &Audit::right_kernels_failing)
      .def_ro("faults_passing", &Audit::faults_passing)
      .def("__repr__", &Audit::explain);

  nb::class_<Verdict>(module, "Verdict")
      .def_prop_ro("kind", [](const Verdict& verdict) { return name(verdict.kind); })
      .def_prop_ro("precision", [](const Verdict& verdict) { return to_string(verdict.precision); })
      .def_prop_ro("accepted_by",
                   [](const Verdict& verdict) {
                     return verdict.accepted_by ? std::optional(to_string(*verdict.accepted_by))
                                                : std::nullopt;
                   })
      .def_ro("passed", &Verdict::passed)
      .def_ro("weak", &Verdict::weak)
      .def_ro("reason", &Verdict::reason)
      .def_ro("cause", &Verdict::cause)
      .def_ro("location", &Verdict::location)
      .def_ro("evidence", &Verdict::evidence)
      .def_ro("output", &Verdict::output)
      .def_ro("mismatched", &Verdict::mismatched)
      .def_ro("max_error", &Verdict::max_error)
      .def_ro("mean_error_ulps", &Verdict::mean_error_ulps)
      .def_ro("mean_allowance_ulps", &Verdict::mean_allowance_ulps)
      .def_ro("worst", &Verdict::worst)
      .def_ro("visible_error", &Verdict::visible_error)
      .def_ro("visible_gain", &Verdict::visible_gain)
      .def_ro("baseline", &Verdict::baseline)
      .def("explain", &Verdict::explain)
      .def("to_json", [](const Verdict& verdict) { return to_json(verdict); });
}

}  // namespace roundoff::python
