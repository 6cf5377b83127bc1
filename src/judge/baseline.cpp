// The comparison with a second implementation.

#include <algorithm>
#include <cmath>
#include <limits>

#include "judge/judge.h"
#include "judge/sample.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr double kDriftFactor = 2;

/// The defaults of torch.testing.assert_close.
Tolerance fixed_tolerance(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return {1e-5, 1e-3};
    case DType::bfloat16:
      return {1e-5, 1.6e-2};
    case DType::float32:
      return {1e-5, 1.3e-6};
    case DType::float64:
      return {1e-7, 1e-7};
    default:
      return {0, 0};
  }
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : std::numeric_limits<double>::infinity();
}

}  // namespace

void compare_with_baseline(Verdict& verdict, const Reference& reference, const TensorView& actual,
                           const TensorView& baseline) {
  const Tolerance tolerance = fixed_tolerance(actual.dtype);
  const Executor<double> executor(reference.plan(), {Pass::values, reference.conditions()});
  BaselineComparison found{
      .kind = (holds_picks(reference) ? judge_picks(reference, baseline).verdict : judge(reference, baseline))
                  .kind};
  bool kernel_is_close = true;
  bool baseline_is_close = true;
  for (const Sample& part : Sample::in_parts(reference.plan())) {
    const Column exact = part.evaluate(executor).values;
    const Column kernel = part.load(Strided(actual));
    const Column other = part.load(Strided(baseline));
    for (size_t i = 0; i < static_cast<size_t>(part.count()); ++i) {
      // An exact value beyond the dtype's range is rightly stored as infinity.
      const double wanted =
          std::abs(exact[i]) > format(actual.dtype).highest ? round_to(actual.dtype, exact[i]) : exact[i];
      found.kernel_to_exact = std::max(found.kernel_to_exact, distance(kernel[i], wanted));
      found.baseline_to_exact = std::max(found.baseline_to_exact, distance(other[i], wanted));
      found.kernel_to_baseline = std::max(found.kernel_to_baseline, distance(kernel[i], other[i]));
      kernel_is_close &= tolerance.accepts(kernel[i], other[i]);
      baseline_is_close &= tolerance.accepts(other[i], wanted);
    }
  }
  const double envelope = kDriftFactor * found.baseline_to_exact;
  found.drift_envelope_passes = kernel_is_close || (is_16_bit_float(actual.dtype) && !baseline_is_close &&
                                                    found.kernel_to_exact <= envelope + tolerance.atol);
  verdict.baseline = found;
  if (verdict.kind == Kind::imprecise && found.kind == Kind::imprecise && found.kernel_to_exact <= envelope)
    verdict.passed = true;
}

}  // namespace roundoff
