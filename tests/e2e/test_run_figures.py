"""Busy time, idle time, energy and stall samples are right or absent, on traces worked out by hand."""
import itertools
import os
import random
import signal
import sqlite3
import time

import pytest

from beds import Simulator, program
from samples import script as counter_script, wait_for_streamer
from scripted import CODE, MS, Script, at, report, write

WAITING, LAUNCHING, PROFILER = 1, 3, 4


def span(script, start, length, activity):
    script.add("host_span", start_ns=at(start), duration_ns=round(length * MS), activity=activity)


def idle(usage):
    return {cause: ns / MS for cause, ns in usage["idle_ns"].items() if ns}


def rules(result):
    return {finding["rule"]: finding["confidence"] for finding in result["findings"]}


@pytest.mark.parametrize("spans, launching, waiting", [
    ([(2, 6, PROFILER), (1, 9, LAUNCHING)], 3, 0), ([(1, 4, LAUNCHING), (2, 6, PROFILER), (7, 3, WAITING)], 1, 2)])
def test_time_that_zeprof_took_wins_over_the_spans_around_it(lab, spans, launching, waiting):
    script = Script()
    script.launch(1, 0, 1)
    for arguments in spans:
        span(script, *arguments)
    script.launch(1, 10, 1)
    summary = report(lab, script)[0]["summary"]
    assert [summary[key] / MS for key in ("profiler_ns", "launch_ns", "wait_ns")] == [6, launching, waiting]
    assert idle(summary) == {"profiler": 6, "launching": launching} | ({"waiting": waiting} if waiting else {})


@pytest.mark.parametrize("activity, expected", [(PROFILER, {}), (LAUNCHING, {"host-bound": "certain"})])
def test_no_rule_blames_the_program_for_time_that_zeprof_took(lab, activity, expected):
    script = Script()
    for step in range(20):
        span(script, 5 * step, 4, activity)
        script.launch(1, 5 * step + 4, 1)
    assert rules(report(lab, script)[0]) == expected


def test_every_view_names_time_that_zeprof_took(lab):
    script = Script()
    script.launch(1, 0, 1)
    span(script, 1, 9, PROFILER)
    script.launch(1, 10, 1)
    script.add("host_totals", activity=PROFILER, count=5, total_ns=MS)
    trace = write(lab.folder / "t", script)
    text = " ".join(lab.zeprof("report", trace).stdout.split())
    assert "waiting for zeprof 9" in text and "delayed by zeprof 10" in text
    assert '"profiler"' in lab.zeprof("export", trace, "--format", "chrome", "-o", "-").stdout
    lab.zeprof("export", trace, "--format", "sqlite", "-o", "t.db")
    assert sqlite3.connect(lab.folder / "t.db").execute("SELECT name, duration_ns FROM spans").fetchall() == [
        ("profiler", 9 * MS)]


def steady(script, start, count, length=1, pitch=1, shape=1, **more):
    for index in range(count):
        script.launch(shape, start + index * pitch, length, **more)


@pytest.mark.parametrize("window, busy, length", [(("20ms", "40ms"), 20, 20), (("90ms", "110ms"), 10, 20),
                                                  (("120ms", "180ms"), 0, 60), (("190ms", "900ms"), 50, 60)])
def test_busy_time_is_cut_at_from_and_to(lab, window, busy, length):
    script = Script()
    script.launch(1, 0, 100)
    script.launch(1, 200, 50)
    summary = report(lab, script, options=["--from", window[0], "--to", window[1]])[0]["summary"]
    assert (summary["gpu_busy_ns"] / MS, summary["gpu_span_ns"] / MS) == (busy, length)
    assert sum(idle(summary).values()) == length - busy


