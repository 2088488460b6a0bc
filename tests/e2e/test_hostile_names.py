"""Kernel and range names stay text in every view."""
import csv
import io
import json
import re
import sqlite3

import pytest

from beds import Simulator, program
from viewers import PerfettoTrace, write_page

# Each name, and how it must read where control characters are shown as escapes.
NAMES = {
    b'say "a", b': 'say "a", b',
    b"</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    b"<!--<script>": "<!--<script>",
    b"=1+cmd": "=1+cmd",
    b"red\x1b[31m\rtext": r"red\x1b[31m\x0dtext",
    b"bad\xff\xc3byte": "bad\ufffd\ufffdbyte",
    b"x'); DROP TABLE kernels;--": "x'); DROP TABLE kernels;--",
    b"100%s%n\\": "100%s%n\\",
    "a\u202eb\u009bc".encode(): r"a\u202eb\u009bc",
}
AS_ESCAPES = set(NAMES.values())
AS_UNICODE = {name.decode(errors="replace") for name in NAMES}
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\udc80-\udcff]")


@pytest.fixture(scope="module")
def run(module_lab):
    return module_lab.record([program("exports/named-kernels"), 4, *NAMES], Simulator("[kernel *]\nduration=3ms"),
                             options=["--collect", "+stacks"])


def replace_stray_bytes(text):
    """A view may show them as escapes or replace them."""
    return re.sub(r"\\+x(ff|c3)", "\ufffd", text)


def written(run, *arguments):
    path = run.lab.folder / "view"
    run.lab.zeprof(arguments[0], run.trace, *arguments[1:], "-o", path)
    return path


def text_of(run, *arguments):
    """Fails on invalid UTF-8, and leaves carriage returns as they are."""
    return replace_stray_bytes(written(run, *arguments).read_bytes().decode())


@pytest.mark.parametrize("view", ["report --top 20", "report --top 20 --kernel .", "report --top 20 --by range",
                                  "report --top 20 --by stack", "stalls --top 20", "export --format folded", "diff"])
def test_a_terminal_gets_no_control_character(run, view):
    text = text_of(run, *view.split(), *([run.trace] if view == "diff" else []))
    assert CONTROL.findall(text) == []
    assert sum(name in text for name in AS_ESCAPES) >= (4 if view == "diff" else 6)


@pytest.mark.parametrize("view", ["report", "report --by range", "stalls", "export"])
def test_a_spreadsheet_gets_whole_cells_and_no_formula(run, view):
    text = text_of(run, *view.split(), "--format", "csv")
    header, *rows = csv.reader(io.StringIO(text), strict=True)
    cells = {cell for row in rows for cell in row}
    assert CONTROL.findall(text) == [] and {len(row) for row in rows} == {len(header)}
    assert [cell for cell in cells if cell.startswith(("=", "+", "@"))] == []
    assert AS_ESCAPES <= {cell.removeprefix("'") for cell in cells}


@pytest.mark.parametrize("view, rows, key", [("report", "kernels", "name"), ("report --by range", "rows", "key"),
                                             ("stalls", "kernels", "name"), ("diff", "kernels", "name")])
def test_json_keeps_each_name(run, view, rows, key):
    tree = json.loads(text_of(run, *view.split(), *([run.trace] if view == "diff" else []), "--format", "json"))
    assert {row[key] for row in tree[rows]} == AS_UNICODE


def test_sqlite_keeps_each_name(run):
    database = sqlite3.connect(written(run, "export", "--format", "sqlite"))
    assert set(database.execute("SELECT name, range FROM launches WHERE kind = 'kernel'")) == \
        {(name, name) for name in AS_UNICODE}


def test_both_timelines_keep_each_name(run):
    events = json.loads(text_of(run, "export", "--format", "chrome"))["traceEvents"]
    slices = PerfettoTrace(written(run, "export", "--format", "perfetto")).slices
    assert {event["name"] for event in events if event.get("cat") == "range"} == AS_ESCAPES
    assert {replace_stray_bytes(entry["name"]) for entry in slices
            if "ranges" in "".join(entry["track"]["name"])} == AS_ESCAPES
    for kernels in ([event["args"] for event in events if event.get("cat") == "kernel"],
                    [entry for entry in slices if "kernel" in entry]):
        assert {replace_stray_bytes(entry["kernel"]).split(" ", 1)[1] for entry in kernels} == AS_ESCAPES


def test_a_semicolon_adds_no_frame_to_a_flame_graph(run):
    assert len({line.count(";") for line in text_of(run, "export", "--format", "folded").splitlines()}) == 1


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_the_page_shows_each_name_and_runs_none(page, run):
    page.open(write_page(run.lab, run.trace))
    text, links = page.text("main"), page.all("#kernels tbody .link")
    assert CONTROL.findall(text) == [] and len(links) == len(NAMES)
    for link in links:
        link.click()
        assert page.dialog_title() == link.get_property("textContent") and not page.all("img")
        page.click("dialog button", "Close")
        page.until(lambda: not page.address())
    for name in AS_ESCAPES:
        assert name in text
