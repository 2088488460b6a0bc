"""`zeprof import` on the Chrome JSON of unitrace and PyTorch, and on iprof's tallies."""
import gzip
import json

import pytest

from imports import imported, refusal, shapes, summary, totals

MS = 1_000_000
EPOCH_US = 1_800_000_000_000_000
DEVICE = 2**32 - 1
MAX_1550 = "Intel(R) Data Center GPU Max 1550"


def meta(name, pid, text, **more):
    return {"ph": "M", "name": name, "pid": pid, "ts": EPOCH_US, "args": {"name": text}, **more}


def span(category, name, pid, tid, start_us, length_us, **arguments):
    return {"ph": "X", "tid": tid, "pid": pid, "name": name, "cat": category, "ts": EPOCH_US + start_us,
            "dur": length_us, "args": arguments}


def command(name, start_us, length_us, number=0, pid=DEVICE, tid=DEVICE):
    return span("gpu_op", name, pid, tid, start_us, length_us, id=str(number))


def submission(start_us, number, pid=900):
    return {"ph": "s", "tid": pid, "pid": pid, "name": "dep", "cat": f"Flow_H2D_{number}_0", "ts": EPOCH_US + start_us,
            "id": number}


def unitrace(events):
    return '{ "traceEvents":[\n' + ",\n".join(map(json.dumps, events)) + "\n]\n}\n"


NAMES = [meta("process_name", 900, "HOST<node01>"),
         meta("process_name", DEVICE, f"DEVICE<node01>[{MAX_1550}] 0:3a:0:0 #0"),
         meta("thread_name", DEVICE, "Thread 900 L0 Compute Engine<0,0>", tid=DEVICE)]
WORK = [command("relax[SIMD32 {64; 1; 1} {256; 1; 1}]", 1000.25, 1000.001, 1),
        command("zeCommandListAppendMemoryCopy(M2D)[4096]", 2001, 99, 2),
        command("zeCommandListAppendBarrier", 2100, 1, 3),
        command("relax[SIMD32 {64; 1; 1} {256; 1; 1}]", 12100, 2000, 4),
        span("cpu_op", "solve", 900, 900, 900, 200), submission(990.25, 1), submission(12070, 4),
        span("cpu_op", "zeModuleCreate", 900, 900, 3000, 6000)]
PLAIN = unitrace(NAMES + WORK)

SAVED = {
    "plain": PLAIN,
    "names last, as in older versions": unitrace(WORK + NAMES),
    "gzip": gzip.compress(PLAIN.encode()),
    "on one line": json.dumps(json.loads(PLAIN)),
    "indented and sorted": json.dumps(json.loads(PLAIN), indent=2, sort_keys=True),
    "exponents and points": PLAIN.replace("1800000000001000.2", "1.8000000000010002e+15").replace(": 1}", ": 1.0}"),
    "a bare list": json.dumps(NAMES + WORK),
    "utf-16": PLAIN.encode("utf-16"),
    "a mark and windows line ends": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "a comma after the last event": PLAIN.replace("\n]", ",\n]"),
    "events after the end": unitrace(NAMES + WORK[:2]) + "".join(",\n" + json.dumps(it) for it in WORK[2:]),
}


@pytest.mark.parametrize("how", SAVED)
def test_unitrace_json_gives_launches_calls_ranges_and_the_gpu(lab, how):
    report = imported(lab, SAVED[how])
    assert totals(report) == {"relax": (2, 3 * MS + 1)} and shapes(report, "relax") == [([64, 1, 1], [256, 1, 1])]
    assert report["kernels"][0]["submit_to_start"] == {"mean_ns": 20_000, "min_ns": 10_000, "max_ns": 30_000}
    assert [(copy["kind"], copy["bytes"], copy["total_ns"]) for copy in report["transfers"]] == [("H2D", 4096, 99_000)]
    assert (report["summary"]["longest_gap_ns"], report["summary"]["idle_ns"]["compiling"]) == (10 * MS, 6 * MS)
    assert [(device["name"], device["pci_address"]) for device in report["devices"]] == [(MAX_1550, "0000:3a:00.0")]
    assert [(process["host"], process["pid"]) for process in report["processes"]] == [("node01", 900)]
    assert [(row["name"], row["gpu_ns"]) for row in report["ranges"]] == [("solve", MS + 1)]
    assert report["losses"] == [] and "--device" not in lab.messages


