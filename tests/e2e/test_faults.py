"""Whatever goes wrong around zeprof, the program is unharmed and each loss is reported.

LONG_TESTS=1 fails every driver call and allocation in turn, not a sample, and kills 1,000 times.
SOAK_LAUNCHES is the length of the long run."""
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from beds import LIBZEPROF, ZEPROF, Simulator, missing, program, sanitizer
from life import wait_until

LONG = bool(os.environ.get("LONG_TESTS"))
INSTANT = Simulator(options=("--instant",))
TIMING = ["--collect", "timing"]
QUICK_KERNELS = "[kernel *]\nduration=200us\n"


def example():
    return [program("examples/zeprof-example"), 2]


def steady(*arguments):
    return [program("faults/steady"), *arguments]


def launches(run, count):
    """Has `steady` make more launches, and returns how many it has waited for."""
    run.tell(str(count))
    return int(run.hear())


def assert_unharmed_and_honest(run, clean):
    """The same output, and each command that ran either has its time or is counted in a loss of commands. No
    other loss or warning excuses one."""
    assert run.stdout == clean.stdout, run.command
    assert run.ledger.counts == clean.ledger.counts, run.command
    run.ledger.assert_clean()
    timed = sum(row["state"] == "timed" for row in run.commands)
    lost = sum(loss["count"] for loss in run.report["losses"]
               if loss["what"] in ("commands", "launches", "command times"))
    assert timed + lost == len(run.ledger["kernel"]) + len(run.ledger["transfer"]), run.command
    assert all(kernel["launches"] <= run.ledger.counts[symbol] for symbol, kernel in run.kernels.items()), run.command


