"""Idle sites and their rules. Scripted traces check the arithmetic, and real programs check the lines."""
import csv
import io
import json
import sqlite3

import pytest

from beds import ROOT, SYCL_ADAPTERS, IntelDriver, Simulator, program, sycl_program
from scripted import MS, Script, at, report, write
from viewers import PerfettoTrace

COMPILING, WAITING, ALLOCATING, LAUNCHING, PROFILER, MPI = range(6)
AFTER_TIMER, REPEATED, AFTER_PREEMPTION = 2, 4, 8
FUNCTIONS = {"wait": ("zeEventHostSynchronize", WAITING), "launch": ("zeCommandListAppendLaunchKernel", LAUNCHING),
             "copy": ("zeCommandListAppendMemoryCopy", LAUNCHING), "allocate": ("zeMemAllocDevice", ALLOCATING),
             "execute": ("zeCommandQueueExecuteCommandLists", LAUNCHING), "free": ("zeMemFree", ALLOCATING),
             "build": ("zeModuleCreate", COMPILING), "reduce": ("MPI_Allreduce", MPI)}
PAGEABLE_COPY, PINNED_COPY = 99, 98
RULES = ["frequent-waits", "allocation-in-loop", "small-copies", "pageable-copies", "rebuilds", "short-kernels",
         "host-code"]


class Host(Script):
    """A host thread and one queue. Times are milliseconds. The stack of line N is the address N in a library that
    is gone, so its place is the function `app+0xN`. A command starts 0.02 ms after the start of its call."""

    def __init__(self, has_sites=True, **process):
        super().__init__(ends=10_000, **process)
        self.now = self.busy_until = 10
        self.has_sites = has_sites
        self.add("collecting", time_ns=at(0), features=257 if has_sites else 1)
        self.add("shape", id=PINNED_COPY, command=1, source_memory=2, target_memory=3)
        self.add("mapping", start=0x1000, end=0x2000, load_bias=0x1000, path="/gone/app")
        for line in range(1, 10):
            self.add("stack", id=line, addresses=[0x1001 + line])
        for number, (name, _) in enumerate(FUNCTIONS.values(), 1):
            self.add("function", id=number, name=name)

    def call(self, what, line, length, **more):
        more |= {"function": list(FUNCTIONS).index(what) + 1, "stack": line}
        self.add("host_span", start_ns=at(self.now), duration_ns=at(self.now + length) - at(self.now),
                 activity=FUNCTIONS[what][1], **(more if self.has_sites else {}))
        self.now += length

    def run(self, line, length, shape=1, size=0, **more):
        start = max(self.now + 0.02, self.busy_until)
        self.launch(shape, start, length, submitted=self.now, bytes=size)
        self.busy_until = start + length
        self.call("launch" if shape < PINNED_COPY else "copy", line, 0.02, **more)

    def wait(self, line, **more):
        """It returns 0.01 ms after the GPU has finished."""
        self.call("wait", line, max(self.busy_until - self.now, 0) + 0.01, **more)


def loop(times, body, **options):
    host = Host(**options)
    for step in range(times):
        body(host, step)
    host.run(9, 0.001)
    return host


def line_of(place):
    return place and int(place["function"].removeprefix("app+0x"), 16)


def sites_of(result):
    return {(site["cause"], line_of(site["place"]), line_of(site["until"])): (site["count"], site["idle_ns"] / MS)
            for site in result["idle_sites"]}


def findings_of(result):
    return {finding["rule"]: (line_of(finding["place"]), finding["count"], finding["gain_ns"] / MS)
            for finding in result["findings"]}


def assert_sites_add_up(result):
    for cause, idle_ns in result["summary"]["idle_ns"].items():
        assert sum(site["idle_ns"] for site in result["idle_sites"] if site["cause"] == cause) == idle_ns, cause


def everything(host, step):
    host.run(1, 1)
    host.wait(2)
    host.now += 3
    host.call("allocate", 3, 2)
    host.call("reduce", 4, 1.5)
    host.call("free", 5, 0.5)


def test_each_part_of_a_gap_goes_to_its_call_and_no_time_is_in_two_gains(lab):
    result, _ = report(lab, loop(20, everything))
    assert sites_of(result) == {
        ("outside", 2, 3): (20, 60), ("allocating", 3, None): (20, 40), ("mpi", 4, None): (20, 30),
        ("allocating", 5, None): (20, 10), ("launching", 1, None): (19, 0.38), ("waiting", 2, None): (20, 0.2),
        ("launching", 9, None): (1, 0.02)}
    assert [site["call"] for site in result["idle_sites"][:3]] == \
        ["zeEventHostSynchronize", "zeMemAllocDevice", "MPI_Allreduce"]
    assert list(findings_of(result).items()) == [
        ("host-code", (2, 20, 60)), ("allocation-in-loop", (3, 20, 50)), ("mpi-waits", (4, 20, 30)),
        ("host-bound", (None, None, pytest.approx(0.6)))]
    assert_sites_add_up(result)