@pytest.mark.parametrize("text, launches, lost", [
    (PLAIN[:PLAIN.index("12100")], 1, 1),
    (PLAIN.replace("MemoryCopy(M2D)", 'Memory"Copy"'), 2, 1),
    (PLAIN.replace('"dur": 99', '"rate": inf, "dur": 99'), 2, 1),
    (PLAIN.replace('"dur": 2000', '"dur": -5'), 1, 1)], ids=["cut off", "quote", "inf", "negative"])
def test_damaged_event_is_counted_and_the_rest_is_kept(lab, text, launches, lost):
    report = imported(lab, text)
    assert (report["kernels"][0]["launches"], [loss["count"] for loss in report["losses"]]) == (launches, [lost])


@pytest.mark.parametrize("text, cause", [
    (SAVED["on one line"].replace('"dur": 99', '"dur": inf'), "line 1: this is not valid JSON"),
    ('{"traceEvents": [{"ph": "X", "args": ' + "[" * 100, "nested deeper than the limit"),
    ('{"traceEvents": [{"name": "' + "x" * (5 << 20), "longer than the limit of 4 MiB"),
    (unitrace([span("browser", "paint", 1, 1, 0, 5)]), "a Chrome trace with no events of unitrace or of PyTorch"),
    (unitrace([span("kernel", "gemm", 0, 7, 0, 5, grid=[1, 1, 1], stream=7)]), "trace of a CUDA or ROCm GPU"),
    ('[\n{"ph":"M", "name":"start_time", "pid":"7", "args":{}},\n', "the Chrome JSON of onetrace"),
    ("```json\n" + PLAIN, "Chrome JSON with other text before it"),
    ('{"device": {"data": {"k": {"call": 1, "time": null}}}}', "k lacks a number for its time"),
], ids=["invalid", "deep", "long", "other", "cuda", "onetrace", "fenced", "timeless"])
def test_other_json_is_refused_by_name(lab, text, cause):
    assert cause in refusal(lab, text)


def test_zeprof_s_own_files_are_refused_by_name(lab):
    imported(lab, PLAIN)
    for form, cause in ("chrome", "zeprof's own export"), ("perfetto", "a Perfetto trace"):
        lab.zeprof("export", lab.trace, "--format", form, "-o", form)
        assert cause in refusal(lab, (lab.folder / form).read_bytes())


def rank_events(rank, launches):
    pid = DEVICE - 32 * rank
    return [meta("process_name", 900 + rank, f"RANK {rank} HOST<node01>"),
            meta("process_name", pid, f"RANK {rank} DEVICE<node01>0:3a:0:0 #0"),
            *(command("relax", 1000 * step, 1000, step, pid, pid) for step in range(launches))]


@pytest.mark.parametrize("files", [[unitrace(rank_events(0, 2)), unitrace(rank_events(1, 5))],
                                   [unitrace(rank_events(0, 2) + rank_events(1, 5))]], ids=["apart", "merged"])
def test_ranks_of_json_stay_apart_and_find_their_totals(lab, files):
    log = summary([('"relax"', 5, MS)], 70 * MS) + summary([('"relax"', 2, MS)], 30 * MS)
    report = imported(lab, *files, log)
    assert [(process["rank"], process["kernel_ns"], process["wall_ns"]) for process in report["processes"]] == \
        [(0, 2 * MS, 30 * MS), (1, 5 * MS, 70 * MS)]
    assert [device["busy_ns"] for device in report["devices"]] == [2 * MS, 5 * MS]


def test_tiles_of_json_are_one_launch_and_opencl_has_global_sizes(lab):
    report = imported(lab, unitrace([
        *NAMES, meta("thread_name", DEVICE - 1, "Thread 900 CL Queue<0x5>", tid=7),
        command("Tile #0: smooth", 0, 1000, 1), command("Tile #1: smooth", 2, 1000, 1, tid=DEVICE - 9),
        command("tiny[SIMD32 {2048; 1; 1} {256; 1; 1}]", 2000, 5, 2, DEVICE - 1, 7)]))
    assert totals(report) == {"smooth": (1, 1_002_000), "tiny": (1, 5000)}
    assert shapes(report, "tiny") == [([8, 1, 1], [256, 1, 1])]


