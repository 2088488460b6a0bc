"""Each rule of the diagnosis, on a simulated kernel or run that calls for it and on a near one that does not."""
from dataclasses import dataclass

import pytest

from beds import ROOT, Simulator, program

FULL = "4096:256"
ALU0, ALU1 = (f"XVE_INST_EXECUTED_{pipe}_ALL_UTILIZATION" for pipe in ("ALU0", "ALU1"))
XMX = {"pvc": "XVE_INST_EXECUTED_XMX_ALL_UTILIZATION", "bmg": "XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION"}
PLAIN = f"duration=2ms XVE_ACTIVE=60 XVE_STALL=35 XVE_THREADS_OCCUPANCY_ALL=90 {ALU0}=30 {ALU1}=20 " \
        "stalls=Active:65,SbidStall:20,DistStall:15"
BUSY = "XVE_ACTIVE=78 XVE_STALL=20"
STALLED = "XVE_ACTIVE=20 XVE_STALL=78"
HALF_EMPTY = f"{STALLED} XVE_THREADS_OCCUPANCY_ALL=48"


@dataclass
class Case:
    """Kernels `hit` and `near` have the plain settings, then `both`, then their own."""
    rule: str
    resource: str
    both: str
    hit: str
    near: str
    shapes: tuple = (FULL, FULL)
    confidence: str = "certain"


# What a device sustains, by docs/diagnosis.md, is 1000 GB/s on the Max 1550 and 388 on the B580.
def cases(device):
    gbps = {"pvc": 1000, "bmg": 388}[device]
    return [
        Case("bandwidth-bound", "memory", f"{STALLED} write_gbps=0", f"read_gbps={0.9 * gbps}",
             f"read_gbps={0.65 * gbps}"),
        Case("compute-bound", "XMX", BUSY, f"{XMX[device]}=75", f"{XMX[device]}=65"),
        Case("compute-bound", "ALU0", BUSY, f"{ALU0}=75", f"{ALU0}=65"),
        Case("compute-bound", "ALU1", BUSY, f"{ALU1}=75", f"{ALU1}=65"),
        Case("underfilled", "too few groups", "XVE_THREADS_OCCUPANCY_ALL=40", "", "",
             {"pvc": ("200:256", "240:256"), "bmg": ("72:256", "88:256")}[device]),
        Case("occupancy-limited", "registers", HALF_EMPTY, "registers=256", f"registers=256 {BUSY}"),
        Case("occupancy-limited", "SLM", HALF_EMPTY, "slm_bytes=32768", "slm_bytes=24576"),
        Case("occupancy-limited", "group size", f"{HALF_EMPTY} simd=16", "", "", ("4096:528", "4096:512")),
        Case("barrier-bound", "barriers", STALLED, "stalls=Active:65,SyncStall:35", "stalls=Active:82,SyncStall:18"),
        Case("spills", "registers", "", "spill_bytes=64", "private_bytes=4096"),
        Case("instruction-fetch", "instruction cache", "", "stalls=Active:78,InstrFetchStall:22",
             "stalls=Active:90,InstrFetchStall:10"),
        Case("latency-bound", "memory", f"{STALLED} stalls=Active:20,SbidStall:80", "", f"read_gbps={0.8 * gbps}"),
        Case("latency-bound", "arithmetic", STALLED, "stalls=Active:50,DistStall:50", "stalls=Active:68,DistStall:32"),
    ] + [Case("slm-conflicts", "SLM", "SLM_BYTE_READ=3.2e9 SLM_BYTE_WRITE=0", "SLM_BANK_CONFLICT_COUNT=1e7",
              "SLM_BANK_CONFLICT_COUNT=5e6")] * (device == "bmg")


def section(name, settings):
    return f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in
                                   dict(setting.split("=") for setting in settings.split()).items())


def record(lab, scenario, *steps, rounds=3, pause_us=0, collect="timing", device="pvc", options=(), **how):
    return lab.record([program("stalls/shaped-launches"), rounds, pause_us, *steps], Simulator(scenario, device=device),
                      options=["--collect", collect, *options], **how)


def rules(owner):
    return {finding["rule"]: finding for finding in owner["findings"]}


@pytest.fixture(scope="module")
def kernels(module_lab):
    found = {}
    for device in XMX:
        scenario, steps = section("kernel *", PLAIN), [f"plain:{FULL}"]
        for number, case in enumerate(cases(device)):
            for name, settings, shape in zip((f"hit{number}", f"near{number}"), (case.hit, case.near), case.shapes):
                scenario += section(f"kernel {name}", f"{case.both} {settings}")
                steps.append(f"{name}:{shape}")
        found[device] = record(module_lab, scenario, *steps, collect="query,stalls", device=device).kernels
    return found


@pytest.mark.parametrize("device, number, case", [
    pytest.param(device, number, case, id=f"{device}-{case.rule}-{case.resource}")
    for device in XMX for number, case in enumerate(cases(device))])
def test_kernel_rule_holds_for_one_kernel_and_not_for_its_neighbour(kernels, device, number, case):
    finding = rules(kernels[device][f"hit{number}"])[case.rule]
    assert (finding["resource"], finding["confidence"]) == (case.resource, case.confidence)
    assert finding["evidence"].endswith(".") and "nan" not in finding["evidence"] and finding["advice"]
    assert case.rule not in rules(kernels[device][f"near{number}"])
    assert kernels[device]["plain"]["findings"] == []


