"""`zeprof ctl status` and `zeprof ctl capture`, on programs that run until they are told to end."""
import json
import os
import re
import signal

import pytest

from beds import ZEPROF, NoGpu, Simulator
from life import TIMING, steps, wait_until, workers

PAUSED = [*TIMING, "--start-paused"]


def status(run):
    return run.lab.json("ctl", run.trace, "status")["processes"]


def wait_for_state(run, state):
    wait_until(lambda: {process["state"] for process in status(run)} == {state})


def start_capture(run, *arguments):
    capture = run.lab.run([ZEPROF, "ctl", run.trace, "capture", *arguments, "--format", "json"], NoGpu(), wait=False)
    wait_for_state(run, "collecting")
    return capture


def counts_of(report):
    return {kernel["symbol"]: (kernel["launches"], kernel["timed"]) for kernel in report["kernels"]}


def order(run, text):
    run.tell(text)
    assert run.hear() == "done"


def test_status_lists_the_live_processes_and_what_they_collect(lab):
    run = lab.record(steps("fork open alpha=1 wait end open pid hear"), options=PAUSED, wait=False)
    pid = int(run.hear())
    lab.zeprof("ctl", run.trace, "collect", "+api")
    (process,) = status(run)
    assert (process["pid"], process["host"], process["state"], process["collects"]) == \
        (pid, os.uname().nodename, "paused", ["timing", "api"])
    assert process["trace_bytes"] == next(run.trace.glob(f"*-{pid}.zpt")).stat().st_size
    lab.zeprof("ctl", run.trace, "resume")
    assert re.search(rf"{pid} +\S+ +collecting +timing,api ", lab.zeprof("ctl", run.trace, "status").stdout)
    os.kill(pid, signal.SIGKILL)
    run.finish(status=None)
    assert "No process" in lab.zeprof("ctl", run.trace, "status").stdout


def test_status_leaves_out_a_killed_process_whose_trace_nobody_has_closed(lab):
    run = lab.preload(steps("open pid hear"), env={"ZEPROF_COLLECT": "timing"}, wait=False)
    os.kill(int(run.hear()), signal.SIGKILL)
    run.finish(status=None)
    assert status(run) == []


def test_each_capture_reports_its_own_launches_with_those_in_flight_at_its_end(lab):
    run = lab.record(workers("fork", 2), Simulator("[kernel alpha]\nduration=10us;10us;10us;10us;300ms"), PAUSED,
                     wait=False)
    for outside, inside, expected in (("3 wait", "2", 4), ("1 wait", "3", 6)):
        order(run, outside)
        capture = start_capture(run, "1h")
        order(run, inside)
        capture.process.send_signal(signal.SIGINT)
        report = json.loads(capture.finish().stdout)
        assert counts_of(report) == {"alpha": (expected, expected)} and report["losses"] == []
        assert [process["state"] for process in status(run)] == ["paused"] * 2
    again = re.search(r"again: zeprof report \S+ (.*)", capture.stderr)[1].split()
    run.finish()
    assert counts_of(lab.json("report", run.trace, *again)) == {"alpha": (6, 6)}
    assert run.ledger.counts == {"alpha": 18}


def test_capture_of_a_job_that_is_collecting_leaves_out_what_came_before(lab):
    run = lab.record(steps("open alpha=3 wait say hear"), options=TIMING, wait=False)
    run.hear()
    report = lab.json("ctl", run.trace, "capture", "100ms")
    assert report["kernels"] == [] and report["summary"]["wall_ns"] >= 100_000_000
    assert run.finish(stdin="\n").counts == {"alpha": 3}


@pytest.mark.parametrize("ending", ["", "abort"])
def test_capture_ends_with_the_job(lab, ending):
    run = lab.record(steps(f"open say hear beta=4 wait {ending}"), options=PAUSED, wait=False)
    run.hear()
    capture = start_capture(run, "1h")
    run.finish(stdin="\n", status=None)
    assert counts_of(json.loads(capture.finish().stdout)) == {"beta": (4, 4)}


def test_job_pauses_by_itself_if_the_capture_is_killed(lab):
    run = lab.record(steps("open say hear alpha=1 wait"), options=PAUSED, wait=False)
    run.hear()
    capture = lab.run([ZEPROF, "ctl", run.trace, "capture", "500ms", "--timeout", "500ms"], NoGpu(), wait=False)
    control = run.trace / ".run/control"
    wait_until(lambda: control.exists() and control.stat().st_size)
    capture.kill()
    lab.zeprof("ctl", run.trace, "collect", "timing")
    wait_for_state(run, "paused")
    assert run.finish(stdin="\n").counts == {}


def test_capture_says_when_nothing_uses_level_zero(lab):
    run = lab.record(steps("say hear"), options=PAUSED, wait=False)
    run.hear()
    assert "cannot attach" in lab.zeprof("ctl", run.trace, "capture", "10ms", status=1).stderr
