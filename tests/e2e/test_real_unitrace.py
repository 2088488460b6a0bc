"""The real unitrace runs on the simulator with each of its flags, and the import of its output equals the ledger.

No package has unitrace, so these tests run only where the variable UNITRACE names it."""
import json
import os
import re
from collections import Counter
from decimal import Decimal

import pytest
from pytest import approx

from beds import Simulator, program
from imports import imported_paths
from ledger import assert_totals_match

UNITRACE = os.environ.get("UNITRACE")
pytestmark = pytest.mark.skipif(not UNITRACE, reason="UNITRACE does not name a build of unitrace")

SCENARIO = """
[kernel *]
duration=300us
noise_percent=10
spill_bytes=64
XVE_ACTIVE=30
XVE_STALL=60
stalls=Active:30,SbidStall:70
[kernel mandelbrot|alpha]
duration=1ms
XVE_ACTIVE=90
XVE_STALL=5
stalls=Active:90,SbidStall:10
"""
CHROME = ["--chrome-kernel-logging", "--chrome-device-logging"]
TIMELINES = ["-t", *CHROME]


def profile(lab, flags, command=None, launcher=(), env=None, **bed):
    """Returns the run, and the report on everything that unitrace printed or left in its folder."""
    out = lab.folder / "out"
    out.mkdir()
    command = command or [program("examples/zeprof-example")]
    run = lab.run(["env", "-C", out, *launcher, UNITRACE, *flags.split(), *command], Simulator(SCENARIO, **bed),
                  env=env)
    (out / "log").write_text(run.stdout + run.stderr)
    report = imported_paths(lab, out)
    assert report["losses"] == [], run.command
    return run, report


def assert_launches_match(run, report, has_extremes=True):
    ledger = run.ledger
    assert {kernel["name"]: kernel["launches"] for kernel in report["kernels"]} == ledger.counts
    for kernel in report["kernels"]:
        durations_ns = ledger.durations_ns(kernel["name"])
        if not has_extremes:
            assert (kernel["min_ns"], kernel["max_ns"]) == (None, None)
            kernel = kernel | {"min_ns": min(durations_ns), "max_ns": max(durations_ns)}
        assert_totals_match(kernel, durations_ns, ledger.tick_ns, kernel["name"])
    transfers = Counter(line["kind"] for line in ledger["transfer"])
    assert {copy["kind"]: copy["count"] for copy in report["transfers"]} == transfers


def printed_busy_and_span_ns(folder):
    """unitrace places each command by a reading of both clocks that may be off by far more than the command lasts. So
    its commands overlap where the ledger's do not, and the import can only be compared with what it printed."""
    texts = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    events = [it for text in texts if "traceEvents" in text
              for it in json.loads(text, parse_float=Decimal)["traceEvents"]]
    spans = [(it["name"], it["ts"] * 1000, (it["ts"] + it["dur"]) * 1000) for it in events if it.get("cat") == "gpu_op"]
    spans = spans or re.findall(r': "(.*)" .* (\d+) \(start\) (\d+)', "".join(texts))
    spans = sorted((int(start), int(end)) for name, start, end in spans if "Barrier" not in name)
    busy_ns = until_ns = 0
    for start_ns, end_ns in spans:
        busy_ns += max(0, end_ns - max(until_ns, start_ns))
        until_ns = max(until_ns, end_ns)
    return busy_ns, until_ns - spans[0][0]


@pytest.mark.parametrize("flags", [
    "-d", "-d -v", "-d --demangle", "-s", "-s -v", "-d -s -h -v", "-d -o log.txt", "-d -s -h --result-dir results",
    "-d --separate-tiles", "-d --follow-child-process 0", "-d --teardown-on-signal 15", "-d --chrome-call-logging"])
def test_totals_equal_the_ledger(lab, flags):
    run, report = profile(lab, flags)
    assert_launches_match(run, report, has_extremes="-d" in flags.split())
    assert len(report["processes"]) == 1 and report["summary"]["wall_ns"] > report["summary"]["kernel_ns"]
    if "-d" in flags.split():
        assert {kernel["variants"][0]["spill_bytes"] for kernel in report["kernels"]} == {64}


@pytest.mark.parametrize("flags", [
    *TIMELINES, "-t -c", "-t -c --tid --pid -d -s -h -v -o log", "-t --chrome-call-logging",
    "--chrome-kernel-logging --chrome-call-logging", "--chrome-kernel-logging --output-dir-path json",
    "--chrome-device-logging --chrome-no-thread-on-device", "--chrome-device-logging --chrome-no-engine-on-device",
    "--chrome-device-logging --chrome-no-thread-on-device --chrome-no-engine-on-device",
    "--chrome-kernel-logging --chrome-event-buffer-size 0", "--chrome-kernel-logging --chrome-event-buffer-size 7",
    "-c -t -d -s -h -q --chrome-kernel-logging --result-dir results"])
def test_timelines_equal_the_ledger(lab, flags):
    run, report = profile(lab, flags)
    assert_launches_match(run, report)
    assert sum(copy["bytes"] for copy in report["transfers"]) == sum(line["bytes"] for line in run.ledger["transfer"])
    assert (report["summary"]["gpu_busy_ns"], report["summary"]["gpu_span_ns"]) == \
        printed_busy_and_span_ns(lab.folder / "out")
    assert {(kernel["name"], *shape["groups"], *shape["group_size"]) for kernel in report["kernels"]
            for variant in kernel["variants"] for shape in variant["shapes"]} == \
        {(line["name"], *line["groups"], *line["group_size"]) for line in run.ledger["kernel"]}
    assert len(report["processes"]) == 1 and report["warnings"] == []


