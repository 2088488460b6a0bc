"""Intel's driver on the i915 side of the stand-in. The cases run there in test_intel_setups.py, and the counters of a
Meteor Lake in test_intel_counters.py."""
import pytest

from beds import SYCL_ADAPTERS, IntelDriver, need_metrics_libraries, program, sycl_program
from cases import RUN_CASE
from ledger import assert_launches_match_stand_in
from samples import script

STALLS = {"XE_STALLS": "*+0:SbidStall=3"}


def stall_counts(run):
    return {symbol: kernel["stalls"].get("SbidStall") for symbol, kernel in run.kernels.items()}


@pytest.mark.parametrize("gpu", ["pvc-i915", "mtl", "mtl-upstream"])
def test_c_example_is_counted_exactly(lab, gpu):
    run = lab.record([program("examples/zeprof-example"), 10], IntelDriver(gpu, "*:duration_ns=3e4"))
    assert run.counts == {"link_chain": 1, "stream_triad": 10, "follow_chain": 10, "sum_blocks": 10, "mandelbrot": 10}
    assert_launches_match_stand_in(run)
    assert {row["kind"]: row["count"] for row in run.report["transfers"]} == {"fill": 1, "H2D": 1, "D2H": 10}


@pytest.mark.parametrize("adapter", SYCL_ADAPTERS)
@pytest.mark.parametrize("gpu, tiles, hierarchy", [("pvc-i915", 2, "FLAT"), ("pvc-i915", 2, "COMPOSITE"),
                                                   ("mtl-upstream", 1, "FLAT")])
def test_sycl_example_is_counted_exactly(lab, adapter, gpu, tiles, hierarchy):
    """No kernel executes there, so the example finds its results wrong."""
    bed = IntelDriver(gpu, "*:duration_ns=3e4", tiles, hierarchy)
    run = lab.record([sycl_program(), "--steps", 50], bed, env=SYCL_ADAPTERS[adapter], status=1)
    assert list(run.counts.values()) == [50] * 4
    assert_launches_match_stand_in(run)


@pytest.mark.parametrize("interval", [2, 3])
def test_a_thread_that_is_delayed_between_the_two_clocks_does_not_shift_the_timeline(lab, interval):
    run = lab.record(script("launch alpha 200"), IntelDriver("pvc-i915", "*:duration_ns=1e6"), ["--collect", "timing"],
                     env={"XE_LATE_CLOCK_EVERY": interval})
    assert_launches_match_stand_in(run)


def test_the_last_stall_samples_arrive_although_i915_looks_for_them_only_every_10_ms(lab):
    run = lab.record(script("burst alpha 50", "launch beta 1"), IntelDriver("pvc-i915"), env=STALLS)
    assert stall_counts(run) == {"alpha": 150, "beta": 3}


@pytest.mark.parametrize("hierarchy, count", [("FLAT", 6), ("COMPOSITE", 12)])
def test_each_tile_has_a_stall_stream_of_its_own(lab, hierarchy, count):
    bed = IntelDriver("pvc-i915", tiles=2, hierarchy=hierarchy)
    run = lab.record([RUN_CASE, "every_device_and_tile_is_timed"], bed, ["--collect", "stalls"], env=STALLS)
    assert stall_counts(run) == dict.fromkeys(["alpha", "beta", "gamma"], count)
    assert run.messages[:-1] == []


def test_an_overflow_that_i915_flags_inside_the_records_is_a_loss(lab):
    """Each launch writes 400 records, and the stand-in's ring holds 16,384."""
    many = " ".join(["*+0:SbidStall=1"] * 400)
    run = lab.record(script("gated alpha 100"), IntelDriver("pvc-i915"), ["--collect", "stalls"],
                     env={"XE_STALLS": many})
    assert stall_counts(run)["alpha"] == len(run.ledger["stall"]) < 400 * 100
    assert [loss["what"] for loss in run.report["losses"]] == ["batches of stall samples"]


def test_the_first_query_waits_until_i915_has_configured_the_counters(lab):
    """The metrics library opens its stream with an empty configuration, and changes that at the first query."""
    need_metrics_libraries()
    run = lab.record(script("launch alpha 1"), IntelDriver("mtl", "*:duration_ns=3e5"), ["--collect", "query"],
                     env={"XE_SETTLE_NS": 1_000_000})
    assert len(run.ledger["reconfigured"]) == 1
    assert run.ledger["trigger"][0]["time_ns"] >= run.ledger["reconfigured"][0]["time_ns"]


def test_a_query_that_outlasts_the_32_bit_counters_gives_no_wrong_figure(lab):
    """At this rate the count of bytes wraps after 1.15 s, and that of the clock only after 1.8 s."""
    need_metrics_libraries()
    run = lab.record(script("launch alpha 1"), IntelDriver("mtl", "*:duration_ns=1.5e9,read_gbps=120"),
                     ["--collect", "query"])
    figure = run.kernels["alpha"]["figures"].get("read_gbps")
    assert figure is None or figure["value"] == pytest.approx(120, rel=0.1)


def test_linuxs_own_i915_has_a_streamer_and_says_why_it_has_no_queries(lab):
    need_metrics_libraries()
    run = lab.record(script("launch alpha 100", "burst beta 2000"),
                     IntelDriver("mtl-upstream", "alpha:duration_ns=3e6 beta:duration_ns=1e5"))
    assert run.kernels["alpha"]["figures"]["active_percent"]["value"] == pytest.approx(60, abs=1)
    [warning] = run.report["warnings"]
    assert "no queries" in warning and "i915" in warning and "hold" not in warning
    assert len(run.ledger["counter_stream"]) <= 3, "it tries once, and a burst of finer rows takes two more"
