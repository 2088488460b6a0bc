"""`zeprof import` on unitrace's logs: devices, tiles, ranks, runs, backends, and the forms of older versions."""
import itertools

import pytest

from imports import (host_summary, imported, imported_paths, refusal, shapes, summary, timeline_line, totals, write)

MS = 1_000_000
START = 7000 * 10**9
SIZED = "tiny[SIMD32 {2048; 1; 1} {256; 1; 1}]"
TWO_LAUNCHES = timeline_line('"k"', START, MS) + timeline_line('"k"', START + 11 * MS, MS)
STALL_COLUMNS = "Active[Events], SbidStall[Events]"


def rank_times(report):
    return {process["rank"]: process["kernel_ns"] for process in report["processes"]}


def rules(owner):
    return [(finding["rule"], finding["confidence"]) for finding in owner["findings"]]


@pytest.mark.parametrize("devices", [(94000000000000, 94000000004096), ("0x55d0a000", "0x55d0b000"),
                                     ("000001BD9D66C280", "000001BD9D66D280")])
def test_two_gpus_that_take_turns_are_each_busy_half_the_time(lab, devices):
    report = imported(lab, "".join(timeline_line('"stage"', START + turn * MS, MS, devices[turn % 2])
                                   for turn in range(10)))
    assert [(device["commands"], device["busy_ns"], device["span_ns"]) for device in report["devices"]] == \
        [(5, 5 * MS, 9 * MS)] * 2


@pytest.mark.parametrize("pattern", ["out.{pid}.{rank}.txt", "out.{pid}.{rank}",
                                     "r/rank_{rank}.app.{pid}/device_timing.txt",
                                     "r/1/rank.{rank}/stderr"])
def test_ranks_are_known_by_the_names_of_their_files(lab, pattern):
    files = {pattern.format(pid=7100 + rank, rank=rank): summary([('"relax"', calls, MS)], 500 * MS)
             for rank, calls in enumerate([100, 100, 100, 400])}
    paths = write(lab, files)
    report = imported_paths(lab, *(["r"] if pattern.startswith("r/") else paths))
    assert rank_times(report) == {0: 100 * MS, 1: 100 * MS, 2: 100 * MS, 3: 400 * MS}
    assert report["summary"]["wall_ns"] == 500 * MS and "rank-imbalance" in dict(rules(report))


def test_each_rank_joins_its_own_counters_and_chooses_its_own_launches(lab):
    def queries(active):
        return f'Kernel,GlobalInstanceId,SubDeviceId,GpuTime[ns],XVE_ACTIVE[%]\n"relax",1,0,900000,{active}\n'
    report = imported(lab, {"out.7100.0.txt": timeline_line('"relax"', START, MS) + summary([('"relax"', 1, MS)]),
                            "out.7101.1.txt": summary([('"relax"', 1, 2 * MS)]),
                            "out.metrics.7100.0.txt": queries(20), "out.metrics.7101.1.txt": queries(60),
                            "out.metrics.7102.2.txt": queries(60)})
    assert rank_times(report) == {0: MS, 1: 2 * MS, 2: 900_000}
    assert [process["pid"] for process in report["processes"]] == [7100, 7101, 7102]


def test_folder_is_read_to_any_depth(lab):
    write(lab, {"a/b/c/app.7100/metrics/metrics_1.csv": "Kernel,GlobalInstanceId,SubDeviceId,GpuTime[ns]\nk,1,0,900\n"})
    (lab.folder / "a/b/circle").symlink_to("..")
    assert totals(imported_paths(lab, "a")) == {"k": (1, 900)} and "has the same" not in lab.messages


def test_numbers_of_the_user_s_own_are_no_ranks(lab):
    report = imported(lab, {"n.512.7100.txt": summary([('"relax"', 3, MS)])})
    assert [(process["rank"], process["pid"]) for process in report["processes"]] == [(None, 7100)]