def test_launches_that_were_only_counted_leave_the_busy_time_of_a_window_unknown(lab):
    script = Script()
    steady(script, 0, 20, pitch=10)
    script.add("totals", queue=1, shape=1, submitted=180, ended=180)
    assert report(lab, script)[0]["summary"]["gpu_busy_ns"] == pytest.approx(191 * MS)
    result, _ = report(lab, script, options=["--from", "50ms"])
    assert (result["summary"]["gpu_busy_ns"], result["summary"]["idle_ns"], rules(result)) == (None, None, {})


def test_busy_time_is_not_estimated_from_launches_that_overlap(lab):
    script = Script()
    for queue in 1, 2:
        steady(script, 0, 20, pitch=10, queue=queue)
        script.add("totals", queue=queue, shape=1, submitted=60, ended=60)
    assert report(lab, script)[0]["summary"]["gpu_busy_ns"] is None


@pytest.mark.parametrize("way", ["in-order", "replayed"])
def test_kernels_that_were_left_out_are_not_idle_time(lab, way):
    run = lab.record([program("counters/step-program"), way, 20, "hot:64", "cold:64", "cold:64"],
                     Simulator("[kernel *]\nduration=2ms"), ["--kernel", "hot"])
    summary = run.report["summary"]
    assert (run.counts, summary["filtered"], summary["idle_ns"], rules(run.report)) == ({"hot": 20}, True, None, {})
    assert "busy_percent" not in run.report["timeline"]["trend"]
    assert "Not known" in lab.zeprof("report", run.trace).stdout


def test_a_kernel_that_was_left_out_spoils_the_counters_of_one_beside_it(lab):
    scenario = "[kernel hot]\nduration=4ms\nread_gbps=40\n[kernel cold]\nduration=4ms\nread_gbps=800"
    run = lab.record([program("counters/step-program"), "in-order", 20, "+cold:64", "hot:64"], Simulator(scenario),
                     ["--kernel", "hot"])
    kernel = run.kernels["hot"]
    assert "memory_gbps" not in kernel["figures"] and "--kernel" in kernel["missing_figures"]


def test_a_filter_that_leaves_nothing_out_changes_nothing(lab):
    run = lab.record([program("counters/step-program"), "in-order", 5, "hot:64"], options=["--exclude", "cold"])
    assert not run.report["summary"]["filtered"] and run.report["summary"]["idle_ns"]


def one_after_another(**second):
    first, later = Script(ends=150), Script(pid=2, starts=300, **second)
    steady(first, 0, 100)
    steady(later, 400, 100)
    return first, later


def test_the_time_between_processes_is_idle_and_not_the_hosts_fault(lab):
    trace = write(lab.folder / "t", *one_after_another())
    lab.zeprof("merge", trace, "-o", "merged")
    for result in lab.json("report", trace), lab.json("report", "merged"):
        summary = result["summary"]
        assert (summary["gpu_busy_ns"] / MS, summary["gpu_span_ns"] / MS) == (200, 500)
        assert (idle(summary), rules(result)) == ({"between_processes": 300}, {})


def test_that_is_the_same_while_a_parent_holds_the_device(lab):
    summary = report(lab, Script(pid=9), *one_after_another())[0]["summary"]
    assert (summary["gpu_span_ns"] / MS, idle(summary)) == (500, {"between_processes": 300})


def test_the_time_between_passes_is_not_part_of_the_run(lab):
    assert report(lab, *one_after_another(**{"pass": 1}))[0]["summary"]["gpu_span_ns"] == 200 * MS


def read_sensors(script, power_w, mhz=1000):
    """Reads every 100 ms. `power_w` is the mean over the time since the last reading."""
    script.add("sensor", id=1, device=1, name="energy", unit="J", cumulative=1)
    script.add("sensor", id=2, device=1, name="frequency", unit="MHz")
    for ms in range(0, 1001, 100):
        script.add("reading", time_ns=at(ms), sensor=1, value=power_w * ms / 1000)
        script.add("reading", time_ns=at(ms), sensor=2, value=mhz)


