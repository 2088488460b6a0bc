"""What a default run adds to a program's wall time on Intel's driver and metrics libraries."""
import json
import os
import shlex
from typing import Mapping, Sequence

from harness import BUILD, Bench, Command, Costs, Failed, Skipped, table
from recording import FLOOR, SYCL_ADAPTERS, TIMING, check_count, peers, record, sycl_loop, workload

ON_XE = BUILD / "tests/xe/on-xe"
PEER = "unitrace -d"


def commands_for(bench: Bench, program: Command, settings: Sequence[str]) -> dict[str, Command]:
    if not ON_XE.exists():
        raise Skipped("Intel's driver is not unpacked")
    if "XE_METRICS" not in os.environ:
        raise Skipped("XE_METRICS does not name a folder with Intel's metrics libraries")
    bed: Command = [ON_XE, "bmg"]
    start: Command = ["env", *settings, f"XE_METRICS={os.path.abspath(os.environ['XE_METRICS'])}"]
    return {"no tool": [*start, *bed, *program],
            "empty tracer": [*start, f"XE_LAUNCHER={shlex.join(map(str, FLOOR))}", *bed, *program],
            "zeprof": [*start, *bed, *record(), *bed, *program],
            "zeprof, timing": [*start, *bed, *TIMING, *bed, *program],
            **{name: [*start, f"XE_LAUNCHER={shlex.join(map(str, peer))}", *bed, *program]
               for name, peer in peers(bench, "-d").items()}}


def measure(bench: Bench, title: str, program: Command, launches: int, *settings: str) -> dict[str, Costs]:
    commands = commands_for(bench, program, settings)
    # This run also fills the compiler's cache.
    check_count(bench, commands["zeprof"], launches)
    if not json.loads(bench.output)["summary"]["profiler_ns"]:
        raise Failed("the default run collected no counters")
    costs = bench.compare(commands)
    base = costs["no tool"]
    print()
    table([f"{title}: {launches:,} launches", "least wall s", "added ns each", "median wall s", "added ns each",
           "CPU s", "spread"],
          [[name, f"{cost.least_wall_s:.3f}", f"{1e9 * (cost.least_wall_s - base.least_wall_s) / launches:,.0f}",
            f"{cost.wall_s:.3f}", f"{1e9 * (cost.wall_s - base.wall_s) / launches:,.0f}", f"{cost.cpu_s:.3f}",
            f"{cost.spread_percent:.0f}%"] for name, cost in costs.items()])
    return costs


def against_peer(bench: Bench, costs: Mapping[str, Costs], name: str, at_most: float) -> None:
    if PEER in costs:
        base_s = costs["no tool"].least_wall_s
        bench.target(f"added wall time of {name} against {PEER}",
                     (costs[name].least_wall_s - base_s) / (costs[PEER].least_wall_s - base_s), at_most)


def bench_default_loops(bench: Bench) -> None:
    """a default run of C launch loops on Intel's stack"""
    launches = bench.scaled(900_000)
    costs = measure(bench, "a wait every 100", workload("hundreds", launches), launches)
    against_peer(bench, costs, "zeprof", 0.5)
    against_peer(bench, costs, "zeprof, timing", 0.4)
    costs = measure(bench, "a replayed list of ten", workload("replay-ten", launches), launches)
    against_peer(bench, costs, "zeprof", 0.25)
    costs = measure(bench, "tokens of 300 kernels", workload("tokens", launches), launches)
    against_peer(bench, costs, "zeprof", 0.5)


def bench_default_sycl(bench: Bench) -> None:
    """a default run of a SYCL launch loop on Intel's stack"""
    many = bench.scaled(1_000_000)
    # With regular lists the peer takes about 100 us a launch.
    for title, launches, adapter, immediate in (("v1, regular lists", many // 10, "v1", 0),
                                                ("v1, immediate lists", many, "v1", 1), ("v2", many, "v2", 1)):
        costs = measure(bench, title, sycl_loop(launches), launches, SYCL_ADAPTERS[adapter],
                        f"UR_L0_USE_IMMEDIATE_COMMANDLISTS={immediate}")
        against_peer(bench, costs, "zeprof", 0.5)


def bench_default_start(bench: Bench) -> None:
    """a default run of one launch on Intel's stack"""
    costs = measure(bench, "one launch", workload("wait-each", 1), 1)
    bench.target("wall time against the program alone",
                 costs["zeprof"].least_wall_s / costs["no tool"].least_wall_s, 1.5)


def bench_default_busy(bench: Bench) -> None:
    """a default run that keeps the GPU busy with kernels of 1 ms, on Intel's stack"""
    launches = bench.scaled(20_000)
    costs = measure(bench, "kernels of 1 ms", workload("hundreds", launches), launches, "XE_KERNEL_NS=1000000")
    bench.target("added wall time", 100 * (costs["zeprof"].least_wall_s / costs["no tool"].least_wall_s - 1), 1, "%")
