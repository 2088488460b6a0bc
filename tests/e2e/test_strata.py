"""A kernel's counters are right or absent, on traces whose right answer is worked out by hand."""
import itertools
import random

import pytest
from pytest import approx

from scripted import MS, Script, at, report, write

US = 1e-3  # Scripts count in milliseconds.
FLAGS = ["QuerySplitOccurred", "OverrunOccured", "ReportCtxSwitchLost", "ReportWithoutWorkload", "ReportError"]
COPY = 99


class Counted(Script):
    """A script with one metric group, on a device whose clock runs at 1,000 MHz."""

    def __init__(self, **process):
        super().__init__(ends=100_000, **process)
        self.group(1, GpuTime="ns", GpuCoreClocks="cycles", XVE_ACTIVE="percent", XVE_STALL="percent",
                   XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION="percent", GPU_MEMORY_BYTE_READ="bytes",
                   GPU_MEMORY_BYTE_WRITE="bytes", **dict.fromkeys(FLAGS, "(null)"))

    @staticmethod
    def values(length, active, gbps, idle=0, mhz=1000, flag=None):
        time_ns, active = round((length + idle) * MS), round(active * length / (length + idle))
        return [time_ns, time_ns * mhz // 1000, active, 0, active, round(gbps * length * MS), 0,
                *(int(name == flag) for name in FLAGS)]

    def queried(self, shape, start, length, active, gbps=100, queue=1, **how):
        self.launch(shape, start, length, queue, queried=1)
        self.add("query", submit_ns=at(start), group=1, device=1, queue=queue, sequence=self.sequences[queue],
                 shape=shape, values=self.values(length, active, gbps, **how))

    def row(self, start, length, active, gbps=100, **how):
        self.add("row", start_ns=at(start), duration_ns=round(length * MS), group=1, device=1,
                 values=self.values(length, active, gbps, **how))

    def loop(self, count, launch, queried, pitch=1):
        """`launch(index)` gives a shape, a length, the activity and the traffic."""
        for index in range(count):
            shape, length, active, gbps = launch(index)
            if index in queried:
                self.queried(shape, index * pitch, length, active, gbps)
            else:
                self.launch(shape, index * pitch, length)


def figures(kernel):
    return {name: figure["value"] for name, figure in kernel["figures"].items()}


def test_each_size_weighs_by_its_time_and_not_by_its_samples(lab):
    script = Counted()
    script.add("shape", id=3, kernel=1, groups_x=4000, local_x=32)
    script.loop(410, lambda index: (3, 0.8, 90, 40) if index % 41 == 40 else (1, 0.18, 10, 840),
                {*range(40, 410, 41), 100, 200, 300, 400})
    kernel = report(lab, script)[1]["a"]
    assert (figures(kernel)["active_percent"], figures(kernel)["memory_gbps"]) == approx((18, 760))
    assert kernel["figures"]["active_percent"]["coverage"] == kernel["metrics"]["XVE_ACTIVE"]["coverage"] == 1
    assert kernel["metrics"]["GPU_MEMORY_BYTE_READ"]["value"] == approx(760 * 80 * MS / 410)


def test_the_key_comes_with_the_columns_that_it_explains(lab):
    script = Counted()
    script.loop(20, lambda index: (2, 0.2, 50, 100) if index % 2 else (1, 0.8, 50, 100), range(1, 20, 2))
    trace = write(lab.folder / "trace", script)
    heaviest, other = lab.json("report", trace)["kernels"]
    assert "active_percent" in other["figures"] and "active_percent" not in heaviest["figures"]
    shown = {by: lab.zeprof("report", trace, "--by", by).stdout
             for by in ("kernel", "site", "step", "stack", "process")}
    assert [by for by, text in shown.items() if "ACT, STALL:" in text] == ["kernel", "stack"]
    assert [by for by, text in shown.items() if "--collect +stacks" in text] == ["stack"]
    assert "ACT and STALL are" in lab.zeprof("report", trace, "--format", "markdown").stdout


def test_rows_and_queries_are_pooled_by_time(lab):
    script = Counted()
    for index in range(100):
        if index < 2:
            script.queried(1, index * 10, 5, 90)
            continue
        script.launch(1, index * 10, 5)
        for start, length in ((0, 1), (1, 1), (2, 2), (4, 0.5), (4.5, 0.5)):
            script.row(index * 10 + start, length, 10)
    metric = report(lab, script)[1]["a"]["metrics"]["XVE_ACTIVE"]
    assert (metric["value"], metric["source"], metric["queries"]) == (approx(11.6, abs=0.5), "stream", 2)


