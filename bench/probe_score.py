"""Score `probe`, and five random trials at a fixed tolerance, on kernels whose status is known.

usage: python probe_score.py [--suite NAME ...] [--seed N ...] [-k TEXT] [--label LABEL] [--explain]
                             [--save DIR]
"""

import argparse
import statistics
import time
from collections import Counter

import torch
from probe_case import Subject
from probe_corpora import held_out, open_corpus
from probe_triggers import triggers

import roundoff

SUITES = {"triggers": triggers, "open": open_corpus, "held-out": held_out}


def passes_random_trials(subject: Subject) -> bool:
    """The usual test: the examples' shapes, normal data, atol = rtol = 1e-2."""
    for _ in range(5):
        inputs = [
            x[torch.randperm(len(x))] if x.dim() and x.is_floating_point() else x for x in subject.examples
        ]
        inputs = [
            torch.randn_like(x) if x.is_floating_point() and (x.min() < 0 or x.min() == x.max()) else x
            for x in inputs
        ]
        expected = subject.fn(*(x.double() if x.is_floating_point() else x for x in inputs))
        if not torch.allclose(
            subject.kernel(*inputs).double(), expected.double(), 1e-2, 1e-2, equal_nan=True
        ):
            return False
    return True


def score(suite: str, args: argparse.Namespace) -> None:
    total: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    missed_by_peer = 0
    seconds: dict[str, list[float]] = {"right": [], "faulty": []}
    for seed in args.seed:
        for subject in SUITES[suite](seed, args.k):
            if args.k not in subject.name or args.label not in (None, subject.label):
                continue
            start = time.perf_counter()
            try:
                report = roundoff.probe(
                    subject.kernel,
                    subject.fn,
                    *subject.examples,
                    shapes=subject.shapes,
                    seed=seed,
                    save=args.save if subject.label == "right" and args.save else False,
                )
                is_right, text = bool(report) == (subject.label == "right"), str(report)
            except Exception as error:  # no answer is wrong whatever the label
                is_right, text = False, f"error: {error!r:.200}"
            seconds[subject.label].append(time.perf_counter() - start)
            total[subject.label] += 1
            wrong[subject.label] += not is_right
            missed_by_peer += subject.label == "faulty" and passes_random_trials(subject)
            if not is_right or args.explain:
                print(
                    f"{subject.name} (seed {seed}) is {subject.label}, {seconds[subject.label][-1]:.2f} s: {text}",
                    flush=True,
                )
    print(
        f"{suite}: {wrong['right']} of {total['right']} right kernels rejected; "
        f"{wrong['faulty']} of {total['faulty']} faulty ones missed, and {missed_by_peer} by five random trials"
    )
    for label, times in seconds.items():
        if times:
            median, slow = statistics.median(times), sorted(times)[len(times) * 9 // 10]
            print(
                f"  seconds for a {label} kernel: median {median:.2f}, 90% {slow:.2f}, most {max(times):.2f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=list(SUITES), default=list(SUITES))
    parser.add_argument("--seed", type=int, nargs="+", default=[0])
    parser.add_argument(
        "-k", default="", metavar="TEXT", help="score the kernels whose name starts with this text"
    )
    parser.add_argument("--label", choices=["right", "faulty"])
    parser.add_argument("--explain", action="store_true", help="print every report, not just the wrong ones")
    parser.add_argument("--save", metavar="DIR", help="keep the case file of each false alarm")
    args = parser.parse_args()
    for suite in args.suite:
        score(suite, args)


if __name__ == "__main__":
    main()