@pytest.mark.parametrize("share", range(4))
def test_any_driver_call_of_ours_may_fail(lab, share):
    everything = ["--collect", "all"]
    clean = lab.record(example(), Simulator(QUICK_KERNELS + "[ledger]\ncalls=true"), everything)
    calls = clean.ledger["totals"][-1]["calls"]["libzeprof.so"]
    assert len(calls) > 30
    for function, total in sorted(calls.items())[share::4]:
        # Polls are as many as time allows, hence the cap.
        singles = range(1, min(total, 200) + 1) if LONG else [(total + 1) // 2]
        always = [] if sanitizer() and not LONG else [(1, 0)]
        for nth, count in [*always, *((nth, 1) for nth in singles)]:
            fault = f"[fault f]\nfunction={function}\ncaller=libzeprof.so\nnth={nth}\ncount={count}\n"
            assert_unharmed_and_honest(lab.record(example(), Simulator(QUICK_KERNELS + fault), everything), clean)


@pytest.mark.parametrize("share", range(2))
def test_any_allocation_of_ours_may_fail(lab, share):
    if sanitizer():
        pytest.skip("the sanitizer has its own allocator")
    log = lab.folder / "allocations"

    def starve(first, count):
        preload = f"LD_PRELOAD={program('faults/libscarce-memory.so')}:{LIBZEPROF}"
        return lab.record(["env", preload, *example()], Simulator(QUICK_KERNELS), ["--collect", "all"],
                          env={"SCARCE_FIRST": first, "SCARCE_COUNT": count, "SCARCE_LOG": log})

    clean = starve(0, 0)
    total = log.stat().st_size
    assert total > 20
    for first in range(1, total + 1, 1 if LONG else total // 20)[share::2]:
        for count in (1, 10**9):
            assert_unharmed_and_honest(starve(first, count), clean)


def test_a_lost_device_fails_the_program_as_it_would_anyway_and_the_work_in_flight_is_named(lab):
    lost = "[fault f]\nfunction=zeCommandListAppendLaunchKernel\nnth=30\nlose_device=true\n"
    bed = Simulator("[kernel *]\nduration=1s\n" + lost)
    alone = lab.run([program("programs/launch-loop"), 100], bed, status=1)
    run = lab.record([program("programs/launch-loop"), 100], bed, status=1)
    assert run.stdout == alone.stdout
    assert sum(run.counts.values()) == 29
    assert sum(kernel["timed"] for kernel in run.kernels.values()) <= len(run.ledger["kernel"])


def assert_exact_totals(report, count, why):
    (alpha,) = report["kernels"]
    assert (alpha["launches"], alpha["timed"], alpha["unfinished"]) == (count, count, 0)
    assert any(why in loss["why"] for loss in report["losses"]), report["losses"]


def on_small_disk(lab, size, script, **environment):
    """Runs a shell script with `small` as a file system of that size, seen by nobody else."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        missing("the right to make a mount namespace")
    (lab.folder / "small").mkdir()
    return lab.run(["unshare", "-rm", "sh", "-ec", f"mount -t tmpfs -o size={size} none small; {script}"], INSTANT,
                   env={"zeprof": ZEPROF, "steady": steady()[0], **environment}, stdin="200000\n")


def test_a_full_disk_costs_detail_and_totals_stay_exact(lab):
    run = on_small_disk(lab, "600k", '"$zeprof" record --collect timing -o small/t -- "$steady"; cp -r small/t t')
    assert run.stdout == "200000\n"
    assert "no room for more" in run.stderr
    assert_exact_totals(lab.json("report", "t"), 200_000, "the disk, quota or file-size limit")


def test_a_disk_that_is_full_from_the_start_leaves_the_program_alone(lab):
    run = on_small_disk(lab, "64k", 'mkdir small/t; cat /dev/zero >small/ballast 2>/dev/null || true; '
                        f'LD_PRELOAD={LIBZEPROF} ZEPROF_OUTPUT=small/t "$steady"')
    assert run.stdout == "200000\n"
    assert "No space left on device" in run.stderr


def test_a_file_size_limit_raises_no_signal_and_totals_stay_exact(lab):
    run = lab.record(["prlimit", "--fsize=400000", *steady()], INSTANT, TIMING, stdin="200000\n")
    assert run.stdout == "200000\n"
    assert_exact_totals(run.report, 200_000, "the disk, quota or file-size limit")


@pytest.mark.parametrize("rings, cause", [("small", "No space left"), ("absent", "No such file")])
def test_without_room_for_the_ring_the_trace_is_still_whole(lab, rings, cause):
    run = on_small_disk(lab, "64k", '"$zeprof" record --collect timing -o t -- "$steady"; ls small',
                        ZEPROF_RING_DIR=rings)
    assert run.stdout == "200000\n"
    assert run.stderr.count(cause) == 1 and "ZEPROF_RING_DIR" in run.stderr
    assert lab.json("report", "t")["kernels"][0]["timed"] == 200_000


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 0),
                                    lambda path: shutil.rmtree(path.parent)], ids=["removed", "emptied", "folder"])
def test_a_trace_destroyed_in_mid_run_is_reported_once(lab, damage):
    run = lab.record(steady(), INSTANT, TIMING, wait=False)
    launches(run, 100)
    damage(next(run.trace.glob("*.zpt")))
    assert launches(run, 1_000_000) == 1_000_100
    assert run.finish().stderr.count("was removed or cut short") == 1


def test_a_program_that_reuses_our_descriptors_gets_nothing_written_into_its_files(lab):
    run = lab.record(steady(), INSTANT, TIMING, wait=False)
    launches(run, 1000)
    time.sleep(1)  # until there is nothing to write
    run.finish(stdin="replace\n1000\n")
    assert (lab.folder / "innocent").read_bytes() == b""
    assert run.kernels["alpha"]["timed"] == 2000


def on_stalled_disk(lab):
    preload = f"LD_PRELOAD={program('faults/libstalled-disk.so')}:{LIBZEPROF}"
    run = lab.record(["env", preload, *steady()], INSTANT, TIMING, wait=False)
    launches(run, 100)
    (lab.folder / "stalled").touch()
    return run


def test_a_write_that_is_under_way_misses_the_files_that_a_daemon_opens(lab):
    run = on_stalled_disk(lab)
    launches(run, 100)
    time.sleep(0.3)  # until the writer has checked its descriptor, and is held
    launches(run, "close")
    (lab.folder / "stalled").unlink()
    run.finish(stdin="100\n")
    assert (lab.folder / "innocent").read_bytes() == b""
    assert run.kernels["alpha"]["timed"] == 300 and run.report["warnings"] == []


@pytest.mark.parametrize("fault", ["segfault", "abort"])
def test_a_thread_that_outlives_the_destructors_cannot_crash_while_the_trace_is_saved(lab, fault):
    """Without zeprof the process is gone a second before the fault."""
    if sanitizer():
        pytest.skip("a sanitizer's own exit does not expect running threads")
    run = on_stalled_disk(lab)
    launches(run, fault)
    launches(run, 100)
    run.process.stdin.close()
    run.process.stdin = None
    wait_until((lab.folder / "faulted").exists)
    time.sleep(0.1)
    (lab.folder / "stalled").unlink()
    assert run.finish().kernels["alpha"]["timed"] == 200


def test_a_stalled_disk_never_holds_up_launches_and_totals_stay_exact(lab):
    run = on_stalled_disk(lab)
    assert launches(run, 2_000_000) == 2_000_100
    (lab.folder / "stalled").unlink()
    assert_exact_totals(run.finish().report, 2_000_100, "the ring was full")


def test_a_disk_stalled_at_exit_is_given_up_on_and_the_launcher_saves_the_rest(lab):
    if sanitizer():
        pytest.skip("it waits for 10 s, and once is enough")
    run = on_stalled_disk(lab)
    launches(run, 1000)
    assert "has stalled" in run.finish().stderr
    assert run.kernels["alpha"]["timed"] == 1100


class Victim:
    """`steady`, launching without end."""

    def __init__(self, lab, start):
        self.counter, self.rings = lab.folder / "counter", lab.folder / "rings"
        self.counter.write_bytes(bytes(16))
        self.rings.mkdir(exist_ok=True)
        self.run = start(steady(self.counter), Simulator("[kernel *]\nduration=2us\n[ledger]\ndetail=totals"),
                         env={"ZEPROF_RING_DIR": self.rings}, wait=False)
        self.run.tell(str(10**15))
        wait_until(lambda: self.words[1])

    @property
    def words(self):
        return struct.unpack("QQ", self.counter.read_bytes())


@pytest.mark.parametrize("seed", range(2))
def test_a_kill_at_any_moment_keeps_every_launch_that_was_waited_for(lab, seed):
    moments = random.Random(seed)
    for _ in range(500 if LONG else 12):
        victim = Victim(lab, lab.record)
        time.sleep(moments.choice([0.02, 0.15]) * moments.random())  # the shorter span aims at the start-up
        os.kill(victim.words[1], signal.SIGKILL)
        run = victim.run.finish(-signal.SIGKILL)
        waited = victim.words[0]
        if waited or any(path.stat().st_size > 16 for path in run.trace.glob("*.zpt")):
            assert waited <= sum(kernel["timed"] for kernel in run.report["kernels"]) <= waited + 50
            assert [process["finished"] for process in run.report["processes"]] == [False]
        assert not any(path.stat().st_blocks for path in victim.rings.iterdir() if waited)
        shutil.rmtree(victim.rings)
        shutil.rmtree(run.trace, ignore_errors=True)


def test_with_no_launcher_to_save_it_the_next_run_saves_and_removes_the_ring(lab):
    victim = Victim(lab, lab.preload)
    wait_until(lambda: victim.words[0])
    assert [path.stat().st_mode & 0o777 for path in victim.rings.iterdir()] == [0o600]
    victim.run.kill()
    victim.run.finish(None)
    lab.preload(steady(), INSTANT, env={"ZEPROF_RING_DIR": victim.rings}, stdin="50\n")
    assert list(victim.rings.iterdir()) == []
    assert victim.run.kernels["alpha"]["timed"] >= victim.words[0]


def test_the_file_follows_a_running_program_without_being_asked(lab):
    run = lab.preload(steady(), INSTANT, wait=False)
    launches(run, 100)
    wait_until(lambda: [kernel["timed"] for kernel in lab.json("report", run.trace)["kernels"]] == [100])
    run.finish()


def test_a_link_planted_among_the_rings_is_neither_followed_nor_removed(lab):
    rings, target = lab.folder / "rings", lab.folder / "precious"
    rings.mkdir()
    target.write_text("kept")
    os.utime(target, (0, 0))
    (rings / f"zeprof-ring.{os.geteuid()}.1.0").symlink_to(target)
    lab.record(steady(), INSTANT, TIMING, env={"ZEPROF_RING_DIR": rings}, stdin="50\n")
    assert target.read_text() == "kept" and len(list(rings.iterdir())) == 1


def test_a_long_run_has_flat_memory_and_descriptors_and_exact_totals(lab):
    if sanitizer():
        pytest.skip("a sanitizer holds on to freed memory")
    tenth = int(os.environ.get("SOAK_LAUNCHES", 3_000_000)) // 10
    counter = lab.folder / "counter"
    counter.write_bytes(bytes(16))
    run = lab.record(steady(counter), INSTANT, wait=False)
    heap_kib, descriptors = [], []
    for _ in range(10):
        total = launches(run, tenth)
        process = Path("/proc", str(struct.unpack("QQ", counter.read_bytes())[1]))
        heap_kib.append(int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1]))
        descriptors.append(len(list((process / "fd").iterdir())))
    print(f"{total} launches; heap KiB {heap_kib}; descriptors {descriptors}")
    # A byte a launch would show. The slack is for the counters' buffers and streams, which come and go.
    assert heap_kib[-1] - heap_kib[1] < 2048 and max(descriptors) - descriptors[0] <= 4
    run.finish()
    (alpha,) = lab.json("report", run.trace, timeout_s=1000)["kernels"]
    assert (alpha["launches"], alpha["timed"]) == (total, total)
    shutil.rmtree(run.trace)