def test_threads_that_are_written_one_after_another_are_put_in_order(lab):
    """The first thread has more commands than a reader of traces can sort, and than one piece of the spool holds."""
    count = 120_000
    text = ",\n".join(f'{{"ph":"X","tid":{tid},"pid":1,"name":"k","cat":"gpu_op","ts":{10 * step + 5 * tid},"dur":4}}'
                      for tid, steps in enumerate((count, 1000)) for step in range(steps))
    report = imported(lab, f"[{text}]")
    assert (report["summary"]["gpu_busy_ns"], report["losses"]) == ((count + 1000) * 4000, [])


def pytorch(rank=None, submitted="1790952812114058336"):
    events = [meta("process_name", 0, "python3"), meta("thread_name", 0, "stream 0 ", tid=0)]
    for step in range(6):
        start, first = 10_000 * step - EPOCH_US + 5000, 10 * step
        device = {"External id": 5, "sycl queue": 64, "device": 0, "submitted": submitted}
        events += [span("user_annotation", f"ProfilerStep#{step}", 70, 70, start, 10_000),
                   span("gpu_user_annotation", f"ProfilerStep#{step}", 0, 0, start, 9000),
                   span("cpu_op", "aten::mm", 70, 70, start + 1, 50, **{"External id": 5, "Input Dims": [[8, 16]]}),
                   span("xpu_runtime", "urEnqueueKernelLaunch", 70, 70, start + 10, 5, correlation=first + 1),
                   span("xpu_runtime", "urEnqueueKernelLaunch", 70, 71, start + 3000, 5, correlation=first + 2),
                   span("kernel", "gemm_kernel", 0, 0, start + 30, 2000.5, correlation=first + 1, **device),
                   span("kernel", "backward<float, 2>", 0, 0, start + 3020, 1000, correlation=first + 2, **device),
                   span("gpu_memcpy", "Memcpy M2D (Host (User Allocated) -> Device)", 0, 0, start + 5000, 10, bytes=64),
                   span("gpu_memset", "Memset (0 -> Device)", 0, 0, start + 6000, 2, bytes=8),
                   span("overhead", "Instrumentation", -1, 70, start, 1)]
    job = {} if rank is None else {"distributedInfo": {"backend": "xccl", "rank": rank, "world_size": 3}}
    return json.dumps({"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": MAX_1550, "maxComputeUnits": 448}],
                       **job, "traceEvents": events, "baseTimeNanoseconds": EPOCH_US * 1000}, indent=1)


def test_pytorch_json_gives_kernels_copies_and_steps_but_no_causes(lab):
    report = imported(lab, {"host_70.1790952812.pt.trace.json.gz": gzip.compress(pytorch().encode())})
    assert totals(report) == {"gemm_kernel": (6, 12_003_000), "backward<float, 2>": (6, 6 * MS)}
    assert [kernel["submit_to_start"]["mean_ns"] for kernel in report["kernels"]] == [20_000, 20_000]
    assert [(copy["kind"], copy["pageable"], copy["bytes"]) for copy in report["transfers"]] == \
        [("H2D", True, 384), ("fill", False, 48)]
    assert [(row["name"], row["count"], row["gpu_ns"]) for row in report["ranges"]] == [("ProfilerStep", 6, 18_003_000)]
    assert [(device["name"], device["xves"]) for device in report["devices"]] == [(MAX_1550, 448)]
    assert (report["summary"]["idle_ns"]["outside"], report["summary"]["wait_ns"]) == (None, None)
    assert (report["steps"]["count"], report["steps"]["typical"]["busy_ns"]) == (6, 3_012_500)


def test_pytorch_ranks_stay_apart(lab):
    report = imported(lab, pytorch(0), pytorch(2))
    assert [process["rank"] for process in report["processes"]] == [0, 2] and report["job"]["missing"] == [1]


def tally(title, rows, unit="Time"):
    lines = "".join(f"{name:>40} | {total} | 10.00% | {calls} | 1.00ns | {least} | {most} |         \n"
                    for name, total, calls, least, most in rows)
    return (f"{title} | \n\n{'Name':>40} | {unit} | {unit}(%) | Calls | Average | Min | Max |         \n{lines}"
            f"{'Total':>40} | 9.00s | 100.00% | 99 |                   \n\n")


