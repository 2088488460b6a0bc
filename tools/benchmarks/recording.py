"""What recording costs the profiled program, beside no tool, an empty tracer and unitrace."""
import json
import shlex
import shutil
from dataclasses import dataclass
from typing import Mapping, Optional

from harness import BUILD, DEPS, MIB, ZEPROF, Bench, Command, Failed, Skipped, table

PROGRAMS = BUILD / "tools/benchmarks"
NEWEST_LOADER = ["env", f"LD_LIBRARY_PATH={DEPS / 'sycl/lib'}"]
SIMULATOR: Command = [*NEWEST_LOADER, ZEPROF, "sim", "--instant", "--set", "device.execute=false", "--"]
FREE_QUERIES: Command = [*SIMULATOR[:-1], "--set", "metrics.config_time=0", "--"]
FLOOR: Command = ["env", "ZE_ENABLE_TRACING_LAYER=1", f"LD_PRELOAD={PROGRAMS / 'libempty-tracer.so'}"]
SYCL_ADAPTERS = {"v1": "SYCL_UR_USE_LEVEL_ZERO_V2=0", "v2": "SYCL_UR_USE_LEVEL_ZERO_V2=1"}


def record(*options: str) -> Command:
    return [ZEPROF, "record", "-o", "trace", *options, "--"]


TIMING = record("--collect", "timing")


def peers(bench: Bench, *flags: str) -> dict[str, Command]:
    return {f"unitrace {flag}": [bench.peer, flag] for flag in flags} if bench.peer else {}


def workload(name: str, launches: int) -> Command:
    return [PROGRAMS / "workloads", name, launches]


@dataclass
class Added:
    """What a tool adds to a program."""
    cpu_ns: float  # per launch
    trace_bytes: float  # per launch
    peak_bytes: float


def check_count(bench: Bench, command: Command, launches: int) -> None:
    """A profiler that drops launches is cheap for the wrong reason."""
    bench.run(command)
    trace = shutil.move(bench.last / "trace", bench.scratch / "checked")
    bench.run([ZEPROF, "report", "--format", "json", trace])
    report = json.loads(bench.output)
    shutil.rmtree(trace)
    timed = sum(kernel["timed"] for kernel in report["kernels"])
    # Kernels that take no time leave some queries without a clock cycle.
    if timed != launches or any(loss["what"] != "queries" for loss in report["losses"]):
        raise Failed(f"zeprof timed {timed} of {launches} launches; losses: {report['losses']}")


def compare(bench: Bench, program: Command, launches: int, tools: Mapping[str, Command], bed: Command = SIMULATOR,
            repeats: Optional[int] = None) -> dict[str, Added]:
    commands: dict[str, Command] = {"no tool": [*bed, *program]}
    commands.update({name: [*bed, *tool, *program] for name, tool in tools.items()})
    if "zeprof" in commands:
        check_count(bench, commands["zeprof"], launches)
    costs = bench.compare(commands, repeats)
    base = costs["no tool"]
    added = {name: Added(1e9 * (cost.cpu_s - base.cpu_s) / launches, cost.written_bytes / launches,
                         cost.peak_bytes - base.peak_bytes) for name, cost in costs.items()}
    table([f"{launches:,} launches", "CPU s", "spread", "added ns each", "bytes each", "peak MiB"],
          [[name, f"{cost.cpu_s:.3f}", f"{cost.spread_percent:.0f}%", f"{added[name].cpu_ns:.0f}",
            f"{added[name].trace_bytes:.1f}", f"{cost.peak_bytes / MIB:.1f}"] for name, cost in costs.items()])
    return added


def ratio(bench: Bench, added: Mapping[str, Added], name: str, other: str, at_most: float) -> None:
    if other in added:
        bench.target(f"{name} against {other}", added[name].cpu_ns / added[other].cpu_ns, at_most)


