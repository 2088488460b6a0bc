"""The cases and the random programs on Intel's driver in its other setups. By default each setup runs all cases in
one process, and a few seeds. LONG_TESTS runs each case alone too, and TEST_SEEDS chooses the seeds."""
import os
import shutil

import pytest

from beds import IntelDriver, Simulator
from cases import CASES, RUN_CASE, VARIED
from ledger import assert_launches_match_stand_in
from test_cases import LOG_CALLS, MULTIPLE_INDIRECT, SHARED_COUNT, assert_counts_are_the_programs, calls
from test_random import SEEDS, record_seed

SETUPS = {
    "flat": IntelDriver("pvc", tiles=2),
    "composite": IntelDriver("pvc", tiles=2, hierarchy="COMPOSITE"),
    "direct-pvc": IntelDriver("pvc", direct_submission=True),
    "direct-bmg": IntelDriver("bmg", direct_submission=True),
    "i915": IntelDriver("pvc-i915"),
    "i915-flat": IntelDriver("pvc-i915", tiles=2, direct_submission=True),
    "i915-composite": IntelDriver("pvc-i915", tiles=2, hierarchy="COMPOSITE"),
    "mtl": IntelDriver("mtl"),
    "mtl-upstream": IntelDriver("mtl-upstream"),
}
OWN_HOST_TIMES = "programs_own_host_times_stay_on_the_hosts_clock"
MUTABLE_SIGNAL = CASES["mutable_signal_event_is_timed_whatever_its_kind"]
each_setup = pytest.mark.parametrize("bed", SETUPS.values(), ids=SETUPS)
on_demand = pytest.mark.skipif(not os.environ.get("LONG_TESTS"), reason="LONG_TESTS is not set")


# Many programs here execute a list again while it is in flight. The driver jumps to a list and patches the jump back,
# so with no tool attached that skips executions under direct submission, and hangs under implicit scaling.
CALL_LISTS = {"DispatchCmdlistCmdBufferPrimary": 0}


def can_run(bed, case):
    """Whether the case works there without zeprof."""
    name = case["name"]
    if name == MULTIPLE_INDIRECT:  # the stand-in runs predicated launches only on a Max, and not out of a ring
        return bed.device.startswith("pvc") and not bed.direct_submission
    if name == OWN_HOST_TIMES and bed.device not in ("pvc", "bmg"):  # on i915 a busy host skews the driver's clocks
        return False
    if "ipc" in name and (bed.tiles, bed.hierarchy) == (2, "FLAT"):  # the driver refuses its own handle
        return False
    return name != SHARED_COUNT and not (bed.device.startswith("pvc") and case["images"])


def environment_for(bed):
    return CALL_LISTS if bed.direct_submission or bed.hierarchy == "COMPOSITE" else {}


def each_case(setups):
    return pytest.mark.parametrize("bed, case", [
        pytest.param(SETUPS[setup], case, id=f"{name}-{setup}")
        for setup in setups for name, case in CASES.items() if can_run(SETUPS[setup], case)])


def assert_cases_are_exact(run, bed, cases):
    if not (bed.tiles > 1 and any(case["by_device"] for case in cases)):
        assert_counts_are_the_programs(run, cases)
    # A Meteor Lake cannot be asked about a counter-based event without blocking, and a mutable one cannot be swapped.
    unreadable = 4 if bed.device.startswith("mtl") and MUTABLE_SIGNAL in cases else 0
    assert_launches_match_stand_in(run, unreadable + sum(case["untimable"] for case in cases))


@each_setup
def test_all_cases_in_one_process(lab, bed):
    cases = [case for case in CASES.values() if can_run(bed, case) and not case["alone"] and not case["by_device"]]
    run = lab.record([RUN_CASE, *(case["name"] for case in cases)], bed,
                     env=environment_for(bed) | {"XE_KERNEL_NS": 30_000})
    assert_cases_are_exact(run, bed, cases)


@pytest.mark.parametrize("setup, places", [("flat", 2), ("composite", 3), ("i915-flat", 2), ("i915-composite", 3)])
def test_each_tile_and_the_whole_card_are_devices_of_their_own(lab, setup, places):
    run = lab.record([RUN_CASE, "every_device_and_tile_is_timed"], SETUPS[setup])
    assert run.counts == dict.fromkeys(["alpha", "beta", "gamma"], places)
    assert len({row["device_uuid"] for row in run.commands}) == places
    assert {line["tile"] for line in run.ledger["kernel"]} == {0, 1}
    assert_launches_match_stand_in(run)


@on_demand
@each_case(SETUPS)
def test_each_case_alone(lab, bed, case):
    env = LOG_CALLS | environment_for(bed)
    expected = calls(lab.run([RUN_CASE, case["name"]], bed, env=env), case)
    run = lab.record([RUN_CASE, case["name"]], bed, env=env)
    assert calls(run, case) == expected
    assert_cases_are_exact(run, bed, [case])


@on_demand
@each_case(["flat", "composite"])
def test_the_simulator_answers_each_call_as_intels_driver_does_on_two_tiles(lab, bed, case):
    env = LOG_CALLS | environment_for(bed) | {"ZE_FLAT_DEVICE_HIERARCHY": bed.hierarchy}
    simulator = Simulator(VARIED, "pvc", tiles=2, loader="1.33")
    assert calls(lab.run([RUN_CASE, case["name"]], simulator, env=env), case) == \
        calls(lab.run([RUN_CASE, case["name"]], bed, env=env), case)


@each_setup
@pytest.mark.parametrize("seed", SEEDS if "TEST_SEEDS" in os.environ else [8, 9, 11, 50, 97])
def test_random_program_is_exact(lab, bed, seed):
    run, own = record_seed(lab, seed, bed, env=CALL_LISTS | {"XE_KERNEL_NS": 20_000})
    assert_launches_match_stand_in(run, own["untimable"])
    shutil.rmtree(lab.folder)
