"""Launch timing at its limits: filters, sampling, a full trace, deep replays, and a driver that fails zeprof."""
import pytest

from beds import Simulator, program
from ledger import assert_report_matches_ledger

TIMING = ["--collect", "timing"]
QUICK = "[kernel *]\nduration=2us\n[device]\nsubmit_latency=0\n"


def case(name, count=1):
    return [program("timing/timing-cases"), name, count]


def launch_loop(count, *wait_every):
    return [program("programs/launch-loop"), count, *wait_every]


def lost(run):
    return sum(loss["count"] for loss in run.report["losses"])


@pytest.mark.parametrize("options, measured", [
    (["--kernel", "^al"], ["alpha"]),
    (["--exclude", "ph"], ["beta"]),
    (["--kernel", "a$", "--exclude", "beta"], ["alpha"]),
])
def test_filters_leave_other_kernels_out(lab, options, measured):
    run = lab.record(launch_loop(50), options=TIMING + options)
    assert run.counts == {name: run.ledger.counts[name] for name in measured}
    assert run.report["losses"] == []


def test_the_id_in_a_report_selects_its_kernel_in_the_next_run(lab):
    beta = lab.record(launch_loop(10), options=TIMING).kernels["beta"]["id"].lstrip("@")
    assert lab.record(launch_loop(50), options=TIMING + ["--kernel", f"@{beta}"]).counts == {"beta": 5}


def test_the_id_of_a_variant_selects_the_same_launches_in_a_report_and_in_the_next_run(lab):
    def launches(report, key="launches"):
        return {kernel["name"]: kernel[key] for kernel in report["kernels"]}

    whole = lab.record(case("two-builds", 3), options=TIMING)
    ids = {variant["launches"]: "@" + variant["id"] for variant in whole.kernels["alpha"]["variants"]}
    assert sorted(ids) == [3, 6] and all("." in text for text in ids.values())
    for option, expected in [(["--kernel", ids[3]], {"alpha": 3}), (["--kernel", ids[6].upper()], {"alpha": 6}),
                             (["--exclude", ids[6]], {"alpha": 3, "beta": 1}),
                             (["--kernel", ids[3].split(".")[0], "--exclude", ids[3]], {"alpha": 6})]:
        assert launches(lab.json("report", whole.trace, *option)) == expected
        assert lab.record(case("two-builds", 3), options=TIMING + option).counts == expected

    run = lab.record(case("two-builds", 3), options=["--collect", "query", "--query-exclude", ids[6]])
    assert (run.counts, launches(run.report, "queried")) == ({"alpha": 9, "beta": 1}, {"alpha": 3, "beta": 1})


def test_timing_one_in_n_keeps_counts_exact(lab):
    run = lab.record(launch_loop(20000, 500), Simulator(QUICK), TIMING + ["--time-one-in", "20"])
    assert run.counts == run.ledger.counts
    alpha = run.kernels["alpha"]
    assert 750 < alpha["timed"] < 1250  # eight standard deviations
    assert alpha["total_ns"] == pytest.approx(sum(run.ledger.durations_ns("alpha")), rel=0.05)
    assert run.report["losses"] == []


def test_a_rare_kernel_is_timed_however_few_are_sampled(lab):
    run = lab.record(launch_loop(10), options=TIMING + ["--time-one-in", "1000000"])
    assert all(kernel["timed"] >= 1 for kernel in run.kernels.values())
    assert run.counts == run.ledger.counts


def test_totals_stay_exact_past_the_size_limit(lab):
    scenario = "[kernel *]\nduration=1us;3us;2us\n[device]\nsubmit_latency=0\n[ledger]\ndetail=totals"
    run = lab.record(launch_loop(150000, 1000), Simulator(scenario), TIMING + ["--max-size", "64K"])
    assert lost(run) > 0
    for name, truth in run.ledger["totals"][0]["kernels"].items():
        kernel = run.kernels[name]
        assert (kernel["launches"], kernel["timed"], kernel["unfinished"]) == (truth["launches"], truth["launches"], 0)
        assert kernel["total_ns"] == pytest.approx(truth["total_ns"], abs=run.ledger.tick_ns * truth["launches"])


