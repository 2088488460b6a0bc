"""The counter streamer and stall sampling, and the hand-over between the streamer and queries."""
import os
import stat
from collections import Counter
from pathlib import Path

import pytest

from beds import IntelDriver, Simulator
from ledger import Ledger, assert_report_matches_ledger
from samples import Samples, actions, proceed, script, wait_for_streamer, wait_until, warnings

STREAM = ["--collect", "stream"]
BUSY = "[kernel alpha]\nduration=30ms\nXVE_ACTIVE=70\nXVE_STALL=20"


def streams(run, group="ComputeBasic"):
    return [line for line in run.ledger["stream"] if line["group"] == group]


def true_stalls(lines):
    counts = Counter()
    for line in lines:
        for address, reasons in line["samples"].items():
            counts.update({(int(address, 0) & 0xffffffff, reason): count for reason, count in reasons.items() if count})
    return dict(counts)


@pytest.mark.parametrize("scenario, loader", [("profile=pvc", "newest"), ("profile=bmg", "newest"), ("", "system"),
                                              ("clock_start_ticks=-400000", "newest")])
def test_rows_lie_on_the_hosts_clock_where_their_kernel_ran(lab, scenario, loader):
    run = lab.record(script("launch beta 1", "nap 10", "launch alpha 1", "nap 10"),
                     Simulator(f"{BUSY}\n[device]\n{scenario}", loader=loader), STREAM)
    samples = Samples(run)
    kernel = run.ledger["kernel"][1]
    inside = [row for row in samples["row"]
              if kernel["start_ns"] + 10_000 <= row["start_ns"] <= kernel["end_ns"] - row["duration_ns"] - 10_000]
    after = [row for row in samples["row"] if row["start_ns"] >= kernel["end_ns"] + 10_000]
    assert len(inside) >= kernel["duration_ns"] // inside[0]["duration_ns"] - 2 and after
    assert [samples.values(row)["XVE_ACTIVE"] for row in inside] == pytest.approx([70] * len(inside), abs=0.1)
    assert {samples.values(row)["XVE_ACTIVE"] for row in after} == {0}
    assert (samples["query"], samples.notes, actions(run, "pool")) == ([], [], [])
    assert run.kernels["alpha"]["metrics"]["XVE_ACTIVE"]["source"] == "stream"


def test_readings_of_the_clocks_that_a_starved_host_spoils_misplace_no_row(lab):
    run = lab.record(script(*["launch alpha 1", "nap 50"] * 16), Simulator(f"{BUSY}\n[device]\nlate_clock=3ms"), STREAM)
    samples, kernels = Samples(run), run.ledger["kernel"]
    busy = [row for row in samples["row"] if samples.values(row)["XVE_ACTIVE"] > 0]
    assert len(busy) > len(kernels)
    for row in busy:
        assert any(kernel["start_ns"] - row["duration_ns"] - 10_000 <= row["start_ns"] <= kernel["end_ns"] + 10_000
                   for kernel in kernels)


def test_the_last_rows_are_read_although_the_buffer_never_filled(lab):
    run = lab.record(script("launch alpha 1"), options=STREAM)
    [stream] = streams(run)
    rows = Samples(run)["row"]
    assert len(rows) == stream["reports"] - 1
    assert rows[-1]["start_ns"] + rows[-1]["duration_ns"] > run.ledger["kernel"][0]["end_ns"]


def test_the_size_query_is_not_taken_for_what_is_waiting(lab):
    """More is waiting than one read takes."""
    run = lab.record(script("launch alpha 1"), Simulator(BUSY), [*STREAM, "--stream-period", "20us"])
    [stream] = streams(run)
    samples = Samples(run)
    assert len(samples["row"]) > 500
    assert 0 <= stream["reports"] - 1 - len(samples["row"]) <= samples.losses.get("counter rows", 0)


def test_the_program_ends_although_rows_come_faster_than_they_are_decoded(lab):
    run = lab.record(script("launch alpha 4"), Simulator(BUSY), [*STREAM, "--stream-period", "1us"])
    assert len(streams(run)) == 1 and any("rows" in what for what in Samples(run).losses)


def test_draining_ends_although_every_read_has_more(lab):
    run = lab.record(script("launch alpha 5"), Simulator("[metrics]\nendless=true"), STREAM)
    assert run.counts == {"alpha": 5} and Samples(run)["row"]


