"""`zeprof import`: each layout, files that overlap, and files as spreadsheets and Windows save them."""
import csv
import gzip
import io
import lzma
import re

import pytest
from pytest import approx

from imports import imported, refusal, write

NAME = "solve<float, 4>"
LABEL = NAME + "[SIMD16 {1024; 2; 1} {128; 1; 1}]"
METRICS = "GpuTime[ns],GpuCoreClocks[cycles],XVE_ACTIVE[%],XVE_STALL[%],GPU_MEMORY_BYTE_READ[bytes],QueryBeginTime[ns]"

# 1 ms at 10.5% and 9 ms at 90.5% give 82.5%. The third query measured nothing.
QUERIES = f"""
=== Device #0 Metrics ===

Kernel,GlobalInstanceId,SubDeviceId,{METRICS}
"{LABEL}",1,0,1000000,1500000,10.500000,80.125000,2000,11529872342447

"{LABEL}",2,0,9000000,13500000,90.500000,5.125000,6000,11529874342447

"{LABEL}",3,0,0,0,0.000000,0.000000,0,0
"""
TIMING = f"""the program says "hello, 1
=== Device Timing Summary ===

                Total Execution Time (ns):             50000000

                                    Kernel, Calls, Time (ns), Time (%), Average (ns), Min (ns), Max (ns)
                         "{NAME}",     3,  10900000,     91.6,      3633333,   900000,  8990000
"zeCommandListAppendMemoryCopy(M2D)[4096]",     2,   1000000,      8.4,       500000,   400000,   600000
              "zeCommandListAppendBarrier",     7,       700,      0.0,          100,      100,      100

=== Kernel Submission Summary ===

           Kernel, Calls, Append (ns), Append (%), Submit (ns), Submit (%), Execute (ns), Execute (%)
"{NAME}",     3,         500,      100.0,         500,      100.0,     10900000,       100.0
"""
STALLS = f"""
           Kernel, IP[Address], Active[Events], SbidStall[Events]
"{NAME}",         3e8,             10,               900
"{NAME}",         1a0,              5,                 0
"""


def assert_is_the_queried_kernel(report):
    (kernel,) = report["kernels"]
    assert (kernel["name"], kernel["launches"], kernel["timed"]) == (NAME, 3, 2)
    assert (kernel["timed_ns"], kernel["min_ns"], kernel["variants"][0]["simd"]) == (10_000_000, 1_000_000, 16)
    values = {name: metric["value"] for name, metric in kernel["metrics"].items()}
    assert (values["XVE_ACTIVE"], values["XVE_STALL"], values["GPU_MEMORY_BYTE_READ"]) == approx((82.5, 12.625, 4000))


def resaved(text, cell=lambda text: text, order=lambda row: row, **dialect):
    """As a spreadsheet writes it: every row as wide as the widest."""
    rows = list(csv.reader(io.StringIO(text)))
    width = max(map(len, rows))
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(order([*map(cell, row), *[""] * (width - len(row))]) for row in rows)
    return out.getvalue()


def german(cell):
    if cell.isdigit():
        return f"{int(cell):,}".replace(",", ".") if int(cell) % 1000 or int(cell) > 999_999 else cell
    return cell.replace(".", ",").rstrip("0") if re.fullmatch(r"\d+\.\d*[1-9]0*", cell) else cell


