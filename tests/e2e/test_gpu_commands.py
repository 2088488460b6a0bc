"""list, monitor and doctor."""
import csv
import io
import json
import re
import signal

import pytest

from beds import ZEPROF, IntelDriver, NoGpu, Simulator, shared_data
from samples import script, warnings

# Each check of the self-test, in order, with the simulator's switch that breaks its assumption.
SWITCHES = {
    "timestamps": "timestamps", "runtime enabling": "runtime_enable", "immediate queries": "immediate_queries",
    "hand-overs": "handover", "row times": "stream_timestamps", "row ends": "row_ends", "clock skew": "clock_skew",
    "query times": "query_times", "query cost": "query_cost", "hand-over cost": "handover_cost", "bytes": "bytes",
    "stalls beside queries": "stalls_beside_queries", "stall addresses": "stall_addresses", "refusals": "refusals",
    "descriptors": "descriptors", "tiles": "tiles", "composite queries": "composite_queries", "sensors": "sensors",
}
OF_TWO_TILES = ["tiles", "composite queries"]


def test_list_shows_each_tile_with_its_place_clock_and_groups(lab):
    run = lab.run([ZEPROF, "list", "--format", "json"], Simulator(tiles=2))
    devices = json.loads(run.stdout)["devices"]
    assert [(device["name"], device["uuid"], device["pci_address"], device["tile"]) for device in devices] == \
        [(line["name"], line["uuid"], line["pci"], line["tile"]) for line in run.ledger["device"][-2:]]
    for device in devices:
        assert (device["min_clock_mhz"], device["max_clock_mhz"], device["processes"]) == (200, 1600, [])
        assert device["max_pci_link"]["width"] == 16 and device["obstacles"] == []
        sampling = {group["name"]: group["sampling"] for group in device["groups"]}
        assert (sampling["ComputeBasic"], sampling["EuStallSampling"]) == (["stream", "query"], ["stalls"])
    text = lab.run([ZEPROF, "list"], Simulator(tiles=2)).stdout
    assert text.count("XVE_STALL,") == 1 and "GPU 1: Simulated Max 1550" in text and "as GPU 0" in text


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_list_has_every_metric_of_a_group_once(lab, device):
    with shared_data(f"metric-groups/{device}.tsv").open() as table:
        true = [row["metric"] for row in csv.DictReader(table, delimiter="\t") if row["group"] == "ComputeBasic"]
    text = lab.run([ZEPROF, "list", "--group", "ComputeBasic"], Simulator(device=device)).stdout
    assert sorted(line.split()[0] for line in text.split("METRIC")[1].splitlines()[1:]) == sorted(true)


def test_list_refuses_a_group_that_no_device_has(lab):
    assert "no GPU has a metric group 'Nope'" in lab.run([ZEPROF, "list", "--group", "Nope"], status=1).stderr


def test_list_on_intels_driver_has_the_stall_group_and_says_what_the_rest_lack(lab):
    bed = IntelDriver("bmg", metrics_libraries=False)
    [device] = json.loads(lab.run([ZEPROF, "list", "--format", "json"], bed).stdout)["devices"]
    [group] = device["groups"]
    assert [metric["name"] for metric in group["metrics"]][:3] == ["IP", "Active", "PSDepStall"]
    assert "libigdmd.so.1" in device["obstacles"][0]["cause"]


@pytest.mark.parametrize("command", [["list"], ["monitor"], ["doctor"], ["doctor", "--selftest"]], ids=" ".join)
def test_without_a_gpu_the_commands_fail_and_say_so(lab, command):
    run = lab.run([ZEPROF, *command], NoGpu(), env={"ZE_ENABLE_ALT_DRIVERS": "/nonexistent.so"}, status=1)
    assert re.search("no Intel GPU|no Level Zero driver", run.stdout + run.stderr)


def test_monitor_sees_the_kernels_of_another_process_on_their_tile(lab):
    bed = Simulator("[kernel alpha]\nduration=60s\nXVE_ACTIVE=70\nXVE_STALL=20\npower_w=300\nfrequency_mhz=900\n"
                    "throttle=thermal", tiles=2, options=("--machine", lab.folder / "machine"))
    monitor = lab.run([ZEPROF, "monitor", "--interval", "50ms", "--format", "json"], bed, wait=False)
    monitor.hear()
    lab.run(script("device 1", "launch alpha 1"), bed, wait=False)
    while json.loads(monitor.hear())["devices"][1]["series"].get("XVE_ACTIVE", {}).get("min", 0) < 69:
        pass
    idle, busy = json.loads(monitor.hear())["devices"]
    for name, value in {"XVE_ACTIVE": 70, "XVE_STALL": 20, "frequency": 900, "throttled": 100}.items():
        assert [busy["series"][name][key] for key in ("mean", "min", "max", "last")] == \
            pytest.approx([value] * 4, abs=0.1)
    assert busy["series"]["power"]["mean"] > idle["series"]["power"]["mean"]
    assert (busy["throttle_reasons"], idle["throttle_reasons"]) == (["thermal"], [])
    assert idle["series"]["XVE_ACTIVE"]["max"] == 0
    monitor.process.send_signal(signal.SIGINT)
    assert len(monitor.finish().ledger["stream"]) == 2


