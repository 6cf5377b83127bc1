"""Three float16 kernels for one linear layer, in NumPy: a right, an imprecise and a faulty one."""

import numpy as np

import roundoff

TILE = 16


def kernel(x, w, *, sums=np.float32, terms=None):
    """x @ w.T, a tile of terms at a time, with the running sum in `sums`."""
    x, w = x[:, :terms].astype(np.float32), w[:, :terms].astype(np.float32)
    total = np.zeros((len(x), len(w)), sums)
    for k in range(0, x.shape[1], TILE):
        total = (total + x[:, k : k + TILE] @ w[:, k : k + TILE].T).astype(sums)
    return total.astype(np.float16)


def verdicts():
    random = np.random.default_rng(0)
    x = random.standard_normal((32, 4097)).astype(np.float16)
    w = (random.standard_normal((96, 4097)) / 64).astype(np.float16)
    expected = roundoff.expect("linear", x, w)
    return {
        "sums in float32": expected.check(kernel(x, w)),
        "sums in float16": expected.check(kernel(x, w, sums=np.float16)),
        "skips the last, partial tile": expected.check(kernel(x, w, terms=4096)),
    }


if __name__ == "__main__":
    for title, verdict in verdicts().items():
        print(f"A kernel that {title}:\n{verdict}\n")
