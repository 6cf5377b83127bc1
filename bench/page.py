"""How quickly the HTML report opens and filters with 50,000 cases, a tenth of them failures with pictures.

usage: python page.py

It needs Chromium.
"""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from roundoff._command import command


def timed(title, action):
    start = time.perf_counter()
    action()
    print(f"{title}: {time.perf_counter() - start:.2f} s")


with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
    folder = Path(name)
    results, page_file = folder / "results.jsonl", folder / "report.html"
    subprocess.run(
        [command(), "run", "--op", "mm", "--inject", "k-tail-dropped", "--out", folder], capture_output=True
    )
    lines = [json.loads(line) for line in results.read_text().splitlines()]
    passes, failures = ([line for line in lines if ("picture" in line) == fails] for fails in (False, True))
    with results.open("w") as file:
        for i in range(50_000):
            pool = passes if i % 10 else failures
            print(
                json.dumps(pool[i // 10 % len(pool)] | {"case": f"case{i}", "op": f"op{i % 347}"}), file=file
            )
    timed(
        "write",
        lambda: subprocess.run([command(), "report", results, "--html", page_file], capture_output=True),
    )
    print(f"size: {page_file.stat().st_size / 1e6:.0f} MB")
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    timed("open", lambda: page.goto(page_file.as_uri()))
    timed("filter", lambda: (page.fill("#text", "case4999"), page.inner_text("#count")))