@pytest.mark.parametrize("layout, energy_j", [
    (lambda script: steady(script, 0, 1000), 300),
    (lambda script: [steady(script, 0, 1000, queue=queue) for queue in (1, 2)], 300),
    (lambda script: steady(script, 0, 100, pitch=10), None),
    (lambda script: [steady(script, 0, 1000, shape=queue, queue=queue) for queue in (1, 2)], None),
    (lambda script: [steady(script, shape - 1, 500, pitch=2, shape=shape) for shape in (1, 2)], None),
    (lambda script: [steady(script, 0, 1000), script.add("totals", queue=2, shape=2, submitted=9, ended=9)], None),
], ids=["alone", "beside-itself", "mostly-idle", "overlapping", "alternating", "beside-untimed"])
def test_a_kernel_has_energy_only_if_it_had_the_device_to_itself(lab, layout, energy_j):
    script = Script()
    layout(script)
    read_sensors(script, 300)
    result, kernels = report(lab, script)
    assert (result["summary"]["energy_j"], kernels["a"]["energy_j"]) == pytest.approx((300, energy_j))


@pytest.mark.parametrize("start, mhz", [(0.2, None), (0.7, 2000)])
def test_the_clock_sensor_counts_only_while_a_kernel_runs(lab, start, mhz):
    script = Script()
    steady(script, start, 999, length=0.5)
    read_sensors(script, 300, mhz or 800)
    assert report(lab, script)[1]["a"]["figures"].get("clock_mhz", {}).get("value") == pytest.approx(mhz)


def test_a_clock_reading_among_short_launches_with_gaps_belongs_to_none(lab):
    """Each reading is stamped inside a launch of 50 us, but may have been taken in the gap beside it."""
    script = Script()
    steady(script, 0.18, 4990, length=0.05, pitch=0.2)
    read_sensors(script, 300, 800)
    assert "clock_mhz" not in report(lab, script)[1]["a"]["figures"]


def two_phases():
    """Kernel a runs in range `first` up to 150 ms and then in `second`. The middle interval has both."""
    script = Script()
    script.group(9, SbidStall="events", SendStall="events")
    for number, name in enumerate(("first", "second"), 1):
        script.add("range", id=number, name=name)
        steady(script, 150 * (number - 1), 15, length=9, pitch=10, range=number)
    for start, counts in ((0, [100, 0]), (100, [50, 50]), (200, [0, 100])):
        script.add("stalls", start_ns=at(start), duration_ns=round(99.5 * MS), group=9, device=1, address_bits=32,
                   rows=[CODE + 8, *counts])
    return script


@pytest.mark.parametrize("options", [["--range", "second"], ["--from", "150ms"]])
def test_a_selection_gets_no_stall_samples_that_it_shares_with_other_launches(lab, options):
    result, kernels = report(lab, two_phases(), options=options)
    assert (kernels["a"]["stalls"], result["stall_samples"]["mixed"]) == ({"SbidStall": 0, "SendStall": 100}, 50)


def test_rows_and_summaries_that_cannot_part_stall_samples_by_range_have_none(lab):
    trace = write(lab.folder / "t", two_phases())
    assert [row["stalls"] for row in lab.json("report", trace, "--by", "range")["rows"]] == [{}, {}]
    lab.zeprof("merge", trace, "-o", "merged")
    assert lab.json("report", "merged", "--range", "second")["kernels"][0]["stalls"] == {}
    assert "need the traces" in lab.zeprof("report", "merged", "--kernel", "a", "--by", "rank", status=1).stderr


