"""Traces that a release wrote open for ever, and their JSON report keeps its keys and what was stored."""
import csv
import io
import json

import pytest

from beds import ROOT
from ledger import assert_totals_match

KEPT = ROOT / "tests/traces"
# Estimates and verdicts may improve from one release to the next. Counts, times and samples may not change.
JUDGED = {"label", "findings", "figures", "metrics", "limits", "slowest_rank", "missing_figures", "dropped_queries",
          "dropped_rows", "idle_ns"}
JUDGED_OF_A_KERNEL = {"energy_j", "throttled_ns", "throttle_reasons"}

FIRST = ["format-1/recorded", "format-1/merged"]
WITH_STRATA = ["format-1-strata/recorded", "format-1-strata/merged"]
every_trace = pytest.mark.parametrize("trace", FIRST + WITH_STRATA)


def kept(trace, name):
    return json.loads((KEPT / trace).with_name(name).read_text())


def assert_keeps(actual, expected, where):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{where}.{key} is gone"
            if key not in JUDGED and not (key in JUDGED_OF_A_KERNEL and "symbol" in expected):
                assert_keeps(actual[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for index, value in enumerate(expected):
            assert_keeps(actual[index], value, f"{where}[{index}]")
    else:
        # The last digits of a real depend on the compiler and the processor.
        assert actual == (pytest.approx(expected, rel=1e-9) if isinstance(expected, float) else expected), where


@every_trace
@pytest.mark.parametrize("merged_again", [False, True], ids=["as it is", "merged today"])
def test_the_released_report_keeps_its_keys_and_what_was_stored(lab, trace, merged_again):
    if merged_again:
        lab.zeprof("merge", KEPT / trace, "-o", "again")
    report, released = lab.json("report", "again" if merged_again else KEPT / trace), kept(trace, "report.json")
    assert_keeps(report, released, "report")
    # Idle time may get better causes, but it stays as long.
    idle_ns, released_idle_ns = report["summary"]["idle_ns"] or {}, released["summary"]["idle_ns"] or {}
    assert idle_ns.keys() >= released_idle_ns.keys() and sum(idle_ns.values()) == sum(released_idle_ns.values())


@every_trace
@pytest.mark.parametrize("by", ["variant", "shape", "device", "process", "rank"])
def test_the_rows_of_each_grouping_add_up_to_the_kept_ledger(lab, trace, by):
    rows, ledger = lab.json("report", KEPT / trace, "--by", by)["rows"], kept(trace, "ledger.json")
    durations_ns = [duration for launches in ledger["kernel_durations_ns"].values() for duration in launches]
    assert sum(row["launches"] for row in rows) == len(durations_ns)
    assert sum(row["total_ns"] for row in rows) == pytest.approx(sum(durations_ns),
                                                                 abs=ledger["tick_ns"] * len(durations_ns))


def test_the_first_summary_keeps_every_stall_sample_at_its_address(lab):
    def sites(trace):
        rows = csv.DictReader(io.StringIO(lab.zeprof("stalls", KEPT / trace, "--format", "csv").stdout))
        return {(row["id"], row["offset"]): [row[key] for key in ("samples", "Active", "SbidStall")] for row in rows}

    recorded, merged = map(sites, FIRST)
    assert merged == recorded
    assert sum(int(counts[0]) for counts in merged.values()) == kept(FIRST[0], "ledger.json")["stall_samples"]


@pytest.mark.parametrize("trace", WITH_STRATA)
def test_strata_left_out_kernels_and_delays_are_read_back(lab, trace):
    report, ledger = lab.json("report", KEPT / trace), kept(trace, "ledger.json")
    assert ledger["excluded_launches"] and report["summary"]["filtered"]
    assert report["summary"]["profiler_ns"] > 0
    for kernel in report["kernels"]:
        active = kernel["metrics"]["XVE_ACTIVE"]
        assert active["queries"] + sum(kernel["dropped_queries"].values()) == ledger["queries"][kernel["symbol"]]
        assert active["value"] == pytest.approx(ledger["active_percent"][kernel["symbol"]], abs=1)
    assert sum(kernel["metrics"]["XVE_ACTIVE"]["rows"] for kernel in report["kernels"]) > 0


@pytest.mark.parametrize("trace", FIRST)
def test_every_stored_counter_sample_is_used_or_counted_as_dropped(lab, trace):
    for kernel, released in zip(lab.json("report", KEPT / trace)["kernels"], kept(trace, "report.json")["kernels"]):
        assert kernel["metrics"].keys() == released["metrics"].keys()
        for name, metric in released["metrics"].items():
            now, dropped = kernel["metrics"][name], sum(kernel["dropped_queries"].values())
            assert now.keys() >= metric.keys() and now["unit"] == metric["unit"]
            assert now["queries"] + dropped == metric["samples"], name
        assert kernel["figures"]["active_percent"]["value"] == pytest.approx(
            released["figures"]["active_percent"]["value"], abs=1)


@every_trace
def test_counts_and_times_equal_the_kept_ledger(lab, trace):
    report, ledger = lab.json("report", KEPT / trace), kept(trace, "ledger.json")
    tick_ns, durations_ns, transfers = ledger["tick_ns"], ledger["kernel_durations_ns"], ledger["transfers"]
    assert (report["losses"], report["warnings"]) == ([], [])
    assert {kernel["symbol"]: kernel["launches"] for kernel in report["kernels"]} == {
        symbol: len(launches) for symbol, launches in durations_ns.items()}
    for kernel in report["kernels"]:
        assert_totals_match(kernel, durations_ns[kernel["symbol"]], tick_ns, kernel["symbol"])
    assert {key: sum(row[key] for row in report["transfers"]) for key in transfers} == transfers | {
        "total_ns": pytest.approx(transfers["total_ns"], abs=tick_ns * transfers["count"])}
    attributed = sum(sum(kernel["stalls"].values()) for kernel in report["kernels"])
    assert attributed + sum(report.get("stall_samples", {}).values()) == ledger["stall_samples"]


def test_an_import_keeps_what_was_stored(lab):
    trace = "format-1-import/imported"
    assert_keeps(lab.json("report", KEPT / trace), kept(trace, "report.json"), "report")


@pytest.mark.parametrize("merged_again", [False, True], ids=["as it is", "merged today"])
@pytest.mark.parametrize("trace", ["format-1-sites/recorded", "format-1-sites/merged"])
def test_places_steps_and_idle_sites_are_read_back(lab, trace, merged_again):
    if merged_again:
        lab.zeprof("merge", KEPT / trace, "-o", "again")
    report = lab.json("report", "again" if merged_again else KEPT / trace)
    assert_keeps(report, {key: value for key, value in kept(trace, "report.json").items() if key != "ranked_findings"},
                 "report")
    attend, mix = report["kernels"]
    assert attend["place"] == {"file": "/project/model.cpp", "line": 12, "function": "layer"}
    assert mix["place"] == {"file": "/project/serve.py", "line": 30, "function": "generate"}
    assert attend["stalls"]["SbidStall"] == 300 + 100
    assert (report["steps"]["count"], report["steps"]["mean_ns"]) == (20, 8_000_000)
    site = report["idle_sites"][0]
    assert (site["place"]["line"], site["until"]["line"], site["count"]) == (31, 30, 19)