def bench_batches(bench: Bench) -> None:
    """an in-order immediate list on the near-free simulator, with a wait every 1,000 launches"""
    launches = bench.scaled(5_000_000)
    added = compare(bench, workload("batches", launches), launches, {
        "empty tracer": FLOOR, "zeprof": TIMING, **peers(bench, "-d"),
        "zeprof, one in 100": record("--collect", "timing", "--time-one-in", "100"),
        "zeprof, paused": record("--collect", "timing", "--start-paused")})
    ratio(bench, added, "zeprof", "empty tracer", 3)
    ratio(bench, added, "zeprof", "unitrace -d", 1 / 3)
    ratio(bench, added, "zeprof, one in 100", "empty tracer", 1.5)
    ratio(bench, added, "zeprof, paused", "empty tracer", 1.3)
    bench.target("trace bytes per launch", added["zeprof"].trace_bytes, 16, "")


def bench_instructions(bench: Bench) -> None:
    """instructions per launch in that loop, from the difference between two lengths"""
    short, long = 20_000, 120_000
    rows = []
    for name, tool in {"no tool": [], "empty tracer": FLOOR, "zeprof": TIMING, **peers(bench, "-d")}.items():
        few, many = (bench.instructions([*SIMULATOR, *tool, *workload("batches", n)]) for n in (short, long))
        rows.append([name, f"{(many - few) / (long - short):.0f}"])
    table(["", "instructions each"], rows)


def bench_workloads(bench: Bench) -> None:
    """the other shapes of program"""
    bench.timeout_s = 60
    for name, launches in (("wait-each", 2_000_000), ("two-threads", 2_000_000), ("replay", 2_000_000),
                           ("in-flight", 30_000), ("held", 1_000_000), ("many-kernels", 2_000_000)):
        print(f"\n  {name}")
        launches = bench.scaled(launches)
        added = compare(bench, workload(name, launches), launches,
                        {"empty tracer": FLOOR, "zeprof": TIMING, **peers(bench, "-d")})
        ratio(bench, added, "zeprof", "unitrace -d", 1 / 2)


def bench_timeline_and_queries(bench: Bench) -> None:
    """keeping every launch, and querying every launch"""
    launches = bench.scaled(1_000_000)
    added = compare(bench, workload("batches", launches), launches, {
        "zeprof": TIMING, "zeprof, query": record("--collect", "query"),
        **peers(bench, "--chrome-kernel-logging", "-q")}, bed=FREE_QUERIES, repeats=3)
    ratio(bench, added, "zeprof", "unitrace --chrome-kernel-logging", 1 / 25)
    ratio(bench, added, "zeprof, query", "unitrace -q", 1 / 4)
    if bench.peer:
        bench.target("query bytes against unitrace -q",
                     added["zeprof, query"].trace_bytes / added["unitrace -q"].trace_bytes, 1 / 2)


def bench_default(bench: Bench) -> None:
    """default collection in a 10 s run, of 100,000 launches a second and then of 100"""
    tools = {"zeprof": TIMING, "zeprof, default": record()}
    launches = bench.scaled(1_000_000)
    added = compare(bench, workload("paced", launches), launches, tools, repeats=3)
    ratio(bench, added, "zeprof, default", "zeprof", 1.25)
    launches = bench.scaled(1000)
    added = compare(bench, workload("idle", launches), launches, tools, repeats=3)
    bench.target("background work for one tile", added["zeprof, default"].cpu_ns / 1e7 * 100, 2, "% of a core")


def bench_default_replay(bench: Bench) -> None:
    """default collection of a replayed list, where configuring the counters takes 500 us"""
    launches = bench.scaled(20_000_000)
    program = workload("replay", launches)
    costs = bench.compare({name: [*SIMULATOR, *tool, *program]
                           for name, tool in {"no tool": [], "zeprof": TIMING, "zeprof, default": record()}.items()})
    added_s = {name: cost.wall_s - costs["no tool"].wall_s for name, cost in costs.items()}
    table([f"{launches:,} launches", "wall s", "added ns each"],
          [[name, f"{cost.wall_s:.3f}", f"{1e9 * added_s[name] / launches:.0f}"] for name, cost in costs.items()])
    bench.target("added wall time against --collect timing", added_s["zeprof, default"] / added_s["zeprof"], 1.25)


