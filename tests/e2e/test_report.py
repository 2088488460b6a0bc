"""The analysis, on traces whose right answer is worked out by hand."""
import csv
import io
import itertools
import math
import random
import struct

import pytest

from scripted import CODE, MS, Script, at, report, write
from test_ranks import mpiexec  # noqa: F401


def test_percentiles_are_within_one_percent(lab):
    script, generator = Script(), random.Random(1)
    lengths = sorted(round(generator.lognormvariate(10, 2)) for _ in range(3000))
    for index, length in enumerate(lengths):
        script.launch(1, index, length / MS)
    kernel = report(lab, script)[1]["a"]
    assert (kernel["total_ns"], kernel["min_ns"], kernel["max_ns"]) == (sum(lengths), lengths[0], lengths[-1])
    for percent in (50, 90, 99):
        assert kernel[f"p{percent}_ns"] == pytest.approx(lengths[math.ceil(30 * percent) - 1], rel=0.01)


def test_an_end_may_come_before_its_submission(lab):
    script = Script()
    script.launch(1, 5, 2)
    script.lines[-2:] = ["thread\t2", script.lines[-1], "thread\t3", script.lines[-2]]
    script.launch(2, 9, None)
    _, kernels = report(lab, script)
    assert (kernels["a"]["total_ns"], kernels["b"]["unfinished"], kernels["b"]["total_ns"]) == (2 * MS, 1, None)


def test_overlaps_count_once_and_idle_time_has_causes(lab):
    script = Script()
    script.launch(1, 10, 10)
    script.launch(2, 15, 10, queue=2)
    script.launch(99, 25, 3)
    script.add("host_span", start_ns=at(27), duration_ns=5 * MS, activity=0)
    for time, features in ((40, 0), (90, 1)):
        script.add("collecting", time_ns=at(time), features=features)
    script.launch(1, 100, 1, submitted=98)
    summary = report(lab, script)[0]["summary"]
    assert (summary["gpu_busy_ns"], summary["gpu_span_ns"], summary["paused_ns"]) == (19 * MS, 41 * MS, 50 * MS)
    assert {cause: time / MS for cause, time in summary["idle_ns"].items() if time} == {
        "copying": 3, "compiling": 4, "launching": 2, "outside": 16}


def test_percentages_weigh_by_clocks_and_counts_are_per_launch(lab):
    script = Script()
    script.group(1, GpuTime="ns", GpuCoreClocks="cycles", XVE_ACTIVE="percent", GPU_MEMORY_BYTE_READ="bytes")
    for sequence, (length, mhz, active) in enumerate(((2, 500, 10), (9, 1000, 90)), 1):
        script.launch(1, 10 * sequence, length, queried=1)
        script.add("query", submit_ns=at(10 * sequence), group=1, device=1, queue=1, sequence=sequence, shape=1,
                   values=[length * MS, length * mhz * 1000, active, 100])
    metrics = report(lab, script)[1]["a"]["metrics"]
    assert [metrics["XVE_ACTIVE"][key] for key in ("value", "source", "samples")] == [82, "query", 2]
    assert metrics["GPU_MEMORY_BYTE_READ"]["value"] == 100


def sharing_ranks():
    """Ranks 0 and 1 have kernel a at one address, where rank 2 has kernel c. Rank 0 takes the samples."""
    scripts = [Script(kernels, pid=rank + 1, rank=rank, world_size=5, ends=rank < 2 and 1000)
               for rank, kernels in enumerate(("a", "a", "c"))]
    first, second, third = scripts
    first.group(9, SbidStall="events")
    for script, start, length in ((first, 10, 10), (second, 30, 30), (third, 210, 5), (first, 410, 5), (third, 420, 5)):
        script.launch(1, start, length)
    for start, address, count in ((0, CODE + 8, 400), (0, 64, 3), (200, CODE + 8, 50), (400, CODE + 8, 7)):
        first.stalls(start, 100, address, count)
    return scripts


def test_stall_samples_go_to_the_ranks_that_agree_on_an_address(lab):
    result, _ = report(lab, *sharing_ranks(), options=["--by", "rank"])
    assert {row["key"]: row["stalls"]["SbidStall"] for row in result["rows"]} == {"0": 100, "1": 300, "2": 50}
    assert result["stall_samples"] == {"unattributed": 3, "ambiguous": 7, "mixed": 0}
    job = result["job"]
    assert (job["slowest_rank"], job["missing"], job["killed"]) == (1, [3, 4], [2])
    assert [job["gpu_busy_ns"][key] / MS for key in ("min", "median", "max")] == [10, 15, 30]