COPY = "zeCommandListAppendMemoryCopy(M2D)"
KERNEL = "operator|<a, b>[SIMD32, {64,1,1}, {256,1,1}]"
COMPACT = (
    "BACKEND_ZE | 1 Hostnames | 1 Processes | 1 Threads | \n\n"
    " Name | Time | Time(%) | Calls | Average | Min | Max | Error | \n"
    "zeModuleCreate | 1.50s | 99.00% | 2 | 750.00ms | 1.00ms | 1.49s | 0 | \nzeFails |  |  | 3 |  |  |  | 3 | \n"
    "Total | 1.50s | 100.00% | 5 |            3 | \n\nthe program | has | bars | 1 | 2 | 3 | 4 | 5 |\n"
    + tally("Device profiling | 1 Hostnames | 1 Processes | 1 Threads | 1 Devices | 1 Subdevices",
            [(KERNEL, "1.25min", 3, "818.72us", "1.24min"), (COPY, "24.35us", 2, "880ns", "23.47us")])
    + tally("Explicit memory traffic (BACKEND_ZE) | 1 Hostnames | 1 Processes | 1 Threads",
            [("zeContextMakeMemoryResident", "578.81MB", 324, "1B", "16.78MB"),
             (COPY, "14.68MB", 2, "4B", "14.68MB")], "Byte"))


def tally_json(**rows):
    return {"data": {name: dict(zip(("time", "call", "min", "max"), row)) for name, row in rows.items()}}


COMPACT_JSON = json.dumps({
    "device": tally_json(**{KERNEL: (75 * 10**9, 3, 818_720, 744 * 10**8),
                            COPY: (24_350, 2, 880, 23_470), "Total": (9, 5, 1, 2)}),
    "host": {"2": tally_json(zeModuleCreate=(15 * 10**8, 2, 1, 2), zeFails=(0, 3, 2**64 - 1, 0))},
    "traffic": {"2": tally_json(**{COPY: (14_680_000, 2, 4, 14_679_996)})}, "units": {"size": "bytes", "time": "ns"}})


@pytest.mark.parametrize("text", [COMPACT, COMPACT_JSON, f"{{step 1}}\n{COMPACT_JSON}\n"], ids=["text", "json", "log"])
def test_iprof_tally_gives_totals_calls_and_bytes(lab, text):
    report = imported(lab, text)
    assert totals(report) == {"operator|<a, b>": (3, 75 * 10**9)} and report["kernels"][0]["min_ns"] == 818_720
    assert shapes(report, "operator|<a, b>") == [([64, 1, 1], [256, 1, 1])]
    assert [(copy["count"], copy["bytes"], copy["total_ns"]) for copy in report["transfers"]] == \
        [(2, 14_680_000, 24_350)]
    assert {call["name"]: call["count"] for call in report["api"]} == {"zeModuleCreate": 2, "zeFails": 3}
    assert report["summary"]["compile_ns"] == 15 * 10**8 and report["losses"] == []
    assert ["rounds" in warning for warning in report["warnings"]] == [True] * (text is COMPACT)


PLACES = [(41, 0x10, 1), (41, 0x20, 2), (42, 0x10, 4)]


@pytest.mark.parametrize("text", [
    "".join(tally(f"Device profiling | Hostname: n1 | Process: {pid} | Thread: {pid} | Device pointer: {device}",
                  [("relax", f"{calls}.00ms", calls, "1.00ms", "1.00ms")]) for pid, device, calls in PLACES),
    json.dumps({"device": [{"Hostname": "n1", "Process": pid, "Thread": pid, "Device pointer": device,
                            "Subdevice pointer": 0,
                            **tally_json(relax=(calls * MS, calls, MS, MS))} for pid, device, calls in PLACES],
                "units": {"time": "ns"}})], ids=["text", "json"])
def test_extended_tally_keeps_processes_apart(lab, text):
    report = imported(lab, text)
    assert [(process["pid"], process["kernel_ns"]) for process in report["processes"]] == [(41, 3 * MS), (42, 4 * MS)]
    assert len(report["devices"]) == 2


def test_tally_of_a_cuda_program_is_refused(lab):
    text = tally("BACKEND_CUDA | 1 Hostnames | 1 Processes | 1 Threads",
                 [("cuLaunchKernel", "1.05ms", 1, "1.05ms", "1.05ms")])
    assert "iprof's tally of a CUDA or HIP program" in refusal(lab, text)
