"""Every command is timed exactly once, whatever the program does. The programs are in tests/programs/cases/."""
import pytest

from beds import IntelDriver, Simulator
from cases import CASES, RUN_CASE, VARIED, launches_of, lines_of
from ledger import assert_launches_match_ledger, assert_launches_match_stand_in

LOG_CALLS = {"PROGRAM_LOG_CALLS": 1}
EACH_CASE = [pytest.param(case, device, id=f"{name}-{device}", marks=[pytest.mark.threads] if case["threads"] else [])
             for name, case in CASES.items() for device in ("pvc", "bmg") if device == "bmg" or not case["images"]]
# Queries change how a launch is appended, so one device goes with them and one without.
COLLECT = {"pvc": [], "bmg": ["--collect", "timing"]}
MULTIPLE_INDIRECT = "multiple_indirect_launch_counts_each_kernel"
SHARED_COUNT = "launch_count_in_shared_memory_stays_on_the_device"
PRINTF_CASE = "kernel_printf_appears_by_the_end_of_the_programs_wait"


def assert_counts_are_the_programs(run, cases):
    assert run.counts == launches_of(cases), run.command
    assert sum(row["count"] for row in run.report["transfers"]) == sum(case["transfers"] for case in cases)


def calls(run, case):
    """Each function that the program called with its result, in order unless threads decide the order."""
    return sorted(lines_of(run, "call")) if case["threads"] else lines_of(run, "call")


@pytest.mark.parametrize("case, device", EACH_CASE)
def test_on_the_simulator(lab, case, device):
    run = lab.record([RUN_CASE, case["name"]], Simulator(VARIED, device), COLLECT[device])
    assert_counts_are_the_programs(run, [case])
    assert_launches_match_ledger(run, case["untimable"])
    assert run.messages[:-1] == []  # the last says where the trace is
    for name, own_ns in lines_of(run, "own"):
        assert any(abs(int(own_ns) - true_ns) <= run.ledger.tick_ns for true_ns in run.ledger.durations_ns(name))


def calls_on_intels_driver(lab, case, device):
    if (case["name"], device) == (MULTIPLE_INDIRECT, "bmg"):
        pytest.skip("as BMG, the stand-in runs no predicated launch, with or without zeprof")
    if case["name"] == SHARED_COUNT:
        pytest.skip("the stand-in makes no copies, so the count never reaches the device")
    return calls(lab.run([RUN_CASE, case["name"]], IntelDriver(device), env=LOG_CALLS), case)


@pytest.mark.parametrize("case, device", EACH_CASE)
def test_the_simulator_answers_each_call_as_intels_driver_does(lab, case, device):
    expected = calls_on_intels_driver(lab, case, device)
    # On an older loader than the driver's, the program would make other calls.
    run = lab.run([RUN_CASE, case["name"]], Simulator(VARIED, device, loader="1.33"), env=LOG_CALLS)
    assert calls(run, case) == expected


@pytest.mark.parametrize("case, device", EACH_CASE)
def test_on_intels_driver(lab, case, device):
    """Also: each call's result is the same with and without zeprof."""
    expected = calls_on_intels_driver(lab, case, device)
    run = lab.record([RUN_CASE, case["name"]], IntelDriver(device), COLLECT[device], env=LOG_CALLS)
    assert calls(run, case) == expected
    assert_counts_are_the_programs(run, [case])
    assert_launches_match_stand_in(run, case["untimable"])
    for name, own_ns in lines_of(run, "own"):
        measured_ns = [int(row["duration_ns"]) for row in run.commands if row["symbol"] == name]
        assert any(abs(int(own_ns) - duration_ns) <= 1 for duration_ns in measured_ns)


VALIDATION = {"ZE_ENABLE_VALIDATION_LAYER": 1, "ZE_ENABLE_PARAMETER_VALIDATION": 1}


