"""Judge PyTorch's CPU kernels on its own OpInfo samples, and compare our exact values with its float64.

usage: python opinfo.py [-k REGEX] [--dtype NAME ...] [--limit N] [--shard I/N] [--show]

A line for each operator and dtype that is not all `rounding`, then the totals. `--show` adds each such
sample with its verdict, which makes the command a reproducer.
"""

import argparse
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import roundoff

JUDGED = ("rounding", "weak", "imprecise", "bug")
# These return memory that nothing has written, so they have no right output.
UNWRITTEN = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")


@dataclass
class Result:
    outcome: str
    brief: str = ""
    detail: str = ""


def samples(op: Any, dtype: torch.dtype, limit: int) -> Iterator[tuple[int, Any]]:
    torch.manual_seed(0)
    drawn = list(enumerate(op.sample_inputs("cpu", dtype)))
    return iter(drawn[:: -(-len(drawn) // limit)] if limit and drawn else drawn)


def values_agree(op: Any, sample: Any, outputs: list[torch.Tensor]) -> Result:
    ours = roundoff.exact(op, sample.input, *sample.args, kwargs=sample.kwargs)
    for mine, theirs in zip(ours, outputs, strict=True):
        wanted = theirs.detach().double().numpy()
        # Some samples have a narrower operand or result. Elsewhere, a tenth of float32's unit roundoff.
        involved = [x for x in tree_leaves((theirs, sample.args, sample.kwargs)) if torch.is_tensor(x)]
        share = max([6e-9, *(8 * torch.finfo(x.dtype).eps for x in involved if x.is_floating_point())])
        size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        if mine.shape != wanted.shape or not np.allclose(mine, wanted, share, share * size, equal_nan=True):
            return Result("differs", detail=f"{mine} is not {wanted}")
    return Result("agrees")


def judged(op: Any, sample: Any, dtype: torch.dtype) -> Result | None:
    """None where PyTorch itself gives no tensor."""
    args, kwargs = (sample.input, *sample.args), sample.kwargs
    try:
        actual = op(*tree_map_only(torch.Tensor, kept_apart, args), **kwargs)
    except Exception:
        return None
    outputs = [leaf for leaf in tree_leaves(actual) if isinstance(leaf, torch.Tensor)]
    if not outputs:
        return None
    try:
        if dtype == torch.float64:
            return values_agree(op, sample, outputs)
        verdict = roundoff.check(actual, op, *args, kwargs=kwargs)
    except Exception as error:
        outcome = "unsupported" if isinstance(error, roundoff.Unsupported) else "error"
        return Result(outcome, str(error).partition("\n")[0][:130], repr(error))
    return Result(
        "weak" if verdict.weak else str(verdict.kind), verdict.cause or verdict.reason, str(verdict)
    )


def kept_apart(x: torch.Tensor) -> torch.Tensor:
    """A copy with the same layout, since some operators write to their arguments."""
    if x.layout != torch.strided:
        return x
    return x.new_empty(0).set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default=".*", metavar="REGEX", help="the operators whose whole name matches")
    parser.add_argument("--dtype", nargs="+", default=["float32", "float16", "bfloat16", "float64"])
    parser.add_argument("--limit", type=int, default=0, help="at most so many samples of each")
    parser.add_argument("--shard", default="0/1", metavar="I/N")
    parser.add_argument("--show", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    shard, shards = map(int, args.shard.split("/"))

    totals: Counter[str] = Counter()
    operators: Counter[bool] = Counter()
    for op in op_db[shard::shards]:
        if not re.fullmatch(args.k, op.full_name) or UNWRITTEN.fullmatch(op.name):
            continue
        own: Counter[str] = Counter()
        for dtype in (getattr(torch, name) for name in args.dtype):
            counts: Counter[str] = Counter()
            briefs: dict[str, str] = {}
            for number, sample in samples(op, dtype, args.limit) if op.supports_dtype(dtype, "cpu") else ():
                if not (result := judged(op, sample, dtype)):
                    continue
                counts[result.outcome] += 1
                if result.outcome not in ("rounding", "weak", "agrees"):
                    briefs.setdefault(result.outcome, f"#{number} {result.brief}")
                    if args.show:
                        print(f"{op.full_name} {dtype} #{number} {sample.summary()}\n{result.detail}")
            for outcome, brief in briefs.items():
                print(
                    f"{op.full_name} {dtype}: {outcome} {counts[outcome]}/{counts.total()} {brief}",
                    flush=True,
                )
            totals += (
                counts if dtype != torch.float64 else Counter({k: counts[k] for k in ("agrees", "differs")})
            )
            own += counts if dtype != torch.float64 else Counter()
        if own:
            operators[sum(own[outcome] for outcome in JUDGED) >= 0.9 * own.total()] += 1
    print(f"samples: {dict(totals)}")
    print(f"operators with 90% of their samples judged: {operators[True]} of {operators.total()}")


if __name__ == "__main__":
    main()
