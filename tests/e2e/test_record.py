"""`zeprof record` as a launcher: streams, statuses, signals, options and the trace directory."""
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from beds import LIBZEPROF, ROOT, ZEPROF, NoGpu, Simulator, clean_environment, sanitizer
from ledger import assert_report_matches_ledger
from life import PYTHON, TIMING, counts, steps, traces_in, warnings_of, zeprof

TEN = "open alpha=10 wait"


def test_input_and_output_reach_the_program(lab):
    assert lab.record(["cat"], NoGpu(), stdin="one\ntwo\n").stdout == "one\ntwo\n"


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 55"], 55), (["sh", "-c", "kill -TERM $$"], -signal.SIGTERM),
    (["no-such-program"], 127), (["./no/such/program"], 127), (["/etc/passwd"], 126), (["/tmp"], 126)])
def test_exit_status_is_the_shells(lab, command, status):
    lab.record(command, NoGpu(), status=status)


def test_options_after_the_program_are_its_own(lab):
    run = lab.run(zeprof("record", "printf", "%s ", "-d", "--force", "--", "--help"), NoGpu())
    assert run.stdout == "-d --force -- --help "


def test_short_form_prints_the_report_on_stderr(lab):
    run = lab.run(zeprof("--", *steps(TEN + " say=mine")))
    assert run.stdout == "mine\n"
    assert re.search(r"alpha .* 10 ", run.stderr)


def test_program_that_never_uses_level_zero_is_told_so_and_leaves_nothing(lab):
    run = lab.run(zeprof("record", "--", "/bin/true"))
    assert run.messages[0] == "zeprof: nothing used Level Zero, so there is no trace"
    assert traces_in(lab.folder) == []


def test_missing_driver_is_named_and_the_program_fails_as_it_would(lab):
    env = {"ZE_ENABLE_ALT_DRIVERS": "/no/such/driver.so"}
    alone = lab.run(steps(TEN), NoGpu(), env=env, status=1)
    run = lab.record(steps(TEN), NoGpu(), env=env, status=1)
    assert run.stderr.startswith(alone.stderr)
    cause, remedy = run.messages
    assert "nothing used Level Zero, and nothing could" in cause and re.search("GPU|driver", cause)
    assert remedy.startswith("zeprof:   ")


def test_broken_loader_is_named_and_the_program_runs(lab):
    (lab.folder / "libze_loader.so.1").write_text("")
    run = lab.record([PYTHON, "-c", "print('fine')"], NoGpu(), env={"LD_LIBRARY_PATH": lab.folder})
    assert run.stdout == "fine\n"
    assert "nothing used Level Zero" in run.messages[0] and "loader" in run.messages[0]


def test_preloaded_bystander_loads_no_driver_starts_no_thread_and_writes_no_file(lab):
    look = "import os; print(len(os.listdir('/proc/self/task')), 'libze_' in open('/proc/self/maps').read())"
    run = lab.preload([PYTHON, "-c", look])
    assert (run.stdout, run.stderr) == ("1 False\n", "")
    assert traces_in(lab.folder) == []


