"""Traces that a release wrote open for ever, and their JSON report keeps its keys and values."""
import json

import pytest

from beds import ROOT
from ledger import assert_totals_match

KEPT = ROOT / "tests/traces"
WORDING = {"label", "evidence", "advice"}

pytestmark = pytest.mark.parametrize("trace", ["format-1/recorded", "format-1/merged"])


def kept(trace, name):
    return json.loads((KEPT / trace).with_name(name).read_text())


def assert_keeps(actual, expected, where):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{where}.{key} is gone"
            if key not in WORDING:
                assert_keeps(actual[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for index, value in enumerate(expected):
            assert_keeps(actual[index], value, f"{where}[{index}]")
    else:
        # The last digits of a real depend on the compiler and the processor.
        assert actual == (pytest.approx(expected, rel=1e-9) if isinstance(expected, float) else expected), where


def test_every_key_of_the_released_report_keeps_its_value(lab, trace):
    assert_keeps(lab.json("report", KEPT / trace), kept(trace, "report.json"), "report")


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
