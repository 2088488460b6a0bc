"""Advice fits the kernel, a kernel that stalls always has a finding, and an unknown GPU is judged by its counters."""
import pytest

from scripted import MS, Script, at, report

B580 = dict(pci_device_id=0xe20b, xe_cores=20, xves_per_core=8, threads_per_xve=8, simd_width=16, slm_bytes=131072,
            max_clock_mhz=2850)
UNKNOWN = B580 | dict(pci_device_id=0xe2ff)
METEOR_LAKE = dict(pci_device_id=0x7d55, xe_cores=8, xves_per_core=16, threads_per_xve=8, simd_width=8, slm_bytes=65536,
                   integrated=1)
PANTHER_LAKE = B580 | dict(pci_device_id=0xb080, xe_cores=12, threads_per_xve=10, integrated=1)
BINARY = dict(simd=32, registers=128, slm_bytes=0, spill_bytes=0)
COUNTERS = dict(XVE_ACTIVE=20, XVE_STALL=78, XVE_THREADS_OCCUPANCY_ALL=95, XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION=10,
                XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION=0, GPU_MEMORY_REQUEST_QUEUE_FULL=0, gbps=1, mhz=2850)
REASONS = ["XVE_STALL_SBID", "XVE_STALL_ALUWR", "XVE_STALL_CONTROL", "XVE_STALL_BARRIER", "XVE_STALL_OTHER"]
BUSY = dict(XVE_ACTIVE=78, XVE_STALL=20, XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION=75)


def findings(lab, device, *kernels):
    """The findings of the first kernel by rule. Each kernel is a dict of what differs from BINARY and COUNTERS."""
    script = Script(kernels=())
    script.lines = [line for line in script.lines if not line.startswith("device")]
    script.lines.insert(1, "\t".join(["device", "id=1", "name=GPU", "uuid=7", f"timer_hz={10 ** 9}",
                                      "kernel_timestamp_bits=64", *(f"{key}={it}" for key, it in device.items())]))
    for number, kernel in enumerate(kernels, 1):
        binary = {key: it for key in BINARY if (it := (BINARY | kernel)[key]) is not None}
        script.add("kernel", id=number, symbol=f"k{number}", code_hash=number, **binary)
        script.add("shape", id=number, kernel=number, groups_x=kernel.get("groups", 9999), groups_y=1, groups_z=1,
                   local_x=kernel.get("local", 256), local_y=1, local_z=1)
        values = {key: it for key, it in (COUNTERS | kernel).items() if key.isupper()}
        gbps, mhz = (COUNTERS | kernel)["gbps"], (COUNTERS | kernel)["mhz"]
        script.group(number, GpuTime="ns", GpuCoreClocks="cycles", AvgGpuCoreFrequencyMHz="MHz",
                     GPU_MEMORY_BYTE_READ="bytes", GPU_MEMORY_BYTE_WRITE="bytes", **dict.fromkeys(values, "percent"))
        for launch in range(6):
            start, clock = 100 * number + 10 * launch, mhz if isinstance(mhz, int) else mhz[launch % len(mhz)]
            script.launch(number, start, 5, queried=1)
            script.add("query", queue=1, sequence=script.sequences[1], group=number, device=1, shape=number,
                       submit_ns=at(start), values=[5 * MS, 5000 * clock, clock, 5 * MS * gbps, 0, *values.values()])
    result = {finding["rule"]: finding for finding in report(lab, script)[1]["k1"]["findings"]}
    assert not any("{" in finding["advice"] for finding in result.values())
    return result


