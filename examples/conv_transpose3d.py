"""A right float16 conv_transpose3d kernel disagrees with PyTorch's CPU output, which is the less exact.

The shapes and the range of the data are those of PyTorch's OpInfo samples.
"""

import torch
import torch.nn.functional as F

import roundoff

# Input, weight, bias, keywords.
SHAPES = [
    ((1, 3, 4, 4, 4), (3, 3, 3, 3, 3), (3,), {"stride": 2, "padding": 2, "output_padding": 1}),
    (
        (2, 2, 4, 4, 4),
        (2, 2, 4, 5, 6),
        (4,),
        {"stride": (3, 2, 1), "padding": (1, 2, 3), "output_padding": (2, 3, 1), "groups": 2, "dilation": 4},
    ),
    (
        (1, 1, 4, 5, 2),
        (1, 1, 4, 3, 1),
        (1,),
        {"stride": 2, "padding": 1, "output_padding": 1, "dilation": (2, 3, 2)},
    ),
    ((1, 1, 4, 3, 4), (1, 2, 3, 4, 5), None, {"stride": 2, "padding": 1, "output_padding": 1}),
    ((1, 4, 5, 5, 5), (4, 8, 3, 3, 3), None, {}),
]


def samples(seed=0):
    generator = torch.Generator().manual_seed(seed)
    for image, weight, bias, kwargs in SHAPES:
        for shape in (image, image[1:]):
            shapes = [s for s in (shape, weight, bias) if s is not None]
            yield [(18 * torch.rand(s, generator=generator) - 9).half() for s in shapes], kwargs


def kernel(inputs, kwargs):
    """Sums in float32, as a GPU kernel does."""
    return F.conv_transpose3d(*(x.float() for x in inputs), **kwargs).half()


if __name__ == "__main__":
    print(f"{'input':20}{'kernel to CPU':>14}  {'kernel':10}{'CPU':10}")
    for inputs, kwargs in samples():
        expected = roundoff.expect(F.conv_transpose3d, *inputs, kwargs=kwargs)
        ours, cpu = kernel(inputs, kwargs), F.conv_transpose3d(*inputs, **kwargs)
        of_ours, of_cpu = expected.check(ours, baseline=cpu), expected.check(cpu)
        apart = of_ours.baseline.kernel_to_baseline
        print(f"{list(inputs[0].shape)!s:20}{apart:14.3f}  {of_ours.kind:10}{of_cpu.kind:10}{of_cpu.cause}")
    print(f"\nThe kernel, on the last sample:\n{of_ours}\n\nPyTorch's CPU output:\n{of_cpu}")