def waits(host, step, every=1):
    host.run(1, 0.05)
    if step % every == 0:
        host.wait(2)


def fills_buffers(host, step):
    host.call("allocate", 3, 2)
    host.run(1, 0.2)
    host.wait(2)


def builds(host, step, flags=REPEATED):
    host.call("build", 3, 5, flags=flags if step else 0)
    host.run(1, 1)
    host.wait(2)


def copies(host, step, shape=PINNED_COPY, size=1000, length=0.01):
    host.run(3, length, shape, size)
    host.wait(2)


# The gains are worked out by hand from the loops' times.
@pytest.mark.parametrize("rule, expected, body, near", [
    ("frequent-waits", (2, 100, 100 * 0.03), waits, lambda host, step: waits(host, step, every=5)),
    ("allocation-in-loop", (3, 100, 250), everything, fills_buffers),
    ("rebuilds", (3, 99, 495), builds, lambda host, step: builds(host, step, flags=0)),
    ("small-copies", (3, 100, 100 * 0.04), copies, lambda host, step: copies(host, step, size=70_000)),
    ("pageable-copies", (3, 100, 100 * 0.5 + 99 * 0.02),
     lambda host, step: copies(host, step, PAGEABLE_COPY, 31_500_000, 1),
     lambda host, step: copies(host, step, PINNED_COPY, 31_500_000, 1)),
    ("short-kernels", (1, 101, 100 * 0.018), lambda host, step: host.run(1, 0.002),
     lambda host, step: host.run(1, 0.019)),
], ids=lambda value: value if isinstance(value, str) else "")
def test_rule_has_its_place_count_and_gain_and_not_its_neighbours(lab, rule, expected, body, near):
    assert findings_of(report(lab, loop(100, body))[0])[rule] == pytest.approx(expected)
    assert rule not in findings_of(report(lab, loop(100, near))[0])


def test_a_gap_with_thousands_of_calls_keeps_them_all(lab):
    def busy_host(host, step):
        host.run(1, 1)
        host.wait(2)
        for _ in range(1500):
            host.call("allocate", 3, 0.002)
            host.now += 0.001
    sites = sites_of(report(lab, loop(1, busy_host))[0])
    assert (sites["allocating", 3, None], sites["outside", 3, 3]) == ((1, 3), (1, 1.499))


def test_a_wait_cannot_gain_more_than_it_took(lab):
    def late_waits(host, step):
        host.run(1, 0.001)
        host.now += 0.04
        host.wait(2)
    assert findings_of(report(lab, loop(200, late_waits))[0])["frequent-waits"] == pytest.approx((2, 200, 2))


@pytest.mark.parametrize("pause, flags, is_host_bound",
                         [(5, 0, False), (5, AFTER_TIMER, True), (50, AFTER_TIMER, False)])
def test_a_host_that_waits_for_input_is_not_to_blame(lab, pause, flags, is_host_bound):
    def request(host, step):
        host.now += pause
        host.run(1, 0.05, asleep_percent=95, flags=flags)
        host.wait(2)
    result, _ = report(lab, loop(30, request))
    assert set(findings_of(result)) == ({"host-bound", "host-code"} if is_host_bound else set())
    assert result["idle_sites"][0]["asleep_ns"] == (0 if is_host_bound else 29 * pause * MS)


def test_a_wait_for_input_is_no_host_code_although_a_slow_launch_takes_most_of_its_gap(lab):
    def request(host, step):
        host.now += 3
        host.launch(1, host.now + 5, 0.05, submitted=host.now)
        host.busy_until = host.now + 5.05
        host.call("launch", 1, 5, asleep_percent=100)
        host.wait(2)
    result, _ = report(lab, loop(30, request))
    assert "host-code" not in findings_of(result)
    assert sum(site["asleep_ns"] for site in result["idle_sites"]) == pytest.approx(29 * 3 * MS)


def test_a_thread_that_only_lost_its_processor_ran_no_host_code(lab):
    def preempted(host, step):
        host.now += 3
        host.run(1, 1, flags=AFTER_PREEMPTION)
    assert set(findings_of(report(lab, loop(30, preempted))[0])) == {"host-bound"}


