"""Kernels that are right on ordinary inputs, with one fault for each trigger found in public bug reports.

Each function returns a kernel. With no fault it is the right twin of the others.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from families.op import DTYPES, cast
from probe_case import Subject
from torch import Tensor

Kernel = Callable[..., Tensor]


def read(x: Tensor, fault: str) -> Tensor:
    """What a kernel loads from a tensor's storage."""
    dense = torch.empty(x.shape, device="meta").stride()
    strides, offset = x.stride(), int(x.storage_offset())
    if fault == "strides-ignored":
        strides = dense
    elif fault == "offset-ignored":
        offset = 0
    elif fault == "offset-aligned-down":
        offset -= offset % 4
    elif fault == "inner-stride-ignored" and 1 not in strides:
        strides = (*strides[:-1], 1)
    elif (
        (fault == "row-stride-ignored" and strides[-1] == 1 and 0 not in strides)
        or (fault == "broadcast-ignored" and 0 in strides)
        or (
            fault == "dense-taken-for-contiguous"
            and x.permute(*sorted(range(x.dim()), key=x.stride)[::-1]).is_contiguous()
        )
    ):
        strides = dense
    elif fault == "unit-axis-stride-trusted" and x.dim() == 2 and x.shape[0] == 1 and strides[0] == 1:
        return x.float().flip(1)  # taken for column-major
    elif fault == "16-bit-offsets":
        index = sum(
            torch.arange(n).view(-1, *[1] * (x.dim() - 1 - i)) * strides[i] for i, n in enumerate(x.shape)
        )
        return x.as_strided((int(index.max()) + 1,), (1,), offset)[index % 2**16].float()
    return x.as_strided(x.shape, strides, offset).float()


LAYOUT_FAULTS = (
    "strides-ignored offset-ignored offset-aligned-down inner-stride-ignored row-stride-ignored "
    "broadcast-ignored dense-taken-for-contiguous 16-bit-offsets"
)


def running_half_sum(terms: Tensor, dtype: torch.dtype, chunk: int) -> Tensor:
    total = torch.zeros(())
    for part in terms.split(chunk, -1):
        total = (total + part.sum(-1)).to(dtype).float()
    return total


