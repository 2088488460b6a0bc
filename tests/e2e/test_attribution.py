"""Whose time and counters are whose: tiles, kernels and passes, against the simulator's ledger."""
import pytest

from beds import ZEPROF, Simulator
from ledger import assert_report_matches_ledger, assert_totals_match
from samples import script

UNLIKE = """[kernel alpha]
duration=30ms
XVE_ACTIVE=70
XVE_STALL=20
read_gbps=300
[kernel beta]
duration=20ms
XVE_ACTIVE=15
XVE_STALL=80
read_gbps=25
"""
READ = "GPU_MEMORY_BYTE_READ"


def test_each_tile_of_a_scaled_kernel_has_its_own_times_and_counters(lab):
    run = lab.record(script("launch alpha 3"), Simulator(UNLIKE + "[kernel *]\nnoise_percent=10", tiles=2),
                     ["--collect", "query"], env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    assert_report_matches_ledger(run)
    kernel, tick_ns = run.kernels["alpha"], run.ledger.tick_ns
    assert [(part["tile"], part["launches"]) for part in kernel["tiles"]] == [(0, 3), (1, 3)]
    for tile, part in enumerate(kernel["tiles"]):
        spans = [line["tiles"][tile] for line in run.ledger["kernel"]]
        assert_totals_match(part, [(end - start) * tick_ns for start, end in spans], 0, f"tile {tile}")
        true_bytes = [line["metrics"][READ] for line in run.ledger["query"] if line["tile"] == tile]
        assert part["metrics"][READ]["value"] == pytest.approx(sum(true_bytes) / 3)
    assert kernel["metrics"][READ]["value"] == pytest.approx(
        sum(line["metrics"][READ] for line in run.ledger["query"]) / 3)


def test_two_kernels_that_alternate_each_get_their_own_rows_of_the_stream(lab):
    run = lab.record(script(*["launch alpha 1", "launch beta 1"] * 2), Simulator(UNLIKE), ["--collect", "stream"])
    assert_report_matches_ledger(run)
    [stream] = run.ledger["stream"]
    for name in "alpha", "beta":
        lines, metrics = [line for line in run.ledger["kernel"] if line["name"] == name], run.kernels[name]["metrics"]
        whole_rows = sum(line["duration_ns"] // stream["period_ns"] for line in lines)
        for metric in "XVE_ACTIVE", "XVE_STALL", READ:
            assert metrics[metric]["value"] == pytest.approx(lines[0]["metrics"][metric], rel=0.01), (name, metric)
            assert metrics[metric]["source"] == "stream"
            assert abs(metrics[metric]["samples"] - whole_rows) <= len(lines)


@pytest.mark.parametrize("form", [["record"], []], ids=["record", "with-report"])
def test_require_after_append_counts_only_the_new_pass(lab, form):
    def record(scenario, status):
        return lab.run([ZEPROF, *form, "-o", "trace", "--append", "--require", "timing,query", "--",
                        *script("launch alpha 1")], Simulator(scenario), status=status)

    record("", 0)
    assert record("[metrics]\nlibrary=false", 125).messages[-1] == "zeprof: --require: query gave no data"
    record("", 0)
