"""Makes up programs whose counters are hard to get right, and judges a default run of one against its ledger.

Run as a script, it is the long campaign: workloads.py FIRST_SEED LAST_SEED [ZEPROF]. ZEPROF names another build of the
command, to record and report with on the same simulator."""
import bisect
import json
import math
import random
import shlex
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from beds import ZEPROF, Simulator, program
from lab import Lab

COPY_GBPS = {"pvc": 1000, "bmg": 388}  # what a plain copy reaches, by docs/diagnosis.md
LAUNCHES_MAX = 6000
SHORT_NS = 200_000
OUT_OF_REACH = 0.0625  # launches with this share of the time can move a percentage by 5 points


@dataclass(frozen=True)
class Role:
    """What one launch of a kernel does."""
    name: str
    groups: int
    duration_ns: int
    active: int
    stall: int
    occupancy: int
    gbps: int
    is_beside: bool = False

    @property
    def word(self):
        return f"{'+' * self.is_beside}{self.name}:{self.groups}"


class Workload:
    """Up to five kernels, from 5 us to 50 ms, in one or two phases after a warm-up, on one to three ranks."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        pick = self.random
        self.device = pick.choice(list(COPY_GBPS))
        self.way = pick.choice(["in-order", "in-order", "chained", "rebuilt", "replayed", "replayed"])
        ranks = pick.choice([1, 1, 1, 1, 1, 2, 3])
        self.ranks = [self.phases("k")]
        same_program = pick.random() < 0.5
        self.ranks += [self.ranks[0] if same_program else self.phases(f"rank{rank}_") for rank in range(1, ranks)]

    def role(self, name, groups, duration_ns, is_beside=False):
        pick = self.random
        active = pick.randint(4, 94)
        return Role(name, groups, min(max(round(duration_ns), 5000), 50_000_000), active,
                    pick.randint((96 - active) // 2, 97 - active), pick.randint(40, 98),
                    round(COPY_GBPS[self.device] * pick.uniform(0.03, 0.95)), is_beside)

    def kernel(self, name, step_ns):
        """The launches of one kernel in a step: at one or two sizes, or in two roles at one size."""
        pick = self.random
        duration_ns = math.exp(pick.uniform(math.log(5e3), math.log(50e6)))
        roles = [self.role(name, 4096, duration_ns)]
        kind = pick.random()
        if kind < 0.25:
            roles.append(self.role(name, 65536, duration_ns * pick.uniform(1.5, 40)))
        elif kind < 0.5:
            roles.append(self.role(name, 4096, duration_ns * pick.choice([1, pick.uniform(1.5, 20)])))
        repeats = [min(max(round(step_ns * pick.uniform(0.3, 1) / role.duration_ns), 1), 40) for role in roles]
        return [role for role, count in zip(roles, repeats) for _ in range(count)]

    def phase(self, prefix, length_ns):
        pick = self.random
        step_ns = math.exp(pick.uniform(math.log(1e5), math.log(2e7)))
        step = [role for number in range(pick.randint(1, 3)) for role in self.kernel(f"{prefix}{number}", step_ns)]
        if pick.random() < 0.5:
            pick.shuffle(step)
        busy_ns = sum(role.duration_ns for role in step)
        if pick.random() < 0.2:
            step.append(self.role(f"{prefix}beside", 4096, busy_ns * pick.uniform(0.1, 0.7), True))
        return max(2, min(round(length_ns / busy_ns), LAUNCHES_MAX // len(step))), step

    def phases(self, prefix):
        pick = self.random
        steps, step = self.phase(prefix, pick.uniform(0.3e9, 0.8e9))
        phases = [(steps, step)]
        if pick.random() < 0.3:
            stretch = pick.choice([1, 1, 3])
            cold = {role: self.role(role.name, role.groups, role.duration_ns * stretch, role.is_beside)
                    for role in dict.fromkeys(step)}
            phases.insert(0, (max(1, round(steps * pick.uniform(0.01, 0.04))), [cold[role] for role in step]))
        if pick.random() < 0.25:
            phases.append(self.phase(f"{prefix}late", pick.uniform(0.1e9, 0.4e9)))
        return phases

    @property
    def scenario(self):
        text = f"[device]\nseed={self.seed}\n[metrics]\nquery_late_every={[0, 0, 7, 23][self.seed % 4]}\n"
        for name, phases in {role.name: phases for phases in self.ranks for _, step in phases for role in step}.items():
            own = [(steps, [role for role in step if role.name == name]) for steps, step in phases]
            *warm_up, (_, roles) = [(steps, roles) for steps, roles in own if roles]
            text += f"[kernel {name}]\nnoise_percent={self.seed % 3 * 2}\nwrite_gbps=0\n"
            for steps, cold in warm_up:
                text += f"warm_up_items={len(cold)}\nwarm_up_launches={steps * len(cold)}\n"
                roles = cold + roles
            for key, member, unit in (("duration", "duration_ns", "ns"), ("XVE_ACTIVE", "active", ""),
                                      ("XVE_STALL", "stall", ""), ("XVE_THREADS_OCCUPANCY_ALL", "occupancy", ""),
                                      ("read_gbps", "gbps", "")):
                text += f"{key}={';'.join(f'{getattr(role, member)}{unit}' for role in roles)}\n"
        return text

    def command(self, zeprof, trace):
        lines = []
        for rank, phases in enumerate(self.ranks):
            words = [word for steps, step in phases for word in (steps, *(role.word for role in step))]
            place = f"PMI_RANK={rank} PMI_SIZE={len(self.ranks)} " * (len(self.ranks) > 1)
            lines.append(place + shlex.join(map(str, [program("counters/step-program"), self.way, *words])))
        return [zeprof, "record", "-o", trace, "--", "sh", "-c", " & ".join(lines) + " & wait"]


def true_figures(launches):
    time_ns, clocks = (sum(line[key] for line in launches) for key in ("duration_ns", "clocks"))
    figures = {figure: sum(line["metrics"][metric] * line["clocks"] for line in launches) / clocks
               for figure, metric in (("active_percent", "XVE_ACTIVE"), ("stall_percent", "XVE_STALL"),
                                      ("occupancy_percent", "XVE_THREADS_OCCUPANCY_ALL"))}
    traffic = sum(line["metrics"][f"GPU_MEMORY_BYTE_{way}"] for line in launches for way in ("READ", "WRITE"))
    return figures | {"memory_gbps": traffic / time_ns, "clock_mhz": 1000 * clocks / time_ns}


def mark_lone_launches(launches):
    launches = sorted(launches, key=lambda line: line["start_ns"])
    starts, latest_end_ns = [line["start_ns"] for line in launches], 0
    for index, line in enumerate(launches):
        line["alone"] = latest_end_ns <= line["start_ns"] and bisect.bisect_left(starts, line["end_ns"]) == index + 1
        latest_end_ns = max(latest_end_ns, line["end_ns"])


def share_never_alone(launches):
    """The share of a kernel's time in roles that have no lone launch. No counter can see those by themselves."""
    def role(line):
        return str(line["groups"]), line["metrics"]["XVE_ACTIVE"], line["metrics"]["XVE_STALL"]

    seen = {role(line) for line in launches if line["alone"]}
    return sum(line["duration_ns"] for line in launches if role(line) not in seen) / \
        sum(line["duration_ns"] for line in launches)


