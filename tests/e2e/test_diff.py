"""zeprof diff: what it calls a change, and when it fails a gate."""
import json
import statistics

import pytest

from beds import Simulator, program, shared_data

REGRESSION = 3
TIMING = ["--collect", "timing"]
COUNTERS = ["--collect", "query,stalls"]


def record(lab, scenario, names=("gemm",), launches=20, seed=1, options=TIMING):
    return lab.record([program("exports/named-kernels"), launches, *names],
                      Simulator(scenario, options=("--set", f"device.seed={seed}")), options=options)


def lasting(duration, more=""):
    return f"[kernel *]\nduration={duration}\n{more}\n"


def diff(lab, before, after, *options, status=0):
    result = lab.json("diff", before.trace, after.trace, *options, status=status)
    return result, {kernel["symbol"]: kernel for kernel in result["kernels"]}


def test_five_percent_is_flagged_through_two_of_noise_and_equal_runs_are_not(lab):
    """Each of 100 kernels is a trial of its own, with its own noise and its own diff."""
    names = [f"trial{number}" for number in range(100)]
    before, same, slower = (record(lab, lasting(duration, "noise_percent=2"), names, seed=seed)
                            for seed, duration in enumerate(["100us", "100us", "105us"], 1))
    durations_ns = [line["duration_ns"] for line in before.ledger["kernel"]]
    assert statistics.stdev(durations_ns) / statistics.mean(durations_ns) == pytest.approx(0.02, rel=0.1)

    def failures(after):
        statuses = [lab.zeprof("diff", before.trace, after.trace, "--kernel", f"^{name}$", "--fail-above", "0",
                               status=None).returncode for name in names]
        assert set(statuses) <= {0, REGRESSION}
        return statuses.count(REGRESSION)

    assert failures(slower) >= 95
    assert failures(same) <= 1
    assert {kernel["verdict"] for kernel in diff(lab, before, same)[1].values()} == {"unchanged"}


def test_two_real_runs_of_one_program_show_no_regression(lab):
    for number in "12":
        lab.zeprof("import", shared_data(f"captures/pvc-max1100-stall-run{number}.txt"), "-o", f"run{number}")
    for runs in ("run1", "run2"), ("run2", "run1"):
        result = lab.json("diff", *runs, "--fail-above", "0")
        kernel, = result["kernels"]
        assert kernel["verdict"] == result["summary"]["kernels"]["verdict"] == "unchanged"
        others = [*kernel["stalls"].values(), *result["transfers"], result["summary"]["copies"]]
        assert {change["verdict"] for change in others} == {"unchanged"}
    assert (kernel["before"], kernel["after"]) == (round(1_093_790_400 / 3), round(1_093_581_120 / 3))
    assert kernel["stalls"]["SbidStall"]["after"] == pytest.approx(86.44, abs=0.01)


def test_the_gate_fails_only_past_its_limit_and_only_for_the_worse(lab):
    before, after = record(lab, lasting("200us")), record(lab, lasting("220us"))
    result, kernels = diff(lab, before, after, "--fail-above", "9", status=REGRESSION)
    assert result["failed"] and kernels["gemm"]["fails"]
    assert kernels["gemm"]["before"] == pytest.approx(statistics.mean(before.ledger.durations_ns("gemm")), abs=80)
    assert kernels["gemm"]["change_percent"] == pytest.approx(10, abs=0.1)
    assert diff(lab, before, after, "--fail-above", "11%")[1]["gemm"]["verdict"] == "worse"
    assert not diff(lab, before, after)[0]["failed"]
    assert diff(lab, after, before, "--fail-above", "0")[1]["gemm"]["verdict"] == "better"
    text = lab.zeprof("diff", before.trace, after.trace, "--fail-above", "9", status=REGRESSION).stdout
    assert "+10.0%" in text and "slower  FAILS" in text and "1 slower" in text


def test_a_change_within_the_spread_is_not_called_however_many_launches_there_are(lab):
    before, after = (record(lab, lasting(duration, "noise_percent=25"), launches=3000, seed=seed)
                     for seed, duration in [(1, "20us"), (2, "21us")])
    kernel = diff(lab, before, after, "--fail-above", "0")[1]["gemm"]
    assert kernel["change_percent"] > 3 and kernel["verdict"] == "unchanged"


