"""What passes through the recorder arrives whole, or is counted, at a limit and at a sudden end too."""
import os
import signal

import pytest

from beds import Simulator, program
from life import PYTHON, TIMING, steps

EARLY_SWITCHES_MAX = 1024
EXEC = """
import ctypes, os
libc, path = ctypes.CDLL(None), b"/usr/bin/printenv"
argv, envp = (ctypes.c_char_p * 3)(path, b"WHOSE", None), (ctypes.c_char_p * 2)(b"WHOSE=given", None)
libc."""


@pytest.mark.parametrize("call, whose", [
    ("execle(path, path, b'WHOSE', None, envp)", "given"), ("execve(path, argv, envp)", "given"),
    ("execvpe(b'printenv', argv, envp)", "given"), ("fexecve(os.open(path, os.O_RDONLY), argv, envp)", "given"),
    ("execl(path, path, b'WHOSE', None)", "inherited"), ("execlp(b'printenv', path, b'WHOSE', None)", "inherited"),
    ("execv(path, argv)", "inherited"), ("execvp(b'printenv', argv)", "inherited"),
], ids=lambda value: value.split("(")[0])
def test_each_form_of_exec_passes_on_the_right_environment(lab, call, whose):
    assert lab.preload([PYTHON, "-c", EXEC + call], env={"WHOSE": "inherited"}).stdout == whose + "\n"


def test_sudden_exit_leaves_a_trace_that_is_whole_on_any_host(lab):
    """The report does not look into this folder of rings, and so cannot complete the trace."""
    rings = lab.folder / "rings"
    rings.mkdir()
    run = lab.preload(steps("open alpha=100 wait _exit"), env={"ZEPROF_RING_DIR": rings})
    assert os.listdir(rings) == []
    assert (run.kernels["alpha"]["timed"], run.report["losses"]) == (100, [])


@pytest.mark.parametrize("excess, ending, status", [(177, "", 0), (1, "raise=9", -signal.SIGKILL)])
def test_ranges_past_the_limit_before_level_zero_starts_are_counted_even_after_a_kill(lab, excess, ending, status):
    pairs = (EARLY_SWITCHES_MAX + excess) // 2
    run = lab.record(steps("push=early pop " * pairs + f"push=last open alpha=1 wait {ending}"), options=TIMING,
                     status=status)
    assert {loss["what"]: loss["count"] for loss in run.report["losses"]} == {"range times": excess}
    assert [row["path"] for row in run.report["ranges"] if row["gpu_ns"]] == ["last"]


def test_calls_past_the_size_limit_keep_their_results(lab):
    run = lab.record([program("life/host-calls"), 50_000], Simulator(), ["--collect", "api", "--max-size", "64K"])
    assert "--max-size" in run.messages[0]
    assert {row["name"]: list(row["errors"].values()) for row in run.report["api"] if row["errors"]} == {
        "zeEventQueryStatus": [50_000]}


def test_a_secret_of_digits_is_not_taken_for_a_count(lab):
    line = "--max-tokens 1000000 --api-keys {0} --token-value={0}"
    run = lab.record(steps("open alpha=1 wait end " + line.format(31415926)), options=TIMING)
    assert run.report["processes"][0]["command"].split(" end ")[1] == line.format("***")
