"""Timing changes neither the order of commands nor which of them overlap, and says so where it has to."""
import re

import pytest

from beds import IntelDriver, Simulator, program
from cases import RUN_CASE, VARIED
from ledger import assert_launches_match_ledger, assert_launches_match_stand_in, timing_losses

TIMING = ["--collect", "timing"]
ROUNDS = 3
ONE_LIST = ["immediate", "regular", "graph"]
OVERLAPPING = Simulator("[device]\noverlap=true\nexecute=false\n[kernel *]\nduration=2ms\nnoise_percent=10\n"
                        "[kernel gamma]\nduration=100us\n")
POLLERS = ["waits_by_volatile_load", "waits_by_atomic_load", "waits_by_adding_nothing", "waits_by_taking_the_flag",
           "waits_through_a_function"]
LOOKALIKES = ["counts_in_a_loop", "multiplies_atomically", "reads_once", "reduces_in_local_memory"]

# The place of two kernels, the first one's event, and how that is reset.
TIMEABLE = [
    *((place, event, "host") for place in ONE_LIST for event in ("none", "plain", "device-only")),
    *((place, "timestamp", "never") for place in ONE_LIST),
    *((place, "plain", reset) for place in ("regular", "graph") for reset in ("same-list", "other-list")),
    ("two-lists", "none", "host"), ("two-lists", "plain", "host"),
]
# Level Zero has no way to time these without a wait after the first kernel.
UNREADABLE = [("immediate", "ipc", "host"), ("regular", "ipc", "host"), ("graph", "ipc", "host"),
              ("two-lists", "counter", "never")]


def pair(setting, kernel="alpha"):
    return [program("timing/overlapping-pair"), *setting, kernel, ROUNDS]


def each(settings):
    return pytest.mark.parametrize("setting", settings, ids="-".join)


def overlaps(run):
    """In how many rounds beta started before the other kernel had ended."""
    firsts = [line for line in run.ledger["kernel"] if line["name"] not in ("beta", "gamma")]
    betas = [line for line in run.ledger["kernel"] if line["name"] == "beta"]
    assert len(firsts) == len(betas) == ROUNDS
    return sum(beta["start_ns"] < first["end_ns"] for first, beta in zip(firsts, betas))


def held_back(run):
    return sum(map(int, re.findall(r"Up to (\d+) .* held back", "\n".join(run.report["warnings"]))))


@each(TIMEABLE)
def test_kernels_that_overlap_alone_overlap_while_they_are_timed(lab, setting):
    assert overlaps(lab.run(pair(setting), OVERLAPPING)) == ROUNDS
    run = lab.record(pair(setting), OVERLAPPING, TIMING)
    assert (overlaps(run), held_back(run)) == (ROUNDS, 0)
    assert_launches_match_ledger(run)


@each(UNREADABLE)
def test_the_report_counts_the_commands_that_were_held_back(lab, setting):
    assert overlaps(lab.run(pair(setting), OVERLAPPING)) == ROUNDS
    run = lab.record(pair(setting), OVERLAPPING, TIMING)
    assert held_back(run) == ROUNDS - overlaps(run) > 0
    assert_launches_match_ledger(run)
    assert "held back" in lab.zeprof("report", run.trace).stdout


@each(UNREADABLE + [("two-lists", "none", "host"), ("two-lists", "counter-timestamp", "never"),
                    ("immediate", "plain", "same-list"), ("regular", "plain", "host")])
@pytest.mark.parametrize("collect", ["timing", "query"])
def test_a_kernel_that_polls_is_never_kept_from_the_kernel_that_it_waits_for(lab, setting, collect):
    run = lab.record(pair(setting, POLLERS[0]), OVERLAPPING, ["--collect", collect])
    assert (overlaps(run), held_back(run)) == (ROUNDS, 0)
    assert_launches_match_ledger(run, untimable=ROUNDS if setting in UNREADABLE or "same-list" in setting else 0)


@pytest.mark.parametrize("setting, untimable", [(("behind", "plain", "host"), 0),
                                                (("late-list", "counter", "never"), ROUNDS)])
def test_the_kernel_that_is_waited_for_may_come_late(lab, setting, untimable):
    assert overlaps(lab.run(pair(setting, POLLERS[0]), OVERLAPPING)) == ROUNDS
    run = lab.record(pair(setting, POLLERS[0]), OVERLAPPING, TIMING)
    assert overlaps(run) == ROUNDS
    assert_launches_match_ledger(run, untimable=untimable)


@pytest.mark.parametrize("driver", ["25.18", "25.35"])
@pytest.mark.parametrize("event", ["none", "plain"])
def test_a_kernel_that_polls_is_not_waited_for_on_older_drivers(lab, driver, event):
    bed = Simulator(OVERLAPPING.scenario, options=("--set", f"device.driver={driver}"))
    run = lab.record(pair(("two-lists", event, "host"), POLLERS[0]), bed, TIMING)
    assert overlaps(run) == ROUNDS
    assert_launches_match_ledger(run, untimable=0 if driver == "25.18" else ROUNDS)
    assert all("wait for ever" in loss["why"] for loss in timing_losses(run))


def test_a_kernel_that_polls_is_spared_even_if_it_is_excluded(lab):
    setting = ("immediate", "none", "host")
    run = lab.record(pair(setting, POLLERS[0]), OVERLAPPING, ["--collect", "query", "--exclude", "waits"])
    assert overlaps(run) == ROUNDS
    assert run.counts == {"beta": ROUNDS}