@pytest.mark.parametrize("label", ["[{}] ", "node01 {}: ", "{:2}: ", "[1,{}]<stderr>:", "[prterun-n-77@1,{}]<stderr>: ",
                                   "[default{}]:"])
def test_labelled_lines_of_ranks_may_interleave(lab, label):
    texts = [host_summary([("zeModuleCreate", 1, MS)]) + summary([('"relax"', calls, MS), ('"halo"', 2, MS)])
             for calls in (100, 110)]
    lines = [[label.format(rank) + line for line in text.splitlines(keepends=True)] for rank, text in enumerate(texts)]
    mixed = "".join(itertools.chain(*itertools.zip_longest(lines[0], [""] * 3 + lines[1], fillvalue="")))
    report = imported(lab, "step 10: loss 0.5\n[3] of 9 done\n" + mixed)
    assert rank_times(report) == {0: 102 * MS, 1: 112 * MS} and report["summary"]["compile_ns"] == 2 * MS


def test_label_inside_a_line_that_was_printed_in_pieces_is_dropped(lab):
    report = imported(lab, f'[1]  Kernel, [1] IP[Address], {STALL_COLUMNS}\n[1] "relax", [1] 3e8, 10, 900\n')
    assert report["kernels"][0]["stalls"]["SbidStall"] == 900


def test_unlabelled_ranks_may_interleave_their_tables(lab):
    text = (host_summary([("zeModuleCreate", 1, MS), ("zeCommandListAppendMemoryCopy", 2, 50)])
            + summary([('"relax"', 100, MS), ('"halo"', 2, MS), ('"zeCommandListAppendMemoryCopy(M2D)"', 2, MS)]))
    first, second = text.splitlines(keepends=True), text.replace("1000000000", "1000000001").splitlines(keepends=True)
    for lag in (1, 3, 5, 9, 12):
        report = imported(lab, "".join(itertools.chain(*itertools.zip_longest(first, [""] * lag + second,
                                                                              fillvalue=""))))
        assert totals(report) == {"relax": (200, 200 * MS), "halo": (4, 4 * MS)}, lag
        assert [copy["total_ns"] for copy in report["transfers"]] == [4 * MS], lag


def test_unlabelled_ranks_count_once_though_their_totals_follow_all_timelines(lab):
    timelines = "".join(timeline_line('"relax"', START + step * MS, MS, 9400 + rank, 500 + rank)
                        for step in range(3) for rank in range(2))
    report = imported(lab, timelines + summary([('"relax"', 3, MS)], 10 * MS) + summary([('"relax"', 3, MS)], 11 * MS))
    assert totals(report) == {"relax": (6, 6 * MS)}


@pytest.mark.parametrize("timed", [(False, False), (True, True), (False, True), (True, False)])
def test_runs_in_one_file_add_up_with_their_wall_times(lab, timed):
    def run(number, calls, wall_ns):
        lines = "".join(timeline_line('"conv"', START + (3600_000 * number + step) * MS, MS) for step in range(calls))
        return lines * timed[number] + host_summary([("zeInit", 1, 9)], wall_ns) + \
            summary([('"conv"', calls, MS)], wall_ns)
    report = imported(lab, run(0, 10, 50 * MS) + run(1, 20, 60 * MS))
    assert totals(report) == {"conv": (30, 30 * MS)} and report["summary"]["wall_ns"] == 110 * MS
    assert [process["wall_ns"] for process in report["processes"]] == [50 * MS, 60 * MS]
    assert report["summary"]["gpu_busy_ns"] == 30 * MS
    assert [row["launches"] for row in lab.json("report", lab.trace, "--by", "process")["rows"]] == [20, 10]


def test_empty_summaries_of_shells_and_helpers_are_no_runs(lab):
    def empty(wall_ns):
        return summary([], wall_ns).split("== L0")[0]
    first, second = TWO_LAUNCHES.splitlines(keepends=True)
    report = imported(lab, empty(5) + first + empty(7) + second + summary([('"k"', 2, MS)], 50 * MS) + empty(51 * MS))
    assert [(process["launches"], process["wall_ns"]) for process in report["processes"]] == [(2, 50 * MS)]


