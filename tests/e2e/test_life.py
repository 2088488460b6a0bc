"""However a process starts, multiplies and ends, its launches are counted once."""
import re
import signal
from pathlib import Path

import pytest

from beds import IntelDriver, Simulator, program, sanitizer
from ledger import assert_report_matches_ledger
from life import PYTHON, TIMING, steps, warnings_of, workers

LOADERS = ["system", "1.21", "1.33"]


def finished(run):
    return [process["finished"] for process in run.report["processes"]]


@pytest.mark.parametrize("ending, status", [("raise=9", -9), ("raise=6", -6), ("raise=11", -11), ("_exit=7", 7)])
def test_crash_keeps_every_launch_waited_for_and_names_the_one_in_flight(lab, ending, status):
    run = lab.record(steps(f"open alpha=1000 wait beta=1 {ending}"),
                     Simulator("[kernel alpha]\nduration=1us\n[kernel beta]\nhang=true"), status=status,
                     env={"ASAN_OPTIONS": "handle_segv=0", "TSAN_OPTIONS": "handle_segv=0"})
    assert (run.kernels["alpha"]["launches"], run.kernels["alpha"]["timed"]) == (1000, 1000)
    assert (run.kernels["beta"]["launches"], run.kernels["beta"]["unfinished"]) == (1, 1)
    assert finished(run) == [False]
    assert (status == 7) != any(f"ended by signal {-status}" in line for line in run.messages)


def test_sudden_exit_under_a_bare_preload_loses_nothing(lab):
    assert_report_matches_ledger(lab.preload(steps("open alpha=100 wait _exit")))


def test_return_from_main_with_work_in_flight_neither_hangs_nor_loses_it(lab):
    run = lab.record(steps("open alpha=5 wait beta=1 gamma=2"), Simulator("[kernel beta]\nhang=true"))
    assert run.counts == {"alpha": 5, "beta": 1, "gamma": 2} and finished(run) == [True]
    assert [run.kernels[name]["unfinished"] for name in ("alpha", "beta", "gamma")] == [0, 1, 2]


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize("life", [
    "atexit beta=3 wait close end open alpha=5 wait",  # its handler runs after ours
    "open atexit beta=3 wait close end alpha=5 wait",  # and before
    "open atexit beta=3 wait close end thread alpha=5 wait exit end"])
def test_work_at_exit_is_timed_and_may_destroy_the_context(lab, life, loader):
    run = lab.record(steps(life), Simulator(loader=loader))
    assert run.counts == {"alpha": 5, "beta": 3} and finished(run) == [True]
    assert_report_matches_ledger(run)


def test_work_at_exit_is_timed_on_intels_driver(lab):
    run = lab.record(steps("open atexit beta=3 wait close end alpha=5 wait"), IntelDriver(), TIMING)
    assert {name: kernel["timed"] for name, kernel in run.kernels.items()} == {"alpha": 5, "beta": 3}


def test_context_destroyed_before_the_exit_is_left_alone(lab):
    assert_report_matches_ledger(lab.record(steps("open alpha=5 wait close")))


def test_library_constructor_and_destructor_are_recorded(lab):
    run = lab.record([program("life/library-main")], options=TIMING, env={"LIBRARY_STARTS_EARLY": 1})
    assert run.counts == {"alpha": 13, "beta": 1}
    assert_report_matches_ledger(run)


def test_library_constructor_under_a_bare_preload_is_told_the_remedy(lab):
    run = lab.preload([program("life/library-main")], Simulator(loader="1.33"), env={"LIBRARY_STARTS_EARLY": 1})
    assert "ZE_ENABLE_TRACING_LAYER=1" in run.messages[1] and run.ledger.counts == {"alpha": 13, "beta": 1}


def test_program_may_have_functions_named_like_ours(lab):
    assert lab.preload([program("life/library-main")]).counts == {"alpha": 10}


@pytest.mark.parametrize("loader", LOADERS)
def test_loader_opened_at_run_time_is_found_and_may_be_closed(lab, loader):
    use = ("import ctypes, _ctypes, sys; library = ctypes.CDLL(sys.argv[1]); library.library_launch(12); "
           "library.library_wait(); _ctypes.dlclose(library._handle)")
    run = lab.preload([PYTHON, "-c", use, program("life/liblibrary_user.so")], Simulator(loader=loader))
    assert run.counts == {"alpha": 12} and finished(run) == [True]