def test_replays_deeper_than_the_snapshot_limit_are_all_timed(lab):
    run = lab.record(case("replays", 700), Simulator("[kernel *]\nduration=100us;150us"), TIMING)
    assert_report_matches_ledger(run)


def test_gated_replays_past_the_limit_are_counted_and_timing_recovers(lab):
    run = lab.record(case("gated-replays", 300), Simulator(QUICK), TIMING)
    run.ledger.assert_clean()
    assert run.counts == run.ledger.counts == {"alpha": 301, "beta": 301}
    timed = sum(kernel["timed"] for kernel in run.kernels.values())
    assert 500 < timed < 602
    assert lost(run) == 602 - timed
    assert [row["state"] for row in run.commands[-2:]] == ["timed"] * 2


def test_a_launch_that_the_driver_refuses_is_not_counted(lab):
    fault = "[fault second]\nfunction=zeCommandListAppendLaunchKernel\nnth=2\nresult=OUT_OF_HOST_MEMORY"
    run = lab.record(case("refused-launch", 3), Simulator(fault), TIMING)
    assert run.stdout.split() == ["0", "0x70000002", "0"]
    assert run.counts == {"alpha": 2}
    assert_report_matches_ledger(run)


def test_handles_of_one_kernel_share_its_variant_and_keep_their_shapes(lab):
    run = lab.record(case("two-shapes", 9), options=TIMING)
    assert len(run.kernels["alpha"]["variants"]) == 1
    assert sorted(row["launches"] for row in lab.json("report", run.trace, "--by", "shape")["rows"]) == [3, 6]


def test_build_and_wait_times_are_totalled(lab):
    run = lab.record(launch_loop(1), Simulator("[device]\nbuild_time=30ms\n[kernel *]\nduration=300ms"), TIMING)
    summary = run.report["summary"]
    assert run.ledger["totals"][0]["build_ns"] <= summary["compile_ns"]
    assert 0 < summary["wait_ns"] <= summary["wall_ns"] - summary["compile_ns"]


def test_background_collection_does_not_print_a_kernels_output_early(lab):
    run = lab.record(case("late-print"), Simulator("[kernel greet]\nprintf=hello"), TIMING, wait=False)
    assert run.hear() == "launched"
    for _ in range(2):  # the thread that obeys is the one that collects
        lab.zeprof("ctl", run.trace, "collect", "timing")
    assert run.finish(stdin="\n").stdout.splitlines() == ["before the wait", "hello", "after the wait"]


@pytest.mark.parametrize("function", [
    "zeEventPoolCreate", "zeEventCreate", "zeEventQueryStatus", "zeEventHostReset", "zeEventQueryKernelTimestamp",
    "zeCommandListAppendSignalEvent", "zeCommandListAppendBarrier", "zeCommandListAppendEventReset",
    "zeCommandListAppendQueryKernelTimestamps", "zeCommandListCreate", "zeCommandListClose", "zeMemAllocHost",
    "zeKernelGetProperties", "zeModuleGetNativeBinary"])
def test_every_launch_is_timed_or_admitted_lost_when_a_call_of_ours_always_fails(lab, function):
    fault = f"[fault always]\nfunction={function}\ncaller=libzeprof.so\ncount=0"
    run = lab.record(case("one-of-each"), Simulator(QUICK + fault), TIMING)
    assert run.stdout == "done\n"
    assert run.ledger["fault"]
    run.ledger.assert_clean()
    assert run.counts == run.ledger.counts
    assert sum(kernel["launches"] - kernel["timed"] for kernel in run.kernels.values()) == lost(run)
