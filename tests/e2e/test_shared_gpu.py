"""Several processes on one GPU of the stand-in, where a stream has one owner. Intel's driver asks for a busy stream
for ever, so a profiler must keep it from asking. TEST_ROUNDS makes the race of four ranks a long campaign."""
import contextlib
import fcntl
import os
import random
import shutil
import signal

import pytest

from beds import ZEPROF, IntelDriver, NoGpu, need_metrics_libraries, program
from cases import RUN_CASE
from ledger import assert_launches_match_stand_in
from samples import script

ROUNDS = int(os.environ.get("TEST_ROUNDS", "4"))
STALLS = {"XE_STALLS": "*+0:SbidStall=3"}
GPUS = ["pvc-i915", "bmg"]
each_gpu = pytest.mark.parametrize("gpu", GPUS)


def shared(lab, gpu, loads=""):
    return IntelDriver(gpu, loads, shared=lab.folder / "gpu")


@contextlib.contextmanager
def held(bed, ring="0.ring1"):
    """Plays another profiler, which has the stall stream of the first tile. "0.ring0" is that of the counters."""
    bed.shared.mkdir(exist_ok=True)
    with open(bed.shared / ring, "a+") as file:
        fcntl.lockf(file, fcntl.LOCK_SH)
        yield file


def stall_counts(run):
    return {symbol: kernel["stalls"].get("SbidStall") for symbol, kernel in run.kernels.items()}


def holder_warnings(run):
    return [message for message in run.messages if "holds" in message]


@each_gpu
@pytest.mark.parametrize("variable", [{}, {"ZET_ENABLE_METRICS": 1}], ids=["plain", "variable"])
def test_a_stall_stream_that_a_stranger_holds_costs_one_warning(lab, gpu, variable):
    bed = shared(lab, gpu)
    if variable and not bed.has_counters:
        pytest.skip("with the variable and no source of metrics, the driver refuses to start")
    with held(bed):
        run = lab.record(script("launch alpha 5"), bed, env=STALLS | variable)
    assert run.counts == {"alpha": 5} and stall_counts(run) == {"alpha": None}
    assert len(holder_warnings(run)) == 1, run.stderr


@each_gpu
def test_a_stall_stream_that_is_taken_during_a_pause_costs_one_warning(lab, gpu):
    bed = shared(lab, gpu)
    run = lab.record(script("launch alpha 5", "hold", "launch beta 5"), bed, ["--collect", "stalls"], env=STALLS,
                     wait=False)
    assert run.hear() == "holding"
    lab.zeprof("ctl", run.trace, "pause")
    with held(bed):
        lab.zeprof("ctl", run.trace, "resume")
        run.finish(stdin="\n")
    assert stall_counts(run) == {"alpha": 15, "beta": None}
    assert len(holder_warnings(run)) == 1, run.stderr


@pytest.mark.parametrize("command", [["list"], ["doctor"], ["doctor", "--selftest"], ["monitor", "--duration=0.2s"]],
                         ids=" ".join)
def test_commands_end_while_a_stranger_holds_the_stall_stream(lab, command):
    bed = shared(lab, "bmg")
    with held(bed):
        run = lab.run([ZEPROF, *command], bed, status=None)
    assert run.returncode in (0, 1) and run.stdout + run.stderr != ""
    assert len(run.ledger["refused"]) < 100, "that is a second of asking"


def test_two_tiles_that_ask_xe_for_one_stall_stream_do_not_get_each_others_samples(lab):
    """The driver names the tile by the number of its compute engine, which on xe is 0 for both."""
    run = lab.record([RUN_CASE, "every_device_and_tile_is_timed"], IntelDriver("pvc", tiles=2), env=STALLS)
    assert_launches_match_stand_in(run)
    assert sum(stall_counts(run).values()) == sum(line["count"] for line in run.ledger["stall"]) == 9


