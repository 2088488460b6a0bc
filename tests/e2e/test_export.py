"""zeprof export: each format, read back by an outside tool and compared with the ledger."""
import json
import re
import sqlite3
import subprocess
from collections import Counter, defaultdict

import pytest

from beds import ROOT, ZEPROF, Simulator, program
from ledger import ALIGNMENT_NS, assert_launches_match_ledger
from scripted import Script, write
from viewers import PerfettoTrace, tool

NAMED = "exports/named-kernels"
MANUAL = (ROOT / "docs/commands/export.md").read_text()
SCENARIO = """
[kernel *]
duration=4ms
noise_percent=5
XVE_ACTIVE=60
XVE_STALL=35
read_gbps=120
power_w=200
stalls=Active:25,SbidStall:75
"""


@pytest.fixture(scope="module")
def run(module_lab):
    return module_lab.record([program(NAMED), 60, "gemm", "scan"], Simulator(SCENARIO),
                             options=["--collect", "all", "--telemetry-period", "20ms"])


def export(run, kind, *options):
    path = run.lab.folder / f"{run.trace.name}.{kind}"
    run.lab.zeprof("export", run.trace, "--format", kind, "-o", path, *options)
    return path


def assert_slices_match(slices, run):
    """`slices` are (name, start, duration) of the kernels."""
    lines = sorted(run.ledger["kernel"], key=lambda line: line["start_ns"])
    origin_ns = int(run.commands[0]["origin_raw_ns"])
    assert len(slices) == len(lines)
    for (name, start_ns, duration_ns), line in zip(sorted(slices, key=lambda entry: entry[1]), lines):
        assert name == line["name"]
        assert start_ns + origin_ns == pytest.approx(line["start_ns"], abs=ALIGNMENT_NS)
        assert duration_ns == pytest.approx(line["duration_ns"], abs=run.ledger.tick_ns + 1)
    assert sum(entry[2] for entry in slices) == sum(kernel["total_ns"] for kernel in run.report["kernels"])


def test_csv_has_each_command_with_its_range_and_thread(run):
    assert_launches_match_ledger(run)
    assert Counter((row["kind"], row["name"], row["range"], row["bytes"]) for row in run.commands) == {
        ("kernel", "gemm", "gemm", ""): 60, ("kernel", "scan", "scan", ""): 60, ("D2H", "", "", "1048576"): 1}
    assert {int(row["thread"]) for row in run.commands} == {line["tid"] for line in run.ledger["kernel"]}
    assert sum(int(row["queried"]) for row in run.commands) == sum(line["queried"] for line in run.ledger["kernel"])


def test_perfetto_has_each_launch_with_an_arrow_from_its_thread(run):
    trace = PerfettoTrace(export(run, "perfetto"))
    kernels = [entry for entry in trace.slices if "kernel" in entry]
    assert_slices_match([(entry["name"], entry["start_ns"], entry["duration_ns"]) for entry in kernels], run)
    sources = {flow: entry for entry in trace.slices for flow in entry["flows_out"]}
    assert len(sources) == len(kernels) + 1
    for entry in kernels:
        source = sources.pop(*entry["flows_in"])
        assert source["track"]["thread"][0]["tid"] == [run.ledger["kernel"][0]["tid"]]
        assert source["start_ns"] <= entry["start_ns"] + ALIGNMENT_NS
        assert entry["shape"] == "1x1x1 groups of 32x1x1"
    assert [entry["bytes"] for entry in trace.slices if entry["name"] == "D2H"] == [1 << 20]
    names = Counter(entry["name"] for entry in trace.slices if "kernel" not in entry)
    assert (names["zeCommandListAppendLaunchKernel"], names["gemm"], names["scan"]) == (120, 1, 1)
    assert max(trace.values["XVE_ACTIVE"]) == pytest.approx(60, abs=0.1)
    assert max(trace.values["GPU_MEMORY_BYTE_READ"]) == pytest.approx(120, rel=0.02)


