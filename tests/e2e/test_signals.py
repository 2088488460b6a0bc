"""A program under zeprof gets each signal once, and its caller sees it stop and end as it would alone."""
import contextlib
import os
import pty
import resource
import select
import shlex
import signal
from pathlib import Path

import pytest

from beds import NoGpu, Simulator, clean_environment, sanitizer
from lab import words
from life import PYTHON, TIMING, counts, steps, wait_until, zeprof

# It prints the number of each signal as it arrives. Real-time signals queue, so no second copy can hide.
LISTENER = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
if "own-group" in sys.argv:
    os.setpgid(0, 0)
print(os.getpid(), flush=True)
while (number := signal.sigwaitinfo(signal.valid_signals()).si_signo) != signal.SIGRTMAX:
    print(number, flush=True)
"""


def family(pid):
    """A process that the test started, and then its descendants."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def signal_each(pids, number):
    for pid in pids:
        os.kill(pid, number)


def entry(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text()


def state(pid):
    return entry(pid, "stat").rpartition(")")[2].split()[0]


SENDERS = {
    "zeprof": os.kill,
    "group": os.killpg,
    "every process": lambda pid, number: signal_each(family(pid), number),
    "children first": lambda pid, number: signal_each(family(pid)[::-1], number),
    "pkill zeprof": lambda pid, number: signal_each(
        [member for member in family(pid) if "zeprof" in entry(member, "comm")], number),
    "pkill -f PROGRAM": lambda pid, number: signal_each(
        [member for member in family(pid) if "sigwaitinfo" in entry(member, "cmdline")], number),
}


def listener(lab, *arguments):
    run = lab.record([PYTHON, "-c", LISTENER, *arguments], NoGpu(), TIMING, wait=False)
    return run, int(run.hear())


def remaining_signals(run):
    """zeprof passes signals on in order, so any second copy comes before this last one."""
    os.kill(run.process.pid, signal.SIGRTMAX)
    return [int(number) for number in run.finish().stdout.split()]


@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.parametrize("place", ["same-group", "own-group"])
def test_each_signal_arrives_once(lab, sender, place):
    run, _ = listener(lab, place)
    numbers = [signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP, signal.SIGTSTP, signal.SIGRTMIN, signal.SIGRTMIN]
    for number in numbers:
        SENDERS[sender](run.process.pid, number)
    assert sorted(remaining_signals(run)) == sorted(numbers)


def test_signal_for_zeprof_right_after_one_for_the_group_is_a_second_signal(lab):
    run, _ = listener(lab)
    os.killpg(run.process.pid, signal.SIGTERM)
    assert run.hear() == str(int(signal.SIGTERM))
    wait_until(lambda: "ShdPnd:\t0000000000000000" in entry(run.process.pid, "status"))
    os.kill(run.process.pid, signal.SIGTERM)
    assert remaining_signals(run) == [signal.SIGTERM]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE, signal.SIGSEGV])
def test_zeprof_ends_by_the_programs_signal_after_the_report(lab, number):
    run = lab.run(zeprof(*TIMING, "--", *steps(f"open alpha=10 wait raise={int(number)}")), status=-number,
                  env={"ASAN_OPTIONS": "handle_segv=0", "TSAN_OPTIONS": "handle_segv=0"})
    assert "alpha" in run.stderr


def test_status_above_128_stays_a_status(lab):
    lab.record(["sh", "-c", "exit 143"], NoGpu(), TIMING, status=143)


