"""Metric queries around kernels: their values, which launches get one, and what becomes of those that fail."""
import pytest

from beds import Simulator
from ledger import assert_report_matches_ledger
from samples import Samples, actions, script, warnings

QUERY = ["--collect", "query"]
UNEVEN = "[kernel alpha]\nduration=1ms;9ms\nXVE_ACTIVE=10;90\nXVE_STALL=5"
OWN_KERNELS = "\n[metrics]\nquery_counts_everything=false"  # a busy host cannot spoil such a query


def assert_queries_match_ledger(run):
    """Every query that the device delivered is in the trace, with its kernel and every metric of its group."""
    samples = Samples(run)
    run.ledger.assert_clean()
    recorded = sorted(((samples.symbol(query), samples.values(query)) for query in samples["query"]),
                      key=lambda pair: (pair[0], pair[1]["QueryBeginTime"]))
    true = sorted((line for line in run.ledger["query"] if line["delivered"]), key=lambda line: line["kernels"])
    assert len(recorded) == len(true) > 0
    for (symbol, values), line in zip(recorded, true):
        assert [symbol] == line["kernels"] and len(line["metrics"]) > 20
        assert {name: values[name] for name in line["metrics"]} == pytest.approx(line["metrics"], rel=1e-6)
    return samples


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_queries_equal_the_ledger_and_percentages_are_weighted_by_clocks(lab, device):
    run = lab.record(script("launch alpha 2", "burst beta 300"), Simulator(UNEVEN + OWN_KERNELS, device), QUERY)
    assert assert_queries_match_ledger(run).queried == {"alpha": 2, "beta": 300}
    assert_report_matches_ledger(run)
    active = run.kernels["alpha"]["metrics"]["XVE_ACTIVE"]
    assert (active["value"], active["source"], active["samples"]) == (pytest.approx(82, abs=0.05), "query", 2)
    assert actions(run, "streamer") == []


@pytest.mark.parametrize("function, name", [("intel", "zetIntelDeviceEnableMetricsExp"),
                                            ("standard", "zetDeviceEnableMetricsExp")])
@pytest.mark.parametrize("loader", ["system", "newest"])
def test_metrics_are_enabled_at_run_time_in_both_generations_of_driver(lab, function, name, loader):
    run = lab.record(script("replay alpha 3"), Simulator(f"[metrics]\nenable_function={function}", loader=loader),
                     [*QUERY, "--metrics-enable", "runtime"])
    assert [line["function"] for line in actions(run, "enable")] == [name]
    assert assert_queries_match_ledger(run).queried == {"alpha": 3}


def test_a_driver_without_runtime_enabling_is_served_by_the_variable(lab):
    run = lab.record(script("launch alpha 3"), Simulator("[metrics]\nenable_function=none"), QUERY)
    assert (Samples(run).queried, warnings(run)) == ({"alpha": 3}, [])


def test_wrapped_handles_are_translated_for_the_enable_function(lab):
    bed = Simulator("[device]\nddi_handles=false", options=("--drivers", 2))
    run = lab.record(script("replay alpha 2", "device 1", "replay beta 3"), bed,
                     [*QUERY, "--metrics-enable", "runtime"])
    assert assert_queries_match_ledger(run).queried == {"alpha": 2, "beta": 3}


def test_each_execution_of_a_regular_list_has_its_own_result(lab):
    run = lab.record(script("replay alpha 20", "replay beta 5"), Simulator(UNEVEN.replace("ms", "0us")), QUERY)
    assert assert_queries_match_ledger(run).queried == {"alpha": 20, "beta": 5}


def test_results_that_a_later_execution_overwrites_are_losses_not_stale_values(lab):
    run = lab.record(script("overlap alpha 4"), Simulator(UNEVEN), QUERY)
    samples = Samples(run)
    assert [samples.values(query)["XVE_ACTIVE"] for query in samples["query"]] == [pytest.approx(90, abs=1)]
    assert samples.losses["queries"] == 3


def test_each_begin_on_an_in_order_list_has_a_command_that_waits_for_the_previous(lab):
    runs = [lab.record(script("burst alpha 7"), Simulator("[ledger]\ncalls=true"), ["--collect", collect])
            for collect in ["timing", "query"]]
    without, queried = (run.ledger["totals"][-1]["calls"]["libzeprof.so"].get("zeCommandListAppendEventReset", 0)
                        for run in runs)
    assert queried - without == 7