def test_chrome_has_each_launch_and_the_counters(run):
    events = json.loads(export(run, "chrome").read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    assert_slices_match([(event["name"], round(1000 * event["ts"]), round(1000 * event["dur"])) for event in kernels],
                        run)
    assert len({event["tid"] for event in kernels}) == 1
    assert sorted(event["bind_id"] for event in events if "flow_out" in event) == \
        sorted(event["bind_id"] for event in events if "flow_in" in event)
    assert max(event["args"]["value"] for event in events if event["name"].startswith("XVE_STALL [")) == \
        pytest.approx(35, abs=0.1)


def test_processes_share_one_clock(lab):
    two = f"{program(NAMED)} 5 first && {program(NAMED)} 5 second"
    run = lab.record(["sh", "-c", two], options=["--collect", "timing"])
    trace = PerfettoTrace(export(run, "perfetto"))
    assert_slices_match([(entry["name"], entry["start_ns"], entry["duration_ns"])
                         for entry in trace.slices if "kernel" in entry], run)
    assert {process["pid"][0] for track in trace.tracks.values() for process in track["process"]} == \
        {line["pid"] for line in run.ledger["kernel"]}


def test_commands_that_overlap_on_one_queue_keep_their_own_durations(lab):
    run = lab.record([program(NAMED), "--out-of-order", 12, "gemm"],
                     Simulator("[device]\noverlap=true\n[kernel *]\nduration=9ms;2ms;5ms"),
                     options=["--collect", "timing"])
    kernels = [entry for entry in PerfettoTrace(export(run, "perfetto")).slices if "kernel" in entry]
    assert sorted(entry["duration_ns"] for entry in kernels) == \
        pytest.approx(sorted(run.ledger.durations_ns("gemm")), abs=run.ledger.tick_ns + 1)
    ends_ns = defaultdict(int)
    for entry in kernels:
        assert ends_ns[entry["track"]["uuid"][0]] <= entry["start_ns"]
        ends_ns[entry["track"]["uuid"][0]] = entry["start_ns"] + entry["duration_ns"]


@pytest.mark.parametrize("kind, count", [("perfetto", 300), ("chrome", 40_000)])
def test_an_in_order_queue_has_one_lane_whichever_thread_wrote_its_ends_first(lab, kind, count):
    """Every other launch lies over the next by a nanosecond, as rounding can leave it."""
    script = Script(ends=count)
    script.add("queue", id=3, device=1, flags=2)
    for first in range(0, count, 100):
        for index in [*range(first + 62, first + 100), first + 61, first + 60, *range(first, first + 60)]:
            script.launch(1, index / 2, 0.499999 if index % 2 else 0.500001, queue=3)
            if index % 100 == 99:
                script.launch(2, index / 2, 0.1)
    path = lab.folder / "exported"
    lab.zeprof("export", write(lab.folder / "t", script), "--format", kind, "-o", path)
    if kind == "chrome":
        lanes = [event["tid"] for event in json.loads(path.read_text())["traceEvents"] if event["name"] == "a"]
    else:
        lanes = [entry["track"]["uuid"][0] for entry in PerfettoTrace(path).slices if entry["name"] == "a"]
    assert list(Counter(lanes).values()) == [count]


def sql(path, query):
    output = subprocess.run([tool("sqlite3"), "-json", path, query], capture_output=True, text=True, check=True).stdout
    return [tuple(row.values()) for row in json.loads(output or "[]")]


def test_sqlite_sums_equal_the_report_and_the_ledger(run):
    path = export(run, "sqlite")
    expected = sorted((kernel["name"], kernel["launches"], kernel["total_ns"]) for kernel in run.report["kernels"])
    assert sql(path, "SELECT name, count(*), sum(duration_ns) FROM launches WHERE kind = 'kernel' GROUP BY 1") == \
        expected
    assert sql(path, "SELECT name, launches, total_ns FROM kernels ORDER BY 1") == expected
    assert sql(path, "SELECT kind, sum(bytes), sum(duration_ns) FROM launches WHERE kernel IS NULL") == \
        [(copy["kind"], copy["bytes"], copy["total_ns"]) for copy in run.report["transfers"]] == \
        sql(path, "SELECT kind, bytes, total_ns FROM transfers")
    assert sql(path, "SELECT sum(samples) FROM stalls") == \
        [(sum(sum(kernel["stalls"].values()) for kernel in run.report["kernels"]),)]
    assert sql(path, "SELECT DISTINCT round(value) FROM metrics WHERE name = 'XVE_ACTIVE'") == [(60,)]
    stalls = [line["metrics"]["XVE_STALL"] for line in run.ledger["query"]]
    assert sql(path, "SELECT count(*), sum(value) FROM query_values JOIN counters c ON c.id = counter "
                     "WHERE name = 'XVE_STALL'") == [(len(stalls), pytest.approx(sum(stalls)))]
    assert sql(path, "SELECT sum(value * duration_ns) / 1e9 FROM samples JOIN counters c ON c.id = counter "
                     "WHERE name = 'power'")[0][0] == pytest.approx(run.report["summary"]["energy_j"], rel=0.01)
    assert sql(path, "PRAGMA foreign_key_check") == []


def test_the_manual_lists_every_table_and_its_queries_find_rows(run):
    path = export(run, "sqlite")
    database = sqlite3.connect(path)
    for table, in database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall():
        columns = ", ".join(f"`{row[1]}`" for row in database.execute(f"PRAGMA table_info({table})"))
        assert f"| `{table}` | {columns} |" in MANUAL
    queries = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    assert len(queries) == 6
    for query in queries:
        assert sql(path, query)[0][-1] > 0, query


def test_folded_runs_from_main_to_the_stall_reason_and_loses_no_time(run):
    paths = {tuple(frames.split(";")): int(time_ns) for frames, time_ns in
             (line.rsplit(" ", 1) for line in export(run, "folded").read_text().splitlines())}
    assert {path[0] for path in paths} == {"main"}
    for name, kernel in run.kernels.items():
        times_ns = {path[-1]: time_ns for path, time_ns in paths.items() if path[-2] == name}
        assert sum(times_ns.values()) == kernel["total_ns"]
        assert times_ns["SbidStall"] / kernel["total_ns"] == pytest.approx(0.75, abs=0.02)


def test_a_selection_applies_to_an_export(run):
    assert sql(export(run, "sqlite", "--kernel", "scan"), "SELECT name, count(*) FROM launches GROUP BY 1") == \
        [("scan", 60)]


@pytest.mark.parametrize("kind", ["chrome", "perfetto", "sqlite", "csv"])
def test_a_failed_export_leaves_the_older_file(run, lab, kind):
    lab.zeprof("report", run.trace, "-o", "kept")
    older = (lab.folder / "kept").read_text()
    limited = subprocess.run(["sh", "-c", 'trap "" XFSZ; ulimit -f 2; exec "$@"', "-", ZEPROF, "export", run.trace,
                              "--format", kind, "-o", "kept"], cwd=lab.folder, capture_output=True, text=True)
    assert limited.returncode == 1 and "zeprof: cannot write" in limited.stderr and "exists" not in limited.stderr
    assert {path.name: path.read_text() for path in lab.folder.iterdir()} == {"kept": older}


def test_wrong_usage_says_what_is_needed(run):
    assert "perfetto" in run.lab.zeprof("export", run.trace, status=2).stderr
    assert "-o" in run.lab.zeprof("export", run.trace, "--format", "sqlite", status=2).stderr
    assert "absent" in run.lab.zeprof("export", "absent", "--format", "csv", status=1).stderr
