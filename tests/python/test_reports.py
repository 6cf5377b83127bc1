"""Shards, JUnit, Markdown and the HTML page."""

import json
import os
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from commands import ROOT, outcomes, results, run
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

import roundoff

pytestmark = pytest.mark.usefixtures("empty_folder")

FAULTY = "run -k mm/ --dtype bfloat16 --inject k-tail-dropped"
HOSTILE = "</script><img src=x onerror=alert(1)> ]]> & \"' \x1b[2J \x00 | [a](b) ``` **b** www.example.com"


def test_shards_cover_the_run_and_a_missing_one_is_noticed():
    run("run --tier smoke --out whole")
    for index in (1, 2, 3):
        run(f"run --tier smoke --shard {index}/3 --out {index}")
    shards = [line["case"] for index in "123" for line in results(f"{index}/results.jsonl")]
    assert sorted(shards) == sorted(line["case"] for line in results("whole/results.jsonl"))
    assert f"{outcomes('whole/results.jsonl')['pass']} pass" in run("report 3 1 2/results.jsonl").stdout

    assert "shard 2/3: error: its results are missing" in run("report 1 3 --junit r.xml", 1).stdout
    assert ET.parse("r.xml").find("testsuite").get("errors") == "1"
    assert "given twice" in run("report 1 2 3 1", 2).stderr
    run("run --tier smoke -k add --shard 2/3 --out other")
    assert "another run" in run("report 1 other 3", 2).stderr
    assert "from 1/N to N/N" in run("run --shard 0/2", 2).stderr


def test_shards_on_a_dask_cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        run(f"{FAULTY} --dask {cluster.scheduler_address} --shards 3 --out fleet --junit r.xml", 1)
    run(f"{FAULTY} --out out", 1)
    lines = [line for index in "123" for line in results(f"fleet/shards/{index}/results.jsonl")]
    assert {line["case"]: line["outcome"] for line in lines} == {
        line["case"]: line["outcome"] for line in results()
    }
    files = [line["shrunk"]["file"] for line in lines if "shrunk" in line]
    assert files and all(map(os.path.isfile, files))
    assert len(ET.parse("r.xml").findall(".//testcase")) == len(lines)


def test_only_a_pass_is_green_in_junit():
    run("run -k add/ -k bitwise_not --tier smoke --inject crash --out out --junit reports/r.xml", 1)
    suite = ET.parse("reports/r.xml").find("testsuite")
    counts = outcomes()
    assert [int(suite.get(key)) for key in ("tests", "errors", "skipped")] == [
        counts.total(),
        counts["crash"],
        counts["unsupported"],
    ]
    assert sum(len(case) == 0 for case in suite) == counts["pass"]
    run("run -k bitwise_not --junit r.xml", 5)
    assert ET.parse("r.xml").find("testsuite").get("errors") == "1"


@pytest.mark.parametrize(
    ("text", "said"),
    [("{\n{}\n", "r.jsonl:1: invalid JSON"), ('{"format": 2}\n', "format 2"), ("[]\n", "expected an object")],
)
def test_bad_results_are_named(text, said):
    Path("r.jsonl").write_text(text)
    assert said in run("report r.jsonl", 2).stderr


def test_format_1_still_opens():
    printed = run(f"report {ROOT / 'tests/fixtures/results_v1.jsonl'} --html r.html", 1).stdout
    assert "1 bug" in printed and "the last term" in printed and "m=1 k=65" in printed


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Opens a file. It may load nothing else, and raise no error or dialog."""
    page = browser.new_page()
    events = []
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: events.append(dialog.dismiss() or "dialog"))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
    yield lambda name: page.goto(Path(name).resolve().as_uri()) and page
    page.close()
    assert not events


def test_the_page_shows_each_failure_and_filters(opened):
    run(f"{FAULTY} --out out", 1)
    run("report out --html r.html", 1)
    page = opened("r.html")
    failures = [line for line in results() if line["outcome"] == "bug"]
    assert page.locator("details").count() == len(failures)
    shown = page.locator("details[open]")
    assert shown.locator(".replay").inner_text() == failures[0]["replay"]
    assert "the last term" in shown.inner_text() and shown.locator("svg").count() == 2

    page.select_option("#outcome", "")
    page.fill("#text", "ADDMM transposed")
    assert (
        page.locator("details").count()
        == sum("addmm" in line["case"] and "transposed" in line["case"] for line in results())
        > 0
    )
    page.fill("#text", "")
    page.get_by_title("mm, bfloat16").first.click()
    assert page.input_value("#op") == "mm" and page.locator("details").count() == sum(
        line["op"] == "mm" for line in failures
    )


def test_a_page_of_50000_cases_holds_few_elements(opened):
    run(f"{FAULTY} --out out", 1)
    lines = results()
    Path("many.jsonl").write_text(
        "".join(json.dumps(lines[i % len(lines)] | {"case": f"case{i}"}) + "\n" for i in range(50_000))
    )
    run("report many.jsonl --html r.html", 1)
    page = opened("r.html")
    page.select_option("#outcome", "")
    assert page.inner_text("#count") == "50000 of 50000 cases" and page.locator("*").count() < 5000
    page.fill("#text", "case49999")
    assert page.locator("details").count() == 1


def test_a_backends_text_stays_text(opened):
    fields = ["case", "op", "dtype", "backend", "reason", "stderr", "stage", "implementation", "fallback", "replay", "artifact"]
    Path("r.jsonl").write_text(
        json.dumps(dict.fromkeys(fields, HOSTILE) | {"format": 1, "seed": 0, "outcome": "crash"})
    )
    printed = run("report r.jsonl --html r.html --junit r.xml --markdown r.md", 1).stdout
    assert "\x1b" not in printed and "\x00" not in printed and "<img" in printed
    assert "<img src=x" in ET.parse("r.xml").find(".//error").text

    tokens = MarkdownIt("commonmark").enable("table").parse(Path("r.md").read_text())
    assert {child.type for token in tokens for child in token.children or ()} == {"text"}
    assert [token.type for token in tokens].count("fence") == 1 and [token.type for token in tokens].count(
        "td_open"
    ) == 2

    page = opened("r.html")
    assert page.locator("img").count() == 0 and "<img src=x" in page.inner_text("details pre >> nth=0")


def test_a_verdict_shows_its_pictures_in_a_notebook(opened):
    x = np.random.default_rng(0).standard_normal((4, 8)).astype(np.float16)
    actual = np.exp(x.astype(np.float64)).astype(np.float16)
    actual[:, -1] *= 2
    Path("cell.html").write_text(roundoff.check(actual, "exp", x)._repr_html_())
    page = opened("cell.html")
    assert page.inner_text("pre").startswith("bug: ")
    blocks = page.frame_locator("iframe").locator("svg").first.locator("rect[shape-rendering]")
    blocks.first.wait_for()
    assert [i for i, block in enumerate(blocks.all()) if block.get_attribute("fill") == "#7f0d18"] == [
        7,
        15,
        23,
        31,
    ]
