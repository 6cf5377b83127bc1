"""False alarms on in-order float32 sums whose terms take few values, so that their roundings are alike.

usage: python equal_terms.py [TRIALS]
"""

import sys

import numpy as np

import roundoff


def trial(random: np.random.Generator, terms: int, levels: int) -> roundoff.Verdict:
    x = np.full((1, terms), random.uniform(0.5, 2), np.float32)
    step, zero = random.uniform(0.01, 0.1, (2, 96, 1))
    w = ((random.integers(0, levels, (96, terms)) - levels / 2) * step + zero * levels / 4).astype(np.float32)
    return roundoff.check(np.cumsum(x * w, -1, dtype=np.float32)[None, :, -1], "linear", x, w)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for terms in (32, 128, 512, 2048):
        for levels in (2, 16, 256):
            random = np.random.default_rng([terms, levels])
            verdicts = [trial(random, terms, levels) for _ in range(trials)]

            print(f"K={terms}, {levels} values: {sum(not v for v in verdicts)} of {trials} fail")
