"""Device ticks become the right host times, whatever the device's clock does."""
import pytest

from beds import Simulator, program
from cases import RUN_CASE, VARIED
from ledger import ALIGNMENT_NS, assert_launches_match_ledger, span_ns

TIMING = ["--collect", "timing"]


def record_loop(lab, scenario, launches=20, wait_every=1):
    run = lab.record([program("programs/launch-loop"), launches, wait_every], Simulator(scenario), TIMING)
    assert_launches_match_ledger(run)
    return run


@pytest.mark.parametrize("bits, global_bits", [(32, 32), (32, 36), (36, 36), (64, 64)])
def test_timestamps_are_masked_to_their_valid_bits(lab, bits, global_bits):
    record_loop(lab, VARIED + f"[device]\nclock_bits={bits}\nglobal_clock_bits={global_bits}\nclock_start_ticks=5e14")


@pytest.mark.parametrize("bits, global_bits", [(32, 32), (32, 36), (36, 36)])
def test_clock_that_wraps_in_mid_kernel_gives_the_true_duration(lab, bits, global_bits):
    """Kernels run back to back for longer than the clock takes to wrap, so that one must straddle a wrap."""
    hz = 2 ** bits // 2000 if bits == 32 else 2 ** bits // 4000
    scenario = f"[device]\nclock_bits={bits}\nglobal_clock_bits={global_bits}\nclock_hz={hz}\n" \
        f"clock_start_ticks={-hz * 400}\n[kernel *]\nduration=40s\nnoise_percent=5\n"
    run = lab.record([program("programs/launch-loop"), 12], Simulator(scenario, options=("--time-scale", 500)), TIMING)
    assert_launches_match_ledger(run)
    if run.ledger["kernel"][0]["start_ticks"] >> bits == 0:  # unless starting up took until after the wrap
        assert any(line["start_ticks"] >> bits != line["end_ticks"] >> bits for line in run.ledger["kernel"])


def test_clock_that_wraps_between_submission_and_start_places_the_launch(lab):
    scenario = "[device]\nclock_hz=19200000\nclock_start_ticks=-5760000\nsubmit_latency=300ms\n"
    run = record_loop(lab, scenario, launches=1)
    assert run.ledger["kernel"][0]["start_ticks"] >= 2 ** 32


def test_tick_that_is_no_whole_number_of_nanoseconds_loses_nothing(lab):
    record_loop(lab, "[device]\nclock_hz=19200000\n[kernel *]\nduration=50ms", launches=2)


@pytest.mark.parametrize("latency", ["-80ns", "0ns", "-3us"])
def test_start_at_or_just_before_submission_is_not_taken_for_a_wrap(lab, latency):
    record_loop(lab, VARIED + f"[device]\nsubmit_latency={latency}")


def test_command_that_takes_no_time_shows_zero_and_not_a_blank(lab):
    run = record_loop(lab, "[kernel *]\nduration=0ns", launches=3)
    assert [run.kernels["alpha"][key] for key in ("timed", "total_ns", "min_ns", "max_ns")] == [3, 0, 0, 0]
    assert [row["duration_ns"] for row in run.commands] == ["0"] * 3


def test_submission_lines_up_with_another_log_of_the_host_clock(lab):
    run = lab.record([RUN_CASE, "polled_event_collects"], Simulator(VARIED), TIMING)
    lines = run.ledger["kernel"]
    for row, line, previous in zip(run.commands[1:], lines[1:], lines):
        assert previous["end_ns"] <= int(row["origin_raw_ns"]) + int(row["submit_ns"]) <= line["submit_ns"]


@pytest.mark.parametrize("device, drift_ppm", [("pvc", 50), ("bmg", -50)])
def test_host_and_device_stay_aligned_through_an_hour_of_drift(lab, device, drift_ppm):
    """Uncorrected, the clocks would be 180 ms apart. PVC's timestamps also wrap ten times."""
    bed = Simulator(f"[device]\ndrift_ppm={drift_ppm}\n", device, options=("--time-scale", 1000))
    run = lab.record([program("programs/paced-launches"), 3600, 20_000], bed, TIMING)
    assert run.counts == run.ledger.counts
    starts_ns = sorted(span_ns(row)[0] for row in run.commands)
    errors_ns = [abs(start_ns - line["start_ns"]) for start_ns, line in zip(starts_ns, run.ledger["kernel"])]
    assert max(errors_ns) <= ALIGNMENT_NS


def test_readings_of_the_clocks_that_a_starved_host_spoils_misplace_no_launch(lab):
    run = lab.record([program("programs/paced-launches"), 2, 10_000], Simulator("[device]\nlate_clock=1ms"), TIMING)
    assert_launches_match_ledger(run)


@pytest.mark.threads
@pytest.mark.parametrize("options", [TIMING, []], ids=["timing", "default"])
def test_program_and_zeprof_never_spoil_each_others_readings_of_the_clock(lab, options):
    run = lab.record([program("programs/clock-reader"), 1500], Simulator(VARIED), options)
    assert_launches_match_ledger(run)
