"""Output of real GPUs, imported: its figures, and what the diagnosis must and must not say.

The expected figures were computed from the files outside zeprof; the diagnoses are model-labelled."""
import pytest
from pytest import approx

from beds import shared_data

PIPE = "XVE_INST_EXECUTED_{}_ALL_UTILIZATION"


def imported(lab, *names, device=None):
    options = ["--device", device] if device else []
    lab.zeprof("import", *(shared_data("captures/" + name) for name in names), "-o", "t.zeprof", *options)
    return lab.json("report", "t.zeprof")


def findings(owner):
    return {finding["rule"]: finding for finding in owner["findings"]}


def assert_metrics(kernel, expected):
    assert {name: kernel["metrics"][name]["value"] for name in expected} == approx(expected, abs=0.0001)


@pytest.mark.parametrize("device", [None, "Max 1550"])
def test_max_1550_gemm_is_compute_bound_on_xmx_and_throttled(lab, device):
    report = imported(lab, "pvc-max1550-query-computebasic.csv", device=device)
    gemm, distribution = report["kernels"]
    assert [(kernel["launches"], kernel["total_ns"], kernel["min_ns"], kernel["max_ns"])
            for kernel in report["kernels"]] \
        == [(30, 127_640_880, 3_368_560, 5_308_880), (2, 1_799_960, 483_840, 1_316_120)]
    assert gemm["p50_ns"] == approx(4_252_840, rel=0.01)
    assert_metrics(gemm, {"XVE_ACTIVE": 92.9141, "XVE_STALL": 6.5067, "XVE_THREADS_OCCUPANCY_ALL": 49.6973,
                          PIPE.format("XMX"): 90.8674, PIPE.format("ALU0"): 1.0649, PIPE.format("ALU1"): 4.0567})
    assert_metrics(distribution, {"XVE_ACTIVE": 70.1501, "XVE_STALL": 4.0615, "XVE_THREADS_OCCUPANCY_ALL": 74.0612,
                                  PIPE.format("ALU0"): 37.3577, PIPE.format("ALU1"): 46.9552})
    assert gemm["metrics"]["GPU_MEMORY_BYTE_READ"]["value"] * 30 == approx(12_088_164_224)
    assert gemm["metrics"]["AvgGpuCoreFrequencyMHz"]["value"] == approx(918.53, abs=0.01)
    assert (gemm["limits"]["memory_gbps"], distribution["limits"]["memory_gbps"]) == approx((188.7084, 134.0277))
    assert gemm["limits"]["theoretical_occupancy_percent"] == 50
    assert gemm["limits"].get("memory_peak_percent") == (approx(18.87, abs=0.01) if device else None)
    assert "l3_hit_percent" not in gemm["limits"]

    found = findings(gemm)
    assert [(rule, finding["confidence"]) for rule, finding in found.items()] == \
        [("compute-bound", "certain"), ("throttled", "likely")]
    assert found["compute-bound"]["resource"] == "XMX"
    for figure in ["919 MHz", "731 to 1163", "1600" if device else "1500", "only 0.5%"]:
        assert figure in found["throttled"]["evidence"]
    assert distribution["findings"] == report["findings"] == report["warnings"] == []


@pytest.mark.parametrize("source, metrics, hits, gbps", [
    ("query", (82.7330, 16.0771, 97.7122, 4.5494, 75.0679), (99.995, 52.478, 99.999), 0.0288),
    ("stream", (83.4388, 15.9138, 98.4931, 4.5890, 75.7235), (99.960, 59.061, 99.997), 0.1652)])
