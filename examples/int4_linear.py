"""Two right bfloat16 int4 kernels that disagree with each other, and two wrong ones."""

import torch
import torch.nn.functional as F

import roundoff

# M, K, N, group size.
SHAPES = [(8, 128, 64, 32), (64, 4096, 128, 64), (512, 14336, 96, 128)]


def int4_linear(x, codes, scales, zeros):
    """The computation. It is also the kernel that dequantises to bfloat16 first."""
    groups = (codes.to(x.dtype) - 8).unflatten(1, (scales.shape[1], -1))
    return F.linear(x, (groups * scales[..., None] + zeros[..., None]).flatten(1))


def packed(x, codes, scales, zeros):
    """PyTorch's kernel, which dequantises in float32."""
    weight = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes.int(), 1)
    table = torch.stack([scales.T, zeros.T], -1).contiguous()
    return torch.ops.aten._weight_int4pack_mm_for_cpu(x, weight, codes.shape[1] // scales.shape[1], table)


def swapped_nibbles(x, codes, scales, zeros):
    return packed(x, codes.unflatten(1, (-1, 2)).flip(-1).flatten(1), scales, zeros)


def wrong_group(x, codes, scales, zeros):
    """Takes each group's scale and zero from the group before."""
    return packed(x, codes, scales.roll(1, 1), zeros.roll(1, 1))


KERNELS = {
    "dequantises in float32": packed,
    "dequantises to bfloat16": int4_linear,
    "swapped nibbles": swapped_nibbles,
    "wrong group index": wrong_group,
}


def verdicts(m, k, n, group):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(m, k, generator=generator).bfloat16()
    codes = torch.randint(0, 16, (n, k), dtype=torch.uint8, generator=generator)
    scales, zeros = torch.rand(2, n, k // group, generator=generator).bfloat16()
    expected = roundoff.expect(int4_linear, x, codes, scales, zeros)
    return {name: expected.check(kernel(x, codes, scales, zeros)) for name, kernel in KERNELS.items()}


if __name__ == "__main__":
    for shape in SHAPES:
        print("M={}, K={}, N={}, groups of {}".format(*shape))
        for name, verdict in verdicts(*shape).items():
            print(f"  {name:26}{verdict.kind:10}largest error {verdict.max_error:.3g}")
