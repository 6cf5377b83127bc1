#pragma once

#include <array>

namespace roundoff {

/// erfc(x) = exp(-x^2) * P(u), with u = kErfGain / (x + kErfPole) - kErfShift, which runs from 1 to -1 as x
/// runs from 0 to kErfLimit. Beyond that, erf is 1 in float64.
constexpr double kErfLimit = 6;
constexpr double kErfPole = 3;
constexpr double kErfGain = 2 * kErfPole * (kErfPole + kErfLimit) / kErfLimit;
constexpr double kErfShift = kErfGain / kErfPole - 1;

template <class T>
using ErfSeries = std::array<T, sizeof(T) == 4 ? 8 : 18>;

/// P's coefficients, lowest first: it interpolates the C library's erfc at Chebyshev's points.
template <class T>
const ErfSeries<T>& erf_series();

}  // namespace roundoff
