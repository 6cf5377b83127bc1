"""The catalog's cases, and a user's own, as ordinary tests. The command runs them."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from roundoff._command import command
from roundoff._core import Error

Record = dict[str, Any]

# Set by the plugin, from --roundoff-options.
further_options: list[str] = []


class _Server:
    """`roundoff serve`, which keeps a worker."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 (it lasts as long as the process)
        self._process = subprocess.Popen(
            [command(), "serve", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env={"ROUNDOFF_PYTHON": sys.executable} | os.environ,
        )
        atexit.register(self._close)
        listed = [json.loads(line) for line in iter(self._read, "\n")]
        self.names: list[str] = [item for item in listed if isinstance(item, str)]
        self.faults: dict[str, Record] = {item["case"]: item for item in listed if isinstance(item, dict)}

    def _read(self) -> str:
        assert self._process.stdout
        line: str = self._process.stdout.readline()
        if not line:
            self._errors.seek(0)
            raise Error(self._errors.read().strip() or "the roundoff command ended")
        return line

    def _close(self) -> None:
        self._process.communicate()
        self._errors.close()

    def run(self, name: str) -> Record:
        print(json.dumps(name), file=self._process.stdin, flush=True)
        record: Record = json.loads(self._read())
        return record


def catalog_tests(*files: str | os.PathLike[str], **options: Any) -> Callable[..., None]:
    """A test with one item for each case: `test_kernels = roundoff.catalog_tests(backend="torch")`.

    `files` define cases of your own. The keywords are options of `roundoff run`; a list repeats one.
    """
    if sys._getframe(1).f_globals["__name__"].startswith("roundoff_cases_"):
        return lambda: None  # the file is being read for its cases, which must not start another reader
    import pytest

    arguments = [os.fspath(file) for file in files]
    for key, given in options.items():
        flag = "-k" if key == "k" else "--" + key.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            arguments += (
                [] if value is None or value is False else [flag] if value is True else [flag, str(value)]
            )
    arguments += further_options
    first = _Server(arguments)
    if not first.names and not first.faults:
        raise Error("no case is selected: see roundoff list")
    idle = [first]  # each thread takes one

    @pytest.mark.parametrize("case", [*first.faults, *first.names])
    def test(case: str) -> None:
        __tracebackhide__ = True
        try:
            server = idle.pop()
        except IndexError:
            server = _Server(arguments)
        record = first.faults.get(case) or server.run(case)
        idle.append(server)
        text = record.get("explanation", "")
        if record.get("expected"):
            pytest.xfail(text.partition("\n")[0])
        if record["outcome"] in ("weak", "unsupported", "skipped"):
            pytest.skip(text.removeprefix(f"{case}: "))
        if record["outcome"] != "pass" or "expectation" in record:
            pytest.fail(text, pytrace=False)

    return test
