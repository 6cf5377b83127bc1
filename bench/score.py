"""Score roundoff and the rules in common use on kernel outputs whose status is known.

usage: python score.py [--corpus MODULE] [--seed N ...] [-k TEXT] [--list] [--peers-only | --no-peers]
"""

import argparse
import importlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from case import Case
from causes import named_rightly
from torch import Tensor

DEFAULTS = {torch.float32: (1e-5, 1.3e-6), torch.float16: (1e-5, 1e-3), torch.bfloat16: (1e-5, 1.6e-2)}

# A rule sees the kernel's output, PyTorch's CPU output in the same dtype, and one in a wider dtype.
Rule = Callable[[Tensor, Tensor, Tensor, torch.dtype], bool]


def close(actual: Tensor, expected: Tensor, atol: float, rtol: float) -> bool:
    return torch.allclose(actual, expected, atol=atol, rtol=rtol, equal_nan=True)


def drift_envelope(actual: Tensor, cpu: Tensor, wide: Tensor, dtype: torch.dtype) -> bool:
    atol, rtol = DEFAULTS[dtype]
    if close(actual, cpu, atol, rtol):
        return True
    if dtype == torch.float32 or close(cpu, wide, atol, rtol):
        return False
    return bool((actual - wide).abs().max() <= 2 * (cpu - wide).abs().max() + atol)


PEERS: dict[str, Rule] = {
    "assert_close defaults": lambda a, cpu, wide, dtype: close(a, cpu, *DEFAULTS[dtype]),
    "atol=rtol=1e-2": lambda a, cpu, wide, dtype: close(a, cpu, 1e-2, 1e-2),
    "atol=rtol=1": lambda a, cpu, wide, dtype: close(a, cpu, 1, 1),
    "drift envelope": drift_envelope,
    "2x baseline max error": lambda a, cpu, wide, dtype: bool(
        (a - wide).abs().max() <= 2 * (cpu - wide).abs().max() + 1e-5
    ),
    "NMSE <= 5e-4": lambda a, cpu, wide, dtype: bool((a - cpu).square().sum() <= 5e-4 * cpu.square().sum()),
}


def peer_verdicts(case: Case) -> dict[str, bool]:
    dtype = case.actual.dtype
    wider = torch.float64 if dtype == torch.float32 else torch.float32
    cpu = case.fn(*case.inputs).double()
    wide = case.fn(*(x.to(wider) if x.is_floating_point() else x for x in case.inputs)).double()
    return {name: rule(case.actual.double(), cpu, wide, dtype) for name, rule in PEERS.items()}


def roundoff_verdict(case: Case) -> tuple[str, str]:
    """The kind, and the diagnosis."""
    import roundoff

    try:
        verdict = roundoff.check(case.actual, case.fn, *case.inputs)
    except Exception as error:  # no verdict is wrong whatever the label
        return f"error: {error!r:.120}", ""
    return str(verdict.kind), f"{verdict.cause}; {verdict.location}"


def select_cases(corpus: str, seeds: list[int] | None, text: str) -> Iterator[Case]:
    cases = importlib.import_module(corpus).cases
    if seeds is None:  # a corpus with fixed inputs takes no seed
        yield from (case for case in cases() if text in case.name)
    for seed in seeds or ():
        yield from (replace(c, name=f"{c.name} (seed {seed})") for c in cases(seed) if text in c.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="corpus", help="module whose cases() are scored")
    parser.add_argument("--seed", type=int, nargs="+", help="draw inputs with each seed and sum the totals")
    parser.add_argument("-k", default="", metavar="TEXT", help="score the cases whose name has this text")
    parser.add_argument("--list", action="store_true", help="print each case that roundoff gets wrong")
    rules = parser.add_mutually_exclusive_group()
    rules.add_argument("--peers-only", action="store_true", help="skip roundoff")
    rules.add_argument("--no-peers", action="store_true", help="skip the rules in common use")
    args = parser.parse_args()

    total: Counter[str] = Counter()
    wrong: dict[str, Counter[str]] = {}
    confused: Counter[str] = Counter()
    named: Counter[bool] = Counter()
    for case in select_cases(args.corpus, args.seed, args.k):
        total[case.label] += 1
        right = case.label == "right"
        peers = {} if args.no_peers else peer_verdicts(case)
        correct = {name: passed == right for name, passed in peers.items()}
        if not args.peers_only:
            kind, said = roundoff_verdict(case)
            if case.label == "faulty" and kind != "rounding":
                named[named_rightly(case.name.rpartition("/")[2].partition(" ")[0], said)] += 1
            correct["roundoff"] = kind in (("rounding",) if right else ("imprecise", "bug"))
            swapped = (case.label, kind) in (("faulty", "imprecise"), ("imprecise", "bug"))
            confused[case.label] += swapped
            if args.list and (swapped or not correct["roundoff"]):
                print(f"{case.name}: is {case.label}, judged {kind}")
        for name, ok in correct.items():
            wrong.setdefault(name, Counter())[case.label] += not ok

    if not total:
        raise SystemExit(f"no case of {args.corpus} has {args.k!r} in its name")
    print(f"{total['right']} right, {total['faulty']} faulty, {total['imprecise']} imprecise")
    print(f"{'':24}{'false alarms':>16}{'faults missed':>16}{'imprecise missed':>18}")
    for name, count in wrong.items():
        cells = [
            f"{count[label]} ({count[label] / max(total[label], 1):.1%})"
            for label in ("right", "faulty", "imprecise")
        ]
        print(f"{name:24}{cells[0]:>16}{cells[1]:>16}{cells[2]:>18}")
    if not args.peers_only:
        print(f"confused: {confused['faulty']} faulty called imprecise, {confused['imprecise']} the reverse")
        print(f"cause named rightly: {named[True]} of {named.total()} faults found")


if __name__ == "__main__":
    main()