def test_many_early_queries_stand_only_for_the_start(lab):
    script = Counted()
    script.loop(1000, lambda index: (1, 0.1, 90 if index < 10 else 10, 100), {*range(10), 300, 301, 302, 303, 700, 701})
    assert figures(report(lab, script)[1]["a"])["active_percent"] == approx(10.8, abs=0.01)


@pytest.mark.parametrize("queried, query_count, confidence", [
    ({1, 200, 500, 900}, 0, "certain"), ({500}, 0, None),
    ({1, 2, 3, 4}, 0, None), ({1, 2, 3, 4}, 4, "likely"),
    (range(0, 1000, 10), 0, None), ({0, *range(1, 1000, 10)}, 0, "certain")])
def test_early_samples_or_those_in_step_with_the_loop_count_only_if_asked_for(lab, queried, query_count, confidence):
    script = Counted()
    script.add("collecting", time_ns=at(0), features=7, query_count=query_count)
    script.loop(1000, lambda index: (1, 0.1, 90, 100), queried)
    kernel = report(lab, script)[1]["a"]
    assert [it["confidence"] for it in kernel["findings"]] == [confidence] * bool(confidence)
    assert figures(kernel).get("active_percent") == (confidence and 90)


@pytest.mark.parametrize("queried, active", [({100, 300, 500, 700}, None), ({100, 301, 500, 701}, 34)])
def test_a_role_with_another_duration_needs_samples_of_its_own(lab, queried, active):
    script = Counted()
    script.loop(1000, lambda index: (1, 0.14, 10, 100) if index % 2 else (1, 0.06, 90, 100), queried)
    kernel = report(lab, script)[1]["a"]
    assert figures(kernel).get("active_percent") == approx(active)
    if active is None:
        assert (kernel["metrics"], kernel["findings"]) == ({}, [])
        assert "only 30%" in kernel["missing_figures"] and "--collect query" in kernel["missing_figures"]


@pytest.mark.parametrize("queried, active", [({100, 301, 500, 701}, None), (range(1000), 50)])
def test_roles_of_one_duration_need_many_samples(lab, queried, active):
    script = Counted()
    script.loop(1000, lambda index: (1, 0.1, 10 if index % 2 else 90, 100), queried)
    kernel = report(lab, script)[1]["a"]
    assert figures(kernel).get("active_percent") == approx(active)
    assert ("differ too much" in (kernel["missing_figures"] or "")) == (active is None)


@pytest.mark.parametrize("seed", range(4))
def test_noise_does_not_leave_launches_without_samples(lab, seed):
    script, generator = Counted(), random.Random(seed)
    script.loop(2000, lambda index: (1, round(generator.gauss(0.1, 0.01), 5), 60, 300), range(250, 2000, 500))
    kernel = report(lab, script)[1]["a"]
    assert (figures(kernel)["active_percent"], figures(kernel)["memory_gbps"]) == approx((60, 300), rel=1e-3)


def test_sizes_that_change_at_every_launch_stand_for_their_neighbours(lab):
    script = Counted()
    for index in range(800):
        script.add("shape", id=100 + index, kernel=1, groups_x=200 + index, local_x=32)
    script.loop(800, lambda index: (100 + index, (200 + index) / 2000, 60, 300), range(50, 800, 170))
    kernel = report(lab, script)[1]["a"]
    assert figures(kernel)["memory_gbps"] == approx(300)
    assert kernel["metrics"]["GPU_MEMORY_BYTE_READ"]["value"] == approx(300 * kernel["mean_ns"])


def test_a_little_uncovered_time_hides_only_light_traffic(lab):
    script = Counted()
    script.loop(97, lambda index: (1, 0.1, 90, 5) if index else (1, 0.4, 10, 900), {20, 40, 60, 80})
    kernel = report(lab, script)[1]["a"]
    assert kernel["figures"]["active_percent"] == {"value": 90, "estimated": False, "coverage": approx(0.96)}
    assert "memory_gbps" not in kernel["figures"] and "memory traffic" in kernel["missing_figures"]


def test_idle_time_inside_a_query_does_not_dilute_a_short_kernel(lab):
    script = Counted()
    script.queried(1, 1, 5 * US, 80, gbps=400, idle=5 * US)
    kernel = report(lab, script)[1]["a"]
    assert {name: figures(kernel)[name] for name in ("active_percent", "memory_gbps", "cycles")} == approx(
        {"active_percent": 80, "memory_gbps": 400, "cycles": 5000})
    assert kernel["metrics"]["GPU_MEMORY_BYTE_READ"]["value"] == 2_000_000