def contradicts(finding, true, device):
    """Whether a finding about a kernel is false by the ledger, at the thresholds of docs/diagnosis.md."""
    traffic = true["memory_gbps"] / COPY_GBPS[device]
    waiting = true["stall_percent"] / (true["stall_percent"] + true["active_percent"])
    return {"bandwidth-bound": traffic < 0.7, "latency-bound": traffic >= 0.7 or waiting < 0.25,
            "compute-bound": true["active_percent"] < 65, "throttled": True}.get(finding["rule"], False)


@dataclass
class Verdict:
    """What a run's report got right about the kernels that have 5% of the time."""
    counts: Counter = field(default_factory=Counter)
    wrong: list = field(default_factory=list)
    contradictions: list = field(default_factory=list)
    without_figures: list = field(default_factory=list)


def judge(workload, report, ledger):
    launches, verdict = defaultdict(list), Verdict()
    mark_lone_launches(ledger["kernel"])
    for line in ledger["kernel"]:
        launches[line["name"]].append(line)
    all_ns = sum(line["duration_ns"] for line in ledger["kernel"])
    for kernel in report["kernels"]:
        own, figures = launches[kernel["symbol"]], kernel.get("figures") or {}
        own_ns, true = sum(line["duration_ns"] for line in own), true_figures(own)
        if own_ns < 0.05 * all_ns:
            continue
        who = f"seed {workload.seed}: {kernel['symbol']}"
        for name in true.keys() & figures.keys():
            verdict.counts["figures"] += 1
            if abs(figures[name]["value"] - true[name]) > (5 if name.endswith("percent") else 0.1 * true[name]):
                verdict.wrong.append(f"{who} has {name} {figures[name]['value']:.1f} for {true[name]:.1f}")
        certain = [finding for finding in kernel["findings"] if finding["confidence"] == "certain"]
        verdict.counts["certain findings"] += len(certain)
        verdict.contradictions += [f"{who} is certainly {finding['rule']}" for finding in certain
                                   if contradicts(finding, true, workload.device)]
        lone_share = sum(line["duration_ns"] for line in own if line["alone"]) / own_ns
        can_be_queried = (workload.way != "replayed" or "beside" in kernel["symbol"]) and lone_share == 1 and \
            len(workload.ranks) == 1
        if lone_share > 0 and (own_ns / len(own) >= SHORT_NS or can_be_queried):
            verdict.counts["kernels"] += 1
            is_hidden = share_never_alone(own) > OUT_OF_REACH
            verdict.counts["partly hidden"] += is_hidden
            if "active_percent" not in figures:
                verdict.counts["partly hidden, without figures"] += is_hidden
                verdict.without_figures.append(f"{who} ({workload.way}, {len(workload.ranks)} ranks, "
                                               f"{own_ns // len(own) // 1000} us, {lone_share:.0%} alone)")
    return verdict