def test_a_rank_on_the_second_tile_of_xe_is_not_given_the_samples_of_the_first(lab):
    """Both ranks have their kernels at the same addresses."""
    bed = IntelDriver("pvc", tiles=2, shared=lab.folder / "gpu")
    second = lab.record(script("launch alpha 1", "hold"), bed, ["--collect", "stalls"], env={"ZE_AFFINITY_MASK": 1},
                        wait=False)
    assert second.hear() == "holding"
    lab.run(script("launch alpha 10"), bed, env=STALLS | {"ZE_AFFINITY_MASK": 0})
    assert stall_counts(second.finish(stdin="\n")) == {"alpha": None}
    assert "first tile" in second.messages[0]


@each_gpu
def test_a_stream_is_free_again_when_its_holder_is_killed(lab, gpu):
    bed, options = shared(lab, gpu), ["--collect", "stalls"]
    first = lab.record(script("launch alpha 1", "pid", "hold"), bed, options, wait=False)
    pid = int(first.hear())
    assert first.hear() == "holding"
    assert len(holder_warnings(lab.record(script("launch beta 2"), bed, options, env=STALLS))) == 1
    os.kill(pid, signal.SIGKILL)
    first.finish(None)
    assert stall_counts(lab.record(script("launch beta 2"), bed, options, env=STALLS)) == {"beta": 6}


def test_counters_that_a_stranger_holds_cost_one_warning(lab):
    need_metrics_libraries()
    bed = shared(lab, "bmg", "*:duration_ns=1e6")
    with held(bed, "0.ring0"):
        run = lab.record(script("launch alpha 100"), bed)
    assert run.counts == {"alpha": 100}
    assert len(holder_warnings(run)) == 1, run.stderr


def run_ranks(lab, bed, delays_s, command, **how):
    """Starts a `zeprof record` for each rank, after its delay. `command` may use $r, the rank."""
    on_gpu = " ".join(map(str, bed.inside()))
    ranks = "".join(f"(r={rank}; sleep {delay_s:.3f}; RANK=$r WORLD_SIZE={len(delays_s)} {on_gpu} {ZEPROF} record "
                    f"-o job.zeprof -- {on_gpu} {command}; echo status $?) & " for rank, delay_s in enumerate(delays_s))
    ledger = lab.folder / "job.ledger"
    run = lab.run(["sh", "-c", ranks + "wait"], NoGpu(), env=bed.environment(ledger) | STALLS, **how)
    assert [line for line in run.stdout.splitlines() if line.startswith("status")] == ["status 0"] * len(delays_s), \
        run.stderr
    run.trace, run.ledger_path = lab.folder / "job.zeprof", ledger
    return run


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_four_ranks_that_start_at_random_moments_on_one_tile_are_counted_exactly(lab, seed):
    """Rank N makes 50 (N + 1) steps of a millisecond, so the ranks also end while others start."""
    draw = random.Random(seed)
    spread_s = draw.choice([0.01, 0.1, 0.5])
    run = run_ranks(lab, shared(lab, GPUS[seed % len(GPUS)], "*:duration_ns=5e5"),
                    [draw.uniform(0, spread_s) for _ in range(4)],
                    f"{program('programs/steady-launches')} immediate $((50 * r + 50))")
    assert run.counts == {"alpha": 500, "beta": 500}
    assert sorted(process["rank"] for process in run.report["processes"]) == [0, 1, 2, 3]
    assert_launches_match_stand_in(run)
    shutil.rmtree(lab.folder)


def test_one_ranks_streamer_measures_the_kernels_of_another(lab):
    """Rank 0 takes the counters, and then sleeps while rank 1 works."""
    need_metrics_libraries()
    command = f"{program('counters/script')} " + '"$([ $r = 0 ] && echo launch alpha 1 || echo nap 1000)" ' \
        '"$([ $r = 0 ] && echo nap 3000 || echo launch beta 100)"'
    run = run_ranks(lab, shared(lab, "bmg", "*:duration_ns=4e6 beta:read_gbps=50"), [0, 0], command)
    assert run.kernels["beta"]["figures"]["read_gbps"]["value"] == pytest.approx(50, rel=0.05)
