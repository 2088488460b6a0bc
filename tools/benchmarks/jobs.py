"""Reports and merges of jobs with very many ranks."""
import subprocess
from pathlib import Path

from harness import BUILD, MIB, ZEPROF, Bench, Skipped, size_bytes, table

WRITER = BUILD / "tests/report/write-trace"
RANKS_PER_NODE = 12
KERNELS = 20
LAUNCHES = 200


def rank_script(folder: Path, rank: int, ranks: int) -> str:
    """Twelve ranks a node, one on each tile of six cards."""
    host, tile = f"n{rank // RANKS_PER_NODE}", rank % RANKS_PER_NODE
    lines = [f"file {folder.name}/rank{rank}-{host}-1.zpt",
             f"process pid={rank + 1} host={host} command=app rank={rank} world_size={ranks} start_ns=1",
             f"device id=1 name=Simulated uuid={tile} pci_address={tile // 2} timer_hz=1000000000",
             "clock device=1 host_ns=1 device_ticks=1", "queue id=1 device=1", "exit time_ns=900000000"]
    for kernel in range(1, KERNELS + 1):
        lines += [f"kernel id={kernel} symbol=kernel{kernel}", f"shape id={kernel} kernel={kernel}"]
    for launch in range(1, LAUNCHES + 1):
        start = launch * 1_000_000
        lines += [f"submit queue=1 sequence={launch} shape={launch % KERNELS + 1} time_ns={start}",
                  f"end queue=1 sequence={launch} start_ticks={start} end_ticks={start + 9000 + rank * launch % 99991}"]
    return "\n".join(lines).replace(" ", "\t") + "\n"


def write_job(folder: Path, ranks: int) -> Path:
    folder.mkdir()
    subprocess.run([WRITER], cwd=folder.parent, check=True, text=True,
                   input="".join(rank_script(folder, rank, ranks) for rank in range(ranks)))
    return folder


def bench_ranks(bench: Bench) -> None:
    """the report and the merge of a job's files"""
    if not WRITER.exists():
        raise Skipped("the tests are not built")
    rows, reports = [], []
    for ranks in (bench.scaled(1_000), bench.scaled(10_000)):
        job = write_job(bench.scratch / f"job{ranks}", ranks)
        costs = bench.compare({"report": [ZEPROF, "report", job], "merge": [ZEPROF, "merge", job, "-o", "summary"]})
        reports.append(costs["report"])
        rows.append([f"{ranks:,}", f"{size_bytes(job) / MIB:.1f}", f"{costs['report'].cpu_s:.2f}",
                     f"{costs['report'].peak_bytes / MIB:.1f}", f"{costs['merge'].cpu_s:.2f}",
                     f"{costs['merge'].written_bytes / MIB:.2f}"])
    table(["files", "MiB", "report CPU s", "report MiB", "merge CPU s", "summary MiB"], rows)
    bench.target("memory of the report", reports[1].peak_bytes / MIB, 256, " MiB")
    bench.target("CPU for ten times the files", reports[1].cpu_s / reports[0].cpu_s, 12)
