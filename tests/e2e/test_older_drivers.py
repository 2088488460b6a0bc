"""What differs between releases of Intel's driver, between kernel drivers, and between the modes of sysman."""
import json
import os
import signal
import time

import pytest

from beds import ROOT, ZEPROF, Simulator, program, sycl_program
from cases import CASES, RUN_CASE, VARIED, launches_of
from ledger import assert_launches_match_ledger, assert_report_matches_ledger
from samples import Samples, script, warnings
from test_telemetry import ALL_SENSORS, HOT, TELEMETRY, assert_energy_matches_ledger, sensors

BRIEF = HOT.replace("150ms", "40ms")
LONG_ENOUGH = HOT.replace("150ms", "500ms")  # for a reading to fall inside it on a busy host
LEGACY = {"ZES_ENABLE_SYSMAN": 1}
CARDS_OWN = {"card_power", "power_limit"}


def on(driver, scenario="", device="pvc", **how):
    return Simulator(f"{scenario}\n[device]\ndriver={driver}", device, **how)


@pytest.mark.parametrize("driver", ["24.39", "25.18"])
@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_rows_lie_where_their_kernel_ran_whatever_the_driver_says_of_the_counters_clock(lab, driver, device):
    scenario = "[kernel alpha]\nduration=20ms\nXVE_ACTIVE=70\nXVE_STALL=20\n[kernel beta]\nduration=20ms\nXVE_ACTIVE=10"
    run = lab.record(script("launch beta 1", "launch alpha 1", "launch beta 1"), on(driver, scenario, device),
                     ["--collect", "stream"], env={"ZET_ENABLE_METRICS": 1})
    samples = Samples(run)
    kernel = run.ledger["kernel"][1]
    active = [samples.values(row)["XVE_ACTIVE"] for row in samples["row"]
              if kernel["start_ns"] + 10_000 <= row["start_ns"] <= kernel["end_ns"] - row["duration_ns"] - 10_000]
    assert len(active) > 10 and active == pytest.approx([70] * len(active), abs=0.1)
    assert samples.notes == []


@pytest.mark.parametrize("driver, tiles", [("24.39", 1), ("24.39", 2), ("25.18", 1)])
def test_a_b580_has_160_xves_though_older_drivers_multiply_them_by_its_slices(lab, driver, tiles):
    run = lab.record(script("launch alpha 1"), on(driver, device="bmg", tiles=tiles), ["--collect", "timing"])
    assert max(device["xves"] for device in run.report["devices"]) == 160 * tiles


@pytest.mark.parametrize("driver", ["24.26", "26.27"])
def test_local_arguments_count_as_slm(lab, driver):
    run = lab.record([program("counters/local-memory"), 4096, 1024, 8192, 1024], on(driver), ["--collect", "timing"])
    samples = Samples(run)
    symbols = {kernel["id"]: kernel["symbol"] for kernel in samples["kernel"]}
    assert [shape["slm_bytes"] for shape in samples["shape"] if symbols[shape["kernel"]] == "tiled"] == [5120, 9216]
    assert [variant["slm_bytes"] for variant in run.kernels["tiled"]["variants"]] == [5120]
    assert not run.kernels["untiled"]["variants"][0].get("slm_bytes"), "a null pointer is no local memory"


@pytest.mark.parametrize("driver", ["24.39", "26.27"])
@pytest.mark.parametrize("env", [{}, LEGACY], ids=["zesInit", "legacy"])
def test_under_wsl2_the_program_runs_and_the_report_says_why_it_has_no_sensors(lab, driver, env):
    run = lab.record(script("launch alpha 3"), on(driver, "[device]\nkernel_driver=wsl"), TELEMETRY, env=env)
    assert_report_matches_ledger(run)
    [note] = Samples(run).notes
    assert "WSL2" in note and run.stdout == "done\n"


@pytest.mark.parametrize("command", [["list"], ["monitor", "--duration", "20ms"], ["doctor"]], ids=" ".join)
def test_under_wsl2_the_commands_without_a_program_name_it_too(lab, command):
    run = lab.run([ZEPROF, *command], on("24.39", "[device]\nkernel_driver=wsl"), status=None)
    assert run.returncode in (0, 1) and "WSL2" in run.stdout + run.stderr
    run.ledger.assert_clean()


def test_cards_and_tiles_are_found_by_their_address_where_sysman_knows_no_uuids(lab):
    run = lab.record(script("device 3", "launch alpha 1"), on("24.26", f"{LONG_ENOUGH}[device]\ncount=2", tiles=2),
                     TELEMETRY)
    samples = Samples(run)
    [kernel] = run.ledger["kernel"]
    assert (kernel["device"], kernel["tile"]) == (1, 1)
    assert max(value for _, value in samples.readings("energy", 4)) >= kernel["energy_j"]
    assert 900 in {value for _, value in samples.readings("frequency", 4)}
    assert samples.notes == []


