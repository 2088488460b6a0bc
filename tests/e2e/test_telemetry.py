"""Sensors through sysman, and the clock lock."""
import os
import signal

import pytest

from beds import Simulator
from ledger import Ledger
from samples import Samples, proceed, script, wait_until, warnings

TELEMETRY = ["--collect", "telemetry", "--telemetry-period", "10ms"]
HOT = "[kernel alpha]\nduration=150ms\npower_w=400\nfrequency_mhz=900\nthrottle=power\n"
SOURCES = {
    "frequency": {"frequency", "requested_frequency", "throttle_reasons"},
    "power": {"energy", "power"},
    "limits": {"power_limit"},
    "performance": {"performance_factor"},
    "temperature": {"temperature", "memory_temperature"},
    "engines": {"engine_activity", "compute_activity", "copy_activity"},
    "memory": {"memory_used"},
    "bandwidth": {"memory_read_rate", "memory_write_rate"},
    "ras": {"correctable_errors", "uncorrectable_errors"},
}
ALL_SENSORS = set().union(*SOURCES.values())


def sensors(samples):
    return {sensor["name"] for sensor in samples["sensor"]}


def assert_energy_matches_ledger(run, samples, tile=None, device=None):
    """Discovery reads the counter too, so the ledger's last readings are the ones that were recorded."""
    recorded = [value for _, value in samples.readings("energy", device)]
    true = [line["energy_j"] for line in run.ledger["energy"] if tile in (None, line["tile"])][-len(recorded):]
    assert recorded == pytest.approx([value - true[0] for value in true], abs=1e-3)
    assert recorded[-1] > 0
    return true


def assert_throttling_matches_ledger(run, samples):
    """A reading is stamped just before it is taken, and so lies before the next one's stamp."""
    [throttle] = run.ledger["throttle"]
    readings = samples.readings("throttle_reasons")
    for (from_ns, reasons), (to_ns, _) in zip(readings, readings[1:]):
        if throttle["start_ns"] <= from_ns and to_ns <= throttle["end_ns"]:
            assert reasons == 1
        if to_ns < throttle["start_ns"] or from_ns > throttle["end_ns"]:
            assert reasons == 0
    assert {reasons for _, reasons in readings} == {0, 1}


@pytest.mark.parametrize("device, loader", [("pvc", "newest"), ("bmg", "newest"), ("pvc", "system"), ("bmg", "1.21")])
def test_energy_and_throttling_equal_the_ledger(lab, device, loader):
    run = lab.record(script("launch beta 1", "nap 30", "launch alpha 1", "nap 30", "sysman-variable"),
                     Simulator(HOT, device, loader=loader), TELEMETRY)
    samples = Samples(run)
    true = assert_energy_matches_ledger(run, samples)
    assert_throttling_matches_ledger(run, samples)
    assert run.report["summary"]["energy_j"] == pytest.approx(true[-1] - true[0], abs=1e-2)
    assert 900 in {value for _, value in samples.readings("frequency")}
    assert (run.stdout, warnings(run)) == ("unset\ndone\n", [])


def test_energy_is_carried_across_a_wrap_of_its_counter(lab):
    run = lab.record(script("launch alpha 4"),
                     Simulator(f"{HOT}[sysman]\nenergy_start_j=262000\nidle_power_w=1", "bmg"), TELEMETRY)
    true = assert_energy_matches_ledger(run, Samples(run))
    assert true[0] < 262144 < true[-1]


@pytest.mark.parametrize("source", SOURCES)
def test_a_source_that_needs_root_is_left_out_with_the_reason_and_the_rest_go_on(lab, source):
    run = lab.record(script("allocate 65536", "launch beta 1", "nap 20", "launch alpha 1"),
                     Simulator(f"{HOT}[sysman]\ndenied={source}"), TELEMETRY)
    samples = Samples(run)
    assert ALL_SENSORS - sensors(samples) == SOURCES[source]
    [note] = samples.notes
    assert "root" in note and warnings(run) == []
    if source != "power":
        assert_energy_matches_ledger(run, samples)
    if source != "frequency":
        assert_throttling_matches_ledger(run, samples)


def test_memory_that_is_all_free_is_no_reading_since_that_is_how_i915_denies_it(lab):
    run = lab.record(script("launch alpha 1", "allocate 65536"), options=TELEMETRY)
    assert {value for _, value in Samples(run).readings("memory_used")} == {65536}


def test_a_reading_that_fails_is_a_loss_and_costs_no_energy(lab):
    run = lab.record(script("launch alpha 1", "hold"),
                     Simulator(f"{HOT}[fault f]\nfunction=zesPowerGetEnergyCounter\nnth=5"), TELEMETRY, wait=False)
    wait_until(lambda: len(Ledger(run.ledger_path)["energy"]) > 6, "readings")
    samples = Samples(run.finish(stdin="\n"))
    assert_energy_matches_ledger(run, samples)
    assert samples.losses == {"sensor readings": 1}


def test_without_sysman_the_report_says_why(lab):
    run = lab.record(script("launch alpha 1"), Simulator("[sysman]\nmissing=init", loader="1.33"), TELEMETRY)
    assert any("no telemetry" in note for note in run.report["notes"])
    assert run.report["summary"].get("energy_j") is None


def test_the_systems_loader_gives_telemetry_though_it_may_lack_zesinit(lab):
    run = lab.record(script("launch alpha 1"), Simulator(HOT, loader="system"), TELEMETRY)
    assert_energy_matches_ledger(run, Samples(run))


