"""Counters on Intel's driver and metrics libraries, against the loads that the stand-in ran. These tests need
XE_METRICS, as docs/stand-in.md describes."""
import re

import pytest

from beds import SYCL_ADAPTERS, ZEPROF, IntelDriver, need_metrics_libraries, program, sycl_program
from ledger import assert_launches_match_stand_in
from samples import script

SHARES = ["active_percent", "stall_percent", "occupancy_percent", "alu0_percent"]
RATES = ["read_gbps", "write_gbps", "clock_mhz"]
QUIET = "active_percent=20,stall_percent=70,occupancy_percent=50,alu0_percent=10,read_gbps=50,write_gbps=25"
BUSY = "active_percent=90,stall_percent=5,occupancy_percent=95,alu0_percent=75,read_gbps=20,write_gbps=10"
TWO_KERNELS = f"*:duration_ns=3e6 beta:{QUIET}"


@pytest.fixture(params=["bmg", "mtl"])
def gpu(request):
    need_metrics_libraries()
    return request.param


def steady(way, steps):
    return [program("programs/steady-launches"), way, steps]


def assert_figures_are_the_loads(run, figures=SHARES + RATES, points=5):
    """Each kernel has each figure: a share within so many points of the truth, a rate within twice as many percent."""
    assert run.counts == run.ledger.counts != {}
    for symbol, kernel in run.kernels.items():
        lines = [line for line in run.ledger["kernel"] if line["name"] == symbol]
        for name in figures:
            true = sum(line[name] * line["duration_ns"] for line in lines) / sum(run.ledger.durations_ns(symbol))
            shown = (kernel["figures"].get(name) or {}).get("value")
            assert shown == pytest.approx(true, abs=points if name in SHARES else true * points / 50), \
                f"{name} of {symbol}: {run.command}"


def rules(run):
    findings = run.report["findings"] + [found for kernel in run.report["kernels"] for found in kernel["findings"]]
    return {finding["rule"] for finding in findings}


def test_the_streamer_gives_what_was_put_in(lab, gpu):
    run = lab.record(steady("immediate", 50), IntelDriver(gpu, TWO_KERNELS), ["--collect", "stream"])
    assert_figures_are_the_loads(run, points=0.1)
    assert run.ledger["trigger"] == [] and run.report["losses"] == []


@pytest.mark.parametrize("way", ["immediate", "chained", "rebuilt", "replayed"])
def test_queries_give_what_was_put_in(lab, gpu, way):
    run = lab.record(steady(way, 20), IntelDriver(gpu, TWO_KERNELS), ["--collect", "query"])
    assert_figures_are_the_loads(run)
    assert_launches_match_stand_in(run)
    assert len(run.ledger["trigger"]) == 2 * 40


@pytest.mark.parametrize("group, figures", [("MemoryProfile", RATES), ("VectorEngineStalls", SHARES[:3]),
                                            ("VectorEngineProfile", ["active_percent", *RATES])])
def test_other_groups_give_what_was_put_in(lab, group, figures):
    need_metrics_libraries()
    run = lab.record(steady("immediate", 50), IntelDriver("bmg", TWO_KERNELS), ["--group", group])
    assert_figures_are_the_loads(run, figures)


def test_a_default_run_hands_the_counters_back_and_forth(lab, gpu):
    """A kernel that is shorter than a row can only be queried, and it comes late."""
    run = lab.record(script("launch alpha 100", "launch beta 1000", "launch alpha 100"),
                     IntelDriver(gpu, f"alpha:duration_ns=3e6 beta:duration_ns=4e5,{QUIET}"))
    assert_figures_are_the_loads(run)
    assert sum(line["enabled"] for line in run.ledger["counter_stream"]) >= 3
    assert run.kernels["beta"]["queried"] > 0 and run.messages[:-1] == []


@pytest.mark.parametrize("collect", [[], ["--collect", "query"]], ids=["default", "query"])
def test_a_list_that_is_replayed_past_the_timer_of_the_queries_stream_is_right(lab, gpu, collect):
    """That timer fires every 3.5 s, and its report lands between the two of some query."""
    run = lab.record(steady("replayed", 700), IntelDriver(gpu, TWO_KERNELS), collect)
    assert_figures_are_the_loads(run)
    assert "throttled" not in rules(run)


