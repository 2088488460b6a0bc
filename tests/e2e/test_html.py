"""The HTML report, in headless Chromium. One browser makes all visits, since starting it is the slow part."""
import re
import statistics

import pytest

from beds import ROOT, Simulator, program
from intel_tools import with_iga
from scripted import MS, Script, at, write
from viewers import browse, page_data

EXAMPLE_SCENARIO = ROOT / "tools/examples/demo.scenario"
UNITS_NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
TIMING = ["--collect", "timing"]


def time_ns(text):
    number, unit = text.split()[:2]
    return float(number) * UNITS_NS[unit]


def write_page(run, *options, env=None):
    path = run.trace.with_suffix(".html")
    run.lab.zeprof("report", run.trace, "--format", "html", "-o", path, *options, env=env)
    return path


@pytest.fixture(scope="module")
def example(module_lab):
    return module_lab.record([program("examples/zeprof-example"), 30], Simulator(EXAMPLE_SCENARIO),
                             options=["--collect", "+stacks"])


@pytest.fixture(scope="module")
def job(module_lab):
    ranks = "; ".join(f"PMI_RANK={rank} {program('exports/named-kernels')} {launches} gemm"
                      for rank, launches in enumerate([10, 30, 20]))
    return module_lab.record(["sh", "-c", ranks], Simulator("[kernel *]\nduration=1ms"), options=TIMING)


def page_with_gap(lab):
    """Rows cover only the second half of its one launch."""
    script = Script(ends=100)
    script.group(1, GpuTime="ns", XVE_ACTIVE="percent")
    script.launch(1, 0, 100)
    for start in range(50, 100):
        script.add("row", start_ns=at(start), duration_ns=MS, group=1, device=1, values=[MS, 70])
    lab.zeprof("report", write(lab.folder / "gap", script), "--format", "html", "-o", "gap.html")
    return lab.folder / "gap.html"


@pytest.fixture(scope="module")
def seen(module_lab, example, job):
    page = write_page(example)
    module_lab.zeprof("export", example.trace, "--format", "chrome", "-o", "chrome.json")
    return browse(summary=page, table=page, kernel=page, timeline=page, flame=page, themes=page,
                  readings=page_with_gap(module_lab), ranks=write_page(job), tracing=module_lab.folder / "chrome.json")


def totals_ns(run):
    """By the ledger, the heaviest kernel first."""
    return dict(sorted(((name, sum(run.ledger.durations_ns(name))) for name in run.ledger.counts),
                       key=lambda entry: -entry[1]))


def test_no_visit_logs_an_error_or_makes_a_request(seen):
    for name, visit in seen.items():
        if name != "tracing":
            assert (visit["errors"], visit["requests"]) == ([], []), name


def test_the_first_screen_says_where_the_time_went_and_what_to_try(seen, example):
    summary = seen["summary"]
    assert "Simulated" in summary["facts"]
    assert [row[0] for row in summary["shares"]] == list(totals_ns(example))
    for name, _, time, share in summary["shares"]:
        assert time_ns(time) == pytest.approx(totals_ns(example)[name], rel=0.01)
        assert float(share[:-1]) == pytest.approx(100 * totals_ns(example)[name] / sum(totals_ns(example).values()),
                                                  abs=0.1)
    assert any("stream_triad" in text and "bandwidth-bound" in text for text in summary["advice"])
    assert summary["adviceTop"] < 400
    assert {"Kernels", "Timeline", "Roofline", "Flame graph"} <= set(summary["sections"])


def test_the_table_sorts_both_ways_and_searches(seen, example):
    table, counts = seen["table"], example.ledger.counts
    assert {row[0]: int(row[4]) for row in table["rows"]} == counts
    assert [counts[name] for name in table["mostLaunchesFirst"]] == sorted(counts.values(), reverse=True)
    assert [counts[name] for name in table["fewestLaunchesFirst"]] == sorted(counts.values())
    assert sorted(table["found"]) == ["follow_chain", "link_chain"]


def test_a_kernel_opens_by_keyboard_and_by_its_address(seen, example):
    kernel = seen["kernel"]
    assert kernel["title"] == kernel["titleByAddress"] == kernel["focusAfterClosing"] == "follow_chain"
    assert {"Launch durations", "Variants", "Launch sizes"} <= set(kernel["headings"])
    assert kernel["reasons"][0][0] == "SbidStall"
    stalled = statistics.mean(line["metrics"]["XVE_STALL"] for line in example.ledger["kernel"]
                              if line["name"] == "follow_chain")
    assert float({row[0]: row[1] for row in kernel["counters"]}["XVE_STALL"]) == pytest.approx(stalled, abs=0.5)


