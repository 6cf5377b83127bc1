#pragma once

#include <gtest/gtest.h>

#include "tensor/simd_targets.h"
// It must come after the list of targets.
#include <hwy/targets.h>

namespace roundoff {

/// A test that runs once for each SIMD target that is built and that this processor has.
class OnEachTarget : public testing::TestWithParam<int64_t> {
 protected:
  OnEachTarget() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~OnEachTarget() override { hwy::SetSupportedTargetsForTest(0); }
};

#define ROUNDOFF_ON_EACH_TARGET(Suite)                                                             \
  using Suite = OnEachTarget;                                                                      \
  INSTANTIATE_TEST_SUITE_P(Targets, Suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

}  // namespace roundoff
