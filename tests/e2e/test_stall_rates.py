"""Stall samples at a real GPU's rate, most of which are read without the driver's decoder."""
from collections import Counter

import pytest

from beds import IntelDriver
from ledger import Ledger
from life import steps
from samples import Samples, wait_until

PLACES = {"pvc": ["Active", "OtherStall", "ControlStall", "PipeStall", "SendStall", "DistStall", "SbidStall",
                  "SyncStall", "InstrFetchStall"]}
PLACES["bmg"] = ["PSDepStall", *PLACES["pvc"][1:], "Active"]
FLOOD_RECORDS = 16384


def flooded(ledger):
    return sum(line["records"] for line in ledger["stall_flood"])


def flood(records, places):
    """What the stand-in's first records hold, by address and reason."""
    counts = Counter()
    for n in range(min(records, FLOOD_RECORDS)):
        mixed = (n * n * 2654435761) % 2**32 >> 8
        repeats = records // FLOOD_RECORDS + (n < records % FLOOD_RECORDS)
        counts[8 * (0x1000 + 2 * (mixed % 1024)), places[mixed // 1024 % len(places)]] += repeats
    return counts


@pytest.mark.parametrize("device", PLACES)
def test_every_sample_keeps_its_address_and_reason(lab, device):
    run = lab.record(steps("open alpha=1 wait say hear"), IntelDriver(device), ["--collect", "stalls"],
                     env={"XE_STALL_RATE": 1_600_000, "ZEPROF_LOG": "log"}, wait=False)
    run.hear()
    wait_until(lambda: flooded(Ledger(run.ledger_path)) > 400_000, "the flood")
    run.finish(stdin="\n")
    assert Samples(run).stalls() == flood(flooded(run.ledger), PLACES[device])
    log = (lab.folder / "log").read_text()
    assert "decoded by the driver's layout" in log and "another way" not in log
