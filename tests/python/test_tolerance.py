"""Tolerances for code that must keep one."""

import pytest
import torch
import torch.nn.functional as F
from support import randn

import roundoff


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_the_tolerance_holds_right_kernels_and_is_tight(dtype):
    x, w = randn(64, 300, dtype=dtype), randn(50, 300, dtype=dtype, seed=1)
    expected = roundoff.expect(F.linear, x, w)
    atol, rtol = expected.tolerance()
    in_order = (x.float()[:, None] * w.float()).numpy().cumsum(-1)[..., -1]
    for right in (F.linear(x, w), torch.from_numpy(in_order).to(dtype)):
        torch.testing.assert_close(right.double(), F.linear(x.double(), w.double()), atol=atol, rtol=rtol)
    assert not expected.audit(atol, rtol).right_kernels_can_fail
    assert expected.audit(0.8 * atol, 0.8 * rtol).right_kernels_can_fail
    assert expected.audit(0, 0).right_kernels_failing == 16


def test_an_audit_lists_the_faults_that_a_tolerance_lets_through():
    expected = roundoff.expect(F.layer_norm, randn(16, 512), (512,))
    assert "the output is all zeros" in expected.audit(1, 1).faults_passing
    assert "divides by N-1" in str(expected.audit(1e-2, 1e-2))
    assert "the output is all zeros" not in expected.audit(1e-2, 1e-2).faults_passing
    with pytest.raises(roundoff.Error, match="0 or more"):
        expected.audit(-1, 0)
