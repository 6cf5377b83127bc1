"""The findings of docs/findings.md, each shown with its framework alone.

usage: python findings.py [TEXT]

Each runs in a process of its own, since some crash, and prints what it got beside what is right.
"""

import multiprocessing
import sys

import compiled_findings
import torch
import torch.nn.functional as F
from torch import nan

aten = torch.ops.aten
FINDINGS = []


def finding(function):
    FINDINGS.append(function)


def into_transposed(operator, *arguments):
    right = operator(*arguments)
    buffer = torch.full(right.mT.shape, nan)
    operator.out(*arguments, out=buffer.mT)
    return f"{int((buffer.mT != right).sum())} wrong elements", "none"


@finding
def torch_half_sums():
    ones = torch.ones(1, 1, 17, 17, 17).half()
    return F.conv_transpose3d(ones, ones).max().item(), 17**3


@finding
def torch_gelu_out():
    return into_transposed(aten.gelu, torch.randn(5, 19))


@finding
def torch_pad_out():
    return into_transposed(aten.reflection_pad2d, torch.randn(2, 3, 5, 7), [1, 1, 1, 1])


@finding
def torch_pool_out():
    return into_transposed(aten.avg_pool3d, torch.randn(2, 3, 2, 5, 7), [2, 2, 2])


@finding
def torch_embedding_bag_strided_indices():
    weight, indices = torch.arange(4.0)[:, None], torch.tensor([1, 3, 2, 3])[::2]
    return aten._embedding_bag(weight, indices, torch.tensor([0]))[0].item(), 3


@finding
def torch_int8pack_broadcast_scales():
    scales = torch.tensor([2.0, 9.0, 9.0])[:1].expand(3)
    return torch._weight_int8pack_mm(torch.ones(1, 4), torch.ones(3, 4, dtype=torch.int8), scales).tolist(), [
        [8] * 3
    ]


@finding
def torch_int8pack_bfloat16_tail():
    x, weight = torch.ones(64).bfloat16()[:1].view(1, 1), torch.ones(64, dtype=torch.int8)[:1].view(1, 1)
    return torch._weight_int8pack_mm(x, weight, torch.ones(1).bfloat16()).item(), 1


@finding
def torch_attention_drops_nan():
    query, rest = torch.full((1, 1, 2, 8), nan), torch.ones(1, 1, 2, 8)
    return F.scaled_dot_product_attention(query, rest, rest)[0, 0, 0, 0].item(), nan


@finding
def torch_fake_quantize_nan():
    return torch.fake_quantize_per_tensor_affine(torch.tensor([nan]), 1.0, 0, -32, 31).item(), nan


@finding
def torch_fake_quantize_infinity():
    x, zero = torch.tensor([[torch.inf]]), torch.zeros(1, dtype=torch.int32)
    return torch.fake_quantize_per_channel_affine(x, torch.ones(1), zero, 0, -32, 31).item(), 31


@finding
def torch_convolution_without_channels():
    return list(F.conv1d(torch.ones(2, 0, 5), torch.ones(6, 0, 3)).shape), [2, 6, 3]


@finding
def torch_prod_overflows():
    return torch.tensor([300.0, 300.0, 0.0]).half().prod().item(), 0


@finding
def mlx_half_scans():
    import mlx.core as mx

    return mx.cumsum(mx.ones(4096, mx.float16))[-1].item(), 4096


@finding
def mlx_selu_constants():
    import mlx.core as mx
    import mlx.nn as nn

    return nn.selu(mx.array(1.0)).item(), F.selu(torch.tensor(1.0)).item()


@finding
def mlx_attention_masked_row():
    import mlx.core as mx

    x = mx.ones((1, 1, 1, 4))
    return mx.fast.scaled_dot_product_attention(x, x, x, scale=1, mask=mx.array([False]))[
        0, 0, 0, 0
    ].item(), 0


@finding
def mlx_attention_without_heads():
    import mlx.core as mx

    x = mx.ones((1, 0, 1, 4))
    return mx.fast.scaled_dot_product_attention(x, x, x, scale=1).shape, x.shape


@finding
def mlx_log_softmax_of_one():
    import mlx.core as mx
    import mlx.nn as nn

    return nn.log_softmax(mx.ones((1, 1))).item(), 0


def show(function):
    print("{}: got {}; right is {}".format(function.__name__, *function()), flush=True)


if __name__ == "__main__":
    for function in FINDINGS + compiled_findings.all_findings():
        if "".join(sys.argv[1:]) in function.__name__:
            process = multiprocessing.get_context("fork").Process(target=show, args=[function])
            process.start()
            process.join()
            if process.exitcode:
                print(f"{function.__name__}: ended with status {process.exitcode}", flush=True)
