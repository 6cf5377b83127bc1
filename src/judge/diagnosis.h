#pragma once

#include <optional>
#include <string>

#include "judge/signatures.h"
#include "judge/slips.h"

namespace roundoff {

/// The sample's values under the slip; none if that gives no computation with the same kind of output.
std::optional<Column> values_with(const Slip& slip, const Reference& reference, const Sample& sample);

/// For an output that is known to be wrong: the slip that reproduces it. The search is too wide to accuse
/// one.
std::optional<Signature> find_slip(const Ensemble& ensemble, const Strided& actual, const Survey& survey);

/// Says where the wrong elements are, and what they hold, if that is plain and there is no cause yet or it
/// `overrules`.
void describe_wrong_elements(Verdict& verdict, const Reference& reference, const Strided& actual,
                             const Survey& survey, bool overrules);

}  // namespace roundoff
