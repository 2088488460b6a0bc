"""Makes up pairs of runs that are hard to compare, and counts how often the gate is right.

    pairs.py FIRST_SEED LAST_SEED [PASSES [ZEPROF]]

Each seed gives one program and three traces of it: a baseline, an equal run, and a run in which a kernel that has a
tenth of the time is 5% slower. docs/testing.md says what varies."""
import dataclasses
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from beds import ZEPROF, clean_environment
from scripted import START, Script, write

LIMIT_PERCENT = 2
SLOWDOWN = 1.05
US = 1000


def lambda_symbol(number):
    """The name that the compiler gives to the lambda with this number in main(), counted from 1."""
    return f"_ZTSZ4mainEUlvE{'' if number == 1 else number - 2}_"


class Pass(Script):
    """One pass, whose launches follow each other on one queue."""

    def __init__(self, number=0, **process):
        super().__init__(kernels=(), pid=number + 1, ends=0, **{"pass": number}, **process)
        self.now_ns, self.sequence, self.kernels, self.shapes = START + 1000 * US, 0, {}, {}

    def run(self, symbol, duration_ns, groups=64, code=None, local=32):
        """Without `code`, the driver did not show the kernel's instructions."""
        if symbol not in self.kernels:
            self.kernels[symbol] = len(self.kernels) + 1
            self.add("kernel", id=len(self.kernels), symbol=symbol,
                     **({"code_hash": code, "code_bytes": 512} if code else {"code_hash": 1}))
        shape = self.shapes.get((symbol, groups, local))
        if not shape:
            shape = self.shapes[symbol, groups, local] = 100 + len(self.shapes)
            self.add("shape", id=shape, kernel=self.kernels[symbol], groups_x=groups, local_x=local)
        self.sequence += 1
        self.lines.append(f"submit\tqueue=1\tsequence={self.sequence}\tshape={shape}\ttime_ns={self.now_ns}")
        if duration_ns is not None:
            end_ns = self.now_ns + round(duration_ns)
            self.lines.append(f"end\tqueue=1\tsequence={self.sequence}\tstart_ticks={self.now_ns}\tend_ticks={end_ns}")
            self.now_ns = end_ns + 5 * US

    def exit(self):
        self.add("exit", time_ns=self.now_ns + 100 * US)
        return self


@dataclasses.dataclass
class Kernel:
    code: int
    launches: list    # In each step: (groups, relative duration, how often).
    growth: int       # Each step adds this many groups.
    jitter: float     # of each launch
    tail_share: float
    tail_index: float
    first_factor: float
    run_noise: float
    unit_ns: float = 1

    def step(self, number):
        return [(groups + number * self.growth, length * (1 + number * self.growth / groups))
                for groups, length, count in self.launches for _ in range(count)]


def make_kernel(chance):
    groups = chance.choice([64, 256, 1024, 4096]) * chance.choice([1, 1, 3, 5])
    kind = chance.choice(["plain", "sizes", "modes", "growing"])
    launches = {"sizes": [(groups, 1, 3), (8 * groups, 7, 1), (100 * groups, 90, 1)][:chance.randint(2, 3)],
                "modes": [(groups, 1, chance.randint(3, 8)), (groups, chance.choice([5, 40, 400]), 1)],
                }.get(kind, [(groups, 1, chance.randint(1, 3))])
    return Kernel(chance.getrandbits(60), launches, groups // 32 if kind == "growing" else 0,
                  jitter=chance.uniform(0.002, 0.04), tail_share=chance.choice([0, 0.01, 0.03]),
                  tail_index=chance.uniform(1.2, 3), first_factor=chance.choice([1, 1, 3, 20]),
                  run_noise=chance.uniform(0, 0.008))