def test_a_batched_copy_has_the_line_of_its_append_and_not_that_of_the_execution(lab):
    def batch(host, step):
        for what, line in (("copy", 1), ("launch", 2), ("copy", 3)):
            host.call(what, line, 0.01)
        for shape, start, length in ((PINNED_COPY, 0.02, 1), (1, 1.02, 1), (PINNED_COPY, 2.02, 2)):
            host.launch(shape, host.now + start, length, submitted=host.now)
        host.busy_until = host.now + 4.02
        host.call("execute", 4, 0.02)
        host.wait(5)
    sites = sites_of(report(lab, loop(10, batch))[0])
    assert {line: times for (cause, line, _), times in sites.items() if cause == "copying"} == \
        {1: (10, 10), 3: (10, 20)}


def test_calls_without_a_stack_are_shared_out_as_the_samples_stand_for_them(lab):
    """Line 2 has every stack. Lines 3 and 4 have one in ten, and three times as many calls are at line 3."""
    def sampled(host, step):
        host.run(0, 0.05)
        if step < 50:
            host.wait(2)
        elif step % 10:
            host.wait(0)
        else:
            host.wait(3 if step % 40 else 4, skipped=72)
    sites = sites_of(report(lab, loop(450, sampled))[0])
    assert [sites["waiting", line, None] for line in (2, 3, 4)] == [(50, 0.5), (300, 3), (100, 1)]
    assert ("waiting", None, None) not in sites


def test_a_trace_without_stacks_has_causes_and_an_import_without_calls_has_none(lab):
    result, _ = report(lab, loop(100, waits, has_sites=False))
    assert sites_of(result) == {("launching", None, None): (100, 2), ("waiting", None, None): (100, 1)}
    assert findings_of(result)["frequent-waits"] == (None, 100, 3)
    imported = Script(origin=1)
    for start in (0, 5, 20):
        imported.launch(1, start, 1)
    result, _ = report(lab, imported)
    assert result["idle_sites"] == []
    assert [(gap["duration_ns"] / MS, gap["cause"]) for gap in result["longest_gaps"]] == [(14, None), (4, None)]


def test_summaries_and_exports_carry_the_sites_and_the_longest_gaps(lab):
    def uneven(host, step):
        everything(host, step)
        host.now += (7 * step + host.pid) % 30 / 10 + host.pid / 1000
    hosts = []
    for pid in range(1, 7):
        hosts.append(Host(pid=pid, rank=pid - 1, world_size=6))
        hosts[-1].pid = pid
        for step in range(31):
            uneven(hosts[-1], step)
    trace = write(lab.folder / "job", *hosts)
    whole = lab.json("report", trace)
    lengths = sorted((7.03 + (7 * step + pid) % 30 / 10 + pid / 1000 for pid in range(1, 7) for step in range(30)))
    assert [gap["duration_ns"] / MS for gap in whole["longest_gaps"]] == pytest.approx(lengths[:-21:-1])
    files = sorted(trace.iterdir())
    lab.zeprof("merge", *files[3:], "-o", "late")
    lab.zeprof("merge", "late", *files[:3], "-o", "all")
    merged = lab.json("report", "all")
    assert [merged[key] for key in ("idle_sites", "longest_gaps", "findings")] == \
        [whole[key] for key in ("idle_sites", "longest_gaps", "findings")]

    assert "app+0x2 to app+0x3" in lab.zeprof("report", "all", "--by", "site").stdout
    top = next(csv.DictReader(io.StringIO(lab.zeprof("report", trace, "--by", "site", "--format", "csv").stdout)))
    assert (top["cause"], top["until_function"], top["idle_ns"]) == ("outside", "app+0x3", str(180 * 3 * MS))
    lab.zeprof("export", trace, "--format", "sqlite", "-o", "job.db")
    database = sqlite3.connect(lab.folder / "job.db")
    assert database.execute("SELECT idle_ns FROM idle_sites WHERE call = 'MPI_Allreduce'").fetchall() == [(270 * MS,)]
    assert database.execute("SELECT cause, function, count(*) FROM gaps GROUP BY 1, 2").fetchall() == \
        [("outside", "app+0x2", 180)]
    events = json.loads(lab.zeprof("export", trace, "--format", "chrome").stdout)["traceEvents"]
    assert [event["name"] for event in events if event.get("cat") == "idle"] == ["host code: app+0x2 to app+0x3"] * 180
    lab.zeprof("export", trace, "--format", "perfetto", "-o", "job.pftrace")
    gaps = [entry["duration_ns"] for entry in PerfettoTrace(lab.folder / "job.pftrace").slices
            if entry["name"] == "host code: app+0x2 to app+0x3"]
    assert sorted(gaps) == sorted(round(1000 * event["dur"]) for event in events if event.get("cat") == "idle")