def run_seed(lab, seed, zeprof=ZEPROF):
    workload, trace = Workload(seed), lab.folder / f"seed{seed}.zeprof"
    run = lab.run(workload.command(zeprof, trace), Simulator(workload.scenario, workload.device))
    report = json.loads(lab.run([zeprof, "report", trace, "--format", "json"]).stdout)
    run.ledger.assert_clean()
    return judge(workload, report, run.ledger)


def run_seeds(seeds, zeprof=ZEPROF, jobs=3):
    def run_in_own_folder(seed):
        with tempfile.TemporaryDirectory() as folder:
            return run_seed(Lab(Path(folder)), seed, zeprof)

    total = Verdict()
    with ThreadPoolExecutor(jobs) as pool:
        for verdict in pool.map(run_in_own_folder, seeds):
            total.counts += verdict.counts
            for name in "wrong", "contradictions", "without_figures":
                getattr(total, name).extend(getattr(verdict, name))
    return total


if __name__ == "__main__":
    result = run_seeds(range(int(sys.argv[1]), int(sys.argv[2]) + 1), *sys.argv[3:])
    print(*result.wrong, *result.contradictions, *(f"{who} has no figures" for who in result.without_figures), sep="\n")
    print(f"{len(result.wrong)} of {result.counts['figures']} figures are wrong; "
          f"{len(result.contradictions)} of {result.counts['certain findings']} certain findings are false; "
          f"{len(result.without_figures)} of {result.counts['kernels']} kernels have no figures, "
          f"among them {result.counts['partly hidden, without figures']} of {result.counts['partly hidden']} that "
          "have a role which never runs alone")
