"""How much of a run a kill costs when nobody is left to save the ring."""
import json
import os
import random
import signal
import statistics
import struct
import subprocess
import time

from harness import BUILD, ZEPROF, Bench, table

KERNEL_NS = 100_000


def lost_ms(bench: Bench, number: int) -> float:
    """The time of the kernels that had been waited for, and were not yet in the file."""
    trace, counter = bench.scratch / f"trace-{number}", bench.scratch / "counter"
    counter.write_bytes(bytes(16))
    rings = bench.scratch / f"rings-{number}"  # where the report below does not look
    rings.mkdir()
    command = [str(ZEPROF), "sim", "--set", f"kernel *.duration={KERNEL_NS}ns", "--", "env",
               f"LD_PRELOAD={BUILD / 'libzeprof.so'}", f"ZEPROF_OUTPUT={trace}", f"ZEPROF_RING_DIR={rings}",
               str(BUILD / "tests/faults/steady"), str(counter)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as program:
        assert program.stdin
        os.write(program.stdin.fileno(), b"1000000000\n")
        while not any(counter.read_bytes()[:8]) and program.poll() is None:
            time.sleep(0.01)
        time.sleep(0.2 + 0.1 * random.random())
        program.send_signal(signal.SIGKILL)
    bench.run([ZEPROF, "report", "--format", "json", trace])
    waited: int = struct.unpack("QQ", counter.read_bytes())[0]
    timed: int = json.loads(bench.output)["kernels"][0]["timed"]
    return max(waited - timed, 0) * KERNEL_NS / 1e6


def bench_kill(bench: Bench) -> None:
    """SIGKILL under a bare LD_PRELOAD, with the ring left unsaved"""
    losses_ms = [lost_ms(bench, number) for number in range(bench.scaled(40))]
    table(["kills", "median ms lost", "most"],
          [[str(len(losses_ms)), f"{statistics.median(losses_ms):.0f}", f"{max(losses_ms):.0f}"]])
    bench.target("the most that was lost", max(losses_ms), 100, " ms")