@pytest.mark.parametrize("loader", LOADERS)
def test_counters_work_while_tracing_on_every_loader(lab, loader):
    run = lab.record(steps("open alpha=10 wait"), Simulator(loader=loader), ["--require", "query,telemetry"])
    assert warnings_of(run) == []


def test_handles_that_the_loader_wraps_are_translated(lab):
    run = lab.record(steps("open alpha=10 wait"), Simulator("[device]\nddi_handles=false", options=("--drivers", 2)),
                     ["--require", "query"])
    assert_report_matches_ledger(run)


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize("options", [TIMING, []], ids=["timing", "default"])
def test_second_tracer_and_zeprof_both_see_every_launch(lab, loader, options):
    run = lab.record([program("life/second-tracer")], Simulator(loader=loader), options)
    assert run.stdout == "25\n" and run.counts == {"alpha": 25, "beta": 4}


@pytest.mark.parametrize("loader", LOADERS)
def test_a_call_that_comes_with_every_launch_allocates_nothing(lab, loader):
    """The tracing layer would. Starting the sensors makes the loader fill its tables again."""
    if sanitizer():
        pytest.skip("a sanitizer has its own malloc")
    run = lab.record([program("life/counted-allocations")], Simulator(loader=loader))
    assert (run.stdout, run.counts) == ("0\n", {"alpha": 1})


@pytest.mark.parametrize("life, processes", [
    ("fork open beta=7 wait end open alpha=5 wait", 2),
    ("open alpha=3 fork end fork _exit end alpha=2 beta=7 wait", 1),
    ("open alpha=3 wait fork open beta=7 wait end alpha=2 wait", 2),
    ("open alpha=3 spawn open beta=7 wait end alpha=2 wait", 2),
    ("open alpha=3 spawn=vfork open beta=7 wait end alpha=2 wait", 2)])
def test_children_get_their_own_files_and_leave_the_parents_alone(lab, life, processes):
    if sanitizer() == "thread":
        pytest.skip("ThreadSanitizer cannot follow threads that start after a fork")
    run = lab.record(steps(life))
    assert run.counts == {"alpha": 5, "beta": 7} and finished(run) == [True] * processes
    assert_report_matches_ledger(run)


def test_snapshots_of_the_parent_do_not_count_against_the_limit_of_a_child(lab):
    if sanitizer() == "thread":
        pytest.skip("ThreadSanitizer cannot follow threads that start after a fork")
    # A process may have 256 snapshots, and each execution behind the gate needs one.
    run = lab.record(steps("open gated-replays=200 fork open gated-replays=200 end"), options=TIMING)
    assert run.counts == {"alpha": 400} and run.kernels["alpha"]["timed"] == 400
    assert_report_matches_ledger(run)


@pytest.mark.parametrize("is_in_order", [0, 1])
@pytest.mark.parametrize("round_of_destructors", [1, 3])
def test_a_launch_from_the_destructor_of_a_key_keeps_its_times(lab, round_of_destructors, is_in_order):
    """The tracing layer outlives the first round of destructors. After that, zeprof leaves the thread alone."""
    run = lab.record([program("life/last-words"), round_of_destructors, is_in_order], options=TIMING)
    run.ledger.assert_clean()
    beta = run.ledger["kernel"][1]
    assert int(run.stdout) == beta["end_ticks"] - beta["start_ticks"]
    assert run.counts == ({"alpha": 1, "beta": 1} if round_of_destructors == 1 else {"alpha": 1})


def test_threads_leave_a_forked_child_no_freed_memory_to_write_to(lab):
    """The tracing layer's destructor writes to each thread that has called it, even one that a fork left behind."""
    if sanitizer():
        pytest.skip("valgrind cannot run a sanitizer")
    run = lab.preload(["valgrind", "-q", "--undef-value-errors=no",
                       *steps("open stay alpha=1 wait end sleep=400 fork idle-thread open alpha=1 wait end")],
                      env={"ZEPROF_COLLECT": "timing"})
    assert "Invalid write" not in run.stderr and run.counts == {"alpha": 2}