def matmul(fault: str) -> Kernel:
    cache: dict[Any, Tensor] = {}
    calls = itertools.count(1)

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        x, w = (
            read(a, fault.removeprefix("a-")),
            read(b, fault.removeprefix("b-") if fault[:2] == "b-" else ""),
        )
        (m, k), n = x.shape, w.shape[1]
        if fault.startswith("k-tail-") and k > (tile := int(fault[7:])) and k % tile == 1:
            x, w = x[:, :-1], w[:-1]
        if fault == "gemv-tail" and m == 1 and k > 128:
            x, w = x[:, : k // 32 * 32], w[: k // 32 * 32]
        if fault == "k-in-int16":
            x, w = x[:, : 2**15], w[: 2**15]
        if fault == "alias-means-gram" and a.data_ptr() == b.data_ptr() and m == n:
            w = x.T
        keys = {
            "cache-by-shape": b.shape,
            "cache-by-address": (b.data_ptr(), b.shape, b.stride()),
            "cache-by-corner-and-sum": (b.shape, *w.flatten()[:1].tolist(), float(w.double().sum())),
        }
        if fault in keys:
            w = cache.setdefault(keys[fault], (w.clone(), b))[0]
        out = x @ w
        if fault == "half-split-k" and k > 512:
            out = running_half_sum(x[:, None, :] * w.T, a.dtype, 16)
        if fault == "n-tail-64" and n > 64 and n % 64:
            out[:, -1] = 0
        if fault == "m-tail-in-second-n-tile" and m > 64 and n > 64 and m % 64:
            out[-1, 64:] = 0
        if fault == "n-of-1" and n == 1 and m > 1:
            out[1:] = out[:1]
        if fault == "whole-tiles-path" and m % 32 == n % 32 == k % 32 == 0:
            out = out - x[:, -1:] * w[-1:]
        if fault == "rows-past-65535":
            out[65535:] = 0
        if fault == "race" and next(calls) % 23 == 0:
            out = out - x[:, :1] * w[:1]
        if fault == "accumulates-into-output":
            out = out + 0 * torch.empty(m, n)
        if fault == "empty-sum-unwritten" and k == 0:
            out = torch.ones(m, n)
        if fault == "one-output-buffer":
            return cache.setdefault((m, n), torch.empty(m, n, dtype=a.dtype)).copy_(out)
        return out.to(a.dtype)

    return kernel


def add(fault: str) -> Kernel:
    def kernel(a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
        out = torch.empty(a.shape, dtype=a.dtype) if out is None else out
        total = read(a, "") + 2 * read(b, fault)
        if fault == "out-strides-ignored":
            out.as_strided(out.shape, total.contiguous().stride()).copy_(total)
        elif fault == "out-cleared-first":
            out.zero_().add_(a.float() + 2 * b.float())
        elif fault == "zeros-skipped":
            out[total != 0] = total[total != 0].to(a.dtype)
        elif fault == "changes-b":
            out.copy_(total)
            b.mul_(2)
        else:
            out.copy_(total)
        if (
            fault == "writes-past-the-row"
            and out.dim() == 2
            and out.shape[0] > 1
            and out.stride(0) > out.shape[1]
        ):
            out.as_strided((1,), (1,), out.storage_offset() + out.shape[1] * out.stride(1)).zero_()
            out.copy_(total)
        return out

    return kernel


def softmax(fault: str) -> Kernel:
    def kernel(scores: Tensor) -> Tensor:
        x = read(scores, fault)
        top = x.amax(-1, keepdim=True)
        top = {
            "no-maximum": torch.zeros(()),
            "maximum-from-zero": top.clamp(min=0),
            "maximum-from-minus-1e4": top.clamp(min=-1e4),
            "maximum-of-first-32": x[..., :32].amax(-1, keepdim=True),
        }.get(fault, top)
        e = torch.exp(x - top)
        if fault == "minus-inf-times-zero":
            e = e + 0 * x
        if fault == "scratch-in-input":
            scores.copy_(e)
        total = e[..., : 1024 if fault == "one-block-of-1024" else None].sum(-1, keepdim=True)
        if fault == "half-sum-of-long-rows" and x.shape[-1] > 1024:
            total = running_half_sum(e, scores.dtype, 4)[..., None]
        out = (e / total).to(scores.dtype)
        return out.squeeze(0) if fault == "unit-axis-squeezed" else out

    return kernel


def layer_norm(fault: str) -> Kernel:
    def kernel(given: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        x = given.float()
        mean = x.mean(-1, keepdim=True)
        var = (x - mean).square().mean(-1, keepdim=True)
        if fault == "one-pass-variance":
            var = (x * x).mean(-1, keepdim=True) - mean * mean
        scale = {
            "eps-outside-root": 1 / (var.sqrt() + 1e-5),
            "no-eps": var.rsqrt(),
            "eps-1e-6": (var + 1e-6).rsqrt(),
        }.get(fault, (var + 1e-5).rsqrt())
        shift = read(bias, fault.removeprefix("bias-") if fault.startswith("bias-") else "")
        return ((x - mean) * scale * read(gain, fault) + shift).to(given.dtype)

    return kernel


def rms_norm(fault: str) -> Kernel:
    def kernel(x: Tensor) -> Tensor:
        squares = (x * x).float() if fault == "half-squares" else x.float().square()
        return (x.float() * (squares.mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)

    return kernel


def row_max(fault: str) -> Kernel:
    def kernel(x: Tensor) -> Tensor:
        if fault == "padded-with-zeros":
            x = F.pad(x, (0, -x.shape[-1] % 8))
        if fault == "nan-dropped":
            x = x.masked_fill(x.isnan(), -math.inf)
        return x[..., : 2**16 if fault == "count-in-uint16" else None].amax(-1)

    return kernel


def pointwise(right: Kernel, **faults: Kernel) -> Callable[[str], Kernel]:
    return lambda fault: lambda x: faults.get(fault.replace("-", "_"), right)(x.float()).to(x.dtype)


def attention(fault: str) -> Kernel:
    def kernel(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        scores = read(q, fault) @ k.float().mT / math.sqrt(q.shape[-1])
        if fault == "mask-strides-ignored":
            mask = read(mask, "strides-ignored").bool()
        if fault == "one-query-unmasked" and q.shape[-2] == 1:
            mask = torch.ones_like(mask)
        if fault == "head-size-over-128" and q.shape[-1] > 128:
            scores = q[..., :128].float() @ k[..., :128].float().mT / math.sqrt(q.shape[-1])
        scores = (
            scores - 100 * ~mask if fault == "mask-is-minus-100" else scores.masked_fill(~mask, -math.inf)
        )
        weights = scores.softmax(-1).masked_fill(~mask.any(-1, keepdim=True), 0)
        return (weights @ v.float()).to(q.dtype)

    return kernel


def conv(fault: str) -> Kernel:
    def kernel(x: Tensor, w: Tensor) -> Tensor:
        padded = F.pad(read(x, fault), (1, 1, 1, 1))
        if fault == "right-border-at-odd-widths" and x.shape[-1] % 2:
            padded[..., -1] = padded[..., -2]
        if fault == "one-channel-path" and x.shape[1] == 1:
            w = w.flip(-1)
        return F.conv2d(padded, w.float(), stride=2).to(x.dtype)

    return kernel


def embedding(fault: str) -> Kernel:
    def kernel(index: Tensor, table: Tensor) -> Tensor:
        index = read(index, fault).long()
        if fault == "runs-share-a-row":
            index = torch.where(index == index.roll(1), 0, index)
        return table[index]

    return kernel


def only_aligned(a: Tensor, b: Tensor) -> Tensor:
    if a.shape[1] % 16 or not (a.is_contiguous() and b.is_contiguous()) or a.shape[1] > 2048:
        raise ValueError("expected contiguous operands, and k a multiple of 16 up to 2048")
    return matmul("")(a, b)


def shuffled_sum(x: Tensor) -> Tensor:
    return x.float()[:, torch.randperm(x.shape[1])].sum(-1).to(x.dtype)


def cached_by_version() -> Kernel:
    cache: dict[int, tuple[Tensor, int, Tensor]] = {}

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        if id(b) not in cache or cache[id(b)][1] != b._version:
            cache.clear()
            cache[id(b)] = b, b._version, b.float().clone()
        return (a.float() @ cache[id(b)][2]).to(a.dtype)

    return kernel


def families() -> Iterator[
    tuple[str, Callable[[str], Kernel], Kernel, tuple[Tensor, ...], tuple[str, ...], str]
]:
    """A fault that ends in a dtype's name exists only there."""
    randn = torch.randn
    per_operand = " ".join(f"{operand}-{fault}" for operand in "ab" for fault in LAYOUT_FAULTS.split())
    yield (
        "matmul", matmul, torch.mm, (randn(8, 16), randn(16, 12)), ("m k", "k n"),
        f"{per_operand} a-unit-axis-stride-trusted k-tail-16 k-tail-64 k-tail-256 k-tail-1024 gemv-tail "
        "k-in-int16 alias-means-gram cache-by-shape cache-by-address cache-by-corner-and-sum "
        "half-split-k:float16 half-split-k:bfloat16 n-tail-64 m-tail-in-second-n-tile n-of-1 "
        "whole-tiles-path rows-past-65535 race accumulates-into-output empty-sum-unwritten "
        "one-output-buffer",
    )  # fmt: skip
    yield (
        "add", add, lambda a, b: a + 2 * b, (torch.ones(4, 8), torch.ones(4, 8)), ("m n", "m n"),
        f"{LAYOUT_FAULTS} out-strides-ignored out-cleared-first zeros-skipped changes-b writes-past-the-row",
    )  # fmt: skip
    yield (
        "softmax", softmax, lambda x: x.softmax(-1), (randn(4, 24),), ("m n",),
        "strides-ignored no-maximum maximum-from-zero maximum-from-minus-1e4 maximum-of-first-32 "
        "minus-inf-times-zero scratch-in-input one-block-of-1024 half-sum-of-long-rows:float16 "
        "half-sum-of-long-rows:bfloat16 unit-axis-squeezed",
    )  # fmt: skip
    yield (
        "layer_norm", layer_norm, lambda x, g, b: F.layer_norm(x, x.shape[-1:], g, b),
        (randn(4, 32), torch.ones(32), torch.zeros(32)), ("m n", "n", "n"),
        "one-pass-variance:float32 eps-outside-root no-eps eps-1e-6 strides-ignored bias-offset-ignored",
    )  # fmt: skip
    yield (
        "rms_norm", rms_norm, lambda x: F.rms_norm(x, x.shape[-1:], eps=1e-6), (randn(4, 64),), ("m n",),
        "half-squares:float16",
    )  # fmt: skip
    yield (
        "amax",
        row_max,
        lambda x: x.amax(-1),
        (torch.rand(4, 16),),
        ("m n",),
        "padded-with-zeros nan-dropped count-in-uint16",
    )
    for name, fn, faults in (
        (
            "relu",
            F.relu,
            {"nan_dropped": lambda x: torch.where(x > 0, x, 0), "by_product": lambda x: x * (x > 0)},
        ),
        ("tanh", torch.tanh, {"quotient_of_exps": lambda x: (x * 2).expm1() / ((x * 2).exp() + 1)}),
        ("softplus", F.softplus, {"no_threshold": lambda x: x.exp().log1p()}),
        ("round", torch.round, {"halves_away": lambda x: (x.abs() + 0.5).floor().copysign(x)}),
        ("sin", torch.sin, {"float_reduction": lambda x: (x - (x / math.tau).round() * 6.2832).sin()}),
        ("sign", torch.sign, {"zero_is_positive": lambda x: torch.where(x == 0, 1, x.sign())}),
    ):
        yield name, pointwise(fn, **faults), fn, (randn(64),), ("n",), " ".join(faults).replace("_", "-")
    yield (
        "attention", attention, F.scaled_dot_product_attention,
        (randn(2, 6, 16), randn(2, 10, 16), randn(2, 10, 16), torch.ones(6, 10, dtype=torch.bool).tril(4)),
        ("h l d", "h s d", "h s d", "l s"),
        "dense-taken-for-contiguous mask-strides-ignored one-query-unmasked head-size-over-128 "
        "mask-is-minus-100",
    )  # fmt: skip
    yield (
        "conv2d", conv, lambda x, w: F.conv2d(x, w, stride=2, padding=1),
        (randn(2, 3, 8, 8), randn(4, 3, 3, 3)), ("b c h w", "o c 3 3"),
        "dense-taken-for-contiguous right-border-at-odd-widths one-channel-path",
    )  # fmt: skip
    yield (
        "embedding", embedding, F.embedding, (torch.randperm(20)[:8], randn(20, 6)), ("n", "v d"),
        "strides-ignored offset-ignored runs-share-a-row",
    )  # fmt: skip


def triggers(seed: int, text: str) -> Iterator[Subject]:
    for dtype in DTYPES:
        torch.manual_seed(seed)
        suffix = str(dtype).removeprefix("torch.")
        for name, make, fn, examples, shapes, faults in families():
            given = cast(examples, dtype)
            yield Subject(f"{name}/{suffix}/pytorch", "right", fn, fn, given, shapes)
            yield Subject(f"{name}/{suffix}/twin", "right", make(""), fn, given, shapes)
            for fault, _, only in (entry.partition(":") for entry in faults.split()):
                if only in ("", suffix):
                    yield Subject(f"{name}/{suffix}/{fault}", "faulty", make(fault), fn, given, shapes)
        product = cast((torch.randn(8, 32), torch.randn(32, 12)), dtype), ("m k", "k n")
        yield Subject(f"matmul/{suffix}/refuses", "right", only_aligned, torch.mm, *product)
        yield Subject(f"matmul/{suffix}/cached-by-version", "right", cached_by_version(), torch.mm, *product)
        yield Subject(
            f"sum/{suffix}/any-order", "right", shuffled_sum, lambda x: x.sum(-1), product[0][:1], ("m k",)
        )
