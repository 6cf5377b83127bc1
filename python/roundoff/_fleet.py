"""Runs the shards of `roundoff run --dask`: `python -m roundoff._fleet ADDRESS SHARDS OUT ARGUMENT...`."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from roundoff._command import command

# A Dask worker stands for one device, however many threads it has.
_DEVICE = threading.Lock()


class Finished(NamedTuple):
    status: int
    errors: str
    files: dict[str, bytes]


def run_shard(arguments: list[str], shard: str, destination: str) -> Finished:
    with _DEVICE, tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [command(), "run", *arguments, "--shard", shard, "--out", folder], capture_output=True, text=True
        )
        files = {
            str(path.relative_to(folder)): path.read_bytes()
            for path in Path(folder).rglob("*")
            if path.is_file()
        }
    if "results.jsonl" in files:
        here, there = (json.dumps(path)[1:-1].encode() for path in (folder, destination))
        files["results.jsonl"] = files["results.jsonl"].replace(here, there)
    return Finished(done.returncode, done.stderr, files)


def main(address: str, count: int, out: Path, arguments: list[str]) -> None:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        sys.exit(f"roundoff: {error}. Install it with: pip install 'roundoff[dask]'")
    try:
        client = Client(address)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        sys.exit(f"roundoff: there is no Dask cluster with a worker at {address}: {error}")
    with client:
        count = count or len(client.nthreads())
        folders = [out / "shards" / str(index) for index in range(1, count + 1)]
        (out / "shards").mkdir(parents=True)
        shards = {
            client.submit(run_shard, arguments, f"{folder.name}/{count}", str(folder), pure=False): folder
            for folder in folders
        }
        # A shard that fails leaves no results, or too few, and the report says so.
        for future in as_completed(shards):
            folder = shards[future]
            finished = (
                future.result() if future.status == "finished" else Finished(2, repr(future.exception()), {})
            )
            if finished.status not in (0, 1, 5):
                print(f"roundoff: shard {folder.name}/{count} failed: {finished.errors!r}", file=sys.stderr)
            for name, content in finished.files.items():
                path = folder / name
                if path.resolve().is_relative_to(folder.resolve()):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)


if __name__ == "__main__":
    from roundoff import _fleet  # so that Dask's workers import run_shard, and share its lock

    _fleet.main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