def test_a_replayed_list_of_short_kernels_does_not_wait_for_linux_at_each_execution(lab, gpu):
    run = lab.record(steady("replayed", 5000), IntelDriver(gpu, "*:duration_ns=2e4"))
    assert run.counts == {"alpha": 5000, "beta": 5000}
    assert len(run.ledger["configured"]) < 50


@pytest.mark.parametrize("collect", [[], ["--collect", "query"]], ids=["default", "query"])
def test_a_host_thread_that_is_delayed_inside_a_query_does_not_dilute_the_figures(lab, gpu, collect):
    """A queried launch takes three submissions, so every seventh lies in each place by turns."""
    run = lab.record(steady("immediate", 300), IntelDriver(gpu, f"*:duration_ns=1e6 beta:{QUIET}"), collect,
                     env={"XE_LATE_EVERY": 7})
    assert_figures_are_the_loads(run)


def test_one_kernel_at_two_sizes_is_weighed_by_time(lab, gpu):
    loads = f"*:duration_per_group_ns=5e4 alpha@8:{QUIET}"
    run = lab.record(steady("resized", 100), IntelDriver(gpu, loads))
    assert {line["group_count"] for line in run.ledger["kernel"]} == {8, 80}
    assert_figures_are_the_loads(run)


@pytest.mark.parametrize("adapter", SYCL_ADAPTERS)
def test_the_sycl_example_is_right(lab, gpu, adapter):
    loads = f"_Z*:duration_ns=4e6 *FollowChain:{QUIET} *HashRounds:{BUSY} *SumBlocks:duration_ns=2.5e6,read_gbps=350"
    run = lab.record([sycl_program(), "--steps", 50], IntelDriver(gpu, loads), env=SYCL_ADAPTERS[adapter], status=1)
    assert len(run.kernels) == 4 and run.messages[:-1] == []
    assert_figures_are_the_loads(run)
    assert_launches_match_stand_in(run)


@pytest.mark.parametrize("adapter", SYCL_ADAPTERS)
def test_a_sycl_graph_is_right(lab, gpu, adapter):
    run = lab.record([sycl_program("programs/sycl-features"), "graph"],
                     IntelDriver(gpu, f"_Z*:duration_ns=3e7 *Twice*:{QUIET}"), env=SYCL_ADAPTERS[adapter])
    assert list(run.counts.values()) == [10, 10]
    assert_figures_are_the_loads(run)


def test_ctl_collect_turns_counters_on_in_a_running_job(lab, gpu):
    run = lab.record(script("launch alpha 1", "hold", "launch alpha 100", "launch beta 1000"),
                     IntelDriver(gpu, f"alpha:duration_ns=3e6 beta:duration_ns=4e5,{QUIET}"), ["--collect", "timing"],
                     wait=False)
    assert run.hear() == "holding"
    lab.zeprof("ctl", run.trace, "collect", "+query,+stream")
    run.finish(stdin="\n")
    assert_figures_are_the_loads(run)
    assert run.kernels["beta"]["queried"] > 0 and run.messages[:-1] == []


def test_the_selftest_passes(lab, gpu):
    """Its copy moves 2 times 512 MiB. The stand-in has no sensors, and a Meteor Lake samples no stalls."""
    bed = IntelDriver(gpu, f"zeprof_selftest_copy:duration_ns={(512 << 20) / 150},read_gbps=150,write_gbps=150",
                      shared=lab.folder / "gpu")
    run = lab.run([ZEPROF, "doctor", "--selftest"], bed,
                  env={"XE_STALLS": "zeprof_selftest_copy+0x10:Active=3"} if gpu == "bmg" else {})
    assert " passed, 0 failed" in run.stdout
    assert set(re.findall(r"^skip +(.*?)  ", run.stdout, re.MULTILINE)) == {"tiles", "composite queries", "sensors"} | (
        {"stalls beside queries", "stall addresses"} if gpu == "mtl" else set()), run.stdout
