"""What the Perfetto export and the HTML report cost."""
import json
import shutil
from pathlib import Path

from harness import MIB, ROOT, ZEPROF, Bench, Command, Skipped, table
from recording import SIMULATOR, record, workload


def keep_trace(bench: Bench, name: str, launches: int, *options: str) -> Path:
    bench.run([*SIMULATOR, *record(*options), *workload(name, launches)])
    return Path(shutil.move(bench.last / "trace", bench.scratch / f"{name}-{launches}"))


def bench_export(bench: Bench) -> None:
    """exporting a loop of 300 kernels, beside what unitrace adds to the program to write its Chrome file"""
    launches = bench.scaled(900_000)
    trace = keep_trace(bench, "tokens", launches, "--collect", "timing")
    commands: dict[str, Command] = {kind: [ZEPROF, "export", trace, "--format", kind, "-o", "exported"]
                                    for kind in ("perfetto", "chrome", "csv", "sqlite")}
    # The search for steps takes more memory up to about 300,000 launches, so growth is measured above that.
    for title, name, count in (("ten times as many", "tokens", 10 * launches), ("each a step", "batches", launches)):
        commands[f"perfetto, {title}"] = [
            ZEPROF, "export", keep_trace(bench, name, count, "--collect", "timing"), "--format", "perfetto"]
    if bench.peer:
        commands["the program alone"] = [*SIMULATOR, *workload("tokens", launches)]
        commands["unitrace"] = [*SIMULATOR, bench.peer, "--chrome-kernel-logging", *workload("tokens", launches)]
    costs = bench.compare(commands, repeats=3)
    table([f"{launches:,} launches", "CPU s", "spread", "MB", "peak MiB"],
          [[name, f"{cost.cpu_s:.3f}", f"{cost.spread_percent:.0f}%", f"{cost.written_bytes / 1e6:.1f}",
            f"{cost.peak_bytes / MIB:.1f}"] for name, cost in costs.items()])
    perfetto = costs["perfetto"]
    bench.target("Perfetto bytes per launch", perfetto.written_bytes / launches, 90, "")
    bench.target("memory for ten times the launches",
                 costs["perfetto, ten times as many"].peak_bytes / perfetto.peak_bytes, 1.25)
    if bench.peer:
        peer_cpu_s = costs["unitrace"].cpu_s - costs["the program alone"].cpu_s
        bench.target("Perfetto CPU against unitrace", perfetto.cpu_s / peer_cpu_s, 1 / 5)
        bench.target("Perfetto bytes against unitrace",
                     perfetto.written_bytes / costs["unitrace"].written_bytes, 1 / 10)


def bench_page(bench: Bench) -> None:
    """the HTML report of ten million launches, of one kernel and of 10,000, opened in headless Chromium"""
    if not shutil.which("chromedriver"):
        raise Skipped("it needs Chromium, its driver and Selenium: run tools/setup --tests")
    for name in "batches", "many-kernels":
        trace = keep_trace(bench, name, bench.scaled(10_000_000))
        page = bench.scratch / "page.html"
        made = bench.run([ZEPROF, "report", trace, "--format", "html", "-o", page])
        shutil.rmtree(trace)
        bench.run(["/usr/bin/python3", ROOT / "tests/e2e/browsers.py", page])
        seen = json.loads(bench.output)
        print(f"  {name}: made in {made.cpu_s:.1f} s of CPU and {made.peak_bytes / MIB:.0f} MiB; "
              f"opening takes {seen['cpu_ms']:.0f} ms of the tab's CPU, and a step of zoom {seen['zoom_ms']:.0f} ms")
        bench.target("size", page.stat().st_size / 1e6, 10, " MB")
        bench.target("time until it is painted", seen["ready_ms"] / 1000, 2, " s")
