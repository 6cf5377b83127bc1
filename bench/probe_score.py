"""Score `probe`, and five random trials at a fixed tolerance, on kernels whose status is known.

usage: python probe_score.py [--suite NAME ...] [--seed N ...] [-k TEXT] [--label LABEL] [--explain]
                             [--save DIR] [--cpu-time]
"""

import argparse
import math
import statistics
import time
from collections import Counter

import torch
from probe_case import Subject
from probe_corpora import held_out, open_corpus
from probe_library import library
from probe_triggers import triggers

import roundoff

SUITES = {"triggers": triggers, "library": library, "open": open_corpus, "held-out": held_out}


def passes_random_trials(subject: Subject) -> bool:
    """The usual test: the examples' shapes, normal data, atol = rtol = 1e-2."""

    def redrawn(x: torch.Tensor) -> torch.Tensor:
        is_free = x.is_floating_point() and x.isfinite().all() and (x.min() < 0 or x.min() == x.max())
        return torch.randn_like(x) if is_free else x  # indices, masks and positive operands stay

    for _ in range(5):
        inputs = [redrawn(x) for x in subject.examples]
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
    clock = time.process_time if args.cpu_time else time.perf_counter
    seconds: dict[str, list[float]] = {"right": [], "faulty": []}
    for seed in args.seed:
        for subject in SUITES[suite](seed, args.k):
            if args.k not in subject.name or args.label not in (None, subject.label):
                continue
            start = clock()
            try:
                report = roundoff.probe(
                    subject.kernel,
                    subject.fn,
                    *subject.examples,
                    shapes=subject.shapes,
                    seed=seed,
                    time_limit=math.inf,
                    save=args.save if subject.label == "right" and args.save else False,
                )
                is_right, text = bool(report) == (subject.label == "right"), str(report)
            except Exception as error:  # no answer is wrong whatever the label
                is_right, text = False, f"error: {error!r:.200}"
            seconds[subject.label].append(clock() - start)
            total[subject.label] += 1
            wrong[subject.label] += not is_right
            missed_by_peer += subject.label == "faulty" and passes_random_trials(subject)
            if not is_right or args.explain:
                print(f"{subject.name} (seed {seed}) is {subject.label}: {text}", flush=True)
    print(
        f"{suite}: {wrong['right']} of {total['right']} right kernels rejected; "
        f"{wrong['faulty']} of {total['faulty']} faulty ones missed, "
        f"and {missed_by_peer} by five random trials"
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
    parser.add_argument("--cpu-time", action="store_true", help="time all threads, for a busy machine")
    args = parser.parse_args()
    for suite in args.suite:
        score(suite, args)


if __name__ == "__main__":
    main()