@pytest.mark.parametrize("bed", [OVERLAPPING, IntelDriver("bmg")], ids=["simulator", "intel"])
@pytest.mark.parametrize("kernel", POLLERS + LOOKALIKES)
def test_only_kernels_that_poll_go_untimed_rather_than_be_waited_for(lab, kernel, bed):
    run = lab.record(pair(UNREADABLE[0], kernel), bed, TIMING)
    assert run.counts == run.ledger.counts
    untimed = ROUNDS if kernel in POLLERS else 0
    assert run.kernels[kernel]["timed"] == ROUNDS - untimed
    assert sum(loss["count"] for loss in timing_losses(run) if "wait for ever" in loss["why"]) == untimed


def stalls(run):
    """The stand-in runs one kernel at a time, but tells where the driver has put a wait between two."""
    return sum(line["follows_stall"] for line in run.ledger["kernel"] if line["name"] == "beta")


@each(TIMEABLE + UNREADABLE)
def test_intels_driver_waits_between_the_kernels_only_where_the_report_says_so(lab, setting):
    """Without direct submission, each command of an immediate list would end with a wait. So would one after which
    the driver stops its ring, as it does when the host is slow."""
    bed, env = IntelDriver("bmg", direct_submission=True), {"EnableDirectSubmissionController": 0}
    assert stalls(lab.run(pair(setting), bed, env=env)) == 0
    run = lab.record(pair(setting), bed, TIMING, env=env)
    assert stalls(run) == held_back(run) == (ROUNDS if setting in UNREADABLE else 0)
    assert_launches_match_stand_in(run)


def assert_each_queue_keeps_its_order(run):
    for queue in {line["queue"] for line in run.ledger["kernel"]}:
        kernels = [line for line in run.ledger["kernel"] if line["queue"] == queue]
        kernels.sort(key=lambda line: line["start_ns"])
        assert all(first["end_ns"] <= second["start_ns"] for first, second in zip(kernels, kernels[1:])), kernels


TWO_EXECUTABLES = [RUN_CASE, "executables_of_one_graph_run_at_once_and_are_all_timed"]
UNEVEN = VARIED + "[kernel alpha]\nduration=5ms;100us\n"


def test_executables_of_one_graph_keep_their_order(lab):
    run = lab.record(TWO_EXECUTABLES, Simulator(UNEVEN), TIMING)
    assert_each_queue_keeps_its_order(run)
    assert_launches_match_ledger(run)


def test_executables_keep_their_order_and_are_counted_where_the_driver_cannot_copy_a_graph(lab):
    no_extensions = "[fault old]\nfunction=zeDriverGetExtensionFunctionAddress\ncaller=libzeprof.so\ncount=0\n"
    run = lab.record(TWO_EXECUTABLES, Simulator(UNEVEN + no_extensions), TIMING)
    assert_each_queue_keeps_its_order(run)
    assert_launches_match_ledger(run, untimable=len(run.ledger["kernel"]))
    assert timing_losses(run)


@pytest.mark.parametrize("bed", [Simulator(VARIED, "pvc", tiles=2, loader="1.33"),
                                 IntelDriver("pvc", tiles=2, hierarchy="COMPOSITE")], ids=["simulator", "intel"])
@pytest.mark.parametrize("case", [
    "timestamp_event_without_a_pool_is_reused_while_it_is_pending", "external_timestamp_event_is_timed",
    "timestamp_event_without_a_pool_is_timed_on_a_regular_list", "transfers_that_a_copy_engine_may_take_are_timed",
    "mutable_signal_event_is_timed_whatever_its_kind"])
def test_everything_is_timed_under_implicit_scaling(lab, case, bed):
    run = lab.record([RUN_CASE, case], bed, TIMING, env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    (assert_launches_match_ledger if isinstance(bed, Simulator) else assert_launches_match_stand_in)(run)


def test_a_printf_in_the_module_does_not_keep_timers_from_being_reused(lab):
    """Each launch ends inside its append, and the program never waits."""
    scenario = ("[device]\nsubmit_latency=0\n[kernel *]\nduration=0\n[kernel greet]\nprintf=hello\n"
                "[ledger]\ndetail=totals")
    run = lab.record([program("timing/timing-cases"), "unwaited", 20_000], Simulator(scenario), TIMING)
    assert run.kernels["alpha"]["timed"] == 20_000
    assert run.ledger["totals"][0]["events_created"] < 5000


def test_a_gated_queue_does_not_cost_a_long_wait_in_every_round(lab):
    """The first wait takes 200 ms, and the others 1% of the run. The rest is room for a thread that wakes late."""
    run = lab.record([program("timing/timing-cases"), "gated-rounds", 12], options=TIMING)
    assert run.counts == run.ledger.counts
    summary = run.report["summary"]
    assert 0.2e9 <= summary["profiler_ns"] < 1.2e9 + 0.01 * summary["wall_ns"]


def test_a_list_that_may_be_saved_as_a_binary_gets_no_timers(lab):
    """A list that is loaded from it would write to them, which on Intel's driver is a page fault."""
    run = lab.record([program("timing/saved-list")], IntelDriver("pvc"), TIMING)
    run.ledger.assert_clean()
    assert run.counts == {"store": 1}
    assert [(loss["count"], "binary" in loss["why"]) for loss in timing_losses(run)] == [(1, True)]