@pytest.mark.parametrize("bed, loader_minor, collect, env", [
    pytest.param(Simulator(VARIED, "bmg", loader="system"), 8, "timing", {}, id="system-loader"),
    pytest.param(Simulator(VARIED, "bmg", loader="system"), 8, "query,stream", {}, id="system-queried"),
    pytest.param(Simulator(VARIED, "bmg", loader="1.21"), 21, "timing", {}, id="loader-1.21"),
    pytest.param(Simulator(VARIED, "bmg", loader="1.21"), 21, "query,stream", VALIDATION, id="1.21-validated"),
    pytest.param(Simulator(VARIED, "bmg", loader="1.33"), 33, "all", {}, id="loader-1.33"),
    pytest.param(Simulator(VARIED, "bmg", loader="1.33"), 33, "query,stream", VALIDATION, id="1.33-validated"),
    pytest.param(Simulator(VARIED, "pvc", loader="1.33"), 33, "timing", {}, id="pvc-timing-only"),
    pytest.param(Simulator(VARIED, "pvc", loader="1.33"), 33, "query", {}, id="every-launch-queried"),
    pytest.param(Simulator(VARIED + "[device]\noverlap=true\n", "pvc", loader="1.33"), 33, "timing", {},
                 id="commands-end-out-of-order"),
    pytest.param(Simulator(VARIED, "pvc", tiles=2, loader="1.33"), 33, "query,stream",
                 {"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}, id="implicit-scaling"),
    pytest.param(Simulator(VARIED, "bmg", loader="1.33", options=("--drivers", 2)), 33, "query,stream", {},
                 id="two-drivers"),
])
def test_all_cases_in_one_process(lab, bed, loader_minor, collect, env):
    cases = [case for case in CASES.values() if case["loader_minor"] <= loader_minor and not case["by_device"]
             and not case["alone"] and (bed.device == "bmg" or not case["images"])]
    run = lab.record([RUN_CASE, *(case["name"] for case in cases)], bed, ["--collect", collect], env=env)
    assert_counts_are_the_programs(run, cases)
    assert_launches_match_ledger(run, sum(case["untimable"] for case in cases))


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_all_cases_on_intels_driver_under_the_validation_layer_with_slow_kernels(lab, device):
    cases = [case for case in CASES.values() if case["name"] != MULTIPLE_INDIRECT and not case["alone"]
             and (device == "bmg" or not case["images"])]
    run = lab.record([RUN_CASE, *(case["name"] for case in cases)], IntelDriver(device),
                     env=VALIDATION | {"XE_KERNEL_NS": 30_000})
    assert_counts_are_the_programs(run, cases)
    assert_launches_match_stand_in(run, sum(case["untimable"] for case in cases))


@pytest.mark.parametrize("device", ["pvc", "bmg"])
@pytest.mark.parametrize("name", ["list_executed_again_behind_a_gate_does_not_deadlock",
                                  "list_appended_twice_behind_a_gate_does_not_deadlock"])
def test_a_wait_that_intels_driver_ends_early_costs_no_times(lab, name, device):
    """The wait returns when the list's first execution ends, while the others are still to run."""
    run = lab.record([RUN_CASE, name], IntelDriver(device), ["--collect", "timing"], env={"XE_KERNEL_NS": 5_000_000})
    assert_counts_are_the_programs(run, [CASES[name]])
    assert_launches_match_stand_in(run)


def test_times_that_appear_just_after_a_wait_are_read(lab):
    """As those of an indirect launch on an in-order list may."""
    late = "[fault late]\nfunction=zeEventQueryKernelTimestamp\ncaller=libzeprof.so\nnth=2\nresult=1\n"
    run = lab.record([RUN_CASE, "indirect_launch_is_timed"], Simulator(VARIED + late), ["--collect", "timing"])
    assert_launches_match_ledger(run)


def test_a_launch_count_in_shared_memory_is_left_on_the_device(lab):
    """The program fails if the pages come back to the host."""
    run = lab.record([RUN_CASE, SHARED_COUNT], IntelDriver(), ["--collect", "timing"])
    assert lines_of(run, "migrated") == [["1"]]


@pytest.mark.parametrize("collect", ["timing", "query"])
def test_kernel_printf_appears_where_it_does_without_zeprof(lab, collect):
    run = lab.record([RUN_CASE, PRINTF_CASE], Simulator(VARIED), ["--collect", collect])
    assert run.stdout == "hello from the device\nwaited\n" * 4


@pytest.mark.parametrize("names", [
    ["copies_are_timed_in_every_direction", "copies_of_pageable_memory_are_timed", "region_copy_is_timed",
     "fill_is_timed"],
    ["copy_of_imported_memory_is_timed"],
], ids=["allocated", "imported"])
def test_transfers_have_their_direction_and_bytes(lab, names):
    run = lab.record([RUN_CASE, *names])
    kinds = {(line["kind"], line["pageable"]) for line in run.ledger["transfer"]}
    assert {(row["kind"], row["pageable"]) for row in run.report["transfers"]} == kinds
    for row in run.report["transfers"]:
        lines = [line for line in run.ledger["transfer"]
                 if (line["kind"], line["pageable"]) == (row["kind"], row["pageable"])]
        assert (row["count"], row["bytes"]) == (len(lines), sum(line["bytes"] for line in lines))
        assert abs(row["total_ns"] - sum(line["duration_ns"] for line in lines)) <= run.ledger.tick_ns * len(lines)


def test_launches_have_the_shape_that_ran(lab):
    run = lab.record([RUN_CASE, "cooperative_launch_is_timed", "launch_with_arguments_is_timed",
                      "launch_with_parameters_is_timed", "list_is_timed_after_its_group_count_is_mutated"])
    assert sorted((row["symbol"], [int(row[f"groups_{axis}"]) for axis in "xyz"],
                   [int(row[f"local_{axis}"]) for axis in "xyz"]) for row in run.commands) == \
        sorted((line["name"], line["groups"], line["group_size"]) for line in run.ledger["kernel"])


def test_kernel_filter_applies_to_every_kind_of_launch(lab):
    names = [name for name in CASES if "launch" in name and ("_is_timed" in name or "multiple" in name)]
    run = lab.record([RUN_CASE, *names], options=["--exclude", "alpha|store"])
    assert run.ledger.counts.keys() == {"alpha", "beta", "store"}
    assert run.counts == {"beta": run.ledger.counts["beta"]}


@pytest.mark.threads
def test_launches_name_the_thread_that_submitted_them(lab):
    run = lab.record([RUN_CASE, "threads_with_their_own_lists_are_all_timed"])
    assert sorted(int(row["thread"]) for row in run.commands) == sorted(line["tid"] for line in run.ledger["kernel"])