@pytest.mark.parametrize("processes", [1, 3])
def test_the_share_of_a_cause_does_not_grow_with_the_processes_on_a_device(lab, processes):
    def body(host, _):
        host.run(1, 0.1)
        host.wait(2)
        host.call("allocate", 3, 0.37)
        host.now += 0.6

    hosts = [loop(4, body, has_sites=False, pid=pid + 1) for pid in range(processes)]
    (finding,) = (finding for finding in report(lab, *hosts)[0]["findings"] if finding["rule"] == "host-bound")
    assert "For 60% of the idle time the host was outside Level Zero." in finding["evidence"]


def marked_line(source, mark):
    lines = (ROOT / "tests/programs" / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith((f"// {mark}", f"/* {mark} */")))
    return number


def test_sampled_waits_are_scaled_to_the_programs_own_counts(lab):
    """The pause is one of 400,000 calls, and has the stack of its end all the same."""
    run = lab.record([program("programs/idle-patterns"), "rhythm"], Simulator(options=["--instant"]),
                     options=["--collect", "sites"])
    counts = {site["place"]["line"]: site["count"] for site in run.report["idle_sites"] if site["cause"] == "waiting"}
    early, often, seldom = (counts[marked_line("idle_patterns.c", mark)] for mark in ("early", "often", "seldom"))
    assert (often, seldom) == pytest.approx((150_000, 50_000), rel=0.15) and early < 3000
    assert any(gap["duration_ns"] >= 300 * MS and gap["asleep"] and gap["until"] for gap in run.report["longest_gaps"])
    assert_sites_add_up(run.report)


@pytest.mark.parametrize("pattern, is_to_blame", [("server", False), ("sleeper", True)])
def test_a_server_is_not_host_bound_and_a_program_that_sleeps_in_its_loop_is(lab, pattern, is_to_blame):
    run = lab.record([program("programs/idle-patterns"), pattern], Simulator(options=["--instant"]),
                     options=["--collect", "sites"])
    lines = {finding["rule"]: finding["place"] for finding in run.report["findings"]}
    if is_to_blame:
        assert lines["host-code"]["line"] == marked_line("idle_patterns.c", "served")
    else:
        assert "host-bound" not in lines and "asleep" in lab.zeprof("report", run.trace, "--by", "site").stdout


def test_a_sleep_inside_the_driver_is_not_one_that_the_program_chose(lab):
    run = lab.record([program("programs/idle-patterns"), "server"], Simulator("[device]\nlaunch_time=10us"),
                     options=["--collect", "sites"])
    assert "host-code" not in [finding["rule"] for finding in run.report["findings"]]
    assert "asleep" in lab.zeprof("report", run.trace, "--by", "site").stdout


def test_lines_are_found_on_intels_driver_where_the_program_starts_through_ld_so(lab):
    run = lab.record([program("programs/idle-patterns"), "sleeper"], IntelDriver("bmg"), options=["--collect", "sites"])
    (finding,) = (finding for finding in run.report["findings"] if finding["rule"] == "host-code")
    assert finding["place"]["line"] == marked_line("idle_patterns.c", "served")


def test_a_child_that_is_forked_while_stacks_are_taken_can_load_a_library(lab):
    lab.record([program("programs/idle-patterns"), "forks"], Simulator(options=["--instant"]),
               options=["--collect", "sites,stacks"])


@pytest.mark.parametrize("adapter", ["v1-immediate", "v2"])
@pytest.mark.parametrize("rule", RULES)
def test_the_top_finding_names_the_planted_line_and_goes_with_the_mistake(lab, adapter, rule):
    scenario = (ROOT / "tests/programs/idle_mistakes.scenario").read_text()
    # The gain of this rule is the host's own time for launching, which has to outweigh a busy machine's stalls.
    bed = Simulator(scenario.replace("[device]", "[device]\nlaunch_time=50us") if rule == "short-kernels" else scenario)
    planted, fixed = (
        lab.record([sycl_program("programs/idle-mistakes"), rule, *words], bed,
                   options=["--collect", "sites"], env=SYCL_ADAPTERS[adapter]).report for words in ([], ["fixed"]))
    top = planted["ranked_findings"][0]
    assert (top["rule"], top["place"]["line"]) == (rule, marked_line("idle_mistakes.cpp", rule))
    assert top["place"]["file"].endswith("idle_mistakes.cpp")
    assert rule not in [finding["rule"] for finding in fixed["findings"]]
    assert_sites_add_up(planted)