@pytest.mark.parametrize("how, fault, is_loss", [
    ({"idle": 4}, "mistimed", False), ({"idle": -0.5, "active": 5}, "mistimed", False),
    ({"mhz": 0}, "impossible", True),
    ({"idle": 960_800, "mhz": 1}, "impossible", True), ({"active": 170}, "impossible", True),
    *(({"flag": flag}, "flagged", True) for flag in FLAGS)], ids=str)
def test_a_bad_query_is_dropped_and_counted(lab, how, fault, is_loss):
    script = Counted()
    script.queried(1, 10, 1, 60)
    script.queried(1, 20, 1, **{"active": 20} | how)
    result, kernels = report(lab, script)
    assert (figures(kernels["a"])["active_percent"], kernels["a"]["dropped_queries"]) == (60, {fault: 1})
    assert [(loss["what"], loss["count"]) for loss in result["losses"]] == [("queries", 1)] * is_loss


@pytest.mark.parametrize("generation, dropped", [(12, {"wrapped": 1}), (20, {})])
def test_a_long_query_is_dropped_where_counters_have_32_bits(lab, generation, dropped):
    script = Counted(ip_version=generation << 22)
    script.queried(1, 10, 2500, 60)
    kernel = report(lab, script)[1]["a"]
    assert (kernel["dropped_queries"], bool(kernel["figures"])) == (dropped, not dropped)


def test_an_impossible_row_is_dropped_and_counted(lab):
    script = Counted()
    script.launch(1, 0, 10)
    script.row(1, 1, 60)
    script.row(2, 1, 0, mhz=0)
    result, kernels = report(lab, script)
    assert figures(kernels["a"])["active_percent"] == 60
    assert [(loss["what"], loss["count"]) for loss in result["losses"]] == [("counter rows", 1)]


@pytest.mark.parametrize("shape, start, in_other_process, is_shared", [
    (2, 10.5, False, True), (COPY, 9.95, False, True), (2, 10.9, True, True), (2, 11.01, False, True),
    (2, 9.89, True, True), (2, 11.03, False, False), (2, 9.87, True, False)])
def test_a_query_counts_only_if_nothing_else_ran_on_the_tile(lab, shape, start, in_other_process, is_shared):
    script, other = Counted(), Script(pid=2)
    script.launch(2, 9, 1)
    script.queried(1, 10, 1, 51, idle=20 * US)
    (other if in_other_process else script).launch(shape, start, 0.1, queue=1 if in_other_process else 2)
    kernel = report(lab, script, other)[1]["a"]
    assert figures(kernel).get("active_percent") == (None if is_shared else approx(51))
    assert ("beside other work" in (kernel["missing_figures"] or "")) == is_shared


def skipped(queue):
    return lambda script, other: script.add("totals", queue=queue, shape=2, submitted=9, ended=9)


def paused(script, other):
    other.add("collecting", time_ns=at(5), features=0)


def untimed(script, other):
    script.launch(2, 9.9, None, queue=2)
    script.add("end", queue=2, sequence=1, untimed=1)


def submitted_while_paused(script, other):
    for time, features in ((1, 0), (5, 7)):
        script.add("collecting", time_ns=at(time), features=features)
    script.launch(2, 30, 1, queue=2, submitted=6)


@pytest.mark.parametrize("hide, counts", [(skipped(1), True), (skipped(2), False), (paused, False), (untimed, False),
                                          (submitted_while_paused, False)])
def test_a_query_does_not_count_where_commands_without_times_may_have_run(lab, hide, counts):
    script, other = Counted(), Script(pid=2)
    hide(script, other)
    script.queried(1, 10, 1, 60)
    kernel = report(lab, script, other)[1]["a"]
    assert (figures(kernel).get("active_percent"), kernel["dropped_queries"]) == (
        (60, {}) if counts else (None, {"unchecked": 1}))


@pytest.mark.parametrize("stray_percent, counts", [(5, True), (80, False)])
def test_activity_between_launches_shows_a_program_that_is_not_recorded(lab, stray_percent, counts):
    script = Counted()
    for start in range(100):
        script.row(start, 1, stray_percent)
    script.queried(1, 110, 1, 60)
    kernel = report(lab, script)[1]["a"]
    assert (figures(kernel).get("active_percent"), kernel["dropped_queries"]) == (
        (60, {}) if counts else (None, {"unchecked": 1}))


def test_processes_past_the_limit_of_one_card_have_no_counters_or_busy_time(lab):
    script = Counted()
    script.queried(1, 10, 1, 60)
    result, kernels = report(lab, script, *(Script(pid=pid) for pid in range(2, 131)))
    assert (kernels["a"]["figures"], result["summary"]["gpu_busy_ns"]) == ({}, None)


