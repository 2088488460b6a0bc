"""Other users, awkward directories and tight limits."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from beds import ZEPROF, NoGpu, Simulator, sanitizer
from life import TIMING, steps, traces_in, zeprof

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
TEN = "open alpha=10 wait"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can stand in for a second user")


@pytest.fixture
def public():
    """A folder that all users can enter, with a copy of zeprof."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shutil.copy(ZEPROF, name)
        shutil.copy(ZEPROF.with_name("libzeprof.so"), name)
        yield Path(name)


@needs_root
def test_another_user_cannot_control_a_run(lab, public):
    run = lab.run(["sh", "-c", 'umask 0; exec "$@"', "-", *zeprof("record", "-o", public / "t", *TIMING, "--"),
                   *steps("open say=ready hear alpha=10 wait")], wait=False)
    assert run.hear() == "ready"
    refused = lab.run([*AS_NOBODY, public / "zeprof", "ctl", public / "t", "pause"], NoGpu(), status=1)
    assert "only its owner" in refused.stderr
    assert [path for path in (public / "t", *(public / "t").glob(".run/**/*")) if path.stat().st_mode & 0o022] == []
    run.finish(stdin="\n")
    run.trace = public / "t"
    assert run.counts == {"alpha": 10}


@pytest.mark.parametrize("owner, mode, obeyed", [
    (os.geteuid(), 0o600, True), (os.geteuid(), 0o666, False), pytest.param(NOBODY, 0o644, False, marks=needs_root)])
def test_commands_that_someone_else_could_have_written_are_ignored(lab, owner, mode, obeyed):
    run = lab.record(steps("say=ready hear open alpha=10 wait"), options=TIMING, wait=False)
    assert run.hear() == "ready"
    commands = run.trace / ".run/control"
    commands.write_text("1 pause\n")
    os.chmod(commands, mode)
    os.chown(commands, owner, -1)
    assert run.finish(stdin="\n").counts == ({} if obeyed else {"alpha": 10})


@pytest.mark.parametrize("planted", [
    ".run", ".run/id", ".run/claim", ".run/control", ".run/ack.0", "binaries", "x.zpt"])
def test_link_in_the_trace_directory_redirects_no_write(lab, planted):
    victim = lab.folder / "victim"
    victim.mkdir()
    precious = victim / "0123456789abcdef.bin"
    precious.write_text("precious")
    link = lab.folder / "t" / planted
    link.parent.mkdir(parents=True)
    link.symlink_to(victim if planted in (".run", "binaries") else precious)
    lab.run(zeprof("record", "-o", "t", "--force", "--", *steps(TEN)), status=None)
    assert list(victim.iterdir()) == [precious] and precious.read_text() == "precious"


@needs_root
def test_another_users_link_or_directory_is_refused_or_passed_over(lab):
    (lab.folder / "victim").mkdir()
    (lab.folder / "steps.1.zeprof").symlink_to("victim")
    (lab.folder / "steps.2.zeprof").mkdir()
    for name in ("steps.1.zeprof", "steps.2.zeprof"):
        os.lchown(lab.folder / name, NOBODY, NOBODY)
        assert "another user" in lab.run(zeprof("record", "-o", name + "/", "--", "true"), status=125).stderr
    assert "steps.3.zeprof" in lab.run(zeprof("record", *TIMING, "--", *steps(TEN))).stderr
    assert os.listdir(lab.folder / "victim") == os.listdir(lab.folder / "steps.2.zeprof") == []


def test_trace_holds_no_environment(lab):
    secret = "hunter2-7f3a9c"
    run = lab.record(steps(TEN), options=["--collect", "all"],
                     env={"API_TOKEN": secret, "RANK": 0, "MASTER_ADDR": secret})
    assert run.counts == {"alpha": 10}
    assert not any(secret.encode() in path.read_bytes() for path in run.trace.rglob("*") if path.is_file())


def test_read_only_directory_is_refused_before_the_program_runs(lab, public):
    (public / "closed").mkdir(0o555)
    run = lab.run([*(AS_NOBODY if os.geteuid() == 0 else []), public / "zeprof", "record", "-o", public / "closed/t",
                   "--", "echo", "ran"], NoGpu(), status=125)
    assert run.stdout == "" and "Permission denied" in run.messages[0] and "--output" in run.messages[1]


def test_preloaded_program_runs_on_without_a_place_for_its_trace(lab):
    run = lab.run(["env", f"LD_PRELOAD={ZEPROF.with_name('libzeprof.so')}", "ZEPROF_OUTPUT=no/such/place", *steps(TEN)])
    assert run.ledger.counts == {"alpha": 10} and len(run.messages) == 2 and "runs unprofiled" in run.messages[0]


@pytest.mark.parametrize("life", ["say=ready hear " + TEN, "open say=ready hear alpha=10 wait"])
def test_directory_that_vanishes_costs_the_trace_and_not_the_program(lab, life):
    run = lab.record(steps(life + " exit=9"), options=TIMING, wait=False)
    assert run.hear() == "ready"
    shutil.rmtree(run.trace)
    run.finish(stdin="\n", status=9)
    assert run.ledger.counts == {"alpha": 10} and traces_in(lab.folder) == []
    assert "there is no trace" in run.messages[-1] and "nothing used Level Zero" not in run.stderr


@pytest.mark.parametrize("spare", [0, 1, 2, 4])
def test_program_runs_with_few_descriptors_to_spare(lab, spare):
    """zeprof leaves the program at least what it has opened by the time that Level Zero has started."""
    run = lab.run(steps("open pid hear"), wait=False)
    in_use = max(map(int, os.listdir(f"/proc/{run.hear()}/fd"))) + 1
    run.finish(stdin="\n")
    run = lab.record(["prlimit", f"--nofile={in_use + 1 + spare}", *steps(TEN + " say=done")])
    assert run.stdout == "done\n" and run.ledger.counts == {"alpha": 10}
    assert run.counts == {"alpha": 10}


def test_without_threads_launches_are_still_timed_and_the_loss_is_named(lab):
    if sanitizer():
        pytest.skip("a sanitizer needs the address space")
    # No stack of the default size fits in the address space, so every pthread_create() fails, also for root.
    run = lab.record(["prlimit", f"--stack={8 << 30}", f"--as={4 << 30}", *steps(TEN)],
                     Simulator(options=("--instant",)))
    assert run.kernels["alpha"]["timed"] == 10 and run.report["processes"][0]["finished"]
    assert "cannot start a thread" in run.stderr and "ulimit -u" in run.stderr