@pytest.mark.parametrize("bed", [
    *(Simulator("[device]\nexecute=false", loader=loader, options=("--instant",)) for loader in ("system", "newest")),
    IntelDriver("bmg")], ids=["system", "newest", "intel"])
def test_a_thread_may_go_on_launching_while_the_process_exits(lab, bed):
    if sanitizer():
        pytest.skip("a sanitizer's own exit does not expect running threads")
    for _ in range(6):
        assert lab.record(steps("open beta=1 daemon sleep=5"), bed, TIMING).counts["beta"] > 0


def test_fork_never_happens_while_a_thread_of_ours_may_hold_a_lock(lab):
    if sanitizer() == "thread":
        pytest.skip("ThreadSanitizer needs the clock before any library is ready")
    run = lab.record(["sh", "-c", 'LD_PRELOAD=$0:$LD_PRELOAD exec "$@"', program("life/libslow-lock.so"),
                      *steps("open " + "alpha=1 wait fork _exit end sleep=3 " * 40)])
    assert run.counts == {"alpha": 40}


@pytest.mark.parametrize("form", ["execv", "execvp", "execlp", "execle"])
def test_exec_saves_the_recording_first(lab, form):
    run = lab.preload(steps(f"open alpha=5 wait exec={form}"), env={"ZEPROF_RING_DIR": lab.folder})
    assert run.counts == {"alpha": 5, "beta": 7} and finished(run) == [True, True]
    assert_report_matches_ledger(run)


def test_recording_goes_on_after_an_exec_that_fails(lab):
    run = lab.record(steps("open alpha=5 wait bad-exec beta=7 wait"), options=["--collect", "query"])
    assert_report_matches_ledger(run)
    assert [row["queried"] for row in run.commands if row["symbol"] == "beta"] == ["1"] * 7


def test_shell_script_is_a_parent_like_any_other(lab):
    run = lab.record(["bash", "-c", '"$0" open alpha=4 wait | cat; (exec "$0" open beta=5 wait)', *steps("")])
    assert run.counts == {"alpha": 4, "beta": 5} and len(run.report["processes"]) == 2


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_python_workers_are_recorded_and_their_parent_is_not(lab, start_method):
    run = lab.record(workers(start_method, 2), options=TIMING, stdin="20 wait\n")
    assert run.counts == {"alpha": 40} and len(run.report["processes"]) == 2
    assert_report_matches_ledger(run)


def test_process_ends_with_the_programs_last_thread(lab):
    run = lab.record(steps("open alpha=5 wait pthread_exit"), Simulator(options=("--instant",)), TIMING)
    assert run.counts == {"alpha": 5} and finished(run) == [True]


def test_exit_from_a_signal_handler_inside_a_wait_does_not_hang(lab):
    run = lab.record(steps("open exit-on=15 alpha=5 wait beta=1 say=ready wait"), Simulator("[kernel beta]\nhang=true"),
                     wait=False)
    assert run.hear() == "ready"
    run.process.send_signal(signal.SIGTERM)
    run.finish(status=15)
    assert run.counts == {"alpha": 5, "beta": 1}


def test_program_that_closes_every_descriptor_is_still_recorded(lab):
    run = lab.record(steps("open alpha=5 wait closefrom beta=7 wait"), Simulator(options=("--instant",)), TIMING)
    assert run.counts == {"alpha": 5, "beta": 7}


def signal_masks(task):
    """Of the signals that programs use: glibc keeps 32 and 33 for its threads."""
    return {name: int(mask, 16) & ~(3 << 31)
            for name, mask in re.findall(r"(SigBlk|SigIgn|SigCgt):\s+(\w+)", (task / "status").read_text())}


def test_no_signal_is_caught_and_our_threads_block_them_all(lab):
    def signals(launcher):
        run = launcher(steps("open alpha=1 wait pid hear"), wait=False)
        found = {(task / "comm").read_text().strip(): signal_masks(task)
                 for task in Path("/proc", run.hear(), "task").iterdir()}
        run.finish(stdin="\n")
        return found

    alone, profiled = signals(lab.run), signals(lab.record)
    assert profiled["steps"] == alone["steps"]
    ours = [masks["SigBlk"] for name, masks in profiled.items() if name.startswith("zeprof")]
    assert len(ours) >= 2 and all(mask >> (signal.SIGINT - 1) & mask >> (signal.SIGPROF - 1) & 1 for mask in ours)
