"""What `--collect sites` costs, and whether the findings that it leads to keep their word."""
import json
import shutil

from harness import BUILD, ROOT, ZEPROF, Bench, Command, Failed, Skipped, table
from recording import NEWEST_LOADER, PROGRAMS, SIMULATOR, SYCL_ADAPTERS, TIMING, record, sycl_loop, workload

MISTAKES = BUILD / "tests/programs/idle-mistakes"
RULES = ["frequent-waits", "allocation-in-loop", "small-copies", "pageable-copies", "rebuilds", "short-kernels",
         "host-code"]
NOISE = 0.1


def bench_sites(bench: Bench) -> None:
    """what call stacks for idle time add to the cost of timing, from the least CPU of each command's runs"""
    programs: dict[str, tuple[Command, int]] = {}
    for name, launches in (("batches", 3_000_000), ("wait-each", 1_000_000), ("two-threads", 2_000_000),
                           ("replay", 4_000_000), ("in-flight", 200_000), ("many-kernels", 1_000_000),
                           ("paced", 300_000), ("idle", 300)):
        programs[name] = workload(name, bench.scaled(launches)), bench.scaled(launches)
    for adapter, setting in SYCL_ADAPTERS.items() if (PROGRAMS / "sycl-loop").exists() else ():
        programs[f"SYCL {adapter}"] = ["env", setting, *sycl_loop(bench.scaled(300_000))], bench.scaled(300_000)
    tools = {"no tool": [], "timing": TIMING, "sites": record("--collect", "sites")}
    for name, (program, launches) in programs.items():
        costs = bench.compare({tool: [*SIMULATOR, *words, *program] for tool, words in tools.items()})
        bare_ns, timing_ns, sites_ns = (1e9 * min(run.cpu_s for run in costs[tool].runs) / launches for tool in tools)
        bench.target(f"{name}, {sites_ns - bare_ns:.0f} ns against {timing_ns - bare_ns:.0f}",
                     (sites_ns - bare_ns) / (timing_ns - bare_ns), 1.1)


def quickest_run(bench: Bench, setting: str, *arguments: str) -> tuple[int, dict[str, int]]:
    """The nanoseconds of the loop, and the gains of its findings, in the run that was disturbed least."""
    runs: list[tuple[int, dict[str, int]]] = []
    for _ in range(bench.repeats):
        bench.run([*NEWEST_LOADER, setting, ZEPROF, "sim", "--scenario", ROOT / "tests/programs/idle_mistakes.scenario",
                   "--", *record("--collect", "sites"), MISTAKES, *arguments])
        loop_ns = next(int(line) for line in bench.output.splitlines() if line.isdigit())
        trace = (bench.last / "trace").rename(bench.scratch / f"{setting}-{'-'.join(arguments)}-{len(runs)}")
        bench.run([ZEPROF, "report", "--format", "json", trace])
        findings = json.loads(bench.output)["findings"]
        runs.append((loop_ns, {finding["rule"]: finding["gain_ns"] for finding in findings}))
    return min(runs, key=lambda run: run[0])


def bench_advice(bench: Bench) -> None:
    """the time that following each rule's advice saves on the simulator, by the program's own clock"""
    if not MISTAKES.exists():
        raise Skipped("the DPC++ compiler is not installed")
    rows = []
    for adapter, setting in SYCL_ADAPTERS.items():
        for rule in RULES:
            before_ns, gains = quickest_run(bench, setting, rule)
            if rule not in gains:
                raise Failed(f"{rule} was not found with adapter {adapter}")
            saved_ns = before_ns - quickest_run(bench, setting, rule, "fixed")[0]
            share = saved_ns / gains[rule]
            is_met = 0.5 - NOISE <= share <= 1 + NOISE
            bench.misses += not is_met
            rows.append([f"{rule}, {adapter}", *(f"{ns / 1e6:.1f}" for ns in (before_ns, gains[rule], saved_ns)),
                         f"{share:.2f}", "met" if is_met else "MISSED"])
    table(["", "loop ms", "gain ms", "saved ms", "saved/gain", f"0.5 to 1, within {NOISE}"], rows)


def bench_mpi_advice(bench: Bench) -> None:
    """the time that balancing the ranks saves on the simulator, against the gain of mpi-waits"""
    if not shutil.which("mpicc.mpich"):
        raise Skipped("MPICH is not installed")
    library, program = BUILD / "tests/life/liblibrary_user.so", bench.scratch / "exchange"
    bench.run(["mpicc.mpich", "-g", ROOT / "tests/mpi/exchange.c", library, "-o", program,
               f"-Wl,-rpath,{library.parent},--allow-shlib-undefined"])

    def waited_ns(*settings: str) -> int:
        bench.run(["env", *settings, ZEPROF, "sim", "--", "mpiexec.mpich", "-n", 2,
                   *record("--ranks", "0", "--collect", "sites,mpi"), program])
        return next(int(line) for line in bench.output.splitlines() if line.isdigit())

    saved_ns = -waited_ns("BALANCED=1") + waited_ns()
    bench.run([ZEPROF, "report", "--format", "json", shutil.move(bench.last / "trace", bench.scratch / "late")])
    gain_ns = next(finding["gain_ns"] for finding in json.loads(bench.output)["findings"]
                   if finding["rule"] == "mpi-waits")
    bench.target("time saved against the gain", saved_ns / gain_ns, 1 + NOISE)
    bench.target("the gain against twice the time saved", gain_ns / (2 * saved_ns), 1 + NOISE)