class Program:
    def __init__(self, seed):
        chance = self.chance = random.Random(seed)
        self.steps = chance.randint(20, 70)
        self.step_spread = chance.choice([0, 0, 0.1])
        self.run_noise = chance.uniform(0, 0.015)
        self.kernels = [make_kernel(chance) for _ in range(chance.choice([2, 3, 5, 5, 8, 16]))]
        self.victim = chance.choice(self.kernels)
        weights = [0 if kernel is self.victim else chance.lognormvariate(0, 1) for kernel in self.kernels]
        for kernel, weight in zip(self.kernels, weights):
            share = 0.9 * weight / sum(weights) or 0.1
            work = sum(length for step in range(self.steps) for _, length in kernel.step(step))
            kernel.unit_ns = share * self.steps * 50_000 * US / work

    def edited(self, slows):
        """The steps and the numbered kernels of a later build. It never does more work than the baseline."""
        chance, kernels = self.chance, []
        is_recompiled = chance.random() < 0.1
        for kernel in self.kernels:
            is_slowed = slows and kernel is self.victim
            launches = kernel.launches
            if len({groups for groups, _, _ in launches}) > 1 and chance.random() < 0.3:
                launches = [(*launches[0][:2], 1), *launches[1:]]
            kernels.append(dataclasses.replace(
                kernel, launches=launches, unit_ns=kernel.unit_ns * (SLOWDOWN if is_slowed else 1),
                code=chance.getrandbits(60) if is_slowed or is_recompiled else kernel.code))
        if chance.random() < 0.5:
            new = dataclasses.replace(make_kernel(chance), growth=0, unit_ns=3 * US)
            new.launches = [(*new.launches[0][:2], chance.randint(0, 1))]
            kernels.insert(chance.randint(0, len(kernels)), new)
        return round(self.steps * chance.choice([1, 1, 0.95, 0.7])), kernels

    def record(self, folder, steps, kernels, passes):
        chance, scripts = self.chance, []
        for number in range(passes):
            script, drift = Pass(number), chance.gauss(0, self.run_noise)
            units_ns = [it.unit_ns * math.exp(drift + chance.gauss(0, it.run_noise)) for it in kernels]
            symbols = [lambda_symbol(index + 1) for index in range(len(kernels))]
            for step in range(round(steps * (1 + self.step_spread * chance.uniform(-1, 1) * (passes > 1)))):
                for kernel, unit_ns, symbol in zip(kernels, units_ns, symbols):
                    for groups, length in kernel.step(step):
                        length *= chance.lognormvariate(0, kernel.jitter)
                        if chance.random() < kernel.tail_share:
                            length *= chance.paretovariate(kernel.tail_index)
                        if symbol not in script.kernels:
                            length *= kernel.first_factor ** chance.uniform(0.8, 1)
                        script.run(symbol, unit_ns * length, groups, kernel.code)
            scripts.append(script.exit())
        return write(folder, *scripts)


def judge(seed, folder, passes=3, zeprof=ZEPROF):
    """Counts what the gate made of one seed's two pairs."""
    program = Program(seed)
    baseline = program.record(folder / f"{seed}-baseline", program.steps, program.kernels, passes)
    counts = Counter(pairs=1)
    for name in "equal", "slower":
        trace = program.record(folder / f"{seed}-{name}", *program.edited(name == "slower"), passes)
        run = subprocess.run([zeprof, "diff", baseline, trace, "--fail-above", str(LIMIT_PERCENT), "--format", "json"],
                             env=clean_environment(), capture_output=True, text=True)
        assert run.returncode in (0, 3) and not run.stderr, f"seed {seed}: {run.stderr}"
        result = json.loads(run.stdout)
        failing = [kernel.get("was") or kernel for kernel in result["kernels"] if kernel["fails"]]
        victim = lambda_symbol(program.kernels.index(program.victim) + 1)
        counts[f"{name} fails"] += run.returncode == 3
        counts[f"{name} unsure"] += bool(result.get("unsure"))
        if name == "slower":
            counts["kernel named"] += [kernel["symbol"] for kernel in failing] == [victim]
    return counts


def main(first, last, passes=3, zeprof=ZEPROF):
    total = Counter()
    for seed in range(int(first), int(last) + 1):
        with tempfile.TemporaryDirectory() as folder:
            counts = judge(seed, Path(folder), int(passes), zeprof)
        total.update(counts)
        if counts["equal fails"] or not counts["kernel named"]:
            print(f"seed {seed}: {dict(+counts)}", flush=True)
    print(dict(total))


if __name__ == "__main__":
    main(*sys.argv[1:])