def test_doctor_does_not_call_all_in_place_without_sensors(lab):
    assert "All is in place" in lab.run([ZEPROF, "doctor"]).stdout
    text = lab.run([ZEPROF, "doctor"], Simulator("[sysman]\nmissing=init")).stdout
    [line] = [line for line in text.splitlines() if " sensors " in line and line.startswith("--")]
    assert "does not offer" in line or "failed" in line
    assert "All is in place" not in text


@pytest.mark.parametrize("when, device", [("before", "pvc"), ("after", "bmg")])
def test_sensors_follow_the_mode_that_the_driver_is_in_and_not_the_variable(lab, when, device):
    run = lab.record([program("counters/early-sysman"), when], on("24.39", BRIEF, device, loader="1.33"), TELEMETRY)
    run.ledger.assert_clean()
    assert_energy_matches_ledger(run, Samples(run))


def assert_legacy_note(samples, lacking):
    [note] = samples.notes
    assert lacking in note and "UR_L0_ENABLE_ZESINIT_DEFAULT=1" in note


@pytest.mark.parametrize("env, lacks", [
    ({}, {"energy", "power", "correctable_errors", "uncorrectable_errors"}),
    ({"ZE_AFFINITY_MASK": "1"}, {"energy", "power"}),
    ({"ZE_AFFINITY_MASK": "0.1", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}, {"energy", "power"}),
], ids=["first of two tiles", "flat mask", "composite mask"])
def test_in_legacy_mode_a_tile_has_all_that_the_driver_reads_of_it(lab, env, lacks):
    run = lab.record(script("allocate 65536", "launch alpha 1"), Simulator(HOT, tiles=2), TELEMETRY, env=LEGACY | env)
    samples = Samples(run)
    assert (ALL_SENSORS | CARDS_OWN) - sensors(samples) == lacks
    assert 900 in {value for _, value in samples.readings("frequency")}
    assert_legacy_note(samples, "energy")


def test_in_legacy_mode_the_second_tile_is_not_given_the_first_ones_sensors(lab):
    run = lab.record(script("device 1", "launch alpha 1"), Simulator(BRIEF, tiles=2), TELEMETRY, env=LEGACY)
    samples = Samples(run)
    assert {sensor["name"] for sensor in samples["sensor"] if sensor["device"] == 2} == CARDS_OWN
    assert any("frequency" in note and "ZES_ENABLE_SYSMAN" in note for note in samples.notes)


def test_list_shows_every_tiles_sensors_though_the_shell_asks_for_legacy_mode(lab):
    run = lab.run([ZEPROF, "list", "--format", "json"], Simulator(tiles=2), env=LEGACY)
    assert [{"frequency", "power"} <= set(device["sensors"]) for device in json.loads(run.stdout)["devices"]] == \
        [True, True]


@pytest.mark.parametrize("env, has_energy", [
    ({}, False), ({"UR_L0_ENABLE_SYSMAN_ENV_DEFAULT": 0, "UR_L0_ENABLE_ZESINIT_DEFAULT": 1}, True),
], ids=["as it comes", "with the remedy"])
def test_a_sycl_program_on_a_max_1550_has_sensors(lab, env, has_energy):
    run = lab.record([sycl_program("programs/sycl-features"), "eventless"], Simulator(tiles=2), TELEMETRY, env=env)
    found = sensors(Samples(run))
    assert {"frequency", "temperature", "power_limit"} <= found and ("energy" in found) == has_energy


def rates_inside(kernel, readings):
    return [rate for (from_ns, _), (to_ns, rate) in zip(readings, readings[1:])
            if kernel["start_ns"] < from_ns and to_ns < kernel["end_ns"] - 20e6]


HEAVY = "[kernel alpha]\nduration=1500ms\nread_gbps=900\nwrite_gbps=100"


def test_hbm_traffic_is_right_though_its_counters_wrap_several_times_in_a_period(lab):
    """A reading is absent if the host kept zeprof from the counters for too long, so none need be there."""
    for _ in range(5):
        run = lab.record(script("launch alpha 1"), Simulator(HEAVY),
                         ["--collect", "telemetry", "--telemetry-period", "250ms"])
        rates = rates_inside(run.ledger["kernel"][0], Samples(run).readings("memory_read_rate"))
        if rates:
            break
    assert rates == pytest.approx([900] * max(len(rates), 1), rel=0.15) and warnings(run) == []