@pytest.mark.parametrize("line", ["result,gpu,direct,,size=64,0.5,12.25,0.02,41000.5,0.03,39000.1",
                                  "step 10, loss 0.532, 1024 tokens", "conv, 12.5, 3", "run,1,2,3,4,5,6", "1,2,3",
                                  '"best",7,0.5,0.25,1,2,3', "0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1.0"])
def test_program_s_own_lines_beside_a_table_are_passed_over(lab, line):
    table = summary([('"conv"', 100, MS), ('"pool"', 5, MS)])
    among_rows = table.replace('"pool"', f'{line}\n"pool"') if line[0] != '"' else table
    queries = 'Kernel,GlobalInstanceId,SubDeviceId,GpuTime[ns],A[%],B[%],C[%]\n"conv",1,0,900000,1,2,3\n\n'
    report = imported(lab, f"{line}\n{among_rows}{line}\n{queries}{line}\n" if line[0] != '"' else f"{table}{line}\n")
    assert totals(report) == {"conv": (100, 100 * MS), "pool": (5, 5 * MS)} and report["losses"] == []


def test_file_without_a_table_is_passed_over_among_others(lab):
    report = imported(lab, "[INFO] No event of interest\n", summary([('"conv"', 3, MS)]), b"\x7fELF\0", "")
    assert totals(report) == {"conv": (3, 3 * MS)} and "passed over: file0.txt has no rows" in lab.messages
    assert "the other files have nothing either" in refusal(lab, "hello\n", "")


@pytest.mark.parametrize("names", [('Tile #1: "smooth<a, b>"', 'Tile #0: "smooth<a, b>"'),
                                   ("smooth<a, b>(1T)", "smooth<a, b>(0T)")], ids=["unitrace", "onetrace"])
def test_totals_by_tile_are_one_kernel_with_its_slowest_tile(lab, names):
    report = imported(lab, summary([(names[0], 50, 980_000), (names[1], 50, 960_000)]))
    assert totals(report) == {"smooth<a, b>": (50, 49 * MS)}


def test_timeline_by_tile_counts_each_launch_once(lab):
    report = imported(lab, "".join(timeline_line('"smooth"', START + step * 2 * MS + tile * 100, MS,
                                                 submit_ns=START - 99 + step)
                                   for step in range(3) for tile in range(2)))
    assert totals(report) == {"smooth": (3, 3 * MS + 300)}
    assert [tile["total_ns"] for tile in report["kernels"][0]["tiles"]] == [3 * MS] * 2


@pytest.mark.parametrize("text, groups", [
    (summary([(SIZED, 4, MS)], backend="CL GPU"), [8, 1, 1]),
    (summary([(SIZED, 4, MS)]), [2048, 1, 1]),
    (timeline_line(SIZED, START, MS), [8, 1, 1]),
    (timeline_line(f'"{SIZED}"', START, MS), [2048, 1, 1]),
    (timeline_line(SIZED, START, MS, "0x55d0"), None),
    (timeline_line(SIZED, START, MS, "0x55d0")
     + timeline_line("clEnqueueReadBuffer[64]", START + MS, 9, "0x55d0"), [8, 1, 1]),
    (timeline_line(SIZED, START, MS, "0x55d0") + summary([(SIZED, 1, MS)]), [2048, 1, 1]),
    (f"Device Timeline (queue: 0x1): {SIZED}<4> [ns] = 1 (queued) 2 (submit) 3 (start) 9 (end)\n", [8, 1, 1]),
    (f"Device Timeline (queue: 0x1.0): {SIZED}<4.1> [ns] = 1 (append) 2 (submit) 3 (start) 9 (end)\n", [2048, 1, 1]),
    (summary([('"tiny {2048; 1; 1} {256; 1; 1}]"', 4, MS)]), [2048, 1, 1]),
], ids=range(10))
def test_opencl_gives_the_global_size_and_level_zero_the_groups(lab, text, groups):
    assert shapes(imported(lab, text), "tiny") == [(groups, [256, 1, 1])]


