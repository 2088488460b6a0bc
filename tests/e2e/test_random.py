"""Seeded random programs, and repeated races. TEST_SEEDS and TEST_RACES make these into long campaigns."""
import json
import os
import shutil

import pytest

from beds import IntelDriver, Simulator, program, sanitizer
from cases import VARIED, launches_of
from ledger import assert_launches_match_ledger, assert_launches_match_stand_in, timing_losses

FIRST_SEED, LAST_SEED = map(int, os.environ.get("TEST_SEEDS", "1-60" if sanitizer() else "1-200").split("-"))
SEEDS = range(FIRST_SEED, LAST_SEED + 1)
RACES = int(os.environ.get("TEST_RACES", "3"))

# A seed picks its number of threads modulo 4, so these have lengths that share no factor with it or each other.
DEVICES = ["profile=pvc", "profile=bmg", "profile=pvc\noverlap=true\nclock_start_ticks=-250000"]
COLLECTIONS = ["timing", "timing", "query,stream,stalls,telemetry", "query", "all"]


def seeds(chosen):
    return [pytest.param(seed, marks=[pytest.mark.threads] if seed % 4 and seed < 50 else []) for seed in chosen]


def record_seed(lab, seed, bed, **how):
    command = [program("programs/random-program"), seed, int(isinstance(bed, IntelDriver))]
    run = lab.record(command, bed, ["--collect", COLLECTIONS[seed % 5]], **how)
    own = json.loads(run.stdout)
    assert run.counts == launches_of([own]), run.command
    assert sum(row["count"] for row in run.report["transfers"]) == own["transfers"], run.command
    return run, own


@pytest.mark.parametrize("seed", seeds(SEEDS))
def test_random_program_matches_the_ledger(lab, seed):
    run, own = record_seed(lab, seed, Simulator(f"{VARIED}[device]\nseed={seed}\n{DEVICES[seed % 3]}\n"))
    assert_launches_match_ledger(run, own["untimable"])
    assert all("copy engine" in loss["why"] for loss in timing_losses(run)), run.command
    shutil.rmtree(lab.folder)  # a campaign would fill the disk


@pytest.mark.parametrize("seed", SEEDS[::7])
def test_random_program_is_exact_on_intels_driver(lab, seed):
    """The program executes lists that are still in flight, and resets them after a wait. That is safe only if
    the driver calls lists: where it jumps to them, as it does by default, such a wait returns early."""
    run, own = record_seed(lab, seed, IntelDriver("pvc" if seed % 3 else "bmg"),
                           env={"XE_KERNEL_NS": 20_000, "DispatchCmdlistCmdBufferPrimary": 0})
    assert_launches_match_stand_in(run, own["untimable"])
    shutil.rmtree(lab.folder)


@pytest.mark.threads
@pytest.mark.parametrize("race", range(RACES))
def test_two_threads_of_fifty_thousand_launches_are_exact(lab, race):
    scenario = f"[device]\nseed={race + 1}\n[kernel *]\nduration=1us\nnoise_percent=20\n[ledger]\ndetail=totals\n"
    run = lab.record([program("programs/two-threads"), 100_000], Simulator(scenario, ["pvc", "bmg"][race % 2]),
                     [] if race % 3 else ["--collect", "timing"])
    run.ledger.assert_clean()
    assert run.counts == {"alpha": 50_000, "beta": 50_000}
    assert timing_losses(run) == []
    for symbol, true in run.ledger["totals"][0]["kernels"].items():
        assert run.kernels[symbol]["timed"] == true["launches"]
        assert abs(run.kernels[symbol]["total_ns"] - true["total_ns"]) <= true["launches"]  # each is rounded
    shutil.rmtree(lab.folder)