def test_zeprof_dumps_no_core_over_the_programs(lab):
    if resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        pytest.skip("core dumps are forbidden here")
    run = lab.run(["sh", "-c", 'ulimit -c hard; exec "$@"', "-", *zeprof("record", *TIMING, "--"),
                   "sh", "-c", "ulimit -c 0; kill -ABRT $$"], NoGpu(), wait=False)
    assert os.waitid(os.P_PID, run.process.pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_KILLED
    run.finish(-signal.SIGABRT)


def test_interrupt_ends_the_shell_loop_around_zeprof(lab):
    run = lab.run(["bash", "-c", 'for i in 1 2; do "$@"; done', "-",
                   *zeprof("record", *TIMING, "--", *steps("say=ready hear"))], NoGpu(), wait=False)
    assert run.hear() == "ready"
    os.killpg(run.process.pid, signal.SIGINT)
    run.process.wait(60)
    assert run.finish(-signal.SIGINT).stdout == ""


@pytest.mark.parametrize("continued", ["zeprof", "group", "program"])
def test_zeprof_stops_and_goes_on_with_the_program(lab, continued):
    run = lab.record(steps("pid raise=19 say=again hear"), NoGpu(), TIMING, wait=False)
    program = int(run.hear())
    wait_until(lambda: state(run.process.pid) == "T")
    SENDERS.get(continued, lambda _, number: os.kill(program, number))(run.process.pid, signal.SIGCONT)
    assert run.hear() == "again"
    run.finish(stdin="\n")


def test_job_control_of_an_interactive_shell_works(lab):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(lab.folder)
        os.execvpe("bash", ["bash", "--norc", "--noediting", "+o", "history"], clean_environment())
    with os.fdopen(terminal, "r+b", 0) as screen:
        def answer(keys, expected):
            screen.write(keys)
            while expected not in screen.readline():
                continue

        command = shlex.join(words(zeprof("record", *TIMING, "--", *steps("say=ready hear say=again hear"))))
        answer(command.replace("=ready", "=rea''dy").encode() + b"\n", b"ready")
        answer(b"\x1a", b"Stopped")
        assert state(family(pid)[2]) == "T"
        answer(b"fg; echo status=$?\n", b"zeprof record")
        screen.write(b"\n")
        while screen.readline().strip() != b"again":
            continue
        answer(b"\x1c", b"status=131")
        screen.write(b"exit\n")
        os.waitpid(pid, 0)


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_no_process_of_zeprofs_stays_behind(lab, ending):
    run, _ = listener(lab)
    handles = [os.pidfd_open(pid) for pid in family(run.process.pid)]
    os.kill(run.process.pid, signal.SIGKILL if ending == "kill" else signal.SIGRTMAX)
    run.finish(None)
    assert len(handles) == 4
    for handle in handles:
        assert select.select([handle], [], [], 60)[0]
        os.close(handle)


def test_program_runs_with_its_standard_streams_closed(lab):
    lab.run(["sh", "-c", 'exec "$@" <&- >&-', "-", *zeprof("record", "-o", "t", *TIMING, "--"),
             "sh", "-c", "test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/1 && exit 9"], NoGpu(), status=9)


def test_report_that_runs_out_of_memory_keeps_the_programs_status(lab):
    if sanitizer():
        pytest.skip("a sanitizer needs the address space")
    ranges = " ".join(f"push={index}{'x' * 4000} alpha=1 pop" for index in range(300))
    run = lab.run(zeprof("-o", "t", *TIMING, "--", *steps(f"open {ranges} wait say=ready hear exit=7")),
                  Simulator(options=("--instant",)), wait=False)
    assert run.hear() == "ready"
    resource.prlimit(run.process.pid, resource.RLIMIT_AS, (1, 1))
    run.finish(7, stdin="\n")
    assert "lack of memory" in run.messages[0] and "zeprof report t" in run.messages[1]
    assert run.stderr.splitlines() == run.messages and counts(lab, "t") == {"alpha": 300}


@pytest.mark.parametrize("victim, number, verb", [
    (0, signal.SIGTERM, "interrupted"), (1, signal.SIGKILL, "failed")])
def test_report_that_is_cut_short_keeps_the_programs_status(lab, victim, number, verb):
    """The report cannot end by itself, since the program has filled the pipe that it goes to."""
    fill = ("import fcntl, os, sys; os.write(2, b'.' * fcntl.fcntl(2, fcntl.F_GETPIPE_SZ)); "
            "print(os.getpid(), flush=True); sys.exit(7)")
    run = lab.run(zeprof(*TIMING, "--", "sh", "-c", '"$0" open alpha=1 wait; exec "$@"', *steps(""), PYTHON, "-c",
                         fill), wait=False)
    program = Path("/proc", run.hear())

    def is_reporting():
        with contextlib.suppress(OSError):
            names = not program.exists() and [entry(pid, "comm") for pid in family(run.process.pid)]
            return names == ["zeprof\n"] * 2

    wait_until(is_reporting)
    reporter = family(run.process.pid)[1]
    os.kill(family(run.process.pid)[victim], number)
    wait_until(lambda: not Path(f"/proc/{reporter}").exists())
    assert f"reading the trace {'was ' * (victim == 0)}{verb}" in run.finish(7).stderr


@pytest.mark.parametrize("hardship", ["name=zeprof-app", "leave-descriptors=0", "leave-descriptors=1"])
def test_program_lives_on_after_its_main_thread(lab, hardship):
    run = lab.record(steps(f"open alpha=5 wait {hardship} outlive sleep=300 beta=2 wait say=done exit=9 end"),
                     Simulator(options=("--instant",)), TIMING, status=9)
    assert run.stdout == "done\n" and run.counts == {"alpha": 5, "beta": 2}


@pytest.mark.parametrize("life", [
    "open alpha=5 wait leave-descriptors=0 outlive sleep=100 end",
    "thread fork open alpha=5 wait pthread_exit end end"])
def test_program_ends_with_its_last_thread(lab, life):
    if sanitizer() == "thread":
        pytest.skip("ThreadSanitizer keeps a thread of its own")
    assert lab.record(steps(life), Simulator(options=("--instant",)), TIMING).counts == {"alpha": 5}