def test_a_row_counts_only_inside_one_launch_that_ran_alone(lab):
    script = Counted()
    script.launch(1, 20, 10)
    script.launch(1, 30, 10)
    script.launch(COPY, 25, 1, queue=2)
    for start, length, active in ((19.5, 1, 1), (21, 1, 50), (22, 1, 50), (24.5, 1, 1), (29.5, 1, 1),
                                  (39.949, 0.05, 1)):
        script.row(start, length, active, gbps=7)
    kernel = report(lab, script)[1]["a"]
    assert [kernel["metrics"]["XVE_ACTIVE"][key] for key in ("value", "source", "samples")] == [50, "stream", 2]
    assert (kernel["metrics"]["GPU_MEMORY_BYTE_READ"]["value"], kernel["dropped_rows"]) == (
        approx(70 * MS), {"shared": 1})


@pytest.mark.parametrize("alone_ms, active", [(2, None), (30, 50)])
def test_a_few_moments_alone_do_not_stand_for_a_kernel(lab, alone_ms, active):
    script = Counted()
    script.launch(1, 10, 102)
    script.launch(2, 11 + alone_ms, 110, queue=2)
    for start in range(100):
        script.row(10.5 + start, 1, 50 if start < alone_ms else 90)
    kernel = report(lab, script)[1]["a"]
    assert figures(kernel).get("active_percent") == active
    assert active or "beside other work" in kernel["missing_figures"]


@pytest.mark.parametrize("crowded, active", [(range(0, 96, 2), None), (range(0, 96, 3), None),
                                             (random.Random(1).sample(range(96), 48), approx(50))])
def test_launches_that_always_meet_other_work_are_not_spoken_for_by_the_rest(lab, crowded, active):
    script = Counted()
    for index in range(96):
        script.launch(1, 10 * index, 9)
        if index in crowded:
            script.launch(2, 10 * index + 1, 7, queue=2)
        script.row(10 * index + 2, 5, 90 if index in crowded else 50)
    # One launch of the crowded turn that is alone by chance does not change that.
    script.launch(1, 960, 9)
    script.row(962, 5, 50)
    assert figures(report(lab, script)[1]["a"]).get("active_percent") == active


def ranks_with_one_collector():
    scripts = [Counted(pid=rank + 1, rank=rank) for rank in range(3)]
    for rank, step in itertools.product(range(3), range(4)):
        scripts[rank].launch(1, 100 * step + 10 * rank, 4 + rank)
        for offset in range(4 + rank):
            scripts[0].row(100 * step + 10 * rank + offset, 1, 20 + 30 * rank)
    return scripts


def test_ranks_that_do_not_collect_get_their_own_rows(lab):
    result, kernels = report(lab, *ranks_with_one_collector(), options=["--by", "rank"])
    assert {row["key"]: figures(row)["active_percent"] for row in result["rows"]} == {"0": 20, "1": 50, "2": 80}
    assert figures(kernels["a"])["active_percent"] == approx(54)


def test_a_pass_with_counters_stands_for_one_without(lab):
    timed, counted = Script(pid=2, **{"pass": 1}), Counted()
    counted.loop(10, lambda index: (1, 0.5, 60, 100), range(10))
    for index in range(90):
        timed.launch(1, index, 0.5)
    assert report(lab, counted, timed)[1]["a"]["figures"]["active_percent"]["coverage"] == 1


def test_strata_merge_exactly(lab):
    trace = write(lab.folder / "t", *ranks_with_one_collector())
    lab.zeprof("merge", trace, "-o", "whole")
    assert lab.json("report", "whole") == lab.json("report", trace)
    for number, (first, *rest) in enumerate(itertools.permutations(trace.glob("*.zpt"))):
        lab.zeprof("merge", *rest, "-o", number)
        lab.zeprof("merge", first, number, "-o", number)
        assert (lab.folder / f"{number}/summary.zpt").read_bytes() == (lab.folder / "whole/summary.zpt").read_bytes()


def test_a_summary_keeps_more_strata_than_fit_one_record(lab):
    script = Counted()
    script.group(2, GpuTime="ns", **{f"M{number}": "events" for number in range(300)})
    for index in range(40):
        script.launch(1, 100 * index, 1.1 ** index, queried=1)
        script.add("query", submit_ns=at(100 * index), group=2, device=1, queue=1, sequence=index + 1, shape=1,
                   values=[round(1.1 ** index * MS), *range(300)])
    trace = write(lab.folder / "t", script)
    lab.zeprof("merge", trace, "-o", "whole")
    merged = lab.json("report", "whole")
    assert merged == lab.json("report", trace) and merged["kernels"][0]["metrics"]["M7"]["samples"] == 40