def test_monitor_goes_on_with_the_sensors_when_the_counters_are_held(lab):
    run = lab.run([ZEPROF, "monitor", "--interval", "20ms", "--duration", "60ms", "--format", "csv"],
                  Simulator("[metrics]\nheld=true\n[sysman]\nidle_power_w=50"))
    rows = list(csv.DictReader(io.StringIO(run.stdout)))
    [warning] = warnings(run)
    assert "another process holds them" in warning and int(rows[-1]["end_ns"]) >= 60e6
    assert {"power", "frequency", "temperature"} <= {row["series"] for row in rows}
    assert "XVE_ACTIVE" not in run.stdout


def test_monitor_shows_what_it_lacks_as_a_dash(lab):
    run = lab.run([ZEPROF, "monitor", "--duration", "20ms", "--sensors-only"])
    assert run.stdout.splitlines()[-1].split()[2:10] == ["-"] * 8 and run.ledger["metrics"] == []


def failed(run):
    return [re.split(r"\s\s+", line)[1] for line in run.stdout.splitlines() if line.startswith("FAIL")]


@pytest.mark.parametrize("loader", ["system", "newest"])
def test_doctor_passes_a_sound_machine(lab, loader):
    run = lab.run([ZEPROF, "doctor"], Simulator(tiles=2, loader=loader))
    run.ledger.assert_clean()
    assert failed(run) == [] and run.stdout.count("stall sampling") == 2


@pytest.mark.parametrize("scenario", ["library=false", "permission=false", "held=true"])
def test_doctor_gives_the_recorders_cause_and_remedy(lab, scenario):
    bed = Simulator(f"[metrics]\n{scenario}")
    first, second = lab.record(script("launch alpha 1"), bed).messages[:2]
    advice = lab.run([ZEPROF, "doctor"], bed, status=1).stdout
    assert re.search(r"1550: (.*)\. Timing", first)[1] in advice and second.removeprefix("zeprof:").strip() in advice


def test_doctor_finds_a_ring_folder_that_cannot_be_used(lab):
    run = lab.run([ZEPROF, "doctor"], env={"ZEPROF_RING_DIR": lab.folder / "absent"}, status=1)
    assert failed(run) == ["ring"] and "export ZEPROF_RING_DIR" in run.stdout


def marked(run, mark):
    return re.findall(rf"^{mark} +(.*?)  ", run.stdout, re.MULTILINE)


@pytest.mark.parametrize("device, tiles, driver, skipped", [
    ("pvc", 2, "26.27", []), ("bmg", 1, "26.27", OF_TWO_TILES), ("pvc", 2, "24.39", ["runtime enabling"])])
def test_the_selftest_passes_a_sound_gpu_and_prints_nothing_that_names_the_machine(lab, device, tiles, driver, skipped):
    run = lab.run([ZEPROF, "doctor", "--selftest"], Simulator(f"[device]\ndriver={driver}", device, tiles))
    run.ledger.assert_clean()
    assert (marked(run, "ok"), marked(run, "skip")) == ([check for check in SWITCHES if check not in skipped], skipped)
    gpu = run.ledger["device"][0]
    assert gpu["name"] in run.stdout
    assert not any(private in run.stdout.replace("GB/s", "") for private in (gpu["uuid"], gpu["pci"], "/"))


@pytest.mark.parametrize("check, switch", SWITCHES.items())
def test_each_check_of_the_selftest_fails_when_its_assumption_is_broken(lab, check, switch):
    run = lab.run([ZEPROF, "doctor", "--selftest", check], Simulator(f"[break]\n{switch}=true", tiles=2), status=1)
    assert failed(run) == [check] and "0 passed, 1 failed, 0 skipped" in run.stdout


def test_the_selftest_measures_the_skew_and_the_cost_that_the_gpu_has(lab):
    run = lab.run([ZEPROF, "doctor", "--selftest", "clock skew", "query times", "query cost"],
                  Simulator("[break]\nclock_skew=true\n[metrics]\nconfig_time=8ms\nquery_slack=10us"), status=1)
    assert float(re.search(r"see a kernel (\S+) us", run.stdout)[1]) == pytest.approx(40, abs=0.5)
    assert float(re.search(r"a query lasts (\S+) us", run.stdout)[1]) == pytest.approx(20, abs=0.5)
    assert float(re.search(r"a query adds (\S+) ms", run.stdout)[1]) > 4, "a busy host blurs it"


@pytest.mark.parametrize("duration_ms, doubt", [(2.7, False), (5, True)])
def test_the_selftest_prints_the_measured_bandwidth_beside_the_assumed_one(lab, duration_ms, doubt):
    run = lab.run([ZEPROF, "doctor", "--selftest", "bandwidth"],
                  Simulator(f"[kernel zeprof_selftest_copy]\nduration={duration_ms}ms", "bmg"))
    measured, assumed = re.search(r"reaches (\d+) GB/s; zeprof assumes (\d+)", run.stdout).groups()
    assert (int(measured), assumed) == (pytest.approx(2 ** 30 / duration_ms / 1e6, abs=1), "388")
    assert ("may miss" in run.stdout) == doubt


def test_the_selftest_refuses_a_check_that_it_does_not_have(lab):
    assert "clock skew" in lab.run([ZEPROF, "doctor", "--selftest", "skew"], status=2).stderr


def test_the_selftest_skips_what_the_machine_lacks_and_runs_the_rest_on_intels_driver(lab):
    run = lab.run([ZEPROF, "doctor", "--selftest"], IntelDriver(),
                  env={"XE_STALLS": "zeprof_selftest_copy+0x10:Active=3"})
    assert marked(run, "ok") == ["timestamps", "stall addresses"]
    assert run.stdout.count("libigdmd.so.1") == len(SWITCHES) - 3