def test_hbm_traffic_is_absent_where_a_wrap_may_have_gone_unseen(lab):
    """At 20 times the speed, zeprof cannot look often enough."""
    run = lab.record(script("launch alpha 1"), Simulator(HEAVY.replace("1500ms", "6s"), options=("--time-scale", 20)),
                     ["--collect", "telemetry", "--telemetry-period", "30ms"])
    samples = Samples(run)
    kernels = run.ledger["kernel"]
    assert len([time_ns for time_ns, _ in samples.readings("frequency") if time_ns < kernels[-1]["end_ns"]]) > 1
    rates = [rate for time_ns, rate in samples.readings("memory_read_rate") if time_ns < kernels[-1]["end_ns"]]
    assert rates == pytest.approx([900] * len(rates), rel=0.15)


@pytest.mark.parametrize("driver", ["25.18", "25.35"])
def test_nobody_spins_on_a_pending_event_where_waits_for_counter_based_ones_do(lab, driver):
    names = ["wait_without_patience_for_a_pending_event_ends_at_once", "status_of_a_pending_event_is_told_at_once",
             "profiler_never_asks_about_a_pending_counter_event"]
    run = lab.record([RUN_CASE, *names], on(driver, VARIED), ["--collect", "timing"])
    assert run.counts == launches_of([CASES[name] for name in names]) and run.ledger["blocked"] == []
    assert_launches_match_ledger(run)


@pytest.mark.parametrize("driver", ["24.39", "25.18"])
def test_list_monitor_and_doctor_have_counters(lab, driver):
    [device] = json.loads(lab.run([ZEPROF, "list", "--format", "json"], on(driver)).stdout)["devices"]
    assert device["obstacles"] == [] and {"ComputeBasic", "EuStallSampling"} <= {it["name"] for it in device["groups"]}
    assert "XVE_ACTIVE" in lab.run([ZEPROF, "monitor", "--duration", "50ms", "--format", "csv"], on(driver)).stdout
    assert "All is in place" in lab.run([ZEPROF, "doctor"], on(driver)).stdout


@pytest.mark.parametrize("driver", ["24.39", "25.18"])
def test_the_remedy_for_stalls_on_xe_names_the_driver_that_has_them(lab, driver):
    run = lab.record(script("launch alpha 1"), on(driver, device="bmg"), ["--collect", "stalls"])
    assert "no stall sampling" in warnings(run)[0] and "driver 25.22 or later" in run.messages[1]


def test_a_driver_without_runtime_enabling_samples_stalls_though_the_metrics_libraries_are_missing(lab):
    run = lab.record(script("launch alpha 1"), on("24.39", f"{BRIEF}[metrics]\nlibrary=false"), ["--collect", "stalls"])
    assert sum(run.kernels["alpha"]["stalls"].values()) > 0 and warnings(run) == []


def test_an_overflow_that_the_driver_does_not_report_is_a_loss_and_no_row_spans_it(lab):
    """The program is stopped, and zeprof in it, for longer than the stream's buffer lasts."""
    run = lab.record(script("launch alpha 1", "pid", "hold", "nap 50"), on("24.39"),
                     ["--collect", "stream", "--stream-period", "20us"], wait=False)
    pid = int(run.hear())
    os.kill(pid, signal.SIGSTOP)
    time.sleep(1)
    os.kill(pid, signal.SIGCONT)
    samples = Samples(run.finish(stdin="\n"))
    [stream] = run.ledger["stream"]
    assert stream["dropped"] > 1000 and samples.losses["counter rows"] > 1000
    assert max(row["duration_ns"] for row in samples["row"]) <= 8 * stream["period_ns"]


def demo_on(lab, driver):
    bed = Simulator(ROOT / "tools/examples/demo.scenario", options=("--set", f"device.driver={driver}"))
    run = lab.record([program("examples/zeprof-example")], bed)
    assert_report_matches_ledger(run)
    assert warnings(run) == []
    return run


def test_the_demo_has_the_same_figures_and_findings_on_every_driver(lab):
    today, *older = (demo_on(lab, driver) for driver in ("26.27", "25.18", "24.39"))
    assert sum(bool(kernel["findings"] and kernel["figures"]) for kernel in today.kernels.values()) >= 4
    for run in older:
        assert run.counts == today.counts
        assert [device["xves"] for device in run.report["devices"]] == [448]
        for symbol, expected in today.kernels.items():
            kernel = run.kernels[symbol]
            assert [(it["rule"], it["resource"]) for it in kernel["findings"]] == \
                [(it["rule"], it["resource"]) for it in expected["findings"]]
            assert {name: figure["value"] for name, figure in kernel["figures"].items()} == \
                pytest.approx({name: figure["value"] for name, figure in expected["figures"].items()}, rel=0.02)
