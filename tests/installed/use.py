"""What must work with nothing but the package and NumPy. .ci/package runs it, and uses it as a backend."""

from importlib.util import find_spec

import numpy as np

import roundoff


class Negation(roundoff.Backend):
    operators = ("neg",)
    dtypes = ("float16", "float32")

    def compile(self, program, inputs):
        return np.negative


if __name__ == "__main__":
    assert find_spec("torch") is None
    a, b = np.random.default_rng(0).standard_normal((2, 40, 40)).astype(np.float32)
    assert roundoff.check(a @ b, "matmul", a, b)
    assert "last term" in roundoff.check(a[:, :-1] @ b[:-1], "matmul", a, b).cause
    assert roundoff.probe(np.negative, "neg", a)
    print("the Python interface works")