def test_more_launches_in_flight_than_a_pool_has_queries(lab):
    run = lab.record(script("gated alpha 3000"), Simulator("[kernel *]\nduration=1us"), QUERY)
    assert assert_queries_match_ledger(run).queried == {"alpha": 3000}


def test_pools_end_with_their_context(lab):
    run = lab.record(script("launch alpha 2", "new-context", "launch beta 3"), options=QUERY)
    assert assert_queries_match_ledger(run).queried == {"alpha": 2, "beta": 3}


@pytest.mark.parametrize("key", ["query_error_every", "query_lost_every"])
def test_invalid_and_undelivered_results_are_losses(lab, key):
    run = lab.record(script("launch alpha 20"), Simulator(f"[metrics]\n{key}=5"), QUERY)
    samples = Samples(run)
    assert (samples.queried, samples.losses) == ({"alpha": 16}, {"queries": 4})
    assert not any(samples.values(query)["ReportError"] for query in samples["query"])


@pytest.mark.parametrize("function", ["zetMetricQueryCreate", "zetMetricQueryGetData", "zeCommandListAppendEventReset",
                                      "zetCommandListAppendMetricQueryBegin", "zetCommandListAppendMetricQueryEnd",
                                      "zetMetricGroupCalculateMultipleMetricValuesExp"])
def test_every_launch_is_timed_and_either_queried_or_a_loss_when_query_calls_fail(lab, function):
    run = lab.record(script("gated alpha 10", "replay beta 1"),
                     Simulator(f"[fault f]\nfunction={function}\nnth=3\ncount=0"), QUERY)
    samples = Samples(run)
    assert (run.stdout, run.counts) == ("done\n", {"alpha": 10, "beta": 1})
    assert len(samples["query"]) + samples.losses["queries"] == 11


@pytest.mark.parametrize("collect", ["query", "query,stream"])
def test_skip_and_count_choose_the_launches_of_each_kernel(lab, collect):
    run = lab.record(script("launch alpha 12", "nap 50", "burst beta 12", "launch gamma 2"),
                     options=["--collect", collect, "--query-skip", 3, "--query-count", 7])
    assert_queries_match_ledger(run)
    for name, expected in {"alpha": [*range(3, 10)], "beta": [*range(3, 10)], "gamma": []}.items():
        launches = [line for line in run.ledger["kernel"] if line["name"] == name]
        assert [index for index, line in enumerate(launches) if line["queried"]] == expected


def test_an_excluded_kernel_is_timed_but_not_queried(lab):
    run = lab.record(script("launch alpha 3", "launch beta 3"), options=[*QUERY, "--query-exclude", "^al"])
    assert (Samples(run).queried, run.counts) == ({"beta": 3}, {"alpha": 3, "beta": 3})


@pytest.mark.parametrize("collect", ["query", "query,stream"])
def test_several_groups_take_windows_in_turn(lab, collect):
    groups = {"ComputeBasic", "MemoryProfile", "VectorEngineStalls"}
    run = lab.record(script("launch alpha 30"), Simulator("[kernel *]\nduration=20ms", "bmg"),
                     ["--collect", collect, "--group", ",".join(groups), "--query-count", 30])
    assert assert_queries_match_ledger(run).group_names("query") == groups


def test_work_scaled_over_two_tiles_has_a_query_for_each(lab):
    run = lab.record(script("launch alpha 3", "tile 1", "launch beta 2"), Simulator(tiles=2), QUERY,
                     env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    samples = Samples(run)
    run.ledger.assert_clean()
    tiles = {device["id"]: device["tile"] for device in samples["device"]}
    assert sorted((samples.symbol(query), tiles[query["device"]]) for query in samples["query"]) == \
        3 * [("alpha", 0)] + 3 * [("alpha", 1)] + 2 * [("beta", 1)]
    true_bytes = sum(line["metrics"]["GPU_MEMORY_BYTE_READ"] for line in run.ledger["query"])
    assert sum(samples.values(query)["GPU_MEMORY_BYTE_READ"] for query in samples["query"]) == true_bytes


@pytest.mark.threads
def test_threads_on_immediate_and_regular_lists_are_all_queried(lab):
    run = lab.record(script("threads alpha 40"), options=QUERY)
    run.ledger.assert_clean()
    samples = Samples(run)
    assert samples.queried == {"alpha": 240} and "queries" not in samples.losses