def test_the_timeline_zooms_by_drag_and_key_and_leads_to_a_kernel(seen, example):
    timeline = seen["timeline"]
    commands = example.ledger["kernel"] + example.ledger["transfer"]
    span_ns = max(line["end_ns"] for line in commands) - min(line["start_ns"] for line in commands)
    assert time_ns(timeline["whole"]) == pytest.approx(span_ns, rel=0.02)
    assert time_ns(timeline["dragged"]) == pytest.approx(span_ns / 10, rel=0.04)
    assert time_ns(timeline["zoomedByKey"]) == pytest.approx(span_ns / 20, rel=0.04)
    assert timeline["redrawn"] and timeline["reset"] == timeline["whole"] and not timeline["openedByDrag"]
    assert timeline["opened"] == timeline["tooltip"] and timeline["opened"] in example.ledger.counts
    assert {"XVEs", "Occupancy", "Memory", "Clock", "Power"} <= set(timeline["charts"])


def test_the_flame_graph_widens_a_frame(seen, example):
    flame = seen["flame"]
    assert {"main", "stream_triad", "follow_chain", "SbidStall"} <= set(flame["before"])
    assert {"main", "follow_chain", "SbidStall"} <= set(flame["after"]) and "stream_triad" not in flame["after"]


def test_each_rank_has_a_row(seen):
    ranks = seen["ranks"]
    column = ranks["headings"].index("Kernel time")
    assert {int(row[0]): time_ns(row[column]) for row in ranks["rows"]} == {0: 10e6, 1: 30e6, 2: 20e6}


def test_the_page_follows_the_dark_setting_and_fits_a_phone(seen):
    themes = seen["themes"]
    assert max(themes["dark"]) < 50 and min(themes["light"]) > 200 and themes["narrowWidth"] <= 400


def test_chromiums_own_viewer_loads_the_chrome_export(seen, example):
    viewer = seen["tracing"]
    for name, total_ns in totals_ns(example).items():
        durations_us = [entry["us"] for entry in viewer["kernels"] if entry["name"] == name]
        assert len(durations_us) == example.ledger.counts[name]
        assert 1e3 * sum(durations_us) == pytest.approx(total_ns, rel=1e-3)
    assert all(re.match(r"queue 1.*, Simulated", entry["track"]) for entry in viewer["kernels"])


def test_the_page_holds_the_figures_of_the_json_report(example):
    for shown, reported in zip(page_data(write_page(example), "report")["kernels"], example.report["kernels"],
                               strict=True):
        for key in "id", "launches", "total_ns", "p50_ns", "p99_ns", "metrics", "stalls", "findings":
            assert shown[key] == reported[key]


def test_the_page_carries_the_chart_librarys_licence_and_names_no_outside_file(example):
    text = write_page(example).read_text()
    assert "Permission is hereby granted" in text
    assert re.findall(r'(?:src|href)="(?!data:)|url\(|@import', text) == []


def test_time_without_samples_is_a_gap_in_the_chart(seen):
    values = seen["readings"]["values"]
    assert (set(values[:9]), set(values[11:])) == ({"–"}, {"70.0"})


def test_source_stands_beside_its_assembly_and_the_page_names_the_file(lab):
    disassembler, source = with_iga(), ROOT / "tools/examples/example_kernels.cl"
    run = lab.record([program("examples/zeprof-example"), 10], Simulator(EXAMPLE_SCENARIO),
                     options=["--collect", "stalls"], env={"SIMGPU_OCLOC": ROOT / "tools/simgpu/unpacked-ocloc"})
    page = write_page(run, env=disassembler)
    assert lab.runs[-1].messages == [f"zeprof: the page quotes lines of {source}"]
    code = browse(code=page)["code"]
    (*_, line, text), = code["source"]
    assert text.strip() == source.read_text().splitlines()[int(line) - 1].strip() == "link = next[link];"
    assert any(row[-1].startswith("send") for row in code["assembly"])
    assert str(source) in code["details"] and (code["errors"], code["requests"]) == ([], [])
    assert "next[link]" not in write_page(run, "--no-source").read_text() and lab.runs[-1].messages == []