def test_reports_with_equal_timestamps_give_no_empty_rows(lab):
    run = lab.record(script("launch alpha 1"), Simulator(f"{BUSY}\n[metrics]\ncontext_switch_every=3", "bmg"), STREAM)
    rows = Samples(run)["row"]
    assert len(rows) > 20 and all(row["duration_ns"] > 0 for row in rows)
    assert all(abs(row["start_ns"] + row["duration_ns"] - later["start_ns"]) < 10_000
               for row, later in zip(rows, rows[1:]))


def test_streams_open_on_a_driver_that_refuses_large_report_counts(lab):
    run = lab.record(script("launch alpha 1"), Simulator(f"{BUSY}\n[metrics]\nmax_notify_reports=100"),
                     ["--collect", "stream,stalls"])
    samples = Samples(run)
    assert samples["row"] and samples["stalls"] and warnings(run) == []


def test_overflows_are_losses_and_no_row_spans_one(lab):
    run = lab.record(script("launch alpha 4", "hold"), Simulator(f"{BUSY}\n[metrics]\noverflow_every=3"),
                     ["--collect", "stream,stalls"], wait=False)
    assert run.hear() == "holding"
    wait_until(lambda: len(Samples(run)["row"]) > 150, "rows")
    samples = Samples(run.finish(stdin="\n"))
    assert samples.losses.keys() == {"counter rows", "batches of stall samples"}
    assert max(row["duration_ns"] for row in samples["row"]) <= 1.5 * streams(run)[0]["period_ns"]


def test_groups_take_turns_in_the_streamer_when_nothing_is_queried(lab):
    run = lab.record(script("launch alpha 1", "hold"), Simulator(device="bmg"),
                     [*STREAM, "--group", "ComputeBasic,MemoryProfile"], wait=False)
    wait_for_streamer(run, 2)
    assert Samples(run.finish(stdin="\n")).group_names("row") == {"ComputeBasic", "MemoryProfile"}


def test_a_default_run_of_ten_seconds_measures_every_kernel_and_streams_nine_tenths(lab):
    """Kernels come and go, and one is launched only once, with just over 1% of the time."""
    scenario = "[kernel alpha]\nduration=2ms\n[kernel beta]\nduration=10ms\n" \
               "[kernel gamma]\nduration=120ms\n[kernel delta]\nduration=500us"
    run = lab.record(script(*20 * ["burst alpha 50", "launch beta 10"], "launch gamma 1",
                            *20 * ["burst beta 20", "burst delta 200"]), Simulator(scenario))
    assert_report_matches_ledger(run)
    # A busy host may have spent the budget just when gamma comes. The others can wait for it to grow.
    assert Samples(run).queried.keys() >= {"alpha", "beta", "delta"}
    assert all(kernel["metrics"]["XVE_ACTIVE"]["coverage"] > 0.9 for kernel in run.kernels.values())
    assert run.report["summary"]["profiler_ns"] > 0
    launches = run.ledger["kernel"]
    span_ns = launches[-1]["end_ns"] - launches[0]["start_ns"]
    assert span_ns >= 10e9
    assert sum(line["end_ns"] - line["start_ns"] for line in streams(run)) >= 0.9 * span_ns
    assert run.report["timeline"]["covered_ns"] >= 0.9 * run.report["timeline"]["span_ns"]
    assert 2 < len(streams(run)) < 40
    samples = Samples(run)
    assert samples.stalls() == true_stalls(streams(run, "EuStallSampling"))
    assert len({record["start_ns"] for record in samples["stalls"]}) < 60


def test_the_counters_change_hands_again_and_again(lab):
    kernels = ["alpha", "beta", "gamma", "delta"]
    run = lab.record(script(*(step for name in kernels for step in (f"launch {name} 1", "hold"))),
                     options=["--query-count", 1], wait=False)
    for _ in kernels:
        assert run.hear() == "holding"
        end_ns = Ledger(run.ledger_path)["kernel"][-1]["end_ns"]
        wait_until(lambda: any(line["time_ns"] > end_ns for line in actions(run, "streamer", group="ComputeBasic")),
                   "a hand-over")
        run.tell()
    samples = Samples(run.finish())
    run.ledger.assert_clean()
    assert samples.queried == dict.fromkeys(kernels, 1)
    assert samples.holders == ["stream", *4 * ["query", "stream"], "none"]
    assert len(streams(run, "EuStallSampling")) == 1


