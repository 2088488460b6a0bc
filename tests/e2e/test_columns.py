"""The columns of the table of kernels: those that were released keep their places, and all views agree."""
import csv
import io
import sqlite3

import pytest

from scripted import MS, Script, write
from viewers import page_data

RELEASED_CSV = ("id label name launches timed unfinished total_ns share mean_ns min_ns p50_ns p90_ns p99_ns max_ns "
                "deviation_ns queried energy_j throttled_ns").split()
RELEASED_SQLITE = "id label name symbol launches timed unfinished total_ns timed_ns min_ns max_ns p50_ns p99_ns".split()
EXPECTED = {"launches": 4, "timed": 3, "unfinished": 1, "total_ns": 9 * MS, "min_ns": MS, "max_ns": 5 * MS}


@pytest.fixture
def trace(lab):
    script = Script(["a"])
    for start, length in [(0, 1), (10, 3), (20, 5), (30, None)]:
        script.launch(1, start, length)
    return write(lab.folder / "trace", script)


def test_the_csv_begins_with_its_released_columns(lab, trace):
    (row,) = csv.DictReader(io.StringIO(lab.zeprof("report", trace, "--format", "csv").stdout))
    assert list(row)[:len(RELEASED_CSV)] == RELEASED_CSV
    assert {key: int(row[key]) for key in EXPECTED} == EXPECTED
    assert (row["mean_ns"], row["deviation_ns"], row["energy_j"]) == (str(3 * MS), str(2 * MS), "")


def test_the_database_begins_with_its_released_columns(lab, trace):
    lab.zeprof("export", trace, "--format", "sqlite", "-o", "run.db")
    cursor = sqlite3.connect(lab.folder / "run.db").execute("SELECT * FROM kernels")
    row = dict(zip([column[0] for column in cursor.description], cursor.fetchone()))
    assert list(row)[:len(RELEASED_SQLITE)] == RELEASED_SQLITE
    assert {key: row[key] for key in EXPECTED} == EXPECTED


def test_even_the_pages_lightest_kernel_has_every_column(lab):
    script = Script([f"k{number}" for number in range(130)])
    for shape in range(1, 131):
        script.launch(shape, shape, 1)
    lab.zeprof("report", write(lab.folder / "trace", script), "--format", "html", "-o", "run.html")
    lightest = page_data(lab.folder / "run.html", "report")["kernels"][-1]
    keys = {column["key"] for column in page_data(lab.folder / "run.html", "columns") if not column["is_figure"]}
    assert "variants" not in lightest
    assert {"total_ns", "p99_ns"} <= keys <= set(lightest)