def test_a_slow_first_launch_does_not_hide_a_slowdown(lab):
    before, after = (record(lab, lasting(";".join(["20ms", *[duration] * 19]))) for duration in ("100us", "120us"))
    kernel = diff(lab, before, after, "--fail-above", "10", status=REGRESSION)[1]["gemm"]
    assert kernel["trimmed"] and kernel["change_percent"] == pytest.approx(20, abs=2)  # by buckets


def test_an_added_kernel_fails_the_total_and_a_removed_one_is_named(lab):
    before = record(lab, lasting("100us"), ["kept", "old"])
    after = record(lab, lasting("100us", "[kernel new]\nduration=300us"), ["kept", "new"])
    result, kernels = diff(lab, before, after, "--fail-above", "50", status=REGRESSION)
    assert {name: kernel["verdict"] for name, kernel in kernels.items()} == \
        {"kept": "unchanged", "old": "removed", "new": "added"}
    assert kernels["new"]["before"] is None and kernels["old"]["after"] is None
    assert result["summary"]["kernels"]["change_percent"] == pytest.approx(100, abs=0.2)


def test_copies_have_a_gate_of_their_own(lab):
    before, after = (record(lab, f"[device]\nlink_gbps={gbps}\n") for gbps in (20, 5))
    result, _ = diff(lab, before, after, "--fail-above", "0")
    assert [(copy["kind"], copy["verdict"]) for copy in result["transfers"]] == [("D2H", "worse")]
    diff(lab, before, after, "--fail-copies-above", "50", status=REGRESSION)


def test_a_lower_clock_is_named_and_leaves_cycles_unchanged(lab):
    before, throttled, worse = (record(lab, lasting(duration, f"frequency_mhz={mhz}"), options=COUNTERS)
                                for duration, mhz in [("1ms", 1500), ("1.25ms", 1200), ("2ms", 1200)])
    result, kernels = diff(lab, before, throttled)
    assert kernels["gemm"]["verdict"] == "worse"
    assert kernels["gemm"]["clock_explains"] and result["summary"]["clock_explains"]
    assert "1500 to 1200 MHz" in lab.zeprof("diff", before.trace, throttled.trace).stdout
    assert diff(lab, before, throttled, "--metric", "cycles", "--fail-above", "0")[1]["gemm"]["before"] == \
        pytest.approx(1.5e6, rel=0.02)
    assert not diff(lab, before, worse, "--metric", "cycles", "--fail-above", "50",
                    status=REGRESSION)[1]["gemm"]["clock_explains"]


def test_counters_stall_shares_and_spills_that_changed_are_listed(lab):
    before, after = (
        record(lab, lasting("10ms", f"XVE_ACTIVE={active}\nXVE_STALL={95 - active}\nspill_bytes={spills}\n"
                                    f"stalls=Active:{active},SbidStall:{100 - active}"), options=COUNTERS)
        for active, spills in [(80, 0), (30, 512)])
    kernel = diff(lab, before, after)[1]["gemm"]
    assert kernel["verdict"] == "unchanged"
    for change, values in [(kernel["metrics"]["XVE_STALL"], (15, 65)), (kernel["stalls"]["SbidStall"], (20, 70)),
                           (kernel["metrics"]["XVE_ACTIVE"], (80, 30)),
                           (kernel["properties"]["spill_bytes"], (0, 512))]:
        assert (change["before"], change["after"]) == pytest.approx(values, abs=2)
        assert change["verdict"] == "worse"
    text = lab.zeprof("diff", before.trace, after.trace).stdout
    assert "XVE_STALL" in text and "SbidStall" in text and "512 B" in text and "registers" not in text
    diff(lab, before, after, "--metric", "XVE_ACTIVE", "--fail-above", "10", status=REGRESSION)
    diff(lab, after, before, "--metric", "XVE_ACTIVE", "--fail-above", "10")


def test_a_gate_with_nothing_to_compare_does_not_pass(lab):
    trace = record(lab, "").trace
    for options, cause in [(["--metric", "cycles"], "metric cycles"), (["--kernel", "absent"], "no timed kernel")]:
        assert cause in lab.zeprof("diff", trace, trace, "--fail-above", "5", *options, status=1).stderr
    assert "absent" in lab.zeprof("diff", trace, "absent", status=1).stderr
    for wrong in [trace], [trace, trace, "--fail-above", "five"], [trace, trace, "--fail-above", "-1"]:
        lab.zeprof("diff", *wrong, status=2)
    lab.zeprof("diff", trace, trace, "--format", "json", "-o", "diff.json")
    assert json.loads((lab.folder / "diff.json").read_text())["schema"] == 1
