"""Runs programs on a bed, with or without zeprof, and holds what each run left behind."""
import contextlib
import csv
import dataclasses
import io
import json
import os
import shlex
import signal
import subprocess
from functools import cached_property

import pytest

from beds import LIBZEPROF, ZEPROF, Simulator, clean_environment, missing
from ledger import Ledger

TIMEOUT_S = 180  # only a hang takes this long, even on a busy machine
UNSUPPORTED = 77


def words(command):
    return [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in command]


class Run:
    """One command. After finish() it has returncode, stdout and stderr."""

    def __init__(self, lab, command, environment, trace=None, ledger_path=None):
        self.lab, self.trace, self.ledger_path = lab, trace, ledger_path
        self.command = shlex.join(words([f"{name}={value}" for name, value in environment.items()] + command))
        self.process = subprocess.Popen(
            words(command), cwd=lab.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env=clean_environment() | {name: str(value) for name, value in environment.items()},
            encoding="utf-8", errors="surrogateescape", start_new_session=True)

    def tell(self, line=""):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def hear(self):
        """The next line of output. Unbuffered, so that finish() gets all the rest."""
        line = b""
        while (byte := os.read(self.process.stdout.fileno(), 1)) not in (b"\n", b""):
            line += byte
        return line.decode(errors="surrogateescape")

    def kill(self):
        """Ends the command with everything that it started."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def finish(self, status=0, stdin=None, timeout_s=TIMEOUT_S):
        """Waits, and checks the exit status unless `status` is None."""
        try:
            self.stdout, self.stderr = self.process.communicate(stdin, timeout_s)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"hung: {self.command}\n{''.join(self.process.communicate())}", pytrace=False)
        self.returncode = self.process.returncode
        if self.returncode == UNSUPPORTED and status == 0 and "on-xe" in self.command and "INTEL_DRIVER" in os.environ:
            pytest.skip(f"this build of Intel's driver is too old ({self.stderr.strip()[-100:]})")
        if self.returncode == UNSUPPORTED and status == 0 and "LD_LIBRARY_PATH" not in self.command \
                and "on-xe" not in self.command:
            missing(f"a newer loader ({self.stderr.strip()})")
        context = f"{self.command}\n{self.stdout[-2000:]}{self.stderr[-6000:]}"
        assert "Sanitizer" not in self.stderr and "runtime error:" not in self.stderr, context
        assert status in (None, self.returncode), f"status {self.returncode} from {context}"
        return self

    @property
    def messages(self):
        """The lines that zeprof itself printed."""
        return [line for line in self.stderr.splitlines() if line.startswith("zeprof:")]

    @cached_property
    def ledger(self):
        return Ledger(self.ledger_path)

    @cached_property
    def report(self):
        return self.lab.json("report", self.trace)

    @property
    def kernels(self):
        """The report's kernels by symbol."""
        return {kernel["symbol"]: kernel for kernel in self.report["kernels"]}

    @property
    def counts(self):
        return {symbol: kernel["launches"] for symbol, kernel in self.kernels.items()}

    @cached_property
    def commands(self):
        """A row of `zeprof export --format csv` for each launch and transfer, in the order of submission. The export's
        own order depends on which thread found each one finished."""
        rows = csv.DictReader(io.StringIO(self.lab.zeprof("export", self.trace, "--format", "csv").stdout))
        return sorted(rows, key=lambda row: (int(row["submit_ns"] or 0), int(row["sequence"] or 0)))


class Lab:
    """A test's own folder, and the commands that it runs there. `bed` is a default Simulator unless given.

    run(), record() and preload() wait for the command and check its `status`; with wait=False they return at
    once, and the test calls finish()."""

    def __init__(self, folder, release=None):
        self.folder = folder
        self.release = release
        self.runs = []

    def run(self, command, bed=None, **how):
        """Runs a command without adding zeprof to it."""
        return self._start([], command, bed, None, **how)

    def record(self, command, bed=None, options=(), **how):
        """Runs `zeprof record OPTIONS -- COMMAND` into a new trace."""
        trace = self._new_path("zeprof")
        return self._start([ZEPROF, "record", "-o", trace, *options, "--"], command, bed, trace, **how)

    def preload(self, command, bed=None, **how):
        """Records with a bare LD_PRELOAD."""
        trace = self._new_path("zeprof")
        return self._start(["env", f"LD_PRELOAD={LIBZEPROF}", f"ZEPROF_OUTPUT={trace}"], command, bed, trace, **how)

    def zeprof(self, *arguments, env=None, **how):
        """Runs a subcommand that needs no GPU."""
        self.runs.append(Run(self, [ZEPROF, *arguments], env or {}))
        return self.runs[-1].finish(**how)

    def json(self, *arguments, **how):
        return json.loads(self.zeprof(*arguments, "--format", "json", **how).stdout)

    def close(self):
        for run in self.runs:
            if run.process.returncode is None:
                run.kill()
                run.process.communicate()

    def _new_path(self, suffix):
        return self.folder / f"run{len(self.runs)}.{suffix}"

    def _start(self, profiler, command, bed, trace, env=None, wait=True, **how):
        bed = bed or Simulator()
        if self.release and not isinstance(bed, Simulator):
            pytest.skip("only the simulator stands for older drivers")
        if self.release:
            bed = dataclasses.replace(bed, options=("--set", f"device.driver={self.release}", *bed.options))
        ledger = self._new_path("ledger")
        environment = bed.environment(ledger) | (env or {})
        run = Run(self, [*bed.outside(ledger), *profiler, *bed.inside(), *command], environment, trace, ledger)
        self.runs.append(run)
        return run.finish(**how) if wait else run
