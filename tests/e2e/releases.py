"""Runs the tests of counters, sensors and the diagnosis on the simulator's older releases of Intel's driver too.

A small share of them always runs so. TEST_DRIVERS=all, or a list such as 24.39,25.18, runs every one."""
import os

OLDER = ["24.39", "25.18"]
MODULES = {"test_attribution", "test_counter_access", "test_diagnosis", "test_queries", "test_streams",
           "test_telemetry"}

ALWAYS = {
    "test_two_kernels_that_alternate_each_get_their_own_rows_of_the_stream",
    "test_rules_without_their_inputs_are_skipped_or_less_sure",
    "test_queries_equal_the_ledger_and_percentages_are_weighted_by_clocks",
    "test_every_tile_has_queries_rows_and_all_its_stall_samples",
    "test_energy_and_throttling_equal_the_ledger",
    "test_each_tile_has_its_own_sensors",
}

# What a test needs that some releases lack. A key holds parts of the test's name and parameters.
NO_STALLS_ON_XE = (OLDER, "has no stall sampling on xe")
NEEDS = {
    ("test_every_tile_has_queries_rows_and_all_its_stall_samples", "bmg"): NO_STALLS_ON_XE,
    ("test_a_device_that_lacks_a_group_or_stall_sampling",): NO_STALLS_ON_XE,
    ("test_kernel_rule_holds", "bmg-barrier-bound"): NO_STALLS_ON_XE,
    ("test_kernel_rule_holds", "bmg-instruction-fetch"): NO_STALLS_ON_XE,
    ("test_kernel_rule_holds", "bmg-latency-bound"): NO_STALLS_ON_XE,
    ("test_the_variable_is_set_only_where", "only stalls"): (OLDER, "can safely start on stall sampling alone"),
    ("test_a_job_with_timing_only_gets_counters_an_hour_later",): (OLDER, "cannot disable metrics"),
    ("test_wrapped_handles_are_translated_for_the_enable_function",): (["24.39"], "has no enable function"),
    ("zesInit ends legacy mode",): (["24.39"], "refuses zesInit in legacy mode"),
    ("test_overflows_are_losses_and_no_row_spans_one",): (["24.39"], "does not report overflows"),
}


def releases_for(module, function):
    """The older releases that a test runs on, besides the simulator's default."""
    wanted = os.environ.get("TEST_DRIVERS")
    if module not in MODULES:
        return []
    if wanted:
        return OLDER if wanted == "all" else wanted.split(",")
    return OLDER if function in ALWAYS else []


def lack_of(release, test):
    """Why a test cannot run on that release, or None."""
    return next((f"driver {release} {lack}" for parts, (releases, lack) in NEEDS.items()
                 if all(part in test for part in parts) and release in releases), None)
