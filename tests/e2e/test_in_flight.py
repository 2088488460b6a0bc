"""Work that is pending in bulk, or that the program never waits for."""
import time

import pytest

from beds import IntelDriver, Simulator, program
from cases import VARIED
from ledger import assert_report_matches_ledger

TIMING = ["--collect", "timing"]


def test_hundred_thousand_launches_in_flight_are_all_timed(lab):
    scenario = "[kernel *]\nduration=1us\nnoise_percent=20"
    run = lab.record([program("programs/in-flight"), 100_000, "wait"], Simulator(scenario))
    assert run.counts == {"alpha": 100_000}
    assert_report_matches_ledger(run)


def test_hundred_thousand_launches_in_flight_are_all_timed_on_intels_driver(lab):
    run = lab.record([program("programs/in-flight"), 100_000, "wait"], IntelDriver("bmg"), TIMING)
    run.ledger.assert_clean()
    assert run.counts == run.ledger.counts == {"alpha": 100_000}
    assert run.kernels["alpha"]["timed"] == 100_000


@pytest.mark.threads
def test_launches_that_nobody_waits_for_are_timed_while_the_program_runs(lab):
    run = lab.record([program("programs/in-flight"), 50, "never"], Simulator(VARIED), TIMING, wait=False)
    deadline_s = time.monotonic() + 120
    while '"timed":50' not in "".join(lab.zeprof("report", run.trace, "--format", "json", status=None).stdout.split()):
        assert time.monotonic() < deadline_s and run.process.poll() is None
        time.sleep(0.05)
    assert_report_matches_ledger(run.finish())


def test_launches_that_never_run_are_counted_as_unfinished(lab):
    """Not on Intel's driver, which waits for them at exit, with or without zeprof."""
    run = lab.record([program("programs/in-flight"), 7, "closed"])
    run.ledger.assert_clean()
    assert run.ledger.counts == {}
    assert [run.kernels["alpha"][key] for key in ("launches", "unfinished", "timed")] == [7, 7, 0]