@pytest.mark.parametrize("flags", ["-h", "-c", "-c --tid --pid", "--chrome-call-logging",
                                   "-h -c --chrome-kernel-logging"])
def test_calls_equal_the_ledger(lab, flags):
    run, report = profile(lab, flags)
    calls = {call["name"]: call["count"] for call in report["api"]}
    assert calls["zeCommandListAppendLaunchKernel"] == len(run.ledger["kernel"])
    assert calls["zeCommandListAppendMemoryCopy"] + calls["zeCommandListAppendMemoryFill"] == \
        len(run.ledger["transfer"])
    assert calls["zeMemAllocDevice"] == sum(line["kind"] == "device" for line in run.ledger["alloc"])


@pytest.mark.parametrize("device", ["pvc", "bmg"])
@pytest.mark.parametrize("flags", ["-q", "-q -d", "-q --result-dir r", "-q -g ComputeBasic -o log.csv", "-k -i 50 -d",
                                   "-k -i 50 -t --devices-to-sample 0 -o log.csv"])
def test_counters_equal_the_ledger(lab, flags, device):
    """The program has no barriers: unitrace takes one that lasts no tick for a wrap, and gives it all later samples.
    It also leaves the last samples unread, so a pause follows the program."""
    command = ["sh", "-c", f"{program('programs/launch-loop')} 30; sleep {4 if '-k' in flags else 0}"]
    run, report = profile(lab, flags, command, device=device)
    kernels = {kernel["name"]: kernel for kernel in report["kernels"]}
    for line in run.ledger["kernel"]:
        # A sample at the edge of a launch is partly of its neighbour, and unitrace gives it to one of them.
        assert kernels[line["name"]]["metrics"]["XVE_ACTIVE"]["value"] == \
            approx(line["metrics"]["XVE_ACTIVE"], abs=10 if "-k" in flags else 1)
    if "-q" in flags or "-d" in flags.split() or "-t" in flags.split():
        assert {name: kernel["launches"] for name, kernel in kernels.items()} == run.ledger.counts
    assert len(report["processes"]) == 1


def test_stall_samples_equal_the_ledger(lab):
    run, report = profile(lab, "--stall-sampling -i 10 -d")
    assert_launches_match(run, report)
    sampled = Counter()
    for stream in run.ledger["stream"]:
        for counts in stream["samples"].values():
            sampled.update(counts)
    imported = sum((Counter(kernel["stalls"] or {}) for kernel in report["kernels"]), Counter())
    assert imported == +sampled


@pytest.mark.parametrize("flags, names", [("--include-kernels mandel,sum_", {"mandelbrot", "sum_blocks"}),
                                          ("--exclude-kernels chain,sum_", {"mandelbrot", "stream_triad"})])
def test_filtered_kernels_equal_the_ledger(lab, flags, names):
    run, report = profile(lab, "-d " + flags)
    assert {kernel["name"]: kernel["launches"] for kernel in report["kernels"]} == \
        {name: run.ledger.counts[name] for name in names}


def test_paused_start_that_is_enabled_equals_the_ledger(lab):
    assert_launches_match(*profile(lab, "-d --start-paused", env={"PTI_ENABLE_COLLECTION": 1}))


@pytest.mark.parametrize("flags", ["-d", "-s", *TIMELINES, "-q"])
def test_separate_tiles_equal_the_ledger(lab, flags):
    run, report = profile(lab, flags + " --separate-tiles", [program("programs/launch-loop"), 30], tiles=2,
                          env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    assert {kernel["name"]: kernel["launches"] for kernel in report["kernels"]} == run.ledger.counts
    for kernel in report["kernels"]:
        assert kernel["total_ns"] == approx(sum(run.ledger.durations_ns(kernel["name"])), rel=0.05)


@pytest.mark.parametrize("hierarchy", ["FLAT", "COMPOSITE"])
@pytest.mark.parametrize("flags", TIMELINES)
def test_devices_equal_the_ledger(lab, flags, hierarchy):
    run, report = profile(lab, flags, [program("programs/run-case"), "every_device_and_tile_is_timed"], tiles=2,
                          options=("--set", "device.count=2"), env={"ZE_FLAT_DEVICE_HIERARCHY": hierarchy})
    assert_launches_match(run, report)
    places = Counter((line["device"], line["tile"]) for line in run.ledger["kernel"] + run.ledger["transfer"])
    assert sorted(device["commands"] for device in report["devices"] if device["commands"]) == sorted(places.values())


@pytest.mark.parametrize("label, flags", [
    (["-l"], "-d -h"), (["-l"], "-t -d"), (["-l"], "-q -d"), ([], "-d -q -o log.txt"), ([], "--chrome-kernel-logging"),
    ([], "-d -t -q --chrome-device-logging --result-dir results"), (["-l"], "-d -k -i 50 --ranks-to-sample 1")])
def test_ranks_equal_the_ledger(lab, label, flags):
    """Each rank has a GPU of its own, and another number of launches."""
    launcher = ["mpiexec.mpich", "-launcher", "fork", *label, "-n", 3,
                "sh", "-c", 'ZE_AFFINITY_MASK=$PMI_RANK exec "$@" $((10 + 10 * PMI_RANK))', "-"]
    run, report = profile(lab, flags, [program("programs/launch-loop")], launcher, options=("--set", "device.count=3"))
    ranks = [1] if "--ranks-to-sample" in flags else [0, 1, 2]
    assert {process["rank"]: process["launches"] for process in report["processes"]} == \
        Counter(line["rank"] for line in run.ledger["kernel"] if line["rank"] in ranks)
