#pragma once

#include "judge/reference.h"

namespace roundoff {

/// The verdict on one output, through as many of the four stages as it takes.
Verdict judge(const Reference& reference, const TensorView& actual);

/// Adds the comparison with a second implementation, which may excuse an imprecise kernel.
void compare_with_baseline(Verdict& verdict, const Reference& reference, const TensorView& actual,
                           const TensorView& baseline);

/// Whether the output holds positions picked by argmax, top-k or sort.
bool holds_picks(const Reference& reference);
struct JudgedPicks {
  Verdict verdict;
  std::optional<Followed> followed;  // if they pass, and the output holds all of them
};
/// Judges such positions: a pick is right if, within rounding, it is as good as every candidate left.
JudgedPicks judge_picks(const Reference& reference, const TensorView& actual);

}  // namespace roundoff
