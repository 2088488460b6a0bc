"""Several devices, tiles and drivers."""
import json

import pytest

from beds import ZEPROF, Simulator, program
from cases import RUN_CASE, VARIED
from ledger import assert_launches_match_ledger

EVERY_DEVICE = "every_device_and_tile_is_timed"
TWO_CARDS = VARIED + "[device]\ncount=2\n"
UNLIKE_CARDS = TWO_CARDS + "profile=pvc;bmg\nclock_start_ticks=1e6;7e12\ndrift_ppm=40;-40\n"
WRAPPED = VARIED + "[device]\nddi_handles=false\n"
TWO_DRIVERS = ("--drivers", 2)


def hierarchy(name):
    return {"ZE_FLAT_DEVICE_HIERARCHY": name}


@pytest.mark.parametrize("bed, env, devices", [
    pytest.param(Simulator(UNLIKE_CARDS), {}, 2, id="cards-with-different-clocks"),
    pytest.param(Simulator(TWO_CARDS, tiles=2), hierarchy("FLAT"), 4, id="flat-tiles"),
    pytest.param(Simulator(TWO_CARDS, tiles=2), hierarchy("COMPOSITE"), 6, id="composite-tiles"),
    pytest.param(Simulator(TWO_CARDS, tiles=2), hierarchy("COMBINED"), 4, id="combined-tiles"),
    pytest.param(Simulator(TWO_CARDS, tiles=2), hierarchy("FLAT") | {"ZE_AFFINITY_MASK": "1,2"}, 2, id="affinity-mask"),
    pytest.param(Simulator(VARIED, options=TWO_DRIVERS), {}, 2, id="two-drivers"),
    pytest.param(Simulator(WRAPPED, options=TWO_DRIVERS), {}, 2, id="two-drivers-with-wrapped-handles"),
    pytest.param(Simulator(WRAPPED, options=TWO_DRIVERS, loader="system"), {}, 2, id="two-drivers-system-loader"),
])
def test_launches_are_timed_on_the_device_that_ran_them(lab, bed, env, devices):
    run = lab.record([RUN_CASE, EVERY_DEVICE], bed, env=env)
    assert run.counts == {"alpha": devices, "beta": devices, "gamma": devices}
    assert_launches_match_ledger(run)
    true = sorted(run.ledger["kernel"], key=lambda line: line["submit_ns"])
    places = {((row["device_uuid"], row["tile"]), (line["device"], line["tile"]))
              for row, line in zip(run.commands, true)}
    assert len(places) == len({ours for ours, _ in places}) == len({theirs for _, theirs in places}) == devices


@pytest.mark.parametrize("env", [hierarchy("FLAT"), hierarchy("COMPOSITE") | {"ZE_AFFINITY_MASK": "0.1"}],
                         ids=["flat", "masked"])
def test_a_tile_that_is_shown_as_a_device_has_its_number(lab, env):
    run = lab.record([RUN_CASE, EVERY_DEVICE], Simulator(tiles=2), env=env)
    assert {device["tile"] for device in run.report["devices"]} == {line["tile"] for line in run.ledger["kernel"]}


@pytest.mark.parametrize("feature", ["stream", "stalls"])
def test_combined_tile_that_is_also_used_through_its_card_is_sampled_once(lab, feature):
    run = lab.record([program("programs/short-cuts"), "tile-and-card"], Simulator(tiles=2),
                     ["--collect", f"timing,{feature}"], env=hierarchy("COMBINED"))
    assert run.messages[:-1] == []  # the last says where the trace is
    assert run.counts == {"alpha": 1, "beta": 1}
    assert sorted(line["tile"] for line in run.ledger["stream"]) == [0, 1]


def test_combined_tiles_are_listed_as_the_affinity_mask_numbers_them(lab):
    run = lab.run([ZEPROF, "list", "--format", "json"], Simulator(TWO_CARDS, tiles=2), env=hierarchy("COMBINED"))
    assert [device["label"] for device in json.loads(run.stdout)["devices"]] == ["0", "1", "2", "3"]


def test_ipc_event_crosses_devices(lab):
    run = lab.record([RUN_CASE, "ipc_event_signalled_on_one_device_releases_another"], Simulator(TWO_CARDS))
    assert {line["device"] for line in run.ledger["kernel"]} == {0, 1}
    assert_launches_match_ledger(run)
