"""Busy time, idle time, energy and stall samples are right or absent, on traces worked out by hand."""
import sqlite3

import pytest

from scripted import MS, Script, at, report, write

WAITING, LAUNCHING, PROFILER = 1, 3, 4


def span(script, start, length, activity):
    script.add("host_span", start_ns=at(start), duration_ns=round(length * MS), activity=activity)


def idle(usage):
    return {cause: time / MS for cause, time in usage["idle_ns"].items() if time}


def rules(result):
    return {finding["rule"]: finding["confidence"] for finding in result["findings"]}


@pytest.mark.parametrize("spans, launching, waiting", [
    ([(2, 6, PROFILER), (1, 9, LAUNCHING)], 3, 0), ([(1, 4, LAUNCHING), (2, 6, PROFILER), (7, 3, WAITING)], 1, 2)])
def test_time_that_zeprof_took_wins_over_the_spans_around_it(lab, spans, launching, waiting):
    script = Script()
    script.launch(1, 0, 1)
    for arguments in spans:
        span(script, *arguments)
    script.launch(1, 10, 1)
    summary = report(lab, script)[0]["summary"]
    assert [summary[key] / MS for key in ("profiler_ns", "launch_ns", "wait_ns")] == [6, launching, waiting]
    assert idle(summary) == {"profiler": 6, "launching": launching} | ({"waiting": waiting} if waiting else {})


@pytest.mark.parametrize("activity, expected", [(PROFILER, {}), (LAUNCHING, {"host-bound": "certain"})])
def test_no_rule_blames_the_program_for_time_that_zeprof_took(lab, activity, expected):
    script = Script()
    for step in range(20):
        span(script, 5 * step, 4, activity)
        script.launch(1, 5 * step + 4, 1)
    assert rules(report(lab, script)[0]) == expected


def test_every_view_names_time_that_zeprof_took(lab):
    script = Script()
    script.launch(1, 0, 1)
    span(script, 1, 9, PROFILER)
    script.launch(1, 10, 1)
    script.add("host_totals", activity=PROFILER, count=5, total_ns=MS)
    trace = write(lab.folder / "t", script)
    text = " ".join(lab.zeprof("report", trace).stdout.split())
    assert "waiting for zeprof 9" in text and "delayed by zeprof 10" in text
    assert '"profiler"' in lab.zeprof("export", trace, "--format", "chrome", "-o", "-").stdout
    lab.zeprof("export", trace, "--format", "sqlite", "-o", "t.db")
    assert sqlite3.connect(lab.folder / "t.db").execute("SELECT name, duration_ns FROM spans").fetchall() == [
        ("profiler", 9 * MS)]
