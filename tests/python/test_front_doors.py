"""Arrays of NumPy, JAX and MLX, and computations stated with roundoff.ops."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
import torch

import roundoff
from roundoff import ops

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((2, 24, 96)).astype(np.float32)


def bits(x):
    return np.ascontiguousarray(x).view(f"u{x.itemsize}")


LIBRARIES = {
    "numpy": lambda x: x,
    "jax": jnp.asarray,
    "mlx": lambda x: mx.array(bits(x)).view(getattr(mx, x.dtype.name)),
    "torch": lambda x: torch.from_numpy(bits(x)).view(getattr(torch, x.dtype.name)),
}
STATEMENTS = {"name": "matmul", "ops": ops.computation(lambda a, b: a @ b), "torch": torch.matmul}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("fn", STATEMENTS.values(), ids=STATEMENTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_any_librarys_arrays_with_any_statement(library, fn, dtype):
    own, x, w = LIBRARIES[library], X.astype(dtype), W.astype(dtype)
    for terms, kind in ((96, "rounding"), (95, "bug")):
        transposed = (w[:, :terms].astype(np.float32) @ x[:, :terms].astype(np.float32).T).astype(dtype)
        assert roundoff.check(own(transposed).T, fn, own(x), own(w).T).kind == kind


@pytest.mark.parametrize(
    ("softmax", "x"), [(jax.jit(jax.nn.softmax), jnp.asarray(X)), (lambda x: mx.softmax(x, -1), mx.array(X))]
)
def test_the_kernels_of_jax_and_mlx(softmax, x):
    roundoff.assert_correct(softmax(x), "softmax", x, -1)
    assert not roundoff.check(softmax(x), "softmax", x, 0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int4", "float8_e4m3fn", "float4_e2m1fn"])
def test_narrow_and_integer_dtypes_of_jax(dtype):
    x = jnp.abs(jnp.asarray(X)).astype(dtype)
    np.testing.assert_array_equal(roundoff.exact("clone", x)[0], np.asarray(x).astype(np.float64))
    roundoff.assert_correct(x, "clone", x)


def test_a_function_of_another_library_gets_a_hint():
    with pytest.raises(TypeError) as raised:
        roundoff.expect(jnp.tanh, jnp.asarray(X))
    assert "ops.computation" in raised.value.__notes__[-1]
    with pytest.raises(roundoff.Error, match="outside jit"):
        jax.jit(lambda x: roundoff.check(x, "relu", x))(X)


@pytest.mark.parametrize("dtype", [np.complex64, object, "U4", "V2", "datetime64[s]"])
def test_an_array_of_something_else_is_named(dtype):
    with pytest.raises(roundoff.Error, match="expected an array of real numbers"):
        roundoff.expect("relu", np.zeros(3, dtype))


AS_IN_NUMPY = {
    "arithmetic": lambda x, w: -(2 - x) * w / 3 + 1 / (abs(w) + 1) ** 1.5 - 2**x,
    "products": lambda x, w: x @ w.T @ W,
    "captured first": lambda x, w: W * x,
    "remainders": lambda x, w: x // 0.5 + w % 0.75,
    "masks": lambda x, w: x * (((x > 0) & ~(w <= 0.5)) | (x == w)),
    "slices": lambda x, w: x[2:20:3, None, ::-2] + w[-1, 5:53] + w[..., 7].sum(),
    "empty": lambda x, w: x[5:2],
    "indices": lambda x, w: x[np.array([3, 0, 3])],
    "views": lambda x, w: x.reshape(4, -1, 8).mT.reshape((96, 24)).mean(0),
    "rows": lambda x, w: sum(x[: len(w) // 8]),
}


@pytest.mark.parametrize("fn", AS_IN_NUMPY.values(), ids=AS_IN_NUMPY)
def test_symbolic_tensors_behave_as_arrays_do(fn):
    x, w = X.astype(np.float64), W.astype(np.float64)
    if fn is AS_IN_NUMPY["products"]:
        x, w = X, W
    np.testing.assert_allclose(roundoff.exact(ops.computation(fn), x, w)[0], fn(x, w), rtol=1e-4, atol=1e-3)


def test_operators_take_the_parameters_of_aten_and_any_librarys_dtypes():
    @ops.computation
    def routed(scores, *, k):
        values, picks = ops.topk(scores, k)
        ramp = ops.arange(k, dtype=jnp.float32)
        return {"weights": ops.softmax(values - ramp, dim=-1).to(mx.float16), "picks": picks}

    values, picks = torch.from_numpy(X).topk(3)
    actual = {"picks": picks, "weights": (values - torch.arange(3)).softmax(-1).half()}
    roundoff.assert_correct(actual, routed, X, kwargs={"k": 3})
    assert not roundoff.check(actual | {"picks": picks.flip(1)}, routed, X, kwargs={"k": 3})
    roundoff.assert_correct(np.tanh(X), ops.tanh, X)
    assert set(roundoff.operator_names()) <= set(dir(ops))


def test_misuse_of_ops_says_what_to_do():
    with pytest.raises(roundoff.Error, match=r"@ops\.computation"):
        ops.relu(X)
    with pytest.raises(roundoff.Error, match=r"@ops\.computation"):
        roundoff.expect(lambda x: ops.relu(x), X)
    with pytest.raises(AttributeError, match="no operator 'rellu'"):
        roundoff.expect(ops.computation(lambda x: x.rellu()), X)
    with pytest.raises(
        roundoff.Error, match="softmax: there is no parameter 'axis': the parameters are self, dim"
    ):
        roundoff.expect(ops.computation(lambda x: x.softmax(axis=1)), X)


WITH_NUMPY_ALONE = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "jax", "mlx", "ml_dtypes"]))  # as if not installed
import numpy as np
import roundoff
from roundoff import ops

x, w = np.random.default_rng(0).standard_normal((2, 16, 64)).astype(np.float32)
block = ops.computation(lambda x, w: ops.relu(x @ w.T) * 0.5)
for output in (np.maximum(x @ w.T, 0) / 2, (x @ w.T) / 2):
    print(roundoff.check(output, block, x, w).kind)
for fn in (lambda x: x, "model.onnx"):
    try:
        roundoff.expect(fn, x)
    except roundoff.Error as error:
        print(error)
"""


def test_numpy_is_the_only_dependency():
    result = subprocess.run(
        [sys.executable, "-c", WITH_NUMPY_ALONE], capture_output=True, text=True, timeout=60
    )
    right, wrong, no_torch, no_onnx = result.stdout.splitlines()
    assert (right, wrong) == ("rounding", "bug")
    assert "ops.computation" in no_torch
    assert "roundoff[onnx]" in no_onnx