@pytest.mark.parametrize("hierarchy, steps, legacy", [
    ("FLAT", ["launch alpha 1", "device 1", "launch alpha 1"], {}),
    ("COMPOSITE", ["launch alpha 1"], {}),
    ("COMPOSITE", ["launch alpha 1"], {"ZES_ENABLE_SYSMAN": 1}),
], ids=["flat", "composite", "composite in legacy mode"])
def test_each_tile_has_its_own_sensors(lab, hierarchy, steps, legacy):
    run = lab.record(script(*steps), Simulator(HOT.replace("150ms", "40ms"), tiles=2), TELEMETRY,
                     env={"ZE_FLAT_DEVICE_HIERARCHY": hierarchy} | legacy)
    samples = Samples(run)
    devices = sorted({sensor["device"] for sensor in samples["sensor"]})
    assert len(devices) == 2 and "card_power" in sensors(samples)
    for tile, device in enumerate(devices):
        assert_energy_matches_ledger(run, samples, tile, device)


@pytest.mark.parametrize("device, env, steps", [
    ("pvc", {}, ["zes-init", "launch alpha 1"]),
    ("pvc", {}, ["launch alpha 1", "zes-init"]),
    ("pvc", {"ZES_ENABLE_SYSMAN": 1}, ["legacy-sysman", "launch alpha 1"]),
    ("bmg", {"ZES_ENABLE_SYSMAN": 1}, ["legacy-sysman", "launch alpha 1"]),
    ("bmg", {"ZES_ENABLE_SYSMAN": 1}, ["launch alpha 1", "zes-init"]),
], ids=["zesInit first", "zesInit later", "legacy", "legacy on Xe2", "zesInit ends legacy mode"])
def test_a_program_that_uses_sysman_itself_is_unharmed(lab, device, env, steps):
    bed = Simulator(device=device, loader="1.33" if "zes-init" in steps else "newest")
    run = lab.record(script(*steps, "nap 30", "own-energy"), bed, TELEMETRY, env=env)
    run.ledger.assert_clean()
    samples = Samples(run)
    assert run.stdout == "own energy\ndone\n" and samples.losses == {}
    assert samples.readings("energy")[-1][0] > run.ledger["kernel"][0]["end_ns"] + 30e6


def test_nothing_is_read_during_a_pause_and_its_energy_is_left_out(lab):
    run = lab.record(script("launch beta 1", "hold", "launch alpha 1", "hold"), Simulator(HOT), TELEMETRY, wait=False)
    assert run.hear() == "holding"
    lab.zeprof("ctl", run.trace, "pause")
    run.tell()
    assert run.hear() == "holding"
    lab.zeprof("ctl", run.trace, "resume")
    energy = Samples(run.finish(stdin="\n")).readings("energy")
    kernel = run.ledger["kernel"][1]
    before = [value for time_ns, value in energy if time_ns < kernel["start_ns"]]
    after = [value for time_ns, value in energy if time_ns > kernel["end_ns"]]
    assert len(before) + len(after) == len(energy) and before[-1] == after[0]


def ranges(run, tile=0):
    return [(line["min_mhz"], line["max_mhz"]) for line in Ledger(run.ledger_path)["frequency_range"]
            if line["tile"] == tile]


LOCK = ["--collect", "telemetry", "--lock-clock", 1000]
LOCKED_AND_RESTORED = [(1000, 1000), (200, 1600)]


@pytest.mark.parametrize("last, status", [("nap 0", 0), ("abort", -signal.SIGABRT)])
def test_a_locked_clock_is_restored_when_the_program_ends_or_crashes(lab, last, status):
    run = lab.record(script("launch alpha 1", last), Simulator(tiles=2), LOCK, status=status)
    assert ranges(run, 0) == ranges(run, 1) == LOCKED_AND_RESTORED
    [kernel] = run.ledger["kernel"]
    assert kernel["clocks"] == pytest.approx(kernel["duration_ns"], rel=0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_locked_clock_is_restored_when_the_whole_job_is_interrupted_or_killed(lab, number):
    run = lab.record(script("hold"), options=LOCK, wait=False)
    assert run.hear() == "holding"
    os.killpg(run.process.pid, number)
    run.finish(None)
    wait_until(lambda: ranges(run) == LOCKED_AND_RESTORED, "the restoration")


def test_runs_share_a_locked_clock_until_the_last_has_ended(lab):
    bed = Simulator(options=("--machine", lab.folder / "machine"))
    first = lab.record(script("hold"), bed, LOCK, wait=False)
    assert first.hear() == "holding"
    second = lab.record(script("hold", "hold"), bed, LOCK, wait=False)
    proceed(second)
    third = lab.record(script(), bed, ["--lock-clock", 1400], status=125)
    assert "another run holds it at another frequency" in third.stderr
    assert ranges(first.finish(stdin="\n")) == [(1000, 1000)]
    assert ranges(second.finish(stdin="\n")) == []
    wait_until(lambda: ranges(first) == LOCKED_AND_RESTORED, "the restoration")


@pytest.mark.parametrize("scenario, mhz, message", [("[sysman]\ndenied=set_frequency", 1000, "it needs root"),
                                                    ("", 9000, "its range is 200 to 1600 MHz")])
def test_a_clock_that_cannot_be_locked_stops_the_run_before_it_starts(lab, scenario, mhz, message):
    run = lab.record(script(), Simulator(scenario), ["--lock-clock", mhz], status=125)
    assert message in run.stderr and (run.stdout, ranges(run)) == ("", [])
