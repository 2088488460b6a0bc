"""Costs of recording that must not follow the size of the program or the length of its run."""
import re
import statistics

from harness import BUILD, DEPS, MIB, Bench, Command, Skipped, size_bytes, table
from recording import PROGRAMS, SIMULATOR, TIMING, record, workload

STALLS_PER_S = 1_600_000


def bench_max_size(bench: Bench) -> None:
    """--max-size 1M, for a program that makes ever more of one thing"""
    rows = []
    for what in ("ranges", "sizes", "stacks", "kernels", "lists", "modules", "pauses", "all"):
        program: Command = [BUILD / "tests/life/endless-names", what, bench.scaled(200_000)]
        sizes = []
        for limit in ("4G", "1M"):
            collect = "stacks" if what in ("stacks", "all") else "timing"
            bench.run([*SIMULATOR, *record("--collect", collect, "--max-size", limit), *program])
            sizes.append(size_bytes(bench.last / "trace") / MIB)
        rows.append((what, sizes))
    table(["ever more", "MiB with no limit", "MiB with 1M"],
          [[what, f"{sizes[0]:.2f}", f"{sizes[1]:.2f}"] for what, sizes in rows])
    bench.target("the largest trace", max(sizes[1] for _, sizes in rows), 1, " MiB")


def wait_ns(bench: Bench, tool: Command, lists: int) -> float:
    times = []
    for _ in range(bench.repeats):
        bench.run([*SIMULATOR, *tool, PROGRAMS / "idle-lists", lists, bench.scaled(200_000)])
        times.append(float(re.findall(r"each wait: (\d+)", bench.output)[0]))
    return statistics.median(times)


def bench_idle_lists(bench: Bench) -> None:
    """a launch and a wait on a barrier's event, with 10 and with 10,000 idle lists alive"""
    times = {lists: (wait_ns(bench, [], lists), wait_ns(bench, TIMING, lists)) for lists in (10, 10_000)}
    table(["idle lists", "ns with no tool", "ns with zeprof"],
          [[f"{lists:,}", f"{alone:.0f}", f"{traced:.0f}"] for lists, (alone, traced) in times.items()])
    added = {lists: traced - alone for lists, (alone, traced) in times.items()}
    bench.target("added CPU with 10,000 lists against 10", added[10_000] / added[10], 1.5)


def bench_stall_decoding(bench: Bench) -> None:
    """1.6 million stall samples a second on Intel's driver, each in a record of its own"""
    if not (DEPS / "intel/versions").exists():
        raise Skipped("needs Intel's driver")
    for device in ("pvc", "bmg"):
        program: Command = [BUILD / "tests/xe/on-xe", device, *workload("idle", max(bench.scaled(500), 200))]
        costs = bench.compare({
            "timing": [*TIMING, *program],
            "stalls": ["env", f"XE_STALL_RATE={STALLS_PER_S}", *record("--collect", "stalls"), *program]}, repeats=3)
        added_s = costs["stalls"].cpu_s - costs["timing"].cpu_s
        bench.target(f"reading and decoding on {device}", 100 * added_s / costs["stalls"].wall_s, 5, "% of a core")