def test_library_needs_only_libc_and_exports_only_its_list():
    if sanitizer():
        pytest.skip("a sanitizer brings libraries and symbols of its own")
    needed = re.findall(r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", LIBZEPROF], text=True))
    assert set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", LIBZEPROF], text=True).split()
    listed = re.findall(r"^ +(\w+);", (ROOT / "preload/libzeprof.map").read_text(), re.M)
    assert {name for name in exported if not name.startswith("__itt_")} == set(listed)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signal_for_the_launcher_reaches_the_program(lab, number):
    run = lab.record(steps(f"{TEN} exit-on={int(number)} say=ready hear"), options=TIMING, wait=False)
    assert run.hear() == "ready"
    run.process.send_signal(number)
    run.process.wait(60)
    run.finish(status=number)
    assert run.counts == {"alpha": 10} and run.report["processes"][0]["finished"]


def test_interrupt_from_the_terminal_arrives_once(lab):
    count = ("import signal as s; wanted = {s.SIGINT, s.SIGRTMIN}; s.pthread_sigmask(s.SIG_BLOCK, wanted)\n"
             "print('ready', flush=True); s.sigwait({s.SIGINT}); print('one', flush=True)\n"
             "print('then', s.sigwait(wanted) == s.SIGINT)")
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(lab.folder)
        os.execve(ZEPROF, [ZEPROF, "record", *TIMING, "--", PYTHON, "-c", count], clean_environment())
    with os.fdopen(terminal, "r+b", 0) as screen:
        assert b"ready" in screen.readline()
        screen.write(b"\x03")
        assert b"one" in screen.readline()
        os.kill(pid, signal.SIGRTMIN)  # passed on after any second interrupt would be
        assert b"then False" in screen.readline()
        assert os.waitpid(pid, 0)[1] == 0


def test_killing_the_launcher_kills_the_program(lab):
    run = lab.record(["sh", "-c", "echo ready; exec sleep 600"], NoGpu(), options=TIMING, wait=False)
    assert run.hear() == "ready"
    run.process.kill()
    run.finish(status=-signal.SIGKILL)  # returns once nobody holds its stdout


def test_default_names_count_up(lab):
    (lab.folder / "steps.2.zeprof").write_text("in the way")
    for launches in (1, 3):
        lab.run(zeprof("record", *TIMING, "--", *steps(f"open alpha={launches} wait")))
    assert traces_in(lab.folder) == ["steps.1.zeprof", "steps.3.zeprof"]
    assert counts(lab, "steps.3.zeprof") == {"alpha": 3}


def test_directory_of_another_run_is_refused_replaced_or_added_to(lab):
    def record(what, *options, **how):
        return lab.run(zeprof("record", "-o", "a.b/c d.csv", *TIMING, *options, "--", *what), **how)

    (lab.folder / "a.b").mkdir()
    trace = lab.folder / "a.b/c d.csv"
    assert "report 'a.b/c d.csv'" in record(steps(TEN)).stderr
    (trace / "notes.txt").write_text("mine")
    refused = record(steps("say=ran"), status=125)
    assert refused.stdout == "" and "holds another run" in refused.stderr and "--append" in refused.stderr
    record(["no-such-program"], "--force", status=127)
    record(steps("open beta=2 wait"), "--append")
    assert counts(lab, trace) == {"alpha": 10, "beta": 2}
    record(steps("open gamma=1 wait"), "--force")
    assert counts(lab, trace) == {"gamma": 1}
    assert (trace / "notes.txt").read_text() == "mine"


def test_bare_preload_puts_a_scripts_programs_in_one_directory_where_it_started(lab):
    (lab.folder / "elsewhere").mkdir()
    script = ["sh", "-c", 'cd elsewhere; "$0" open alpha=4 wait & "$0" open beta=5 wait; wait', *steps("")]
    for _ in range(2):
        run = lab.run(["env", f"LD_PRELOAD={LIBZEPROF}", "ZEPROF_COLLECT=timing", *script])
    assert run.stderr == "" and traces_in(lab.folder) == ["sh.1.zeprof", "sh.2.zeprof"]
    assert counts(lab, "sh.2.zeprof") == {"alpha": 4, "beta": 5}


def test_bare_preload_leaves_another_run_alone_and_the_program_runs(lab):
    first = lab.preload(steps(TEN))
    second = lab.run(["env", f"LD_PRELOAD={LIBZEPROF}", f"ZEPROF_OUTPUT={first.trace}", *steps("open beta=1 wait")])
    assert "holds another run" in second.messages[0] and second.ledger.counts == {"beta": 1}
    assert first.counts == {"alpha": 10}


def test_bad_variable_is_refused_by_record_and_skipped_by_the_library(lab):
    env = {"ZEPROF_DELAY": "soon"}
    assert "ZEPROF_DELAY" in lab.record(["true"], env=env, status=125).stderr
    run = lab.preload(steps(TEN), env=env)
    assert "ZEPROF_DELAY=soon is ignored" in run.messages[0] and run.counts == {"alpha": 10}


@pytest.mark.parametrize("options, words", [
    ("--collect timing,stals", "stalls"), ("--delay 5", "500us"), ("--max-size lots", "4G"), ("--ranks 7-4", "0,4-7"),
    ("--kernel (", "regular expression"), ("--time-one-in 0", "from 1"), ("--metrics-enable yes", "runtime"),
    ("--kernel a --kernel b", "twice"), ("--append", "--output"), ("-o x --force --append", "choose one"),
    ("--frobnicate", "--frobnicate")])
def test_wrong_usage_says_what_is_expected_and_runs_nothing(lab, options, words):
    run = lab.zeprof("record", *options.split(), "--", "echo", "ran", status=125)
    assert run.stdout == "" and words in run.stderr and run.messages == run.stderr.splitlines()


def test_unknown_command_suggests_the_short_form(lab):
    assert "zeprof -- ./app" in lab.zeprof("./app", status=2).stderr


def test_manual_has_every_option_of_the_help(lab):
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", lab.zeprof("record", "--help").stdout, re.M)) - {"--help"}
    manual = (ROOT / "docs/commands/record.md").read_text()
    assert options == set(re.findall(r"^\| (?:`-o`, )?`(--[\w-]+)", manual, re.M))


def test_every_flag_of_unitrace_in_the_manual_gets_its_replacement(lab):
    rows = re.findall(r"^\| (`-.*?) \|", (ROOT / "docs/unitrace.md").read_text(), re.M)
    flags = set(re.findall(r"`(-[\w-]+)`", " ".join(rows))) - {"-o", "--group", "--start-paused"}
    run = lab.zeprof(*flags, "./app", status=2)
    assert len(flags) > 50 and {line.split()[1] for line in run.messages} == flags
    assert "zeprof: -q is a flag of unitrace: use --collect query" in run.messages
    assert "--collect +mpi" in next(line for line in run.messages if "--chrome-mpi-logging" in line)
    assert "--collect +api" in lab.zeprof("-h", "--", "true", status=125).stderr


def test_require_fails_the_run_that_gave_no_counters(lab):
    lab.record(steps(TEN), options=["--require", "timing,query"])
    run = lab.record(steps(TEN), Simulator("[metrics]\nlibrary=false"), ["--require", "timing,query"], status=125)
    assert run.messages[-1] == "zeprof: --require: query gave no data" and run.counts == {"alpha": 10}


@pytest.mark.parametrize("function, starts", [("standard", 1), ("intel", 2)])
def test_a_recent_driver_is_not_started_only_to_learn_its_age(lab, function, starts):
    """One start is for the explanation of why nothing was recorded."""
    scenario = f"[metrics]\nenable_function={function}\n[fault f]\nfunction=zeDeviceGet\nresult=UNKNOWN"
    assert len(lab.record(["true"], Simulator(scenario)).ledger["fault"]) == starts


@pytest.mark.parametrize("scenario, options, expected", [
    ("", [], "1"), ("", ["--metrics-enable", "runtime"], ""), ("library=false\nstalls=false", [], "")])
def test_metrics_variable_is_set_for_an_old_driver_that_starts_with_it(lab, scenario, options, expected):
    bed = Simulator(f"[metrics]\nenable_function=none\n{scenario}")
    assert lab.record(["sh", "-c", "printf %s $ZET_ENABLE_METRICS ''"], bed, options).stdout == expected


def test_past_the_size_limit_totals_stay_exact(lab):
    run = lab.record(steps("open alpha=60000 wait"), Simulator(options=("--instant",)),
                     ["--collect", "api", "--max-size", "100K"])
    assert run.counts == {"alpha": 60000} and "--max-size" in run.messages[0]
    assert sum(path.stat().st_size for path in run.trace.glob("*.zpt")) < 150 << 10
    assert [row["count"] for row in run.report["api"] if row["name"] == "zeCommandListAppendLaunchKernel"] == [60000]


def test_lock_clock_is_restored_after_a_crash(lab):
    run = lab.record(steps(TEN + " raise=9"), options=[*TIMING, "--lock-clock", "900"], status=-signal.SIGKILL)
    locked, restored = ((line["min_mhz"], line["max_mhz"]) for line in run.ledger["frequency_range"])
    assert locked == (900, 900) and restored[0] < 900 < restored[1]


def test_zeprof_works_from_a_folder_with_a_space(lab):
    folder = lab.folder / "my tools"
    folder.mkdir()
    for path in (ZEPROF, LIBZEPROF):
        shutil.copy(path, folder)
    run = lab.run([folder / "zeprof", "record", "-o", "t", "--", *steps(TEN)])
    run.trace = lab.folder / "t"
    assert warnings_of(run) == []
    assert_report_matches_ledger(run)


WRAPPER = """#define _GNU_SOURCE
#include <dlfcn.h>
int getppid(void) { return -((int (*)(void))dlsym(RTLD_NEXT, "getppid"))(); }
"""


def test_another_preloaded_library_keeps_its_place_and_finds_the_next_function(lab):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", lab.folder / "wrapper.so"], input=WRAPPER, text=True,
                   check=True)
    run = lab.record(["sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:./wrapper.so {PYTHON} -c "import os; print(os.getppid())"'
                                  '; echo -$$'], NoGpu(), TIMING)
    wrapped, expected = run.stdout.split()
    assert wrapped == expected


@pytest.mark.parametrize("kind", ["address", "thread"])
def test_program_built_with_a_sanitizer_runs(lab, kind):
    if sanitizer():
        pytest.skip("two sanitizers cannot share a process")
    subprocess.run(["cc", f"-fsanitize={kind}", "-xc", "-", "-o", lab.folder / "checked"],
                   input="int main(void) { return 3; }", text=True, check=True)
    lab.record(["setarch", "-R", "./checked"], NoGpu(), TIMING, env={"ASAN_OPTIONS": "detect_leaks=0"}, status=3)
