"""Matrix products, dense and quantised."""

import corpus
import kernels
import torch
import torch.nn.functional as F
from corpus import weight
from torch import Tensor

from families.op import Fn, Inputs, Op, shaped
from families.style import Tuned

ALPHA, BETA = 0.7, 1.3


def matmul(s: Tuned, a: Tensor, b: Tensor) -> Tensor:
    if s.fault == "last-column-clamped":
        b = torch.cat([b[..., :-1], b[..., -2:-1]], -1)
    if s.fault == "last-batch-stale":
        b = torch.cat([b[:-1], b[-2:-1]])
    if s.fault == "row-stride-short":
        a = a.as_strided(a.shape, (a.shape[1] - 1, 1))
    return s.dot(a, b)


def addmm(s: Tuned, c: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if s.form == "pre-scaled":
        return s.dot(s.step(ALPHA * a), b) + s.step(BETA * c)
    beta = {"beta-ignored": 1, "alpha-scales-bias": ALPHA * BETA}.get(s.fault, BETA)
    return s.step(ALPHA * s.step(s.dot(a, b))) + s.step(beta * c)


def int4_linear(s: Tuned, x: Tensor, codes: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    if s.fault == "top-code-wraps":
        codes = codes % 15
    if s.fault == "last-zero-point-missing":
        zeros = F.pad(zeros[:, :-1], (0, 1))
    if s.form != "scale-after":
        return kernels.int4_linear(s, x, codes.float(), scales, zeros)
    xs, qs = (t.unflatten(1, (scales.shape[1], -1)).transpose(0, 1) for t in (x, codes.float() - 8))
    groups = s.dot(xs, qs.mT) * scales.T[:, None] + s.sum(xs) * zeros.T[:, None]
    return groups.sum(0)


def int4_op(m: int, n: int, k: int, group: int) -> Op:
    def inputs(data: Fn) -> Inputs:
        codes = torch.randint(0, 16, (n, k), dtype=torch.int8)
        return data(m, k), codes, 0.005 + torch.rand(n, k // group) / 50, torch.randn(n, k // group) / 100

    faults = "late-group-switch", "last-nibbles-swapped", "top-code-wraps", "last-zero-point-missing"
    name = f"int4_linear/{m}x{k}x{n}"
    return Op(name, corpus.int4_linear, int4_linear, inputs, faults, adds="products", forms=("scale-after",))


def matmul_op(name: str, fn: Fn, a: tuple[int, ...], b: tuple[int, ...], *faults: str) -> Op:
    return Op(name, fn, matmul, lambda data: (data(*a), torch.randn(*b)), faults, adds="products")


OPS = [
    matmul_op("matmul/odd", torch.mm, (31, 257), (257, 29), "last-column-clamped", "row-stride-short"),
    matmul_op("matmul/one-row", torch.matmul, (1, 3001), (3001, 47), "last-column-clamped"),
    matmul_op("matmul/outer", torch.mm, (23, 1), (1, 37), "last-column-clamped"),
    matmul_op("bmm/odd", torch.bmm, (5, 13, 129), (5, 129, 7), "last-batch-stale", "last-column-clamped"),
    Op("matmul/alike-operands", torch.mm, matmul, shaped((12, 1030), (1030, 20)), adds="products"),
    Op(
        "addmm/scaled",
        lambda c, a, b: torch.addmm(c, a, b, beta=BETA, alpha=ALPHA),
        addmm,
        lambda data: (torch.randn(33), data(19, 300), weight(33, 300).T),
        ("beta-ignored", "alpha-scales-bias"),
        adds="products",
        forms=("pre-scaled",),
    ),
    int4_op(1, 80, 2048, 128),
    int4_op(7, 33, 288, 32),
]
