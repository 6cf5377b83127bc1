"""Gathers, scatters and sorting."""

import torch
import torch.nn.functional as F
from torch import Tensor

from families.op import Fn, Inputs, Op, shaped
from families.style import Tuned, blocks

INDEX_FAULTS = ("last-index-stale", "index-in-one-byte", "last-source-unreachable")


def load_index(s: Tuned, index: Tensor, size: int) -> Tensor:
    if s.fault == "last-index-stale":
        return torch.cat([index[..., :-1], index[..., -2:-1]], -1)
    if s.fault == "index-in-one-byte":
        return index % 256
    return index.clamp(max=size - 2) if s.fault == "last-source-unreachable" else index


def embedding(s: Tuned, index: Tensor, table: Tensor) -> Tensor:
    return table[load_index(s, index, len(table))]


def gather(s: Tuned, x: Tensor, index: Tensor) -> Tensor:
    return x[torch.arange(len(x))[:, None], load_index(s, index, x.shape[1])]


def scatter_add(s: Tuned, base: Tensor, index: Tensor, source: Tensor) -> Tensor:
    """Along the last axis. Each destination sums every source, with zeros for those bound elsewhere."""
    size = base.shape[-1]
    hits = load_index(s, index, size)[..., None, :] == torch.arange(size)[:, None]
    if s.fault == "neighbours-race":  # of two adjacent writes to one place, the first is lost
        hits = hits & ~F.pad(hits[..., 1:], (0, 1))
    if s.fault == "base-overwritten":
        base = base * ~hits.any(-1)
    return s.sum(torch.cat([base[..., None], hits * source[..., None, :]], -1))[..., 0]


def index_add(s: Tuned, base: Tensor, index: Tensor, source: Tensor) -> Tensor:
    return scatter_add(s, base.T, index, source.T).T


def descending(s: Tuned, x: Tensor, k: int) -> Tensor:
    keys = {"coarse-keys": x.bfloat16().float(), "sign-ignored": x.abs()}.get(s.fault, x)
    if s.fault == "tail-unread":
        keys = F.pad(keys[..., : x.shape[-1] // 32 * 32], (0, x.shape[-1] % 32), value=-torch.inf)
    if s.fault == "one-per-block":
        return blocks(x, 16, -torch.inf).amax(-1).topk(k).values
    out = x.gather(-1, keys.argsort(dim=-1, descending=True, stable=True)[..., :k])
    return out[..., [*range(k - 2), k - 1, k - 2]] if s.fault == "last-exchange-missing" else out


def scatter_op(name: str, rows: int, size: int, n: int) -> Op:
    whole_rows = name.startswith("index_add")

    def inputs(data: Fn) -> Inputs:
        if whole_rows:
            return data(size, rows), torch.randint(size, (n,)), data(n, rows)
        return data(rows, size), torch.randint(size, (rows, n)), data(rows, n)

    def fn(base: Tensor, index: Tensor, source: Tensor) -> Tensor:
        return base.index_add(0, index, source) if whole_rows else base.scatter_add(1, index, source)

    kernel = index_add if whole_rows else scatter_add
    faults = "last-index-stale", "neighbours-race", "base-overwritten"
    return Op(name, fn, kernel, inputs, faults, adds="terms")


SORT_FAULTS = ("coarse-keys", "sign-ignored", "tail-unread", "last-exchange-missing")

OPS = [
    Op(
        "embedding/tokens",
        F.embedding,
        embedding,
        lambda data: (torch.randint(270, (3, 90)), data(270, 17)),
        INDEX_FAULTS,
    ),
    Op(
        "embedding/mean",
        lambda index, table: F.embedding(index, table).mean(1),
        lambda s, index, table: s.mean(embedding(s, index, table).mT)[..., 0],
        lambda data: (torch.randint(270, (5, 133)), data(270, 24)),
        INDEX_FAULTS,
        adds="terms",
    ),
    Op(
        "gather/rows",
        lambda x, index: x.gather(1, index),
        gather,
        lambda data: (data(9, 263), torch.randint(263, (9, 41))),
        INDEX_FAULTS,
    ),
    scatter_op("index_add/crowded", 19, 5, 400),
    scatter_op("index_add/scattered", 11, 50, 37),
    scatter_op("scatter_add/crowded", 7, 9, 501),
    scatter_op("scatter_add/one-row", 1, 64, 200),
    Op(
        "sort/rows",
        lambda x: x.sort(-1).values,
        lambda s, x: -descending(s, -x, x.shape[-1]),
        shaped((5, 203)),
        SORT_FAULTS,
    ),
    Op(
        "topk/rows",
        lambda x: x.topk(6).values,
        lambda s, x: descending(s, x, 6),
        shaped((23, 341)),
        (*SORT_FAULTS, "one-per-block"),
    ),
]
