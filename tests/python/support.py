"""Inputs and emulated kernels that several test files use."""

import numpy as np
import torch

import roundoff


def randn(*shape, dtype=torch.float16, seed=0):
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.randn(shape, generator=generator).to(dtype)


def widened(fn, *inputs, **kwargs):
    """A right kernel: `fn` in float32, rounded once to the first input's dtype."""
    return fn(*(x.float() if x.is_floating_point() else x for x in inputs), **kwargs).to(inputs[0].dtype)


def half_sums(x, w, tile=8):
    """x @ w.T with a running sum in the inputs' dtype."""
    total = torch.zeros(len(x), len(w), dtype=x.dtype)
    for part, weights in zip(x.float().split(tile, 1), w.float().split(tile, 1), strict=True):
        total = (total + part @ weights.T).to(x.dtype)
    return total


def spoiled(output):
    """A copy whose largest element is a quarter too small."""
    wrong = output.detach().clone(memory_format=torch.contiguous_format)
    wrong.view(-1)[wrong.float().abs().argmax()] *= 0.75
    return wrong


def assert_tells_apart(actual, fn, *inputs, **options):
    """`actual` passes, and would not with one element wrong."""
    roundoff.assert_correct(actual, fn, *inputs, **options)
    assert roundoff.check(spoiled(actual), fn, *inputs, **options).kind == "bug"


def assert_traced_exactly(fn, *inputs):
    """The exact values are those that PyTorch computes in float64."""
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    ours = roundoff.exact(fn, *wide)
    theirs = fn(*wide)
    for our, their in zip(ours, theirs if isinstance(theirs, tuple) else [theirs], strict=True):
        np.testing.assert_allclose(our, their.detach().numpy(), rtol=1e-10, atol=1e-12)