@pytest.mark.parametrize("rule, words, device, given, withheld", [
    ("spills", "256 registers", B580, dict(spill_bytes=64), dict(registers=256)),
    ("spills", "smaller sub-group", B580, dict(spill_bytes=64), dict(simd=16)),
    ("spills", "smaller sub-group", METEOR_LAKE, dict(spill_bytes=64, simd=16), dict(simd=8)),
    ("occupancy-limited", "128 registers", B580, dict(registers=256, XVE_THREADS_OCCUPANCY_ALL=48),
     dict(spill_bytes=64)),
    ("occupancy-limited", "128 registers", PANTHER_LAKE,
     dict(registers=256, simd=16, local=512, XVE_THREADS_OCCUPANCY_ALL=38), dict(registers=128, local=528)),
    ("occupancy-limited", "larger groups", PANTHER_LAKE, dict(slm_bytes=131072, XVE_THREADS_OCCUPANCY_ALL=10),
     dict(local=1024)),
    ("bandwidth-bound", "SLM", B580, dict(gbps=370), dict(slm_bytes=4096)),
    ("latency-bound", "SLM", B580, {}, dict(slm_bytes=4096)),
    ("compute-bound", "XMX", B580, BUSY, dict(XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION=30)),
    ("underfilled", "more groups", B580, dict(XVE_ACTIVE=20, XVE_STALL=10, XVE_THREADS_OCCUPANCY_ALL=28, groups=200),
     dict(groups=9999))])
def test_no_advice_that_the_kernel_already_follows(lab, rule, words, device, given, withheld):
    assert words in findings(lab, device, given)[rule]["advice"]
    assert words not in findings(lab, device, given | withheld)[rule]["advice"]


@pytest.mark.parametrize("shares, resource", [((30, 25, 15, 5, 3), "memory"), ((10, 5, 60, 0, 3), "branches"),
                                              ((20, 35, 5, 15, 3), "arithmetic"), ((0, 0, 0, 0, 78), "XVE")])
def test_a_kernel_that_stalls_has_a_finding_about_it_beside_a_low_clock(lab, shares, resource):
    found = findings(lab, B580, dict(zip(REASONS, shares), mhz=(900, 1200, 1500)))
    assert list(found) == ["stalled", "throttled"] and found["stalled"]["resource"] == resource
    assert f"in {max(shares)}% of cycles" in found["stalled"]["evidence"]


def test_stalls_of_under_half_the_cycles_count_down_to_two_fifths(lab):
    assert list(findings(lab, B580, dict(XVE_ACTIVE=55, XVE_STALL=43))) == ["stalled"]
    assert list(findings(lab, B580, dict(XVE_ACTIVE=62, XVE_STALL=36))) == []


@pytest.mark.parametrize("device, kernels, expected", [
    (UNKNOWN, [dict(gbps=370)], {"bandwidth-bound": "likely"}),
    (UNKNOWN, [dict(gbps=120, mhz=900)], {"latency-bound": "likely"}),
    (UNKNOWN, [dict(gbps=300), dict(gbps=600)], {"latency-bound": "likely"}),
    (UNKNOWN, [dict(gbps=100, XVE_STALL_SBID=75), dict(gbps=300)], {"latency-bound": "certain"}),
    ({}, [dict(gbps=900)], {"bandwidth-bound": "likely"}),
    ({}, [dict(XVE_ACTIVE=15, XVE_STALL=60, XVE_THREADS_OCCUPANCY_ALL=20)],
     {"occupancy-limited": "likely", "latency-bound": "likely"}),
    (METEOR_LAKE, [dict(gbps=40, GPU_MEMORY_REQUEST_QUEUE_FULL=80)], {"bandwidth-bound": "likely"}),
    (METEOR_LAKE, [dict(gbps=70)], {"bandwidth-bound": "likely"}),
    (METEOR_LAKE, [dict(gbps=95)], {"bandwidth-bound": "certain"}),
    (PANTHER_LAKE, [dict(gbps=120)], {"bandwidth-bound": "certain"}),
    (B580 | dict(pci_device_id=0xe20c, xe_cores=18), [dict(gbps=290)], {"bandwidth-bound": "certain"})])
def test_rules_use_the_peak_that_is_known_and_else_the_counters(lab, device, kernels, expected):
    assert {rule: it["confidence"] for rule, it in findings(lab, device, *kernels).items()} == expected
