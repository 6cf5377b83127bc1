"""Running the roundoff command, and reading what it writes."""

import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

from roundoff._command import command

ROOT = Path(__file__).parents[2]
COMMAND = command()


def run(line, status=0, python=sys.executable, **variables):
    words = shlex.split(line.removeprefix("roundoff "))
    environment = os.environ | {"ROUNDOFF_PYTHON": python} | variables
    result = subprocess.run([COMMAND, *words], capture_output=True, text=True, timeout=1200, env=environment)
    assert result.returncode == status, result.stdout[-4000:] + result.stderr
    return result


def results(path="out/results.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def outcomes(path="out/results.jsonl"):
    return Counter(line["outcome"] for line in results(path))


def first(outcome, path="out/results.jsonl"):
    return next(line for line in results(path) if line["outcome"] == outcome)