def test_kernels_that_ran_on_the_cpu_are_left_out(lab):
    text = summary([("on_cpu", 4, MS)], backend="CL CPU") + "== CL GPU" + summary([("on_gpu", 2, MS)]).split("== L0")[1]
    assert totals(imported(lab, text)) == {"on_gpu": (2, 2 * MS)} and "ran on the CPU" in lab.messages


@pytest.mark.parametrize("groups, registers, expected", [
    (56, "unknown", []), (56, "256", []), (56, "128", [("underfilled", "likely")]),
    (24, "unknown", [("underfilled", "likely")]), (4, "unknown", [("underfilled", "certain")])])
def test_underfilled_does_not_rest_on_assumed_figures(lab, groups, registers, expected):
    name = f'"matmul[SIMD16 {{{groups}; 1; 1}} {{128; 4; 1}}]"'
    properties = ("Kernel, Compiled, SIMD, SLM Per Work Group, Spill Memory Per Thread, Register File Size Per Thread\n"
                  f"{name}, AOT, 16, 0, 0, {registers}\n")
    (kernel,) = imported(lab, summary([(name, 25, 4 * MS)]) + properties, options=["--device", "Max 1550"])["kernels"]
    assert [rule for rule in rules(kernel) if rule[0] == "underfilled"] == expected


def test_submission_table_has_totals_but_no_extremes(lab):
    report = imported(lab, "Kernel, Calls, Append (ns), Append (%), Submit (ns), Submit (%), "
                      "Execute (ns), Execute (%)\n"
                           '"relax", 40, 120000, 100.000000, 900000, 100.000000, 8000000, 100.000000\n')
    (kernel,) = report["kernels"]
    assert (kernel["launches"], kernel["total_ns"], kernel["min_ns"], kernel["max_ns"]) == (40, 8 * MS, None, None)


def test_properties_without_commas_are_read(lab):
    name = "force<a, b>[SIMD16 {64; 1; 1} {64; 8; 1}]"
    report = imported(lab, summary([(name, 8, MS)]) + "=== Kernel Properties ===\n\n"
                      "Kernel, Number of Arguments, SLM Per Work "
                      f"Group, Private Memory Per Thread, Spill Memory Per Thread\n"
                      f"{name},   11     0      0     2112\n")
    assert report["kernels"][0]["variants"][0]["spill_bytes"] == 2112 and report["losses"] == []


def test_stalls_that_name_the_kernel_in_the_address_are_read(lab):
    imported(lab, f"=== Device #0 Metrics ===\n\n IP[Address], {STALL_COLUMNS}, \nsolve<a, b>!0x000003e8, 10, 900, \n")
    (listing,) = lab.json("stalls", lab.trace)["kernels"]
    assert listing["name"] == "solve<a, b>"
    assert [(entry["offset"], entry["samples"]) for entry in listing["instructions"]] == [(0x3e8, 910)]


def test_samples_without_a_name_belong_to_no_kernel(lab):
    report = imported(lab, 'Kernel, GpuTime[ns], XVE_ACTIVE[%], QueryBeginTime[ns],\n, 1000, 0.000000, 5000,\n\n'
                           '"k", 1000, 60.000000, 6000,\n\n, 1000, 0.000000, 7000,\n')
    assert (report["kernels"][0]["metrics"]["XVE_ACTIVE"]["value"], report["timeline"]["samples"]) == (60, 3)