def test_b570_gemm_is_compute_bound_on_integer_work(lab, source, metrics, hits, gbps):
    report = imported(lab, f"bmg-b570-{source}-computebasic.csv", device="Arc B570")
    (gemm,) = report["kernels"]
    names = ["XVE_ACTIVE", "XVE_STALL", "XVE_THREADS_OCCUPANCY_ALL", PIPE.format("ALU0"), PIPE.format("ALU1")]
    assert_metrics(gemm, dict(zip(names, metrics)) | {PIPE.format("ALU2"): 0})
    assert gemm["metrics"]["XVE_ACTIVE"]["source"] == source
    limits = gemm["limits"]
    assert [limits[f"{cache}_hit_percent"] for cache in ("l3", "load_store", "instruction_cache")] == \
        approx(hits, abs=0.001)
    assert limits["memory_gbps"] == approx(gbps, abs=0.0001)
    assert (limits["peak_memory_gbps"], limits["peak_fp32_gflops"]) == approx((380, 12_670), rel=0.001)
    assert [(finding["rule"], finding["resource"]) for finding in gemm["findings"]] == [("compute-bound", "ALU1")]
    assert "index arithmetic" in gemm["findings"][0]["advice"] and report["findings"] == []
    if source == "query":
        assert (gemm["launches"], gemm["total_ns"]) == (1, 6_409_010)
        assert limits["roofline"]["gflops"] == approx(2 * 1024**3 / 6_409_010, rel=0.002)
    else:
        assert not gemm["launches"] and not gemm.get("total_ns") and report["timeline"]["samples"] == 3


def test_b570_stall_shares_keep_their_totals_and_the_unattributed(lab):
    report = imported(lab, "bmg-b570-stall-summary.csv")
    stalls = lab.json("stalls", "t.zeprof")
    (gemm,) = stalls["kernels"]
    assert (gemm["samples"], stalls["unattributed"], gemm["instructions"]) == (5182, 658, [])
    shares = {reason: 100 * count / 5182 for reason, count in gemm["stalls"].items() if count}
    assert shares == approx({"Active": 53.88, "PipeStall": 25.30, "SbidStall": 14.90, "DistStall": 3.55,
                             "InstrFetchStall": 1.68, "ControlStall": 0.68, "OtherStall": 0.02}, abs=0.005)
    assert list(findings(report["kernels"][0])) == ["compute-bound"]


@pytest.mark.parametrize("run, kernel_ns, copies_ns, addresses, samples, scoreboard, hottest", [
    (1, 1_093_581_120, (128_714_560, 50_988_080), 192, 1_738_156, 1_502_388, (0x540, 85_824, 84_537)),
    (2, 1_093_790_400, (89_205_200, 25_933_760), 193, 2_183_969, 1_917_054, (0x458, 108_477, 106_867))])
def test_max_1100_kernel_waits_on_the_scoreboard_all_over_one_loop(lab, run, kernel_ns, copies_ns, addresses, samples,
                                                                   scoreboard, hottest):
    report = imported(lab, f"pvc-max1100-stall-run{run}.txt", device="Max 1100")
    (twork,) = report["kernels"]
    assert (twork["launches"], twork["total_ns"], twork["stalls"]["SbidStall"]) == (3, kernel_ns, scoreboard)
    assert [(copy["kind"], copy["pageable"], copy["count"], copy["total_ns"]) for copy in report["transfers"]] == \
        [("H2D", True, 9, copies_ns[0]), ("D2H", True, 3, copies_ns[1])]
    assert not twork.get("metrics") and report["findings"] == []
    assert [(finding["rule"], finding["confidence"]) for finding in twork["findings"]] == [("latency-bound", "likely")]

    (listing,) = lab.json("stalls", "t.zeprof")["kernels"]
    assert (len(listing["instructions"]), listing["samples"]) == (addresses, samples)
    top = max(listing["instructions"], key=lambda entry: entry["samples"])
    assert (top["offset"], top["samples"], top["stalls"]["SbidStall"]) == hottest
    (loop,) = listing["loops"]
    assert (loop["first_offset"], loop["last_offset"], round(100 * loop["samples"] / samples, 1)) == \
        (0x1b0, 0xaa8, 99.9)
    assert "No single hot spot: 14 addresses" in lab.zeprof("stalls", "t.zeprof").stdout


def test_timing_summary_gives_totals_and_kernel_properties(lab):
    report = imported(lab, "unitrace-gold-timing.txt")
    top = report["kernels"][0]
    assert (top["name"], top["launches"], top["total_ns"], top["min_ns"], top["max_ns"]) == \
        ("main::{lambda(auto:1)#4}", 5, 2_091_520, 405_280, 466_400)
    assert (top["variants"][0]["simd"], top["variants"][0]["registers"]) == (32, 256)
    assert report["summary"]["wall_ns"] == 94_801_836
    assert not top.get("p50_ns") and top["findings"] == report["findings"] == []