def test_a_reused_address_belongs_to_the_code_that_was_loaded(lab):
    script = Script()
    script.group(9, SbidStall="events")
    script.add("code_unload", kernel=1, device=1, address=CODE, time_ns=at(150))
    script.add("code_load", kernel=2, device=1, address=CODE, size_bytes=256, time_ns=at(160))
    for kernel, start in ((1, 0), (2, 200)):
        script.launch(kernel, start + 10, 5)
        script.stalls(start, 100, CODE + 16, kernel)
    assert {name: it["stalls"]["SbidStall"] for name, it in report(lab, script)[1].items()} == {"a": 1, "b": 2}


def test_ranks_that_read_one_sensor_count_its_energy_once(lab):
    scripts = [Script(pid=pid) for pid in (1, 2)]
    for offset, script in enumerate(scripts):
        script.add("sensor", id=1, device=1, name="energy", unit="J", cumulative=1)
        for time in range(offset * 50, 401, 100):
            script.add("reading", time_ns=at(time), sensor=1, value=(time - offset * 50) / 10)
    scripts[0].launch(1, 120, 200)
    result, kernels = report(lab, *scripts)
    assert (result["summary"]["energy_j"], kernels["a"]["energy_j"]) == pytest.approx((40, 20))


def test_self_times_of_ranges_add_up_and_selections_choose(lab):
    script = Script()
    script.add("range", id=1, name="step")
    script.add("range", id=2, parent=1, name="solve")
    for time, number in ((0, 1), (10, 2), (30, 1), (50, 0)):
        script.add("range_switch", time_ns=at(time), range=number)
        script.launch(2 if number == 2 else 1, time, number + 1, range=number)
    result, kernels = report(lab, script, options=["--by", "range"])
    assert [[it[key] / MS for key in ("host_ns", "host_self_ns", "gpu_ns", "gpu_self_ns")]
            for it in result["ranges"]] == [[50, 30, 7, 4], [20, 20, 3, 3]]
    assert sum(row["self_ns"] for row in result["rows"]) == 8 * MS
    for options, expected in ((["--range", "^step$"], {"a": 2, "b": 1}), (["--exclude", "a"], {"b": 1}),
                              (["--kernel", "@" + kernels["a"]["id"]], {"a": 3}),
                              (["--from", "10ms", "--to", "50ms"], {"a": 1, "b": 1})):
        assert {name: it["launches"] for name, it in report(lab, script, options=options)[1].items()} == expected


def test_an_empty_table_says_why(lab):
    idle, paused, busy = Script(), Script(), Script()
    paused.add("collecting", time_ns=at(1), features=0)
    busy.launch(1, 0, 1)
    for number, (script, options, words) in enumerate([
            (idle, [], "No kernel was launched"), (paused, [], "during a pause"),
            (busy, ["--from", "500ms"], "in the selected time"), (busy, ["--kernel", "z"], "No kernel is selected")]):
        assert words in lab.zeprof("report", write(lab.folder / f"empty{number}", script), *options).stdout


def test_names_stay_text(lab):
    script = Script(['=f<a, "b">\x1b[2J'])
    script.launch(1, 0, 1)
    trace = write(lab.folder / "t", script)
    assert '=f<a, "b">\\x1b[2J' in lab.zeprof("report", trace, "--kernel", ".").stdout
    [row] = csv.DictReader(io.StringIO(lab.zeprof("report", trace, "--format", "csv").stdout))
    assert (row["name"], row["total_ns"]) == ('\'=f<a, "b">\\x1b[2J', str(MS))


@pytest.mark.parametrize("content, message", [
    (None, "No such file"), (b"", "is empty"), (b"ZEPROF", "cut off"), (b"Kernel,Calls\n" * 9, "not a zeprof trace"),
    (b"ZEPROF\r\n" + struct.pack("<Ii", 2, ~2), "newer zeprof")])
def test_a_file_that_is_no_trace_gets_a_clear_error(lab, content, message):
    if content is not None:
        (lab.folder / "x.zpt").write_bytes(content)
    assert message in lab.zeprof("report", "x.zpt", status=1).stderr


def test_damage_costs_one_chunk_and_is_reported(lab):
    script = Script()
    for thread in range(1, 6):
        script.lines.append(f"thread\t{thread}")
        script.launch(1, thread, 0.5)
    path = write(lab.folder / "t", script) / script.name
    whole = path.read_bytes()
    second = whole.index(whole[16:20], 20)
    for position in [0, 9, *range(second, whole.index(whole[16:20], second + 4), 2)]:
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x10]) + whole[position + 1:])
        result = lab.json("report", path)
        assert result["kernels"][0]["launches"] == (5 if position < 16 else 4) and "damaged" in result["warnings"][0]
    path.write_bytes(whole[:-3])
    assert "cut off" in lab.zeprof("report", path).stdout


