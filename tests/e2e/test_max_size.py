"""--max-size holds, and the counts stay exact, whatever the program makes ever more of."""
from collections import Counter

import pytest

from beds import Simulator, program
from life import launches_by

LIMIT = 1 << 20
FAST = Simulator(options=("--instant",))


def record(lab, what, steps, *words, collect="timing", limit="1M", bed=FAST, **how):
    return lab.record([program("life/endless-names"), what, steps, *words], bed,
                      ["--collect", collect, "--max-size", limit], **how)


def size_of(run):
    return sum(path.stat().st_size for path in run.trace.rglob("*") if path.is_file())


def losses_of(run):
    return sum((Counter({loss["what"]: loss["count"]}) for loss in run.report["losses"]), Counter())


def assert_all_counted(run, steps):
    assert size_of(run) <= LIMIT and "--max-size" in run.messages[0]
    assert all(kernel["timed"] == kernel["launches"] for kernel in run.report["kernels"])
    assert [(row["count"], row["bytes"]) for row in run.report["transfers"]] == [(steps, 64 * steps)]
    assert "records" not in losses_of(run)


@pytest.mark.parametrize("what, steps, collect, lost", [
    ("ranges", 16_000, "timing", "ranges"), ("sizes", 24_000, "timing", "launch sizes"),
    ("stacks", 9_000, "stacks", "call stacks"), ("lists", 20_000, "api", "timeline entries (totals stay exact)")])
def test_limit_holds_and_each_kernel_keeps_its_count(lab, what, steps, collect, lost):
    run = record(lab, what, steps, collect=collect)
    assert_all_counted(run, steps)
    assert run.counts == {"alpha": steps, "beta": steps} and losses_of(run)[lost] > 0
    if what == "ranges":
        named = sum(count for path, count in launches_by(run, "range").items() if path.startswith("step"))
        assert named == 2 * (steps - losses_of(run)["ranges"])


def test_kernels_past_the_reserve_count_as_others(lab):
    run = record(lab, "all", 5_000, collect="stacks")
    assert_all_counted(run, 5_000)
    assert run.counts["(other kernels)"] == losses_of(run)["kernels of launches"]
    assert (run.counts["alpha"], run.counts["beta"], run.counts["reloaded"]) == (5_000, 5_000, 5_000)
    assert sum(run.counts.values()) == 4 * 5_000
    assert {count for name, count in run.counts.items() if name.startswith("step")} == {1}


def test_totals_of_a_full_trace_outlive_a_crash(lab):
    bed = Simulator("[kernel alpha]\nduration=1us;3us")
    run = record(lab, "sizes", 4_000, "abort", limit="64K", bed=bed, wait=False)
    assert run.hear() == "done"
    lab.zeprof("ctl", run.trace, "capture", "1ms")  # by its answer, the queues have handed their totals over
    run.finish(stdin="\n", status=-6)
    assert run.counts == {"alpha": 4_000, "beta": 4_000} and losses_of(run)["launch sizes"] > 0
    assert run.kernels["alpha"]["total_ns"] == pytest.approx(sum(run.ledger.durations_ns("alpha")),
                                                             abs=4_000 * run.ledger.tick_ns)