def test_files_of_processes_without_names_pair_by_their_wall_times(lab):
    report = imported(lab, summary([('"k"', 1, MS)], 10 * MS), summary([('"k"', 2, MS)], 20 * MS),
                      host_summary([("zeModuleCreate", 1, 5 * MS)], 20 * MS))
    assert [(process["launches"], process["compile_ns"]) for process in report["processes"]] == [(1, None), (2, 5 * MS)]


def test_queries_with_a_column_for_the_device_are_launches_on_each(lab):
    report = imported(lab, "== Kernel Metrics ==\n\nKernel,Device,SubDeviceId,GpuTime[ns],XVE_ACTIVE[%],\n"
                           "k,0,0,1000,50.5,\n\nk,1,0,3000,50.5,\n\nk,1,0,3000,50.5,\n")
    assert totals(report) == {"k": (3, 7000)} and [device["commands"] for device in report["devices"]] == [1, 2]


def call_line(name, start_ns, length_ns, result="SUCCESS(0x0)"):
    return (f">>>> [{start_ns}] <TID:501> {name}: hKernel = 0x5\n"
            f"<<<< [{start_ns + length_ns}] <TID:501> {name} [{length_ns} ns] -> ZE_RESULT_{result}\n")


def test_call_log_gives_calls_and_the_causes_of_gaps(lab):
    calls = call_line("zeModuleCreate", START + 2 * MS, 6 * MS) + \
        call_line("zeEventQueryStatus", START, 9, "NOT_READY(0x1)")
    report = imported(lab, calls + TWO_LAUNCHES + host_summary([("zeModuleCreate", 1, 6 * MS), ("zeInit", 1, 70)]))
    assert {call["name"]: call["total_ns"] for call in report["api"]} == \
        {"zeModuleCreate": 6 * MS, "zeInit": 70, "zeEventQueryStatus": 9}
    assert report["summary"]["compile_ns"] == report["summary"]["idle_ns"]["compiling"] == 6 * MS


def test_timeline_that_lacks_launches_of_its_totals_says_so(lab):
    report = imported(lab, TWO_LAUNCHES + TWO_LAUNCHES[:60] + "\n" + summary([('"k"', 3, MS)]))
    assert "has 2 commands, but the totals beside it count 3" in report["warnings"][0]
    assert [loss["count"] for loss in report["losses"]] == [1]


def test_totals_of_calls_give_no_gap_a_cause(lab):
    calls = host_summary([("zeModuleCreate", 1, 6 * MS), ("zeEventHostSynchronize", 2, MS)])
    report = imported(lab, TWO_LAUNCHES + calls)
    assert {cause for cause, time_ns in report["summary"]["idle_ns"].items() if time_ns is not None} == {"copying"}
    assert report["summary"]["longest_gap_ns"] == 10 * MS
    assert "outside Level Zero" not in lab.zeprof("report", lab.trace).stdout


def loop_log(solve_ns):
    """Each of 20 steps takes 10 ms, in which the host compiles for 2 ms while the GPU is idle."""
    return "".join(timeline_line('"assemble"', start_ns, MS) + timeline_line('"solve"', start_ns + MS, solve_ns)
                   + call_line("zeModuleCreate", start_ns + 7 * MS, 2 * MS)
                   for start_ns in range(START, START + 200 * MS, 10 * MS))


def test_timeline_gets_steps_gaps_and_diff(lab):
    report = imported(lab, loop_log(3 * MS))
    before, typical = lab.trace, report["steps"]["typical"]
    assert (report["steps"]["count"], typical["busy_ns"], typical["idle_ns"]["compiling"]) == (20, 4 * MS, 2 * MS)
    assert [(site["call"], site["idle_ns"]) for site in report["idle_sites"] if site["cause"] == "compiling"] == \
        [("zeModuleCreate", 19 * 2 * MS)]
    imported(lab, loop_log(5 * MS))
    assert "solve" in lab.zeprof("diff", before, lab.trace, "--fail-above", "10", status=3).stdout
    lab.zeprof("diff", lab.trace, before, "--fail-above", "10")
