"""Which launches a default run samples, by what means, and what that costs the program."""
import os

import pytest

from beds import Simulator, program, sanitizer
from samples import Samples, actions, proceed, script, wait_until, warnings
from workloads import mark_lone_launches, run_seeds

SHORT = "[kernel *]\nduration=20us\nXVE_ACTIVE=60\nXVE_STALL=30\n"
# On a busy host every sleep in the driver takes milliseconds, and the budget would not last.
FREE_QUERIES = "[metrics]\nconfig_time=0\nquery_open_time=0\n"
SEEDS = range(1, 1 + int(os.environ.get("TEST_WORKLOADS", "30")))


def steps(*words):
    return [program("counters/step-program"), *words]


def queried(run):
    return [line for line in run.ledger["kernel"] if line["queried"]]


def active(run, name):
    return run.kernels[name]["figures"]["active_percent"]["value"]


def skip_if_the_budget_was_spent(run):
    if run.report["summary"]["profiler_ns"] > 20e6:
        pytest.skip("a busy host spent the budget")


def test_generated_workloads_get_the_figures_of_their_ledgers():
    """The campaign's targets, with room for chance in a few dozen runs on a busy host."""
    if sanitizer():
        pytest.skip("a sanitizer's delays spend the budget for queries")
    verdict = run_seeds(SEEDS, jobs=2)
    assert verdict.contradictions == []
    assert len(verdict.wrong) <= 0.06 * verdict.counts["figures"], verdict.wrong
    assert len(verdict.without_figures) <= 0.4 * verdict.counts["kernels"], verdict.without_figures


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_a_replayed_list_keeps_its_timeline_and_gets_its_counters_from_bursts(lab, device):
    scenario = "[kernel a]\nduration=300us\nXVE_ACTIVE=80\n[kernel b]\nduration=200us\nXVE_ACTIVE=15\n"
    run = lab.record(steps("replayed", 1, "a:64", 300, *3 * ["a:64", "b:64"]), Simulator(scenario, device))
    assert (queried(run), actions(run, "pool")) == ([], [])
    assert (active(run, "a"), active(run, "b")) == pytest.approx((80, 15), abs=1)
    periods = [(line["period_ns"], line["end_ns"] - line["start_ns"]) for line in run.ledger["stream"]
               if line["group"] == "ComputeBasic"]
    assert {period_ns < 60_000 for period_ns, _ in periods} == {True, False}


@pytest.mark.parametrize("way", ["in-order", "chained", "rebuilt"])
def test_short_kernels_get_queries_without_any_variable(lab, way):
    run = lab.record(steps(way, 3000, *4 * ["a:64"], "b:64"), Simulator(SHORT + FREE_QUERIES))
    assert {line["function"] for line in actions(run, "enable")} == {"zetDeviceEnableMetricsExp"}
    assert all(line["delivered"] for line in run.ledger["query"]) and warnings(run) == []
    assert {line["name"] for line in queried(run)} == {"a", "b"}
    # A host that keeps the program from its core can spend the budget before the samples cover the run.
    for name, kernel in run.kernels.items():
        assert kernel["missing_figures"] or active(run, name) == pytest.approx(60, abs=2)
    assert len(queried(run)) < 300


def test_a_kernel_that_is_launched_once_in_mid_run_gets_a_query(lab):
    run = lab.record(script("launch alpha 1", "nap 2000", "launch gamma 1"), Simulator(SHORT + FREE_QUERIES))
    names = {line["name"] for line in queried(run)}
    if "gamma" not in names:
        skip_if_the_budget_was_spent(run)
    assert names == {"alpha", "gamma"}


def test_queries_do_not_fall_in_step_with_the_loop(lab):
    run = lab.record(steps("in-order", 4000, *4 * ["a:64"]),
                     Simulator(f"{SHORT}XVE_ACTIVE=10;40;60;90\nXVE_STALL=5\n{FREE_QUERIES}"))
    seen = [line["metrics"]["XVE_ACTIVE"] for line in queried(run)]
    if len(seen) < 25:
        skip_if_the_budget_was_spent(run)
    # Random draws fall short of this about twice in a million runs at most.
    assert set(seen) <= {10, 40, 60, 90} and len(seen) >= 25 and len(set(seen)) >= (4 if len(seen) >= 50 else 3)


@pytest.mark.parametrize("words", [["unordered", 400, "a:64", "b:64"], ["in-order", 400, "a:64", "+b:64"]],
                         ids=["one list", "two lists"])
def test_no_query_goes_around_a_kernel_that_another_may_overtake(lab, words):
    """b is submitted first in the second program. Either kernel may be waiting for the other."""
    run = lab.record(steps(*words), Simulator("[device]\noverlap=true\n[kernel *]\nduration=100us"))
    # A host that is kept from its core may submit a step's second kernel only after the first has ended.
    launches = sorted(run.ledger["kernel"], key=lambda line: line["submit_ns"])
    for first, second in zip(launches[::2], launches[1::2]):
        assert not first["queried"] and (not second["queried"] or first["end_ns"] <= second["submit_ns"])
    mark_lone_launches(run.ledger["kernel"])
    assert not all(line["alone"] for line in run.ledger["kernel"])


