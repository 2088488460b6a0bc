"""What a device allows a kernel, where the driver's own figures would mislead."""
import pytest

from beds import Simulator, program
from scripted import Script, report

A770 = {"pci_device_id": 0x56a0, "xe_cores": 32, "xves_per_core": 16, "threads_per_xve": 8, "simd_width": 8,
        "slm_bytes": 65536}
B580 = {"pci_device_id": 0xe20b, "xe_cores": 20, "xves_per_core": 8, "threads_per_xve": 8, "simd_width": 16,
        "slm_bytes": 131072, "max_clock_mhz": 2850}


def limits_on(lab, device, slm_kib=0):
    """Of a kernel with many groups of 8 threads."""
    script = Script(kernels=())
    script.lines[1] += "".join(f"\t{key}={value}" for key, value in device.items())
    script.add("kernel", id=1, symbol="k", simd=32, registers=128)
    script.add("shape", id=1, kernel=1, groups_x=4096, groups_y=1, groups_z=1, local_x=256, local_y=1, local_z=1,
               slm_bytes=slm_kib * 1024)
    script.launch(1, 10, 5)
    return report(lab, script)[1]["k"]["limits"]


# An Xe-core of either has 128 KiB. The A770's has 128 thread slots, and the B580's 64.
@pytest.mark.parametrize("device, slm_kib, groups, slots", [
    (A770, 64, 2, 128), (A770, 32, 4, 128), (A770, 24, 4, 128), (B580, 24, 5, 64), (B580, 128, 1, 64)])
def test_slm_limits_occupancy_by_what_an_xe_core_has_not_by_a_groups_limit(lab, device, slm_kib, groups, slots):
    limits = limits_on(lab, device, slm_kib)
    assert (limits["theoretical_occupancy_percent"], limits["occupancy_limiter"]) == (100 * groups * 8 / slots, "SLM")


def test_a_trace_in_which_an_old_driver_multiplied_the_xves_has_the_true_peaks(lab):
    limits = limits_on(lab, B580 | {"xe_cores": 100})
    assert (limits["peak_memory_gbps"], limits["peak_fp32_gflops"]) == (456, pytest.approx(160 * 16 * 2 * 2.85))


QUARTER = "[kernel *]\nduration=20ms\nXVE_ACTIVE=22\nXVE_STALL=2\nXVE_THREADS_OCCUPANCY_ALL=24\n"


def findings_of(lab, scenario, groups, env):
    run = lab.record([program("stalls/shaped-launches"), 3, 0, f"k:{groups}:256"], Simulator(scenario),
                     ["--collect", "stream"], env=env)
    return {finding["rule"]: finding["evidence"] for finding in run.kernels["k"]["findings"]}


def test_a_kernel_that_fills_its_compute_engines_share_is_not_underfilled(lab):
    """A quarter of the tile is 14 Xe-cores, which hold 112 of these groups."""
    four = {"ZEX_NUMBER_OF_CCS": "0:4"}
    assert "underfilled" in findings_of(lab, QUARTER, 112, {})
    found = findings_of(lab, QUARTER, 112, four)
    assert list(found) == ["compute-bound"] and "active in 88%" in found["compute-bound"]
    assert "one compute engine, of 4" in found["compute-bound"]
    few = findings_of(lab, QUARTER.replace("=22", "=4").replace("=24", "=5"), 20, four)
    assert "896 thread slots on 14 Xe-cores" in few["underfilled"]


def test_counters_that_show_another_engine_at_work_give_no_verdict(lab):
    assert findings_of(lab, QUARTER.replace("=22", "=90"), 112, {"ZEX_NUMBER_OF_CCS": "0:4"}) == {}
