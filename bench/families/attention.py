"""Scaled dot-product attention, whole and in tiles of keys."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Fn, Inputs, Op
from families.reductions import LOG2E, softmax
from families.style import Tuned

TILE = 32
FLASH_FORMS = ("flash", "flash-exp2")
FLASH_FAULTS = ("output-not-rescaled", "last-tile-skipped")


def scores(s: Tuned, q: Tensor, k: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    d = q.shape[-1]
    scale = 1 / math.sqrt(1 << (d - 1).bit_length() if s.fault == "padded-head-scale" else d)
    if s.form == "pre-scaled":
        out = s.step(s.dot(s.round(q * scale), k.mT))
    else:
        out = s.step(s.step(s.dot(q, k.mT)) * scale)
    if causal:
        mask = torch.ones(out.shape[-2:], dtype=torch.bool).tril(int(s.fault == "next-key-visible"))
        if s.fault == "diagonal-tile-unmasked":
            mask[-4:, -4:] = True
    if mask is None:
        return out
    if s.fault == "last-mask-row-stale":
        mask = torch.cat([mask[..., :-1, :], mask[..., -2:-1, :]], -2)
    if mask.dtype == torch.bool:
        return out.masked_fill(~mask, -10 if s.fault == "weak-mask" else -math.inf)
    return s.step(out + (mask * scale if s.fault == "mask-scaled" else mask))


def flash(s: Tuned, logits: Tensor, v: Tensor) -> Tensor:
    """Online softmax. Every row must see a key in the first tile."""
    exp = torch.exp
    if s.form == "flash-exp2":
        logits, exp = logits * LOG2E, torch.exp2
    tiles = list(zip(logits.split(TILE, -1), v.split(TILE, -2), strict=True))
    top, total, out = torch.tensor(-math.inf), torch.zeros(()), torch.zeros(())
    for tile, values in tiles[:-1] if s.fault == "last-tile-skipped" else tiles:
        previous, top = top, torch.maximum(top, tile.amax(-1, keepdim=True))
        p, rescale = exp(tile - top), exp(previous - top)
        total = total * rescale + s.sum(p)
        out = out * (1 if s.fault == "output-not-rescaled" else rescale) + s.dot(s.round(p), values)
    return out * (1 / total)


def attention(
    s: Tuned, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, *, causal: bool = False
) -> Tensor:
    heads, shared = torch.arange(q.shape[1]), k.shape[1]
    source = heads % shared if s.fault == "heads-interleaved" else heads // (len(heads) // shared)
    logits = scores(s, q, k[:, source], mask, causal)
    if s.form in FLASH_FORMS or s.fault in FLASH_FAULTS:
        return flash(s, logits, v[:, source])
    return s.dot(s.step(softmax(s, logits)), v[:, source])


def bool_mask(queries: int, keys: int) -> Tensor:
    return (torch.rand(queries, keys) < 0.7) | (torch.arange(keys) == 0)


def additive_mask(queries: int, keys: int) -> Tensor:
    return torch.randn(queries, keys).masked_fill(~bool_mask(queries, keys), -math.inf)


def attention_op(
    name: str,
    heads: tuple[int, int],
    lengths: tuple[int, int],
    d: int,
    *faults: str,
    mask: Callable[[int, int], Tensor] | None = None,
    causal: bool = False,
    vary_queries: bool = False,
) -> Op:
    """`heads` and `lengths` are those of the queries, then of the keys."""
    q, kv = ((1, h, n, d) for h, n in zip(heads, lengths, strict=True))

    def fn(*tensors: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(*tensors, is_causal=causal, enable_gqa=heads[0] != heads[1])

    def inputs(data: Fn) -> Inputs:
        qkv = (data if vary_queries else torch.randn)(*q), torch.randn(*kv), data(*kv)
        return (*qkv, mask(*lengths)) if mask else qkv

    kernel, forms = partial(attention, causal=causal), (*FLASH_FORMS, "pre-scaled")
    return Op(f"attention/{name}", fn, kernel, inputs, faults, adds="products", forms=forms)


OPS = [
    attention_op("cross", (2, 2), (13, 141), 24, "padded-head-scale", "padding-lanes-zero", *FLASH_FAULTS),
    attention_op("causal", (2, 2), (67, 67), 16, "next-key-visible", "diagonal-tile-unmasked", causal=True),
    attention_op("bool-mask", (3, 3), (21, 50), 32, "weak-mask", "last-mask-row-stale", mask=bool_mask),
    attention_op("additive-mask", (2, 2), (17, 77), 40, "mask-scaled", *FLASH_FAULTS, mask=additive_mask),
    attention_op("grouped", (6, 2), (35, 35), 16, "heads-interleaved", "sum-not-rescaled", causal=True),
    attention_op("one-query", (4, 1), (1, 1025), 64, "padding-lanes-zero", *FLASH_FAULTS),
    attention_op("any-queries", (2, 2), (9, 70), 48, "padded-head-scale", "short-log2e", vary_queries=True),
]
