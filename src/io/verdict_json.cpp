#include <algorithm>
#include <cmath>

#include "io/json.h"
#include "roundoff/io.h"
#include "roundoff/picture.h"

namespace roundoff {
namespace {

using io::from_double;
using io::Json;

Json json_of(const WorstElement& worst) {
  return {{"index", worst.index},
          {"actual", from_double(worst.actual)},
          {"exact", from_double(worst.exact)},
          {"allowance", from_double(worst.allowance)},
          {"ulp", from_double(worst.ulp)}};
}

Json json_of(const Evidence& evidence) {
  return {{"examined", evidence.examined},
          {"histogram", evidence.histogram},
          {"too_high", evidence.too_high},
          {"too_low", evidence.too_low},
          {"bias_ulps", from_double(evidence.bias_ulps)},
          {"exact_mean", from_double(evidence.exact_mean)},
          {"actual_mean", from_double(evidence.actual_mean)},
          {"exact_spread", from_double(evidence.exact_spread)},
          {"actual_spread", from_double(evidence.actual_spread)}};
}

Json json_of(const BaselineComparison& baseline) {
  return {{"kind", name(baseline.kind)},
          {"kernel_to_exact", from_double(baseline.kernel_to_exact)},
          {"baseline_to_exact", from_double(baseline.baseline_to_exact)},
          {"kernel_to_baseline", from_double(baseline.kernel_to_baseline)},
          {"drift_envelope_passes", baseline.drift_envelope_passes}};
}

}  // namespace

std::string to_json(const Picture& picture) {
  std::string cells;
  for (const double share : picture.cells)
    cells += std::isinf(share)
                 ? '9'
                 : static_cast<char>('0' + std::clamp(std::ceil(std::log2(8 * share)), 0.0, 8.0));
  const auto rounded = [](Picture::Histogram shares) {
    for (double& share : shares) share = std::ceil(share * 1e4) / 1e4;
    return shares;
  };
  return io::dump({{"shape", picture.shape},
                   {"columns", picture.columns},
                   {"cells", cells},
                   {"ulps", Evidence::kUlps},
                   {"observed", rounded(picture.observed)},
                   {"predicted", rounded(picture.predicted)}});
}

std::string to_json(const Verdict& verdict) {
  return io::dump({{"kind", name(verdict.kind)},
                   {"passed", verdict.passed},
                   {"weak", verdict.weak},
                   {"reason", verdict.reason},
                   {"cause", verdict.cause},
                   {"location", verdict.location},
                   {"accepted_by", verdict.accepted_by ? Json(to_string(*verdict.accepted_by)) : Json()},
                   {"precision", to_string(verdict.precision)},
                   {"output", verdict.output},
                   {"output_count", verdict.output_count},
                   {"dtype", name(verdict.dtype)},
                   {"shape", verdict.shape},
                   {"mismatched", from_double(verdict.mismatched)},
                   {"max_error", from_double(verdict.max_error)},
                   {"mean_error_ulps", from_double(verdict.mean_error_ulps)},
                   {"mean_allowance_ulps", from_double(verdict.mean_allowance_ulps)},
                   {"worst", verdict.worst ? json_of(*verdict.worst) : Json()},
                   {"evidence", json_of(verdict.evidence)},
                   {"visible_error", from_double(verdict.visible_error)},
                   {"visible_gain", from_double(verdict.visible_gain)},
                   {"baseline", verdict.baseline ? json_of(*verdict.baseline) : Json()}});
}

}  // namespace roundoff
