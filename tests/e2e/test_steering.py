"""Ranges, pausing and `zeprof ctl`."""
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from beds import DEPS, ROOT, Simulator, missing, need, program, sanitizer
from life import PYTHON, TIMING, launches_by, steps, workers

PAUSED = [*TIMING, "--start-paused"]


def documented(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/control.md").read_text(), re.S)[1]


def ranges_of(run):
    return {row["key"]: row for row in run.lab.json("report", run.trace, "--by", "range")["rows"]}


def test_pause_right_after_a_launch_keeps_the_one_still_running(lab):
    run = lab.record(steps("open alpha=5 resume beta=10 pause gamma=5 wait"), Simulator("[kernel beta]\nduration=3ms"),
                     ["--start-paused"])
    assert run.counts == {"beta": 10} and run.kernels["beta"]["timed"] == 10


def test_resume_before_level_zero_starts_is_remembered_and_inherited(lab):
    run = lab.record(steps("resume fork open alpha=2 wait end open beta=3 wait"), options=PAUSED)
    assert run.counts == {"alpha": 2, "beta": 3}


def test_calls_do_nothing_without_the_profiler(lab):
    run = lab.run(steps("pause push=a open alpha=1 pop pop resume wait"))
    assert (run.stdout, run.stderr, run.ledger.counts) == ("", "", {"alpha": 1})


def test_pti_variable_steers_only_a_run_that_starts_paused(lab):
    life = steps("open alpha=1 putenv=PTI_ENABLE_COLLECTION=1 beta=2 putenv=PTI_ENABLE_COLLECTION=0 gamma=3 wait")
    assert lab.record(life, options=PAUSED).counts == {"beta": 2}
    assert lab.record(life, options=PAUSED, env={"PTI_ENABLE_COLLECTION": 1}).counts == {"alpha": 1, "beta": 2}
    assert lab.record(life, options=TIMING).counts == {"alpha": 1, "beta": 2, "gamma": 3}


def test_nested_ranges_split_the_ledgers_time_between_them(lab):
    run = lab.record(steps("push=main open alpha=2 push=solve beta=3 thread gamma=4 end pop alpha=1 pop pop wait"),
                     Simulator("[kernel alpha]\nduration=100us\n[kernel beta]\nduration=700us"), TIMING)
    rows = ranges_of(run)
    alpha_ns, beta_ns = (sum(run.ledger.durations_ns(name)) for name in ("alpha", "beta"))
    ticks = pytest.approx(0, abs=6 * run.ledger.tick_ns)
    assert rows["main"]["self_ns"] - alpha_ns == ticks
    assert rows["main"]["total_ns"] - alpha_ns - beta_ns == ticks
    assert rows["main/solve"]["total_ns"] - beta_ns == ticks
    assert sum(row["self_ns"] for row in rows.values()) == pytest.approx(
        sum(kernel["total_ns"] for kernel in run.report["kernels"]), abs=10)


def test_ranges_host_time_lies_between_the_programs_own_clock_readings(lab):
    """The first range ends before Level Zero starts, and the second spans that moment."""
    run = lab.record(steps("time push=read time sleep=5 time pop time push=solve time open alpha=1 wait time pop time"),
                     options=TIMING)
    times_ns = [int(line) for line in run.stdout.split()]
    host_ns = {row["path"]: row["host_ns"] for row in run.report["ranges"]}
    assert times_ns[2] - times_ns[1] <= host_ns["read"] <= times_ns[3] - times_ns[0]
    assert times_ns[5] - times_ns[4] <= host_ns["solve"] <= times_ns[6] - times_ns[3]


def test_range_entered_while_paused_owns_launches_after_the_resume(lab):
    run = lab.record(steps("open push=warm alpha=1 pop push=step resume beta=2 pop wait"), options=PAUSED)
    assert launches_by(run, "range") == {"step": 2}


def test_itt_tasks_are_ranges_and_itt_pauses(lab):
    need(DEPS / "itt/lib/libittnotify.a", "the ITT library")
    run = lab.record([program("life/itt-user")], options=TIMING)
    assert run.counts == {"alpha": 3, "beta": 6, "delta": 1}
    rows = launches_by(run, "range")
    assert (rows["forward"], rows["forward/aten::mm"]) == (9, 6) and "tbb_for" not in rows


def test_tasks_of_onednn_and_oneccl_nest_in_the_frameworks_range(lab):
    need(DEPS / "itt/lib/libittnotify.a", "the ITT library")
    rows = launches_by(lab.record([program("life/itt-user"), "libraries"], options=TIMING), "range")
    assert {path: count for path, count in rows.items() if not path.startswith("(")} == \
        {"layer": 4, "layer/matmul": 2, "layer/allreduce_small": 1}


def test_documented_python_marks_a_range(lab):
    solve = ("import ctypes, sys\nlibrary = ctypes.CDLL(sys.argv[1]); library.library_launch(1)\n"
             "def solve(): library.library_launch(4); library.library_wait()\n")
    command = [PYTHON, "-c", solve + documented("python") + "solve()", program("life/liblibrary_user.so")]
    assert launches_by(lab.record(command, options=PAUSED), "range") == {"solve": 4}
    if not sanitizer():  # its runtime would arrive by dlopen, too late to work
        assert lab.run(command).ledger.counts == {"alpha": 9}


C_MAIN = """%s
EXTERN void library_launch(int), library_wait(void);
static void solve(void) { library_launch(4); library_wait(); }
int main(void) { solve(); %s solve(); return 0; }
"""
FORTRAN_MAIN = """program main
%s
call solve()
%s
call solve()
contains
subroutine solve()
interface
subroutine library_launch(n) bind(c)
integer, value :: n
end subroutine
subroutine library_wait() bind(c)
end subroutine
end interface
call library_launch(4)
call library_wait()
end subroutine
end program
"""


@pytest.mark.parametrize("language, template, compiler", [
    ("c", C_MAIN, ["cc", "-std=c89", "-pedantic", "-DEXTERN=", "-fno-pie", "-no-pie", "-xc"]),
    ("c", C_MAIN, ["c++", "-pedantic", '-DEXTERN=extern "C"', "-O2", "-xc++"]),
    ("fortran", FORTRAN_MAIN, ["gfortran", "-Wno-c-binding-type", "-ffree-form", ROOT / "preload/zeprof.f90",
                               "-xf95"])], ids=["c", "c++", "fortran"])
def test_documented_calls_need_no_linking(lab, language, template, compiler):
    if not shutil.which(compiler[0]):
        missing(compiler[0])
    (lab.folder / "main.txt").write_text(template % tuple(documented(language).split("\n", 1)))
    library = program("life/liblibrary_user.so")
    subprocess.run([*compiler, "main.txt", "-xnone", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/preload", library,
                    f"-Wl,-rpath,{library.parent},--allow-shlib-undefined", "-o", "main"], cwd=lab.folder, check=True)
    assert launches_by(lab.record(["./main"], options=PAUSED), "range") == {"solve": 4}
    assert lab.run(["./main"]).ledger.counts == {"alpha": 12}


def test_delay_keeps_the_start_out(lab):
    run = lab.record(steps("open alpha=5 wait resume beta=1 wait"), options=[*TIMING, "--delay", "1h"])
    assert run.counts == {"beta": 1}


def test_delay_ends_by_itself(lab):
    assert lab.record(steps("sleep=20 open alpha=5 wait"), options=[*TIMING, "--delay", "10ms"]).counts == {"alpha": 5}


def test_duration_pauses_a_running_program_and_lets_it_go_on(lab):
    run = lab.record(steps("open resume sleep=20 say=over hear alpha=5 wait resume beta=2 wait"),
                     options=[*PAUSED, "--duration", "10ms"], wait=False)
    assert run.hear() == "over"
    lab.zeprof("ctl", run.trace, "collect", "timing")  # by its answer, the process has looked at the clock
    run.finish(stdin="\n")
    assert run.counts == {"beta": 2} and run.ledger.counts == {"alpha": 5, "beta": 2}


def test_ctl_gives_exactly_the_launches_of_four_workers_between_resume_and_pause(lab):
    run = lab.record(workers("fork", 4), Simulator("[kernel alpha]\nduration=10us;10us;10us;10us;10us;10us;10us;500ms"),
                     ["--start-paused"], wait=False)
    for order, command in (("3 wait", "resume"), ("5", "pause"), ("2 wait", None)):
        run.tell(order)
        assert run.hear() == "done"
        if command:
            assert lab.zeprof("ctl", run.trace, command).stderr == ""
    run.finish()
    assert run.ledger.counts == {"alpha": 40}
    kernel = run.kernels["alpha"]
    assert (kernel["launches"], kernel["timed"], len(run.report["processes"])) == (20, 20, 4)
    assert kernel["total_ns"] == pytest.approx(4 * (4 * 10_000 + 500_000_000), abs=20 * run.ledger.tick_ns)


def test_process_that_starts_later_obeys_ctl(lab):
    run = lab.record(steps("say=ready hear spawn open alpha=3 wait end"), options=PAUSED, wait=False)
    assert run.hear() == "ready"
    assert "any that starts will obey" in lab.zeprof("ctl", run.trace, "resume").stderr
    assert run.finish(stdin="\n").counts == {"alpha": 3}


def test_server_with_timing_only_gets_counters_and_gives_them_back(lab):
    run = lab.record(steps("open alpha=3 wait say hear beta=4 wait say hear gamma=5 wait"), options=TIMING, wait=False)
    for features in ("+query,+api", "-query,-api"):
        run.hear()
        lab.zeprof("ctl", run.trace, "collect", features)
        run.tell()
    run.finish()
    assert {name: bool(kernel.get("metrics")) for name, kernel in run.kernels.items()} == \
        {"alpha": False, "beta": True, "gamma": False}
    assert [row["count"] for row in run.report["api"] if row["name"] == "zeCommandListAppendLaunchKernel"] == [4]
    (disabled,) = (line for line in run.ledger["metrics"] if line["action"] == "disable")
    assert disabled["time_ns"] < min(line["submit_ns"] for line in run.ledger["kernel"] if line["name"] == "gamma")


def test_ctl_gives_up_on_a_stopped_process_which_obeys_later(lab):
    run = lab.record(steps("open alpha=1 wait pid hear beta=1 wait"), options=TIMING, wait=False)
    pid = int(run.hear())
    os.kill(pid, signal.SIGSTOP)
    while any("(stopped)" not in open(f"/proc/{pid}/task/{task}/status").read()
              for task in os.listdir(f"/proc/{pid}/task")):
        time.sleep(0.01)
    impatient = lab.zeprof("ctl", "--timeout", "50ms", run.trace, "pause", status=1)
    assert f"process {pid} has not obeyed" in impatient.stderr
    os.kill(pid, signal.SIGCONT)
    lab.zeprof("ctl", run.trace, "collect", "timing")
    assert run.finish(stdin="\n").counts == {"alpha": 1}


@pytest.mark.parametrize("arguments, status, words", [
    ("", 2, "name a trace"), (". stop", 2, "pause"), (". collect", 2, "one list"), (". collect apis", 2, "apis"),
    (". capture", 2, "one time"), (". capture 5", 2, "unit"), (". capture 0", 2, "above 0"),
    (". pause -o x", 2, "prints nothing"), (". status", 1, "nothing is being recorded"),
    ("4711 capture 5s", 1, "cannot attach"), (". pause", 1, "nothing is being recorded"),
    ("nowhere pause", 1, "No such file")])
def test_ctl_explains_what_is_wrong(lab, arguments, status, words):
    assert words in lab.zeprof("ctl", *arguments.split(), status=status).stderr