def test_three_hundred_kernels_cannot_spend_more_than_the_budget(lab):
    """Each query takes at least 2 ms here, so the ledger bounds what the program waited."""
    run = lab.record(steps("in-order", 30, *(f"k{number}:64" for number in range(300))),
                     Simulator(f"{SHORT}[metrics]\nconfig_time=2ms"))
    waited_ns, summary = 2e6 * len(queried(run)), run.report["summary"]
    assert 0 < waited_ns <= 100e6 + 0.01 * summary["wall_ns"]
    assert summary["profiler_ns"] >= waited_ns


def test_a_list_that_is_replayed_after_all_stops_costing_when_the_budget_is_spent(lab):
    """Every execution takes 5 ms while a group is active for queries."""
    run = lab.record(steps("settling", 5, "a:64", 2000, "a:64"), Simulator(f"{SHORT}[metrics]\nconfig_time=5ms"))
    run.ledger.assert_clean()
    delivered = sum(line["delivered"] for line in run.ledger["query"])
    assert len(queried(run)) == 2001 and 0 < delivered < 200
    assert len(Samples(run)["query"]) + Samples(run).losses["queries"] == 2001


def test_a_replayed_query_stays_right_when_the_streams_timer_fires(lab):
    run = lab.record(steps("replayed", 100, "a:64"), Simulator(f"{SHORT}[metrics]\nquery_timer=5ms"),
                     ["--collect", "query"])
    samples = Samples(run)
    assert len(samples["query"]) == 100
    assert all(samples.values(query)["GpuTime"] < 30_000 for query in samples["query"])


def test_queries_that_hold_a_delay_of_the_host_do_not_dilute_the_figures(lab):
    run = lab.record(steps("in-order", 60, "a:64"), Simulator(f"{SHORT}[metrics]\nquery_late_every=3"),
                     ["--collect", "query"])
    late = sum(line["metrics"]["GpuTime"] > 4e6 for line in run.ledger["query"])
    assert 20 <= late <= run.kernels["a"]["dropped_queries"]["mistimed"]
    assert active(run, "a") == pytest.approx(60, abs=2)


def test_a_rank_without_the_counters_gets_rows_for_its_middling_kernels(lab):
    line = """mkfifo said go; exec 3<>go 4<>said
        PMI_SIZE=2 PMI_RANK=0 "$0" "launch alpha 1" hold <&3 >&4 &
        read holding <&4
        PMI_SIZE=2 PMI_RANK=1 "$1" in-order 300 b:64 b:64 b:64 b:64
        echo >&3; wait"""
    run = lab.record(["sh", "-c", line, *script(), *steps()], Simulator("[kernel b]\nduration=400us\nXVE_ACTIVE=33"))
    assert active(run, "b") == pytest.approx(33, abs=1)


def test_a_pause_in_each_step_does_not_hand_the_counters_over_each_time(lab):
    run = lab.record(script("launch alpha 1", *100 * ["pause", "launch beta 1", "resume", "launch alpha 1"]))
    assert run.counts == {"alpha": 101}
    assert len(actions(run, "streamer", group="EuStallSampling")) < 10


def test_a_long_pause_after_short_ones_still_frees_the_counters(lab):
    run = lab.record(script("launch alpha 1", *3 * ["pause", "resume"], "pause", "hold"), wait=False)
    wait_until(lambda: run.trace.exists() and len(actions(run, "streamer", group="EuStallSampling")) >= 2 and
               actions(run, "activate")[-1]["groups"] == [], "the counters to be freed")
    proceed(run)
    run.finish()


def test_the_example_of_ctl_gives_a_running_job_its_queries(lab):
    run = lab.record(script("launch alpha 1", "hold", "gated beta 1", "launch beta 50"), Simulator(SHORT),
                     ["--collect", "timing"], wait=False)
    assert run.hear() == "holding"
    lab.zeprof("ctl", run.trace, "collect", "+query,+stream")
    run.finish(stdin="\n")
    assert run.ledger["query"] and all(line["delivered"] for line in run.ledger["query"])
    assert (Samples(run).losses, warnings(run)) == ({}, [])


@pytest.mark.parametrize("every, count", [(20, 0), (1, 1)], ids=["now and then", "always"])
def test_the_variable_is_advised_only_when_most_queries_are_lost(lab, every, count):
    run = lab.record(script("launch alpha 40"), Simulator(f"[metrics]\nquery_lost_every={every}"),
                     ["--collect", "query"])
    assert (Samples(run).losses, len(warnings(run))) == ({"queries": 40 // every}, count)