def test_a_regular_list_with_queries_keeps_the_window_open_until_it_is_destroyed(lab):
    run = lab.record(script("replay alpha 10", "hold"), Simulator(BUSY), ["--query-count", 1], wait=False)
    assert run.hear() == "holding"
    wait_until(lambda: Samples(run).holders[-1:] == ["stream"], "the streamer")
    samples = Samples(run.finish(stdin="\n"))
    assert samples.queried == {"alpha": 10}
    assert samples.holders[-3:] == ["pinned query", "stream", "none"]


@pytest.mark.threads
def test_a_hand_over_never_waits_for_a_blocked_submission(lab):
    run = lab.record(script("launch alpha 1", "hold", "beside-blocked beta 3"), wait=False)
    wait_for_streamer(run)
    proceed(run)
    assert_report_matches_ledger(run.finish())


@pytest.mark.threads
def test_hand_overs_between_groups_keep_clear_of_submitting_threads(lab):
    run = lab.record(script(*(f"threads {name} 30" for name in ("alpha", "beta", "gamma"))), Simulator(device="bmg"),
                     ["--group", "ComputeBasic,MemoryProfile"])
    assert_report_matches_ledger(run)


@pytest.mark.parametrize("device, tiles, hierarchy, steps", [
    ("pvc", 2, "FLAT", ["launch alpha 1", "device 1", "launch alpha 1"]),
    ("pvc", 2, "COMPOSITE", ["launch alpha 1"]),
    ("bmg", 1, "FLAT", ["launch alpha 1"])])
def test_every_tile_has_queries_rows_and_all_its_stall_samples(lab, device, tiles, hierarchy, steps):
    run = lab.record(script(*steps, "hold"), Simulator(BUSY, device, tiles), ["--query-count", 1],
                     env={"ZE_FLAT_DEVICE_HIERARCHY": hierarchy}, wait=False)
    for tile in range(tiles):
        wait_for_streamer(run, 2, tile=tile)
    samples = Samples(run.finish(stdin="\n"))
    run.ledger.assert_clean()
    devices = sorted({record["device"] for record in samples["stalls"]})
    assert len(devices) == tiles
    for name in "row", "query":
        assert sorted({record["device"] for record in samples[name]}) == devices
    for tile, device_id in enumerate(devices):
        assert samples.stalls(device_id) == true_stalls(line for line in streams(run, "EuStallSampling")
                                                        if line["tile"] == tile)


def test_a_tile_that_the_program_does_not_use_is_left_alone(lab):
    run = lab.record(script("tile 1", "launch alpha 1"), Simulator(tiles=2),
                     env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"})
    assert {line["tile"] for line in actions(run, "activate")} == {1}


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_stall_samples_pass_through_intels_decoder_by_name(lab, device):
    run = lab.record(script("burst alpha 50", "burst beta 7"), IntelDriver(device), ["--collect", "stalls"],
                     env={"XE_STALLS": "alpha+0x10:SbidStall=70 alpha+0:Active=3 beta+0x20:SyncStall=255"})
    samples = Samples(run)
    run.ledger.assert_clean()
    symbols = {kernel["id"]: kernel["symbol"] for kernel in samples["kernel"]}
    bases = {symbols[load["kernel"]]: load["address"] & 0xffffffff for load in samples["code_load"]}
    assert samples.stalls() == {(bases["alpha"] + 0x10, "SbidStall"): 3500, (bases["alpha"], "Active"): 150,
                                (bases["beta"] + 0x20, "SyncStall"): 1785}
    assert warnings(run) == []


def is_readable(link):
    try:
        return link.lstat().st_mode & stat.S_IRUSR
    except FileNotFoundError:
        return False


def stream_descriptors(pid):
    """Those that can be read: the stand-in for the kernel keeps the other end of a pipe."""
    links = [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir() if is_readable(link)]
    return [link for link in links if "xe_oa" in link or "xe_eu_stall" in link]


@pytest.mark.parametrize("bed, collect, count", [(Simulator(), "stream,stalls", 2), (Simulator(), "query", 1),
                                                 (IntelDriver(), "stalls", 1)], ids=["streams", "queries", "intel"])
@pytest.mark.parametrize("child", ["fork", "spawn"])
def test_children_do_not_inherit_the_streams(lab, bed, collect, count, child):
    run = lab.record(script("launch alpha 1", "pid", child, "launch alpha 1"), bed, ["--collect", collect], wait=False)
    parent_pid, child_pid = run.hear(), run.hear()
    assert (len(stream_descriptors(parent_pid)), stream_descriptors(child_pid)) == (count, [])
    assert run.finish(stdin="\n").counts == {"alpha": 2}
