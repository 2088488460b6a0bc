"""The simulated GPU by itself: the oracle of the other tests has to be right."""
import json
import re
import statistics
import subprocess
import time
from collections import Counter

import pytest

from beds import DEPS, ROOT, SYCL_ADAPTERS, Simulator, need, program, sycl_program

METRICS_ON = {"ZET_ENABLE_METRICS": 1}
COMPOSITE = {"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}


def case(lab, name, scenario="", env=None, status=0, wait=True, **bed):
    return lab.run([program("simgpu/simulator-cases"), name], Simulator(scenario, **bed), env=env, wait=wait,
                   status=status)


def numbers(run):
    return [[int(word) for word in line.split()] for line in run.stdout.splitlines()]


def rows(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


@pytest.mark.parametrize("loader", ["system", "1.21", "1.33"])
@pytest.mark.parametrize("validation", [0, 1])
def test_timestamps_wrap_in_mid_kernel_on_every_loader(lab, loader, validation):
    run = case(lab, "timestamps", "[device]\nclock_bits=16\n[kernel *]\nduration=5.24280ms", loader=loader,
               env={"ZE_ENABLE_TRACING_LAYER": 1, "ZE_ENABLE_VALIDATION_LAYER": validation,
                    "ZE_ENABLE_PARAMETER_VALIDATION": validation})
    [kernel] = run.ledger["kernel"]
    assert kernel["end_ticks"] - kernel["start_ticks"] == 0xffff
    assert numbers(run)[0] == [kernel["start_ticks"] & 0xffff, kernel["end_ticks"] & 0xffff]


def test_scaled_kernel_has_a_timestamp_per_tile(lab):
    run = case(lab, "timestamps", "[kernel *]\nduration=1ms", tiles=2, env=COMPOSITE)
    [kernel] = run.ledger["kernel"]
    whole, first, second = numbers(run)
    assert [first, second] == kernel["tiles"] and first[0] < second[0] and first[1] < second[1]
    assert whole == [first[0], second[1]] == [kernel["start_ticks"], kernel["end_ticks"]]


def test_gated_work_is_really_pending(lab):
    beta, alpha = case(lab, "gated").ledger["kernel"]
    assert alpha["name"] == "alpha" and alpha["submit_ns"] < beta["submit_ns"] and alpha["start_ns"] > beta["end_ns"]


def test_reused_counter_event_keeps_only_the_last_timestamps(lab):
    run = case(lab, "counter_based", device="bmg")
    beta = run.ledger["kernel"][-1]
    assert numbers(run) == [[beta["start_ticks"], beta["end_ticks"]]]


def test_status_query_blocks_on_an_event_that_became_counter_based(lab):
    run = case(lab, "query_of_pending_event", "[ledger]\nwatch=simulator-cases", wait=False)
    while not (run.ledger_path.exists() and "complaint" in run.ledger_path.read_text()):
        assert run.process.poll() is None
        time.sleep(0.01)
    run.kill()
    assert [(line["function"], line["caller"]) for line in run.ledger["blocked"]] == \
        [("zeEventQueryStatus", "simulator-cases")]


def test_what_would_fault_hardware_is_a_complaint(lab):
    assert [line["what"] for line in case(lab, "misuse").ledger["complaint"]] == [
        "a list is reset or destroyed while the device executes it",
        "the device signals an event whose pool was destroyed",
        "a destroyed event handle",
        "a compute command is appended to a list for a copy engine"]


def test_printf_output_comes_with_the_wait(lab):
    assert case(lab, "printing", "[kernel alpha]\nprintf=hello").stdout == "finished\nhello\nwaited\n"


@pytest.mark.parametrize("fault, results", [
    ("nth=2\ncount=2\nresult=OUT_OF_HOST_MEMORY", "0 70000002 70000002 0 0 "),
    ("caller=simulator-cases\nnth=4\ncount=0", "0 0 0 7ffffffe 7ffffffe "),
    ("caller=libzeprof.so", "0 0 0 0 0 "),
    ("nth=3\nlose_device=true", "0 0 70000001 70000001 70000001 ")])
def test_faults_hit_the_chosen_calls(lab, fault, results):
    run = case(lab, "failing_calls", f"[ledger]\ncalls=true\n[fault f]\nfunction=*LaunchKernel\n{fault}",
               env={"ZE_ENABLE_TRACING_LAYER": 1})
    assert run.stdout == results
    assert run.ledger["totals"][0]["calls"]["simulator-cases"]["zeCommandListAppendLaunchKernel"] == 5


def test_ledger_survives_sigkill_and_tells_processes_apart(lab):
    run = case(lab, "killed_after_fork", status=-9, env={"PMI_RANK": 7})
    [child] = run.ledger["totals"]
    assert Counter((line["name"], line["pid"] == child["pid"], line["rank"]) for line in run.ledger["kernel"]) == \
        {("alpha", False, 7): 3, ("beta", True, 7): 2}
    assert child["kernels"] == {"beta": {"launches": 2, "total_ns": 40000}}


@pytest.mark.parametrize("env, options, places", [
    ({}, (), [(0, 0), (0, 1), (1, 0), (1, 1)]),
    ({"ZE_AFFINITY_MASK": "1,2"}, (), [(0, 1), (1, 0)]),
    (COMPOSITE, (), [(0, -1), (1, -1)]),
    (COMPOSITE | {"ZE_AFFINITY_MASK": "1.1"}, (), [(1, 1)]),
    (COMPOSITE, ("--drivers", 2), [(0, -1), (1, -1), (2, -1), (3, -1)]),
    (COMPOSITE, ("--drivers", 2, "--set", "device.ddi_handles=false"), [(0, -1), (1, -1), (2, -1), (3, -1)])])
def test_hierarchy_and_mask_choose_the_devices(lab, env, options, places):
    run = case(lab, "devices", "[device]\ncount=2", tiles=2, env=env, options=options)
    assert sorted((line["device"], line["tile"]) for line in run.ledger["kernel"]) == places


def test_an_hour_of_drift_passes_in_a_moment(lab):
    run = case(lab, "clock_pairs", "[device]\ndrift_ppm=50\n[kernel *]\nduration=3600s",
               options=("--time-scale", 100000))
    (first_ns, first_ticks), (last_ns, last_ticks) = numbers(run)
    assert last_ns - first_ns > 3600e9
    assert (last_ticks - first_ticks) * 80 / (last_ns - first_ns) == pytest.approx(1.00005, abs=1e-9)


def test_noise_follows_the_seed(lab):
    def durations_ns(seed):
        run = case(lab, "named_kernels", f"[device]\nseed={seed}\n[kernel other|f<*]\nnoise_percent=5")
        assert run.ledger.counts == {'f<a, "b">': 100, "bad\ufffd": 1}
        return run.ledger.durations_ns('f<a, "b">')

    first = durations_ns(1)
    assert first == durations_ns(1) != durations_ns(2)
    assert statistics.stdev(first) / statistics.mean(first) == pytest.approx(0.05, rel=0.25)


def test_instant_mode_keeps_gates_and_writes_no_ledger(lab):
    assert case(lab, "gated", options=("--instant",)).ledger.lines == []


@pytest.mark.parametrize("generation, prefix", [("standard", "zet"), ("intel", "zetIntel")])
def test_metrics_are_enabled_at_run_time(lab, generation, prefix):
    run = case(lab, "enabling", f"[metrics]\nenable_function={generation}",
               env={"ENABLE": f"{prefix}DeviceEnableMetricsExp", "DISABLE": f"{prefix}DeviceDisableMetricsExp"})
    assert [line["action"] for line in run.ledger["metrics"]] == ["enable", "activate", "activate", "disable"]


@pytest.mark.parametrize("name, scenario", [
    ("pool_or_streamer", ""), ("inherited_stream", ""), ("denied", "[metrics]\npermission=false"),
    ("failing_sources", "[sysman]\ndenied=engines,frequency\nmissing=temperature")])
def test_refusals_are_those_of_intels_driver(lab, name, scenario):
    case(lab, name, scenario, METRICS_ON).ledger.assert_clean()


def test_metrics_variable_breaks_start_up_without_any_source(lab):
    assert "zeInit" in case(lab, "gated", "[metrics]\nlibrary=false\nstalls=false", METRICS_ON, status=1).stderr


@pytest.mark.parametrize("device, mhz", [("pvc", 1600), ("bmg", 2850)])
def test_query_weights_percentages_by_clocks(lab, device, mhz):
    scenario = "[kernel *]\nduration=1ms;9ms\nXVE_ACTIVE=10;90\nGPU_MEMORY_BYTE_READ=1000\n"
    run = case(lab, "query", scenario + "[metrics]\nquery_counts_everything=false", METRICS_ON, device=device)
    [row], [line] = rows(run), run.ledger["query"]
    assert (row["XVE_ACTIVE"], row["GPU_MEMORY_BYTE_READ"], row["GpuTime"], row["AvgGpuCoreFrequencyMHz"]) == \
        (82, 2000, 10_000_000, mhz)
    assert line["kernels"] == ["alpha", "alpha"] and line["metrics"].items() <= row.items()


def test_query_on_two_tiles_gives_each_its_half(lab):
    run = case(lab, "query", "[kernel *]\nGPU_MEMORY_BYTE_READ=1000", METRICS_ON | COMPOSITE, tiles=2)
    assert [row["GPU_MEMORY_BYTE_READ"] for row in rows(run)] == [1000, 1000]


@pytest.mark.parametrize("tiles", [1, 2])
def test_counter_stream_sees_another_process(lab, tiles):
    run = case(lab, "counter_stream", "[kernel *]\nduration=1ms\nXVE_ACTIVE=40\nGPU_MEMORY_BYTE_READ=1e9",
               METRICS_ON | COMPOSITE, tiles=tiles)
    assert {row["GpuTime"] for row in rows(run)} == {40 << 14}
    assert sum(row["GPU_MEMORY_BYTE_READ"] for row in rows(run)) == pytest.approx(10e9, abs=100)
    assert sum(row["XVE_ACTIVE"] * row["GpuCoreClocks"] for row in rows(run)) == \
        pytest.approx(40 * sum(kernel["clocks"] for kernel in run.ledger["kernel"]), rel=1e-4)


@pytest.mark.parametrize("device, cores", [("pvc", 56), ("bmg", 20)])
def test_stall_samples_land_where_the_scenario_says(lab, device, cores):
    run = case(lab, "stall_stream", "[kernel *]\nduration=2ms\nstalls=Active@0x10:25,SbidStall@0x40:75", METRICS_ON,
               device=device)
    address, [stream] = run.ledger["kernel"][0]["address"], run.ledger["stream"]
    active, stalled = rows(run)
    assert ("PSDepStall" in active) == (device == "bmg")
    assert [active["IP"], stalled["IP"]] == [(address + offset & 0xffffffff) >> 3 for offset in (0x10, 0x40)]
    assert stream["samples"] == {str(address + 0x10): {"Active": active["Active"]},
                                 str(address + 0x40): {"SbidStall": stalled["SbidStall"]}}
    assert stalled["SbidStall"] == pytest.approx(0.75 * cores * 20e6 / stream["period_ns"], abs=1)


def test_energy_counter_wraps_on_bmg(lab):
    run = case(lab, "energy", "[sysman]\nidle_power_w=0\nenergy_start_j=262143\n[kernel *]\nduration=10ms\npower_w=300",
               device="bmg")
    assert [energy_uj for energy_uj, _ in numbers(run)] == pytest.approx([262143e6, 2e6], abs=1)
    assert [line["energy_j"] for line in run.ledger["energy"]] == pytest.approx([262143, 262146])


def test_frequency_range_outlives_its_process(lab):
    machine = ("--machine", lab.folder / "machine")
    case(lab, "lock_clock", options=machine)
    assert case(lab, "timestamps", options=machine).ledger["kernel"][0]["clocks"] == 20_000


def test_legacy_sysman_excludes_zes_init_on_pvc(lab):
    case(lab, "legacy_sysman", env={"ZES_ENABLE_SYSMAN": 1}).ledger.assert_clean()


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_debug_elf_has_the_kernel_at_its_address(lab, device):
    need(DEPS / "intel/versions", "Intel's compiler")
    run = case(lab, "debug_elf", "[device]\ncompile=true", {"SIMGPU_OCLOC": ROOT / "tools/simgpu/unpacked-ocloc"},
               device=device)
    symbols, lines = (subprocess.check_output([*tool, lab.folder / "debug.elf"], text=True)
                      for tool in (["readelf", "-sW"], ["llvm-dwarfdump", "--debug-line"]))
    starts = {name: int(value, 16) for value, name in re.findall(r"(\w{16}) +\d+ FUNC .* (\w+)\n", symbols)}
    assert starts["store"] == run.ledger["kernel"][0]["address"] | (0xffff << 48 if device == "bmg" else 0)
    # The compiler leaves some units at address 0.
    assert {f"0x{start:016x}" for start in starts.values() if start} & set(re.findall(r"\n(0x\w{16})", lines))


@pytest.mark.parametrize("adapter", SYCL_ADAPTERS)
def test_sycl_program_computes_the_right_results(lab, adapter):
    run = lab.run([sycl_program(), "--steps", 2], env=SYCL_ADAPTERS[adapter])
    assert "results are correct" in run.stdout and set(run.ledger.counts.values()) == {2}
    run.ledger.assert_clean()


@pytest.mark.parametrize("scenario, message", [
    ("[devices]", "[devices]: no such group"),
    ("[device]\ntiles=3", "[device] tiles: 3 is not between 1 and 2"),
    ("[kernel *]\nduration=1ms;5", "[kernel *] duration: '5' is not a time such as 20us"),
    ("[kernel *]\nXVE_ACTIV=5", "[kernel *] XVE_ACTIV: no such key"),
    ("[kernel *]\nstalls=Sbid:5", "'Sbid' is not one of Active,"),
    ("duration=1ms", "does not start with a group")])
def test_bad_scenario_is_refused_with_its_cause(lab, scenario, message):
    assert message in case(lab, "gated", scenario, status=1).stderr


def test_scenario_saved_on_windows_is_the_same(lab):
    run = case(lab, "timestamps", "\ufeff[kernel *]\r\nduration = 3us \r\n")
    assert run.ledger.durations_ns("alpha") == [3000]


@pytest.mark.parametrize("arguments, status", [
    (["--device", "dg2", "--", "true"], 2), ([], 2), (["--scenario", "absent", "--", "true"], 1),
    (["--", "./absent"], 127), (["--", "sh", "-c", "exit 55"], 55)])
def test_command_has_the_usual_exit_statuses(lab, arguments, status):
    lab.zeprof("sim", *arguments, status=status)
