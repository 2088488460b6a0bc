"""Runs commands side by side and prints ratios.

A benchmark is a function `bench_NAME(bench: Bench)` in any module of this folder.
"""
import os
import re
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
DEPS = ROOT / ".deps"
ZEPROF = BUILD / "zeprof"
MIB = 1 << 20
PEER_RETRIES = 10

Command = Sequence[Union[str, Path, int]]


class Failed(Exception):
    """A measured command did not exit with 0."""


class Skipped(Exception):
    """A benchmark lacks something that it needs."""


@dataclass(frozen=True)
class Cost:
    """What a command took, with all of its threads and children."""
    cpu_s: float
    wall_s: float
    peak_bytes: int  # of its largest process
    written_bytes: int  # its standard streams, and what it left in its working directory


@dataclass
class Costs:
    """Several runs of one command. The figures are medians."""
    runs: list[Cost] = field(default_factory=list)

    @property
    def cpu_s(self) -> float:
        return statistics.median(run.cpu_s for run in self.runs)

    @property
    def wall_s(self) -> float:
        return statistics.median(run.wall_s for run in self.runs)

    @property
    def least_wall_s(self) -> float:
        """Disturbances only add time, so a small difference of two long times is taken between their quickest runs."""
        return min(run.wall_s for run in self.runs)

    @property
    def peak_bytes(self) -> float:
        return statistics.median(run.peak_bytes for run in self.runs)

    @property
    def written_bytes(self) -> float:
        return statistics.median(run.written_bytes for run in self.runs)

    @property
    def spread_percent(self) -> float:
        """Half the range of the CPU times, as a share of their median."""
        times = [run.cpu_s for run in self.runs]
        return 50 * (max(times) - min(times)) / self.cpu_s


def size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@dataclass
class Bench:
    scratch: Path  # an empty folder for this benchmark's inputs
    peer: Optional[Path]  # unitrace
    repeats: int
    quick: bool  # a tenth of the work or less
    misses: int = 0
    peer_crashes: int = 0
    timeout_s: int = 900  # for one command

    def scaled(self, count: int) -> int:
        return count // 10 if self.quick else count

    def run(self, command: Command) -> Cost:
        """Runs `command` in an empty folder, `self.last`, which stays until the next run."""
        shutil.rmtree(self.last, ignore_errors=True)
        self.last.mkdir()
        peak = self.scratch / "peak"
        # Through time(1), because a process inherits the peak memory of the one that forked it.
        words = [str(word) for word in command]
        arguments = ["timeout", "-s", "KILL", str(self.timeout_s), "time", "-f", "%M", "-o", str(peak), *words]
        with open(self.last / "output", "wb") as output:
            start_s = time.monotonic()
            process = subprocess.Popen(arguments, cwd=self.last, stdin=subprocess.DEVNULL, stdout=output,
                                       stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            wall_s = time.monotonic() - start_s
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise Failed(f"{' '.join(words)}\nexited with {process.returncode}: {self.output[-2000:]}")
        return Cost(usage.ru_utime + usage.ru_stime, wall_s, 1024 * int(peak.read_text()), size_bytes(self.last))

    @property
    def last(self) -> Path:
        return self.scratch / "last"

    @property
    def output(self) -> str:
        """What the last command printed."""
        return (self.last / "output").read_text(errors="replace")

    def run_until_whole(self, command: Command) -> Cost:
        """The peer crashes in some runs with threads. Those are counted, and only the others are measured."""
        for _ in range(PEER_RETRIES if self.peer in command else 0):
            try:
                return self.run(command)
            except Failed:
                self.peer_crashes += 1
        return self.run(command)

    def compare(self, commands: Mapping[str, Command], repeats: Optional[int] = None) -> dict[str, Costs]:
        """Runs the commands in turn, again and again, so that all of them meet the same disturbances."""
        costs = {name: Costs() for name in commands}
        for _ in range(min(repeats or self.repeats, self.repeats)):
            for name, command in commands.items():
                costs[name].runs.append(self.run_until_whole(command))
        return costs

    def instructions(self, command: Command) -> int:
        """The user-mode instructions of `command` and its children. Unlike times, they repeat."""
        self.run(["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes",
                  "--cachegrind-out-file=/dev/null", *command])
        return sum(int(count.replace(",", "")) for count in re.findall(r"I\s+refs:\s+([\d,]+)", self.output))

    def target(self, what: str, value: float, at_most: float, unit: str = "x") -> None:
        met = value <= at_most
        self.misses += not met
        print(f"  {'met   ' if met else 'MISSED'} {what}: {value:.3g}{unit} (at most {at_most:.3g}{unit})")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is text and the rest are figures."""
    widths = [max(len(row[column]) for row in (header, *rows)) for column in range(len(header))]
    for row in (header, *rows):
        print("  " + "  ".join(cell.rjust(width) if column else cell.ljust(width)
                               for column, (cell, width) in enumerate(zip(row, widths))))
