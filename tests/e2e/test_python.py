"""Places and stacks of programs that Python drives."""
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from beds import BUILD, DEPS, ROOT, SYCL_ADAPTERS, Simulator, need, program
from life import PYTHON

LIBRARY = "life/liblibrary_user.so"
STACKS = ["--collect", "stacks"]
PYTHONS = {"Debian": PYTHON, "newest": DEPS / "python/bin/python"}
PYTHONS |= dict(item.split("=", 1) for item in os.environ.get("PYTHONS", "").split())
PACKAGE = """import ctypes, os
queue = ctypes.{kind}(os.path.dirname(__file__) + "/_queue.so")
def launch(): queue.library_launch(1)
def synchronize(): queue.library_wait()
"""
SCRIPT = """import sys, gpu
def generate(launches_per_wait):
    for token in range(1, 1001):
        gpu.launch()
        if token % launches_per_wait == 0:
            gpu.synchronize()  # planted
generate(int(sys.argv[1]))
"""


def stacks_of(run):
    return run.lab.json("report", run.trace, "--by", "stack")["rows"]


def frame_text(function, file, line):
    return f"{function} ({Path(file).name}:{line})"


@pytest.mark.parametrize("gil", ["held", "released"])
@pytest.mark.parametrize("python", PYTHONS)
def test_stacks_have_the_frames_that_python_itself_sees(lab, python, gil):
    script = ROOT / "tests/life/python_stacks.py"
    run = lab.record([need(PYTHONS[python]), script, program(LIBRARY), gil], options=STACKS)
    expected = Counter(" > ".join(frame_text(*frame) for frame in stack) for stack in json.loads(run.stdout))
    found = Counter()
    rows = stacks_of(run)
    for row in rows:
        frames = row["key"].split(" > ")
        assert not [frame for frame in frames if re.match(r"_?Py|ffi_|python|_start|__libc", frame)], row["key"]
        found[" > ".join(frame for frame in frames if re.search(r"(\.py|>):\d+\)$", frame))] += row["launches"]
        assert "library_launch (library_user.c" in row["key"].rsplit(".py:", 1)[1]
    assert found == expected
    (called_back,) = (row["key"] for row in rows if "called_back" in row["key"])
    assert re.match(r"<module> \S+ > library_call \S+ > called_back \S+ > library_launch", called_back)
    assert run.report["warnings"] == run.report["notes"] == run.report["losses"] == []


@pytest.mark.parametrize("version", ["3.99.0 (main)", "3.15.0a1 (main)", "3.14.0 free-threading build", "2.7.18",
                                     "3.11.2 (main)", "3.13.1 (main)"])
def test_an_unknown_python_is_unharmed_and_has_native_frames(lab, version):
    run = lab.record([program("life/other-python"), version], options=STACKS)
    (row,) = stacks_of(run)
    assert row["key"].startswith("main (other_python.c") and row["launches"] == 30
    assert len([note for note in run.report["notes"] if "no Python lines" in note]) == 1


def test_a_daemon_thread_may_launch_while_python_ends(lab):
    """The interpreter frees the thread's frames before it runs the handlers of Py_AtExit."""
    script = ("import ctypes, sys, threading, time\nlibrary = ctypes.CDLL(sys.argv[1]); library.library_launch(1)\n"
              "ctypes.pythonapi.Py_AtExit(library.library_linger)\n"
              "def work(depth): work(depth - 1) if depth else library.library_launch(10**9)\n"
              "threading.Thread(target=work, args=[200], daemon=True).start(); time.sleep(0.05)")
    run = lab.record([PYTHON, "-c", script, program(LIBRARY)], options=STACKS)
    assert run.counts["alpha"] > 0 and not [text for text in run.report["notes"] if "Python" in text]


@pytest.mark.parametrize("adapter, python, gil", [
    (None, "Debian", "released"), ("v1-immediate", "Debian", "held"), ("v2", "newest", "released")])
def test_the_top_finding_names_the_line_of_python_that_waits(lab, adapter, python, gil):
    """The script waits through a package, and that through a native library, which are not the user's code."""
    library = BUILD / "tests/programs/libsycl-queue.so" if adapter else program(LIBRARY)
    if not library.exists():
        pytest.skip("it runs on demand: ninja -C build tests/programs/libsycl-queue.so")
    package = lab.folder / "site-packages"
    package.mkdir()
    shutil.copy(library, package / "_queue.so")
    (package / "gpu.py").write_text(PACKAGE.format(kind="PyDLL" if gil == "held" else "CDLL"))
    (lab.folder / "serve.py").write_text(SCRIPT)
    planted = next(number for number, line in enumerate(SCRIPT.splitlines(), 1) if "planted" in line)

    def findings(launches_per_wait):
        return lab.record([need(PYTHONS[python]), "serve.py", launches_per_wait],
                          Simulator(ROOT / "tests/programs/idle_mistakes.scenario"), ["--collect", "sites"],
                          env=SYCL_ADAPTERS.get(adapter, {}) | {"PYTHONPATH": package}).report["findings"]

    top = findings(1)[0]
    assert (top["rule"], top["place"]) == \
        ("frequent-waits", {"file": str(lab.folder / "serve.py"), "line": planted, "function": "generate"})
    assert "frequent-waits" not in [finding["rule"] for finding in findings(50)]
