"""Traces that a release wrote open for ever, and their JSON report keeps its keys and what was stored."""
import json

import pytest

from beds import ROOT
from ledger import assert_totals_match

KEPT = ROOT / "tests/traces"
# Estimates and verdicts may improve from one release to the next. Counts, times and samples may not change.
JUDGED = {"label", "findings", "figures", "metrics", "limits", "slowest_rank"}
JUDGED_OF_A_KERNEL = {"energy_j", "throttled_ns", "throttle_reasons"}

pytestmark = pytest.mark.parametrize("trace", ["format-1/recorded", "format-1/merged"])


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


def test_the_released_report_keeps_its_keys_and_what_was_stored(lab, trace):
    assert_keeps(lab.json("report", KEPT / trace), kept(trace, "report.json"), "report")


def test_every_stored_counter_sample_is_used_or_counted_as_dropped(lab, trace):
    for kernel, released in zip(lab.json("report", KEPT / trace)["kernels"], kept(trace, "report.json")["kernels"]):
        assert kernel["metrics"].keys() == released["metrics"].keys()
        for name, metric in released["metrics"].items():
            now, dropped = kernel["metrics"][name], sum(kernel["dropped_queries"].values())
            assert now.keys() >= metric.keys() and now["unit"] == metric["unit"]
            assert now["queries"] + dropped == metric["samples"], name
        assert kernel["figures"]["active_percent"]["value"] == pytest.approx(
            released["figures"]["active_percent"]["value"], abs=1)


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
    assert attributed + sum(report["stall_samples"].values()) == ledger["stall_samples"]
