"""What it costs to read a trace that has very many steps, sizes or kernels."""
import json
import shutil
from pathlib import Path

from harness import MIB, ZEPROF, Bench, Command, Cost, Failed, size_bytes, table
from recording import PROGRAMS, SIMULATOR, TIMING, record, workload

KERNELS = 200


def record_run(bench: Bench, kernels: int, steps: int, kind: str = "plain", how: Command = record()) -> Path:
    bench.run([*SIMULATOR, *how, PROGRAMS / "large-runs", kernels, steps, kind])
    return Path(shutil.move(bench.last / "trace", bench.scratch / f"{kind}-{kernels}-{steps}"))


def check_counts(bench: Bench, kernels: int, steps: int) -> None:
    """The last command printed a report as JSON."""
    report = json.loads(bench.output)
    launches = {kernel["launches"] for kernel in report["kernels"]}
    found = (len(report["kernels"]), launches, report["steps"] and report["steps"]["count"])
    if found[:2] != (kernels, {steps}) or (kernels == KERNELS and found[2] != steps):
        raise Failed(f"{kernels} kernels ran in {steps} steps, but the report has {found}")


def bench_report_size(bench: Bench) -> None:
    """the report's memory with many numbered ranges, sizes and kernels"""
    cases = [("numbered ranges", KERNELS, bench.scaled(3_000), "ranges", 128),
             ("sizes", KERNELS, bench.scaled(600), "sizes", 128),
             ("kernels", bench.scaled(100_000), 3, "plain", 256)]
    rows, targets = [], []
    for name, kernels, steps, kind, limit_mib in cases:
        trace = record_run(bench, kernels, steps, kind)
        text = bench.run([ZEPROF, "report", trace])
        as_json = bench.run([ZEPROF, "report", trace, "--format", "json"])
        check_counts(bench, kernels, steps)
        rows.append([name, f"{kernels:,}", f"{steps:,}", f"{size_bytes(trace) / MIB:.1f}", f"{text.cpu_s:.2f}",
                     f"{text.peak_bytes / MIB:.1f}", f"{as_json.cpu_s:.2f}", f"{as_json.peak_bytes / MIB:.1f}"])
        targets.append((f"memory with many {name}", max(text.peak_bytes, as_json.peak_bytes) / MIB, limit_mib))
    table(["many", "kernels", "steps", "trace MiB", "text CPU s", "MiB", "JSON CPU s", "MiB"], rows)
    for what, value, limit_mib in targets:
        bench.target(what, value, limit_mib, " MiB")


def bench_report_steps(bench: Bench) -> None:
    """the report's memory against the number of steps, of five launches each"""
    rows, peaks = [], []
    for steps in (bench.scaled(200_000), bench.scaled(2_000_000)):
        cost = bench.run([ZEPROF, "report", record_run(bench, 5, steps, how=TIMING), "--format", "json"])
        if (found := json.loads(bench.output)["steps"]["count"]) != steps:
            raise Failed(f"{steps} steps ran, but the report has {found}")
        peaks.append(cost.peak_bytes)
        rows.append([f"{steps:,}", f"{cost.cpu_s:.2f}", f"{cost.peak_bytes / MIB:.1f}"])
    table(["steps", "CPU s", "MiB"], rows)
    bench.target("memory for ten times the steps", peaks[1] / peaks[0], 1.2)


def bench_report_cost(bench: Bench) -> None:
    """the report's CPU with steps and sites, where each launch is a step and has a gap"""
    launches = bench.scaled(100_000_000)
    recording = bench.run([*SIMULATOR, *record("--collect", "timing,sites"), *workload("batches", launches)])
    report = bench.run([ZEPROF, "report", shutil.move(bench.last / "trace", bench.scratch / "trace")])
    table(["launches", "record CPU s", "report CPU s", "MiB"],
          [[f"{launches:,}", f"{recording.cpu_s:.2f}", f"{report.cpu_s:.2f}", f"{report.peak_bytes / MIB:.1f}"]])
    bench.target("report against recording", report.cpu_s / recording.cpu_s, 0.2)


def reading_commands(trace: Path) -> dict[str, Command]:
    commands: dict[str, Command] = {
        f"report {form}": ["report", trace, "--format", form] for form in ("text", "json", "csv", "markdown", "html")}
    commands |= {f"report --by {by}": ["report", trace, "--by", by] for by in ("shape", "range", "step", "site")}
    commands |= {f"export {form}": ["export", trace, "--format", form, "-o", "exported"]
                 for form in ("sqlite", "perfetto", "chrome", "csv", "folded")}
    return commands | {"diff": ["diff", trace, trace], "merge": ["merge", trace, "-o", "summary"]}


def bench_readers(bench: Bench) -> None:
    """each command that reads a trace, with 2,000 and 20,000 kernels, sizes or numbered ranges"""
    worst = (0.0, "")
    for name in ("kernels", "sizes", "ranges"):
        costs: dict[str, list[Cost]] = {}
        for count in (bench.scaled(2_000), bench.scaled(20_000)):
            trace = record_run(bench, count, 5) if name == "kernels" else record_run(bench, 5, count, name)
            for label, command in reading_commands(trace).items():
                costs.setdefault(label, []).append(bench.run([ZEPROF, *command]))
        table([f"many {name}", "CPU s", "MiB", "tenfold: CPU s", "MiB"],
              [[label, *(cell for cost in pair for cell in (f"{cost.cpu_s:.2f}", f"{cost.peak_bytes / MIB:.0f}"))]
               for label, pair in costs.items()])
        # A time of a few milliseconds is mostly noise.
        worst = max(worst, *((large.cpu_s / max(small.cpu_s, 0.05), f"{label} with many {name}")
                             for label, (small, large) in costs.items()))
    bench.target(f"CPU for ten times the size, at worst ({worst[1]})", worst[0], 15)
