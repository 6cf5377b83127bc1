// A verdict in words.

#include <fmt/format.h>

#include <cmath>
#include <ostream>

#include "roundoff/verdict.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

std::string percent(double share) { return fmt::format("{:.3g}%", 100 * share); }

std::string worst_line(const WorstElement& worst, DType dtype) {
  const int digits = is_floating(dtype) ? format(dtype).precision * 3 / 10 + 3 : 17;
  std::string line = fmt::format("{} is {:.{}g}, exact {:.{}g}", to_string(worst.index), worst.actual, digits,
                                 worst.exact, digits);
  const double error = std::abs(worst.actual - worst.exact);
  if (!is_floating(dtype) || !std::isfinite(error)) return line;
  return line + fmt::format(": off by {:.3g} ulps, {:.3g} times its allowance", error / worst.ulp,
                            error / worst.allowance);
}

std::string histogram_line(const Evidence& evidence) {
  std::string line;
  for (size_t bin = 0; bin < evidence.histogram.size(); ++bin) {
    if (evidence.histogram[bin] == 0) continue;
    const int least = bin == 0 ? 0 : Evidence::kUlps[bin - 1] + 1;
    const bool open = bin == Evidence::kUlps.size();
    line += fmt::format(
        "{}{}{}: {}", line.empty() ? "" : ", ", least,
        open                            ? "+"
        : least == Evidence::kUlps[bin] ? ""
                                        : fmt::format("-{}", Evidence::kUlps[bin]),
        percent(static_cast<double>(evidence.histogram[bin]) / static_cast<double>(evidence.examined)));
  }
  return line;
}

std::string balance_line(const Evidence& evidence) {
  return fmt::format(
      "{} high, {} low of {}; bias {:+.2g} ulps; mean {:.5g}, exact {:.5g}; spread {:.5g}, exact {:.5g}",
      evidence.too_high, evidence.too_low, evidence.examined, evidence.bias_ulps, evidence.actual_mean,
      evidence.exact_mean, evidence.actual_spread, evidence.exact_spread);
}

std::string remedy(const Verdict& verdict) {
  if (verdict.weak && verdict.passed) return "use inputs with a larger result, or allow weak passes";
  if (verdict.kind != Kind::imprecise) return "";
  if (verdict.passed) return "none needed: the baseline is imprecise too, and at least half as far off";
  const std::string declare =
      verdict.accepted_by ? fmt::format("declare precision \"{}\", or ", to_string(*verdict.accepted_by))
                          : "";
  return "if that is intended, " + declare + "give a baseline that drifts as far";
}

}  // namespace

std::string_view name(Kind kind) {
  return kind == Kind::rounding ? "rounding" : kind == Kind::imprecise ? "imprecise" : "bug";
}

std::string Verdict::explain() const {
  std::string text = fmt::format("{}{}: {}", name(kind), weak ? " (weak)" : "", reason);
  const auto line = [&](std::string_view label, const std::string& content) {
    if (!content.empty()) text += fmt::format("\n  {:<9}{}", label, content);
  };
  line("cause", cause);
  line("where", location);
  line("output",
       fmt::format("{}{} {}, at {} precision",
                   output_count > 1 ? fmt::format("number {} of 0 to {}, ", output, output_count - 1) : "",
                   name(dtype), to_string(shape), to_string(precision)));
  if (worst && is_floating(dtype)) {
    line("error",
         fmt::format(
             "{:.3g} ulps in the mean, where {:.3g} are allowed; {:.3g} at most; {} not the nearest {}",
             mean_error_ulps, mean_allowance_ulps, max_error, percent(mismatched), name(dtype)));
  }
  if (is_floating(dtype) && evidence.too_high + evidence.too_low > 0) {
    line("ulps off", histogram_line(evidence));
    line("balance", balance_line(evidence));
  }
  if (worst) line("worst", worst_line(*worst, dtype));
  if (worst && is_floating(dtype)) {
    const std::string gain =
        std::isfinite(visible_gain) ? fmt::format(", or all of them off by {}", percent(visible_gain)) : "";
    line("can see", fmt::format("a typical element off by {:.2g}{}", visible_error, gain));
  }
  if (baseline) {
    line("baseline",
         fmt::format("is {}; kernel to exact {:.3g}, baseline to exact {:.3g}, kernel to baseline {:.3g}",
                     name(baseline->kind), baseline->kernel_to_exact, baseline->baseline_to_exact,
                     baseline->kernel_to_baseline));
    line("",
         fmt::format("the drift envelope would {} it", baseline->drift_envelope_passes ? "pass" : "fail"));
  }
  line("next", remedy(*this));
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Verdict& verdict) { return stream << verdict.explain(); }

}  // namespace roundoff
