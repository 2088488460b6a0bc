"""How the views say what a trace lost."""
import re

import pytest

from beds import ROOT
from scripted import Script, write
from viewers import page_data


def trace_that_lost(lab, what, why, count):
    script = Script()
    script.launch(1, 0, 1)
    script.add("loss", what=what, why=why, count=count)
    return write(lab.folder / "trace", script)


@pytest.mark.parametrize("what, why, count, text", [
    ("queries", "the driver refused to begin them", 1,
     "1 counter query: the driver refused to begin it. Kernels' counters rest on fewer samples."),
    ("queries", "the driver refused to begin them", 1200,
     "1,200 counter queries: the driver refused to begin them. Kernels' counters rest on fewer samples."),
    ("command times", "their event was reset before they were read", 1,
     "the duration of 1 command: its event was reset before it was read. Total times rest on the commands that were "
     "timed."),
    ("commands", "only the device knows how many of them ran", 1,
     "1 command: only the device knows how many of them ran. Counts and times may be too low."),
    ("host spans' places in time", "they were written too far out of order, so idle time may have the wrong cause", 1,
     "the start time of 1 host call: it was written too far out of order. Idle time may have the wrong cause."),
    ("imported rows", "first at line 2 of their.csv", 1,
     "1 imported row: first at line 2 of their.csv. The figures come from the other rows."),
    ("things of a later release", "they fell", 2, "2 things of a later release: they fell."),
])
def test_every_view_says_the_same_and_the_json_keeps_what_was_stored(lab, what, why, count, text):
    trace = trace_that_lost(lab, what, why, count)
    assert f"Lost {text}" in " ".join(lab.zeprof("report", trace).stdout.split())
    for command in ("report", "export"):
        assert f"zeprof: lost {text}" in lab.zeprof(command, trace, "--format", "csv").messages
    lab.zeprof("report", trace, "--format", "html", "-o", "run.html")
    assert [loss["text"] for loss in page_data(lab.folder / "run.html", "report")["losses"]] == [text]
    assert lab.json("report", trace)["losses"] == [{"what": what, "count": count, "why": why}]


def test_every_kind_of_loss_has_its_wording():
    sources = "".join(file.read_text() for folder in ("preload", "tracer", "report")
                      for file in (ROOT / folder).rglob("*.c"))
    kinds = set(re.findall(r'(?:trace_count_loss\(|reduction_lose\([^,]+,)\s*"([^"]+)"', sources))
    assert len(kinds) > 20
    assert kinds - set(re.findall(r'^    \{"([^"]+)"', (ROOT / "report/views/losses.c").read_text(), re.M)) == set()
