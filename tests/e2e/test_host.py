"""What the host did: API calls, allocations and call stacks."""
import re

import pytest

from beds import DEPS, ROOT, Simulator, need, program
from life import steps

SCENARIO = "[ledger]\ncalls=true\n[kernel alpha]\nduration=" + ";".join(["100us"] * 30 + ["900us"] * 10)


@pytest.fixture(scope="module")
def run(module_lab):
    return module_lab.record([program("life/host-calls")], Simulator(SCENARIO), ["--collect", "api,memory,stacks"])


def test_api_counts_equal_the_programs_calls_without_zeprof(module_lab, run):
    alone = module_lab.run([program("life/host-calls")], Simulator(SCENARIO))
    expected = dict(alone.ledger["totals"][0]["calls"]["host-calls"])
    counted = {row["name"]: row["count"] for row in run.report["api"]}
    for calls in (expected, counted):  # the loader makes these itself, and answers some without the driver
        for name in ("zeInit", "zeInitDrivers", "zeDriverGet", "zeDriverGetProperties",
                     "zeDriverGetExtensionProperties"):
            calls.pop(name, None)
    assert counted == expected and counted["zeEventQueryStatus"] == 17


def test_api_results_other_than_success_are_counted(run):
    errors = {row["name"]: list(row["errors"].values()) for row in run.report["api"] if row["errors"]}
    assert errors == {"zeEventQueryStatus": [17]}


def test_list_of_functions_has_all_that_the_headers_can_trace():
    header = need(DEPS / "level-zero/usr/include/level_zero/layers/zel_tracing_register_cb.h").read_text()
    version = re.search(r"ZE_API_VERSION_CURRENT = ZE_MAKE_VERSION\( *1, *(\d+)",
                        (DEPS / "level-zero/usr/include/level_zero/ze_api.h").read_text())
    traceable = set(re.findall(r"^ +ze_pfn(\w+)Cb_t pfn", header, re.M))
    listed = set(re.findall(r"X\((\w+)\)", (ROOT / "tracer/host/functions.h").read_text())) - {"X"}
    if int(version[1]) > 32 and listed < traceable:
        pytest.skip(f"newer headers have functions to add to tracer/host/functions.h: {traceable - listed}")
    assert listed == traceable


def test_peak_and_leaks_equal_the_ledger(module_lab, run):
    totals = module_lab.run([program("life/host-calls")]).ledger["totals"][0]
    memory = run.report["memory"]
    assert memory["peak_bytes"] == totals["peak_bytes"] == (4096 + 512 + 64) << 10
    for row in memory["kinds"]:
        truth = totals["memory"][row["kind"]]
        assert (row["allocations"], row["peak_bytes"], row["unfreed_bytes"]) == \
            (truth["allocations"], truth["peak_bytes"], truth["live_bytes"])
    assert {row["kind"] for row in memory["kinds"]} == {"host", "device", "shared"}


def test_one_kernels_time_is_split_between_its_two_callers(module_lab, run):
    rows = module_lab.json("report", run.trace, "--by", "stack", "--kernel", "alpha")["rows"]
    durations_ns = run.ledger.durations_ns("alpha")
    for caller, truth_ns in (("from_north", durations_ns[:30]), ("from_south", durations_ns[30:])):
        (row,) = (row for row in rows if caller in row["key"])
        assert row["launches"] == len(truth_ns)
        assert row["total_ns"] == pytest.approx(sum(truth_ns), abs=len(truth_ns) * run.ledger.tick_ns)
        assert "main" in row["key"] and not re.search("zeprof|tracing", row["key"])


def test_time_in_allocations_is_known_without_api(lab):
    run = lab.record([program("life/host-calls")], Simulator("[device]\nalloc_time=1ms"), ["--collect", "timing"])
    assert run.report["summary"]["allocate_ns"] >= 54 * 1_000_000
    assert run.report["summary"]["launch_ns"] > 0 and not run.report.get("api")


@pytest.mark.threads
def test_threads_that_end_keep_their_calls_and_ranges(lab):
    run = lab.record(steps("open " + "thread push=t alpha=5 end " * 4 + "wait"), options=["--collect", "api,stacks"])
    assert [row["count"] for row in run.report["api"] if row["name"] == "zeCommandListAppendLaunchKernel"] == [20]
