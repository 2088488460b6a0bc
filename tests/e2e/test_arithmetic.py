"""Sums, spreads and selections at their edges, on traces whose right answer is worked out by hand."""
import csv
import io
import statistics

import pytest

from scripted import MS, Script, at, report, write

PAUSED, TIMING = 0, 1
COPY = 99


def test_a_device_clock_that_stood_still_is_not_taken_for_a_slow_one(lab):
    """It loses 400 ms between the last two pairs, and the launch comes before that."""
    script = Script()
    for host, device in ((100, 100), (1000, 600)):
        script.add("clock", device=1, host_ns=at(host), device_ticks=at(device))
    script.launch(1, 150, 10, submitted=120)
    exported = lab.zeprof("export", write(lab.folder / "t", script), "--format", "csv").stdout
    [row] = csv.DictReader(io.StringIO(exported))
    assert (int(row["start_ns"]) - int(row["submit_ns"]), int(row["duration_ns"])) == (30 * MS, 10 * MS)


def test_the_id_of_a_variant_selects_or_excludes_that_variant_alone(lab):
    script = Script(kernels=())
    for number, code_hash in ((1, 0x1111 << 48), (2, 0xeeee << 48)):
        script.add("kernel", id=number, symbol="a", code_hash=code_hash)
        script.add("shape", id=number, kernel=number, groups_x=4, local_x=32)
        script.launch(number, 10 * number, number)
    variant = f"@{report(lab, script)[1]['a']['id'].lstrip('@').split('.')[0]}.eeee"
    for option, total in (("--kernel", 2), ("--exclude", 1)):
        assert report(lab, script, options=[option, variant])[1]["a"]["total_ns"] == total * MS


def test_a_range_that_is_never_left_lasts_until_the_exit(lab):
    script = Script(ends=700)
    script.add("range", id=1, name="serve")
    script.add("range_switch", time_ns=at(100), range=1)
    script.launch(1, 110, 5, range=1)
    assert [row["host_ns"] / MS for row in report(lab, script)[0]["ranges"]] == [600]


@pytest.mark.parametrize("only_counted, total", [(0, 20), (3, 50)])
def test_an_unfinished_launch_adds_nothing_to_the_total(lab, only_counted, total):
    script = Script()
    for start, length in ((0, 10), (20, 10), (40, None)):
        script.launch(1, start, length)
    if only_counted:
        script.add("totals", queue=1, shape=1, submitted=only_counted, ended=only_counted)
    kernel = report(lab, script)[1]["a"]
    assert (kernel["launches"], kernel["unfinished"], kernel["total_ns"]) == (3 + only_counted, 1, total * MS)


def test_extremes_and_deviation_are_those_of_all_processes_together(lab):
    lengths = [(4, 6), (1, 9), (3, 5)]
    scripts = [Script(pid=pid) for pid in (1, 2, 3)]
    for number, script in enumerate(scripts):
        for index, length in enumerate(lengths[number]):
            script.launch(1, 100 * number + 10 * index, length)
    kernel = report(lab, *scripts)[1]["a"]
    assert (kernel["min_ns"], kernel["max_ns"]) == (1 * MS, 9 * MS)
    assert kernel["deviation_ns"] == pytest.approx(statistics.stdev(sum(lengths, ())) * MS, abs=1)


def test_the_median_of_four_ranks_lies_between_the_middle_two(lab):
    scripts = [Script(pid=rank + 1, rank=rank) for rank in range(4)]
    for rank, length in enumerate((40, 10, 90, 20)):
        scripts[rank].launch(1, 100 * rank, length)
    busy = report(lab, *scripts)[0]["job"]["gpu_busy_ns"]
    assert [busy[key] / MS for key in ("min", "median", "max")] == [10, 30, 90]


def test_only_ranks_that_were_to_be_recorded_are_missing(lab):
    scripts = [Script(pid=rank + 1, rank=rank, world_size=8, recorded_ranks="0,2-4,6") for rank in (0, 3)]
    for script in scripts:
        script.launch(1, 0, 1)
    assert report(lab, *scripts)[0]["job"]["missing"] == [2, 4, 6]


def test_copies_that_were_only_totalled_keep_their_bytes(lab):
    script = Script()
    script.launch(COPY, 0, 1, bytes=1000)
    script.add("totals", queue=1, shape=COPY, submitted=2, ended=2, timed=2, total_ticks=2 * MS, min_ticks=MS,
               max_ticks=MS, bytes=5000)
    [row] = report(lab, script)[0]["transfers"]
    assert (row["count"], row["bytes"], row["total_ns"]) == (3, 6000, 3 * MS)


def meter(script, device, readings):
    """`readings` are pairs of milliseconds and joules."""
    script.add("sensor", id=device, device=device, name="energy", unit="J", cumulative=1)
    for ms, joules in readings:
        script.add("reading", time_ns=at(ms), sensor=device, value=joules)


def test_a_pause_between_two_readings_lowers_neither_energy_nor_power(lab):
    """The device takes 100 W, and the recorder leaves the energy of the pause out of its counter."""
    script = Script()
    for ms, features in ((0, TIMING), (150, PAUSED), (850, TIMING)):
        script.add("collecting", time_ns=at(ms), features=features)
    script.launch(1, 0, 1)
    meter(script, 1, [(0, 0), (100, 10), (900, 20), (1000, 30)])
    summary = report(lab, script)[0]["summary"]
    assert (summary["energy_j"], summary["power_w"]) == pytest.approx((30, 100))


@pytest.mark.parametrize("card_has_a_meter, energy_j", [(True, 500), (False, 350)])
def test_the_energy_of_tiles_counts_only_if_their_card_has_none(lab, card_has_a_meter, energy_j):
    script = Script()
    script.lines[1] += "\ttile_count=2"
    script.launch(1, 0, 1)
    for tile, joules in enumerate((200, 150)):
        script.add("device", id=2 + tile, name="Simulated", uuid=[7, 1 + tile], parent=1, tile=tile, timer_hz=10**9,
                   kernel_timestamp_bits=64)
        meter(script, 2 + tile, [(0, 0), (1000, joules)])
    if card_has_a_meter:
        meter(script, 1, [(0, 0), (1000, 500)])
    assert report(lab, script)[0]["summary"]["energy_j"] == pytest.approx(energy_j)