def test_merge_is_the_same_in_any_order_and_grouping(lab):
    trace = write(lab.folder / "t", *sharing_ranks())
    lab.zeprof("merge", trace, "-o", "whole")
    assert lab.json("report", "whole") == lab.json("report", trace)
    for number, (first, *rest) in enumerate(itertools.permutations(trace.glob("*.zpt"))):
        lab.zeprof("merge", *rest, "-o", number)
        lab.zeprof("merge", first, number, "-o", number)
        assert (lab.folder / f"{number}/summary.zpt").read_bytes() == (lab.folder / "whole/summary.zpt").read_bytes()
    assert "already holds" in lab.zeprof("merge", "whole", "-o", trace, status=1).stderr


def test_merge_over_mpi_equals_the_serial_one(lab, mpiexec):  # noqa: F811
    trace = write(lab.folder / "t", *sharing_ranks())
    (trace / "rank3-node-4.zpt").touch()
    zeprof = lab.zeprof("merge", trace, "-o", "serial").process.args[0]
    assert lab.run([*mpiexec(5), zeprof, "merge", trace, "-o", "parallel"]).messages == []
    assert (lab.folder / "parallel/summary.zpt").read_bytes() == (lab.folder / "serial/summary.zpt").read_bytes()


def summary_with(*rows):
    """A summary whose rows are a kind and its numbers. Texts 1 to 3 are a, XVE_ACTIVE and percent."""
    script = Script(origin=2)
    for number, text in enumerate((b"a", b"XVE_ACTIVE", b"percent"), 1):
        script.add("summary", kind=0, data=[number, *text])
    for kind, *numbers in rows:
        script.add("summary", kind=kind, data=numbers)
    return script


def part(*small_numbers):
    return [len(small_numbers), *small_numbers]


LEAF = [4, 1, *[0] * 13]  # the kind and key of kernel a's launches
COUNTS = [3, 3, 0, 60, 10, 30]  # launched, timed, unfinished; total, least and greatest time


def test_a_summary_may_have_shorter_rows_than_ours(lab):
    result, kernels = report(lab, summary_with([*LEAF, *part(*COUNTS), 0], [2, 1, 42], [13, 1], [1]))
    assert [kernels["a"][key] for key in ("launches", "total_ns", "min_ns", "max_ns")] == [3, 60, 10, 30]
    [process] = result["processes"]
    assert [process.get(key) for key in ("pid", "rank", "signal", "wall_ns", "wait_ns")] == [42, None, None, None, None]
    assert [loss for loss in result["losses"] if loss["count"]] == []


def test_a_summary_may_have_longer_rows_than_ours(lab):
    newer = [99, 98, 97]
    tally = part(*COUNTS, *[0] * 8, *part(*range(1, 11), *newer), 0, 0, 60, 60, 0, 0, 1, *[0] * 8, *newer)
    metrics = [part(2, 3, source, 1, 50, 0, 1, *[0] * 21, *newer) for source in (1, 0)]
    result, kernels = report(lab, summary_with([*LEAF, *tally, 2, *metrics[0], *metrics[1], 0, 0, *newer],
                                               [1, *part(), *part(), 1 << 9], [13, 1, 1, 5, *newer], [77, *newer]))
    kernel = kernels["a"]
    assert (kernel["total_ns"], kernel["stalls"]["OtherStall"], kernel["throttle_reasons"]) == (60, 10, ["power"])
    assert [kernel["metrics"]["XVE_ACTIVE"][key] for key in ("value", "source")] == [50, "query"]
    assert {loss["why"]: loss["count"] for loss in result["losses"]} == {"a": 5, "a newer zeprof wrote them": 1}


def test_a_part_that_overruns_its_row_is_a_loss(lab):
    result, kernels = report(lab, summary_with([*LEAF, 100, *COUNTS]))
    assert (kernels, [loss["count"] for loss in result["losses"]]) == ({}, [1])


@pytest.mark.parametrize("launches, is_late", [(90_000, False), (110_000, True)])
def test_what_comes_later_than_the_ordering_window_is_reported(lab, launches, is_late):
    """One kernel and one wait last throughout, and are written last."""
    script = Script()
    for index in range(launches):
        script.launch(1, 1 + index / 500, 0.001)
    script.launch(2, 0, 300, queue=2)
    script.add("host_span", start_ns=at(0), duration_ns=300 * MS, activity=1)
    result, kernels = report(lab, script)
    assert (kernels["b"]["total_ns"], result["summary"]["gpu_busy_ns"]) == (300 * MS, None if is_late else 300 * MS)
    assert {loss["what"]: loss["count"] for loss in result["losses"]} == (
        {"start times of commands": 1, "start times of host calls": 1} if is_late else {})
