"""For the tests of how a recording starts, is steered and ends."""
import os
import time

from beds import ROOT, ZEPROF, program

TIMING = ["--collect", "timing"]
PYTHON = "/usr/bin/python3"


def steps(text):
    """The program that does what its words say: "open alpha=10 wait abort"."""
    return [program("life/steps"), *text.split()]


def workers(start_method, count):
    return [PYTHON, ROOT / "tests/life/workers.py", program("life/liblibrary_user.so"), start_method, count]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def zeprof(*arguments):
    return [ZEPROF, *arguments]


def counts(lab, trace):
    return {kernel["symbol"]: kernel["launches"] for kernel in lab.json("report", trace)["kernels"]}


def launches_by(run, key):
    return {row["key"]: row["launches"] for row in run.lab.json("report", run.trace, "--by", key)["rows"]}


def traces_in(folder):
    return sorted(name for name in os.listdir(folder) if (folder / name).is_dir() and name.endswith(".zeprof"))


def warnings_of(run):
    """What zeprof printed, but for where the trace is."""
    return [line for line in run.messages if "to read it: zeprof report" not in line]