def test_a_device_without_rows_and_rows_during_a_pause_do_not_raise_the_coverage(lab):
    script = Script()
    script.group(1, GpuTime="ns")
    script.add("device", id=2, name="Simulated", uuid=[8], timer_hz=10**9, kernel_timestamp_bits=64)
    script.add("clock", device=2, host_ns=at(0), device_ticks=at(0))
    script.add("queue", id=3, device=2)
    for ms, features in ((0, 5), (50, 0), (70, 5)):
        script.add("collecting", time_ns=at(ms), features=features)
    for queue, start, length in ((1, 0, 50), (1, 70, 30), (3, 0, 40)):
        script.launch(1, start, length, queue=queue)
    for start in range(100):
        script.add("row", start_ns=at(start), duration_ns=MS, group=1, device=1, values=[MS])
    timeline = report(lab, script)[0]["timeline"]
    assert (timeline["covered_ns"] / MS, timeline["span_ns"] / MS) == (80, 120)


@pytest.mark.parametrize("extra, slowest", [(0, None), (0.1, 2)])
def test_a_rank_is_the_slowest_only_if_it_stands_out_from_the_noise(lab, extra, slowest):
    generator, scripts = random.Random(1), [Script(pid=rank + 1, rank=rank) for rank in range(4)]
    for (rank, script), index in itertools.product(enumerate(scripts), range(100)):
        script.launch(1, 8 * index + 2 * rank, generator.gauss(1 + extra * (rank == 2), 0.1))
    trace = write(lab.folder / "t", *scripts)
    assert lab.json("report", trace)["job"]["slowest_rank"] == slowest
    assert lab.zeprof("report", trace, "--kernel", "a").stdout.count(", slowest") == (2 if slowest else 0)


def test_a_slow_first_launch_stands_for_no_other_under_time_one_in(lab):
    script = Script()
    script.add("collecting", time_ns=at(0), features=1, time_one_in=10)
    script.launch(1, 0, 100)
    steady(script, 100, 9, pitch=10)
    script.add("totals", queue=1, shape=1, submitted=90, ended=90)
    kernel = report(lab, script)[1]["a"]
    assert (kernel["total_ns"], kernel["mean_ns"]) == (199 * MS, 1.99 * MS)


def test_the_time_between_two_traces_is_not_wall_time(lab):
    traces = [write(lab.folder / f"t{number}", script) for number, script in enumerate(one_after_another())]
    summary = lab.json("report", *traces)["summary"]
    assert (summary["wall_ns"] / MS, summary["gpu_span_ns"] / MS) == (150 + 700, 200)


def test_rows_that_overflow_while_the_program_is_stopped_are_counted(lab):
    run = lab.record(counter_script("launch alpha 1", "pid", "hold", "nap 100"),
                     options=["--collect", "stream", "--stream-period", "50us"], wait=False)
    pid = int(run.hear())
    assert run.hear() == "holding"
    wait_for_streamer(run)
    os.kill(pid, signal.SIGSTOP)
    time.sleep(2.5)
    os.kill(pid, signal.SIGCONT)
    run.finish(stdin="\n")
    dropped = sum(stream["dropped"] + stream["unread"] for stream in run.ledger["stream"])
    counted = sum(loss["count"] for loss in run.report["losses"] if loss["what"] == "counter rows")
    assert dropped > 1000 and counted == pytest.approx(dropped, rel=0.1)


def test_kernels_of_modules_that_take_turns_at_one_address_keep_their_stall_samples(lab):
    scenario = "[kernel *]\nduration=150ms\n[kernel even]\nstalls=SendStall:1\n[kernel odd]\nstalls=SyncStall:1"
    run = lab.record([program("stalls/rebuilt-modules"), 8], Simulator(scenario))
    assert len({line["address"] for line in run.ledger["kernel"]}) == 1
    stalls = {name: {reason: count for reason, count in kernel["stalls"].items() if count}
              for name, kernel in run.kernels.items()}
    assert {name: list(counts) for name, counts in stalls.items()} == {"even": ["SendStall"], "odd": ["SyncStall"]}
    assert run.report["stall_samples"]["ambiguous"] < stalls["even"]["SendStall"] + stalls["odd"]["SyncStall"]