def test_rules_without_their_inputs_are_skipped_or_less_sure(lab):
    scenario = section("kernel *", f"{PLAIN} {STALLED} stalls=Active:20,SbidStall:80 duration=5ms")
    said = {collect: [(finding["rule"], finding["confidence"])
                      for finding in record(lab, scenario, f"k:{FULL}", collect=collect).kernels["k"]["findings"]]
            for collect in ("timing", "query", "stalls")}
    assert said == {"timing": [], "query": [("latency-bound", "likely")], "stalls": [("latency-bound", "likely")]}


@pytest.mark.parametrize("stalls, word", [("SendStall:60,SbidStall:20", "atomic"),
                                          ("SendStall:20,SbidStall:60", "loads")])
def test_advice_on_latency_follows_the_leading_stall_reason(lab, stalls, word):
    scenario = section("kernel *", f"{PLAIN} {STALLED} stalls=Active:20,{stalls} duration=5ms")
    (finding,) = record(lab, scenario, f"k:{FULL}", collect="stalls").kernels["k"]["findings"]
    assert finding["rule"] == "latency-bound" and word in finding["advice"]


def test_bank_conflicts_on_the_max_come_from_their_own_group(lab):
    scenario = section("kernel *", PLAIN) + section("kernel hit", "SLM_BANK_CONFLICT_COUNT=2e7") + \
        section("kernel near", "SLM_BANK_CONFLICT_COUNT=2e6")
    run = record(lab, scenario, f"hit:{FULL}", f"near:{FULL}", collect="query",
                 options=["--group", "L1ProfileSlmBankConflicts"])
    assert (list(rules(run.kernels["hit"])), list(rules(run.kernels["near"]))) == (["slm-conflicts"], [])


def test_clock_that_moves_is_likely_throttled_and_one_that_is_set_low_is_not(lab):
    scenario = section("kernel *", PLAIN) + section("kernel hit", "frequency_mhz=1200;900;1000") + \
        section("kernel near", "frequency_mhz=1000")
    run = record(lab, scenario, f"hit:{FULL}", f"near:{FULL}", collect="query")
    assert rules(run.kernels["hit"])["throttled"]["confidence"] == "likely" and run.kernels["near"]["findings"] == []


@pytest.mark.parametrize("settings, expected", [("throttle=power", [("throttled", "power", "certain")]), ("", [])])
def test_throttle_reason_of_the_device_makes_it_certain(lab, settings, expected):
    run = record(lab, section("kernel *", f"duration=400ms frequency_mhz=1000 {settings}"), f"k:{FULL}", rounds=1,
                 collect="telemetry", options=["--telemetry-period", "10ms"])
    assert [(finding["rule"], finding["resource"], finding["confidence"])
            for finding in run.kernels["k"]["findings"]] == expected


@pytest.mark.parametrize("pause_us, holds", [(2000, True), (0, False)])
def test_host_bound(lab, pause_us, holds):
    run = record(lab, section("kernel *", "duration=2ms"), f"k:{FULL}", rounds=20, pause_us=pause_us)
    assert ("host-bound" in rules(run.report)) == holds


@pytest.mark.parametrize("build_time, kernel_time, holds", [("1s", "10ms", True), ("20ms", "1s", False)])
def test_compile_bound(lab, build_time, kernel_time, holds):
    scenario = section("device", f"build_time={build_time}") + section("kernel *", f"duration={kernel_time}")
    run = record(lab, scenario, f"k:{FULL}", rounds=1)
    assert ("compile-bound" in rules(run.report)) == holds


@pytest.mark.parametrize("kernel_time, holds", [("1ms", True), ("2ms", False)])
def test_transfer_bound(lab, kernel_time, holds):
    run = record(lab, section("device", "link_gbps=1") + section("kernel *", f"duration={kernel_time}"), 1_000_000,
                 f"k:{FULL}")
    assert [finding["resource"] for finding in run.report["findings"] if finding["rule"] == "transfer-bound"] == \
        ["H2D"] * holds


@pytest.mark.parametrize("slowest, holds", [("13ms", True), ("11ms", False)])
def test_rank_imbalance(lab, slowest, holds):
    traces = [record(lab, section("kernel *", f"duration={duration}"), f"k:{FULL}", rounds=1,
                     env={"PMI_RANK": rank}).trace
              for rank, duration in enumerate(["10ms", slowest, "10ms"])]
    finding = rules(lab.json("report", *traces)).get("rank-imbalance")
    assert finding["evidence"].startswith("Rank 1 ") if holds else not finding


def test_each_kernel_of_the_demo_has_stalls_and_the_finding_that_it_was_written_for(lab):
    run = lab.record([program("examples/zeprof-example"), 20], Simulator(ROOT / "tools/examples/demo.scenario"))
    text = lab.zeprof("stalls", run.trace).stdout
    for symbol, rule in [("stream_triad", "bandwidth-bound"), ("follow_chain", "latency-bound"),
                         ("sum_blocks", "barrier-bound"), ("mandelbrot", "compute-bound")]:
        kernel = run.kernels[symbol]
        assert rule in rules(kernel) and sum(kernel["stalls"].values()) > 0
        assert rule in text.split(f"\n@{kernel['id']} ")[1].split("\n@")[0]