def bench_api(bench: Bench) -> None:
    """--collect api, on a call that submits nothing"""
    calls = bench.scaled(5_000_000)
    added = compare(bench, workload("calls", calls), calls,
                    {"empty tracer": FLOOR, "zeprof, api": record("--collect", "api")})
    ratio(bench, added, "zeprof, api", "empty tracer", 2)


def sycl_loop(launches: int) -> Command:
    if not (PROGRAMS / "sycl-loop").exists():
        raise Skipped("the DPC++ compiler is not installed")
    return [PROGRAMS / "sycl-loop", launches]


def bench_sycl(bench: Bench) -> None:
    """a SYCL launch loop on the near-free simulator"""
    launches = bench.scaled(500_000)
    for adapter, setting in SYCL_ADAPTERS.items():
        print(f"\n  adapter {adapter}")
        added = compare(bench, sycl_loop(launches), launches,
                        {"empty tracer": FLOOR, "zeprof": TIMING, **peers(bench, "-d")},
                        bed=["env", setting, *SIMULATOR])
        ratio(bench, added, "zeprof", "unitrace -d", 1 / 2)


def bench_intel_driver(bench: Bench) -> None:
    """Intel's driver on the xe stand-in, which shows the cost that a tool causes in the driver"""
    on_xe = BUILD / "tests/xe/on-xe"
    if not on_xe.exists():
        raise Skipped("Intel's driver is not unpacked")
    launches = bench.scaled(200_000)
    # The floor and unitrace start the driver in any process, so they cannot be preloaded into the script.
    tools: dict[str, Command] = {name: ["env", f"XE_LAUNCHER={shlex.join(map(str, tool))}"] for name, tool in
                                 {"empty tracer": FLOOR, "zeprof": TIMING, **peers(bench, "-d")}.items()}
    bench.timeout_s = 60
    print("\n  C, pvc")
    compare(bench, [on_xe, "pvc", *workload("batches", launches)], launches, tools, bed=[])
    for adapter, device in (("v1", "pvc"), ("v2", "bmg")):
        print(f"\n  SYCL, adapter {adapter}, {device}")
        added = compare(bench, [on_xe, device, *sycl_loop(launches)], launches, tools,
                        bed=["env", SYCL_ADAPTERS[adapter]])
        ratio(bench, added, "zeprof", "unitrace -d", 2 / 3)


def bench_memory_and_report(bench: Bench) -> None:
    """memory while recording, and the report, at two lengths"""
    rows = []
    costs = []
    for launches in (1_000_000, bench.scaled(100_000_000)):
        alone = bench.run([*SIMULATOR, *workload("batches", 1_000_000)])
        recording = bench.run([*SIMULATOR, *TIMING, *workload("batches", launches)])
        trace = shutil.move(bench.last / "trace", bench.scratch / f"trace-{launches}")
        report = bench.run([ZEPROF, "report", trace])
        costs.append((recording.peak_bytes - alone.peak_bytes, recording, report))
        rows.append([f"{launches:,}", f"{recording.cpu_s:.2f}", f"{costs[-1][0] / MIB:.1f}",
                     f"{report.cpu_s:.2f}", f"{1e9 * report.cpu_s / launches:.0f}", f"{report.peak_bytes / MIB:.1f}"])
    table(["launches", "record CPU s", "added MiB", "report CPU s", "ns each", "report MiB"], rows)
    added_bytes, recording, report = costs[-1]
    bench.target("memory over the untraced program", added_bytes / MIB, 16, " MiB")
    bench.target("report against recording", report.cpu_s / recording.cpu_s, 1 / 5)
    bench.target("memory of the report", report.peak_bytes / MIB, 128, " MiB")


def bench_bystander(bench: Bench) -> None:
    """a process that never uses Level Zero"""
    python = ["PYTHONHASHSEED=0", "/usr/bin/python3", "-c", "pass"]
    alone = bench.instructions(["env", *python])
    preloaded = bench.instructions(["env", f"LD_PRELOAD={BUILD / 'libzeprof.so'}", *python])
    table(["python3 -c pass", "instructions"], [["alone", f"{alone:,}"], ["preloaded", f"{preloaded:,}"]])
    bench.target("added instructions", 100 * (preloaded / alone - 1), 1, "%")