SAVED_AGAIN = {
    "unchanged": QUERIES,
    "windows line ends and a mark": "\ufeff" + QUERIES.lstrip().replace("\n", "\r\n"),
    "old mac line ends": QUERIES.replace("\n", "\r"),
    "powershell utf-16": QUERIES.replace("\n", "\r\n").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + QUERIES).encode("utf-16-be"),
    "after the longest line": "x" * ((1 << 20) - 1) + "\r\n" + QUERIES,
    "unicode text": resaved(QUERIES, delimiter="\t").encode("utf-16"),
    "all quoted": resaved(QUERIES, quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": resaved(QUERIES, german, delimiter=";"),
    "thousands": resaved(QUERIES, lambda cell: f"{int(cell):,}" if cell.isdigit() else cell),
    "columns reversed": resaved(QUERIES, order=lambda row: row[::-1]),
    "copied from a page": QUERIES.replace(" ", "\u00a0"),
    "coloured by a terminal": re.sub(r"(.+)", "\x1b[1;32m\\1\x1b[0m", QUERIES),
    "gzip": gzip.compress(QUERIES.encode()),
    "gzip in two members": gzip.compress(QUERIES[:300].encode()) + gzip.compress(QUERIES[300:].encode()),
    "header in capitals": QUERIES.replace(METRICS, METRICS.upper()).replace("Kernel,Glo", "KERNEL,glo"),
    "header in small letters": QUERIES.replace(METRICS, METRICS.lower()),
    "thousands in a column of an unknown unit":
        resaved(QUERIES.replace("[bytes]", "[B]"), lambda cell: f"{int(cell):,}" if cell.isdigit() else cell),
    "after a line of the program's JSON": '{"host": "node1", "lr": 0.1}\n' + QUERIES,
    "with a sum below": QUERIES + "Total,,,10000000,15000000,101,85.25,8000,\n",
    "unquoted names, as oneprof writes": QUERIES.replace('"', ""),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_queries_read_the_same_however_they_were_saved(lab, how):
    assert_is_the_queried_kernel(imported(lab, SAVED_AGAIN[how]))


def test_padded_names_that_a_spreadsheet_split_are_joined_again(lab):
    (kernel,) = imported(lab, resaved(TIMING.split("\n", 1)[1]))["kernels"]
    assert (kernel["name"], kernel["launches"], kernel["total_ns"]) == (NAME, 3, 10_900_000)


def test_spreadsheet_may_quote_only_some_names(lab):
    stalls = 'Kernel,IP[Address],Active[Events],SbidStall[Events]\n"solve<a, b>",3e8,10,900\nplain,1a0,5,7\n'
    properties = 'Kernel,SIMD,Spill Memory Per Thread\n"solve<a, b>",16,0\nplain,16,64\n'
    kernels = {kernel["name"]: kernel for kernel in imported(lab, properties + stalls)["kernels"]}
    assert (kernels["plain"]["stalls"]["SbidStall"], kernels["plain"]["variants"][0]["spill_bytes"]) == (7, 64)


@pytest.mark.parametrize("text, cause", [
    ("Kernel,Calls,Time,Min,Max\na,1,5,5,5\n\nb,1,1.2E+11,5,5\n", 'line 4: "1.2E+11" under Time has lost digits'),
    (QUERIES.replace("11529872342447", "1.15299E+13"), 'line 5: "1.15299E+13" under QueryBeginTime has lost digits'),
    (STALLS.replace("3e8", "3.00E+08"), 'line 3: "3.00E+08" under IP is not a hexadecimal address'),
    (resaved(QUERIES, delimiter=";").replace(";2000;", ";2.048;"),
     'line 5: "2.048" under GPU_MEMORY_BYTE_READ may have decimals or thousands'),
    ("Kernel;Calls;Time;Min;Max\nk;5;5.000;1.000;1.000\n", '"5.000" under Time may have decimals or thousands'),
    (QUERIES.replace(",2000,", ",2,000,"), "line 5: the row has 10 cells and its header 9"),
    (TIMING.replace("Time (ns), Time", "Time (ms), Time"), "the column Time is not in ns"),
    (QUERIES.replace("SubDeviceId,", "SubDeviceId,GpuTime[ns],"), "the column GpuTime is there twice"),
    (STALLS.replace("10,", ","), '"" under Active is no value'),
    (STALLS.replace("IP[", "Where["), "line 2: zeprof does not know this table"),
    ('Kernel,Samples,Active[%],SbidStall[%],\n"first\nsecond",10,30.00,70.00,\n',
     'line 3: the name second" lacks its opening quote'),
    (gzip.compress(QUERIES.encode())[:-30], "the compressed file is cut off"),
    (lzma.compress(QUERIES.encode()), "is compressed with xz. Unpack it first"),
    (b"PK\3\4\0\0", "is a zip archive or a workbook"),
    (b"SQLite format 3\0", "is an SQLite database"),
    (b"\n\3\x08\x80\1" * 5, "is a Perfetto trace"),
    ("Name  Self CPU %  Self CPU  Self XPU  # of Calls\n", "is a table of PyTorch's key_averages()"),
    (" Time (%)  Total Time (ns)  Instances  Name\n", "is a report of Nsight Systems"),
    ("x" * (1 << 20), "longer than the limit"),
    (QUERIES + "x" * (3 << 20) + "\n", "line 10: the line is longer than the limit"),
    ("", "no rows that zeprof can import"),
], ids=lambda value: value[:30] if isinstance(value, str) and len(value) < 70 else "file")
def test_damaged_file_is_refused_with_its_cause(lab, text, cause):
    assert cause in refusal(lab, text)


def test_cut_off_file_keeps_its_whole_rows_and_counts_the_rest(lab):
    report = imported(lab, QUERIES[:QUERIES.index("13500000")])
    assert report["kernels"][0]["launches"] == 1
    assert [(loss["what"], loss["count"]) for loss in report["losses"]] == [("imported rows", 1)]


def test_files_of_one_run_count_each_launch_once(lab):
    report = imported(lab, QUERIES, TIMING, STALLS, (TIMING + STALLS).replace("\n", "\r\n"))
    (kernel,) = report["kernels"]
    assert (kernel["launches"], kernel["total_ns"], kernel["max_ns"]) == (3, 10_900_000, 8_990_000)
    assert (kernel["metrics"]["XVE_ACTIVE"]["value"], kernel["stalls"]["SbidStall"]) == (approx(82.5), 900)
    assert [(copy["kind"], copy["count"], copy["bytes"]) for copy in report["transfers"]] == [("H2D", 2, 8192)]
    assert report["summary"]["wall_ns"] == 50_000_000 and lab.messages.count("has the same") == 3
    (listing,) = lab.json("stalls", lab.trace)["kernels"]
    assert [(entry["offset"], entry["samples"]) for entry in listing["instructions"]] == [(0x1a0, 5), (0x3e8, 910)]


def test_timeline_replaces_the_totals_and_shows_idle_time(lab):
    timeline = "".join(f'Thread 7 Device 0x4f45 : "{LABEL}" [ns] {start - 900} (append) {start - 500} (submit) '
                       f"{start} (start) {start + 1_000_000} (end)\n"
                       for start in range(18 * 10**17, 18 * 10**17 + 15 * 10**6, 5 * 10**6))
    report = imported(lab, timeline + TIMING)
    assert [(kernel["launches"], kernel["total_ns"]) for kernel in report["kernels"]] == [(3, 3_000_000)]
    assert [(finding["rule"], finding["confidence"]) for finding in report["findings"]] == [("host-bound", "likely")]


def test_oneprof_tables_of_one_stream_and_two_tiles_are_one_launch(lab):
    def table(title, header, rows):
        return f"== {title} ==\n\n" + "".join(f"{header},\n{row},\n" for row in rows)
    samples = [f"{tile},1000,1500,{active},10,64,{time}" for tile, active in enumerate((20, 40))
               for time in (5000, 6000)]
    report = imported(lab, table("Raw Kernel Intervals", "Kernel,SubDeviceId,Time[ns],Start[ns],End[ns]",
                                 [f"{LABEL},{tile},2100,5000,7100" for tile in (0, 1)])
                      + table("Raw Metrics", "SubDeviceId," + METRICS, samples)
                      + table("Kernel Metrics", "Kernel,SubDeviceId," + METRICS, [f"{LABEL},{row}" for row in samples]))
    (kernel,) = report["kernels"]
    assert (kernel["name"], kernel["launches"], kernel["total_ns"], report["timeline"]["samples"]) == (NAME, 1, 2100, 4)
    assert (kernel["metrics"]["XVE_ACTIVE"]["value"], kernel["metrics"]["XVE_ACTIVE"]["source"]) == \
        (approx(30), "stream")


def test_samples_between_kernels_belong_to_none(lab):
    report = imported(lab, f"Kernel, GlobalInstanceId, {METRICS}\n"
                           f'"NoKernel(Before {LABEL})", 1001, 1000, 1500, 0, 0, 0, 5000\n\n'
                           f'"{LABEL}", 1, 1000, 1500, 60, 30, 64, 6000\n')
    assert [(kernel["name"], kernel["metrics"]["XVE_ACTIVE"]["value"]) for kernel in report["kernels"]] == [(NAME, 60)]


def test_query_times_go_on_across_a_wrap_of_the_clock(lab):
    rows = [f"k,{number},0,1000000,1500000,50,10,0,{time}"
            for number, time in enumerate((343 * 10**9, 343_001_000_000, 9))]
    report = imported(lab, "\n".join([f"Kernel,GlobalInstanceId,SubDeviceId,{METRICS}", *rows]))
    assert (report["summary"]["gpu_busy_ns"], report["findings"]) == (3_000_000, [])


def test_host_timing_gives_compile_time(lab):
    report = imported(lab, TIMING + "=== API Timing Summary ===\nFunction, Calls, Time (ns), Time (%)\n"
                                    "zeModuleCreate, 2, 30000000, 75.0\nzeEventHostSynchronize, 3, 10000000, 25.0\n")
    assert (report["summary"]["compile_ns"], report["summary"]["wait_ns"]) == (30_000_000, 10_000_000)
    assert [finding["rule"] for finding in report["findings"]] == ["compile-bound"]


def test_function_name_that_is_not_utf8_is_kept(lab):
    report = imported(lab, b"Function, Calls, Time (ns)\nzeEventHostSynchronize\xfc, 3, 100\n")
    assert [function["count"] for function in report["api"]] == [3]


def test_existing_trace_is_never_replaced(lab):
    imported(lab, QUERIES)
    assert "exists already" in lab.zeprof("import", "file0.txt", "-o", lab.trace, status=1).stderr
    assert_is_the_queried_kernel(lab.json("report", lab.trace))


@pytest.mark.parametrize("names", [
    "EuActive[%],EuStall[%],EuThreadOccupancy[%],GtiReadThroughput[bytes],GtiWriteThroughput[bytes]",
    "XveActive[%],XveStall[%],XveThreadOccupancy[%],GtiReadThroughput[bytes],GtiWriteThroughput[bytes]",
    "XVE_ACTIVE[%],XVE_STALL[%],XVE_THREADS_OCCUPANCY_ALL[%],GPU_MEMORY_BYTE_READ[bytes],GPU_MEMORY_BYTE_WRITE[bytes]",
], ids=["TGL", "DG2 and MTL", "PVC and Xe2 on"])
def test_diagnosis_knows_the_metric_names_of_every_generation(lab, names):
    rows = {"busy": "90,8,95,1000,1000", "streaming": "10,85,95,300000000,150000000", "waiting": "10,85,95,1000,1000"}
    text = f"Kernel,GlobalInstanceId,SubDeviceId,GpuTime[ns],{names}\n" + \
        "".join(f"{name},{number},0,1000000,{row}\n" for number, (name, row) in enumerate(rows.items()))
    lab.zeprof("import", *write(lab, [text]), "--device", "Intel(R) Arc(TM) A770 Graphics", "-o", "t.zeprof")
    assert {kernel["name"]: [finding["rule"] for finding in kernel["findings"]]
            for kernel in lab.json("report", "t.zeprof")["kernels"]} == \
        {"busy": ["compute-bound"], "streaming": ["bandwidth-bound"], "waiting": ["latency-bound"]}


def test_too_many_kernels_are_refused(lab):
    rows = "".join(f"k{number},1,1,1,1\n" for number in range(100_001))
    assert "line 100002: the files are past the limit" in refusal(lab, "Kernel,Calls,Time,Min,Max\n" + rows)


@pytest.mark.parametrize("active, loops", [
    ([4, 5, 900, 800, 950, 700, 850, 3], [(0x20, 0x60)]),
    ([0, 100, 200, 400, 800], []),
    ([30, 60, 120, 240, 480, 500, 700, 960], []),
    ([0, 500, 480, 0, 0], [])], ids=["step", "few addresses", "slope", "two addresses"])
def test_a_loop_is_inferred_only_where_a_range_stands_out(lab, active, loops):
    imported(lab, "Kernel, IP[Address], Active[Events], SbidStall[Events]\n" +
             "".join(f"k, {16 * index:x}, {count}, 10\n" for index, count in enumerate(active)))
    (kernel,) = lab.json("stalls", lab.trace)["kernels"]
    assert [(loop["first_offset"], loop["last_offset"]) for loop in kernel["loops"]] == loops
    assert "--asm" not in lab.zeprof("stalls", lab.trace).stdout
