"""When a run records nothing, zeprof says why."""
import os
import shutil
import subprocess
import sys

import pytest

from beds import ZEPROF, NoGpu, Simulator, program, sanitizer, sycl_program

SELECTOR = "ONEAPI_DEVICE_SELECTOR=level_zero:gpu"
WAYS_TO_LOSE_THE_PRELOAD = {
    "sh": ["sh", "-c", 'LD_PRELOAD=libm.so.6 exec "$0" 10'],
    "bash": ["bash", "-c", 'unset LD_PRELOAD; "$0" 10; true'],
    "env": ["env", "-u", "LD_PRELOAD"],
    "python3": [sys.executable, "-c", "import os, subprocess, sys; os.environ['LD_PRELOAD'] = 'libm.so.6'; "
                "subprocess.run([sys.argv[1], '10'], check=True)"],
}


@pytest.fixture(autouse=True)
def without_sanitizers():
    if sanitizer():
        pytest.skip("a sanitizer's library cannot be preloaded into the system's programs alone")


@pytest.fixture(scope="module", params=["-static", "-static-pie"])
def static_program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("static") / "lonely"
    subprocess.run(["cc", request.param, "-xc", "-", "-o", path], input=b"int main(void) { return 7; }", check=True)
    return path


@pytest.mark.parametrize("starter", WAYS_TO_LOSE_THE_PRELOAD)
def test_whoever_dropped_the_preload_is_named(lab, starter):
    run = lab.record([*WAYS_TO_LOSE_THE_PRELOAD[starter], program("programs/launch-loop")])
    assert run.ledger.counts["alpha"] > 0
    assert f"zeprof: {starter} started launch-loop without libzeprof.so in LD_PRELOAD." in run.messages
    assert '"$LD_PRELOAD other.so"' in run.messages[-1] and "OpenCL" not in run.stderr


def test_the_remedy_for_a_dropped_preload_works(lab):
    run = lab.record(["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD libm.so.6" exec "$0" 10', program("programs/launch-loop")])
    assert run.counts == run.ledger.counts


def test_a_program_found_on_the_path_is_named_too(lab):
    folder = program("programs/launch-loop").parent
    run = lab.record(["env", "-u", "LD_PRELOAD", f"PATH=/nowhere:{folder}", "launch-loop", 10])
    assert "env started launch-loop without" in run.stderr


def test_clues_stay_unsaid_when_there_is_a_trace(lab):
    run = lab.record(["sh", "-c", 'env -i true; "$0" 10', program("programs/launch-loop")])
    assert run.counts == run.ledger.counts and "LD_PRELOAD" not in run.stderr


def test_many_clues_neither_block_the_program_nor_hide_another_kind(lab, static_program):
    script = 'for i in $(seq 600); do LD_PRELOAD= /bin/true; done; "$0"'
    run = lab.record(["sh", "-c", script, static_program], status=7)
    assert run.stderr.count("started true without") == 1 and "lonely is linked statically" in run.stderr


@pytest.mark.parametrize("starter", [[], ["sh", "-c", '"$0"'], ["nice"]], ids=["directly", "by a shell", "by nice"])
def test_a_static_program_is_named(lab, static_program, starter):
    run = lab.record([*starter, static_program], status=7)
    assert run.messages[1:] == ["zeprof: lonely is linked statically, so zeprof cannot be loaded into it.",
                                "zeprof:   to record it: link it dynamically"]


def test_a_set_group_id_program_is_named(lab):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    path = shutil.copy("/bin/true", lab.folder / "mighty")
    os.chown(path, 0, 65534)
    os.chmod(path, 0o2755)
    assert "mighty is set-user-ID, set-group-ID or has capabilities" in lab.record([path]).stderr


def test_sycl_on_opencl_is_told_the_selector(lab):
    run = lab.record([sycl_program(), "--steps", 1], env={"ONEAPI_DEVICE_SELECTOR": "opencl:*"}, status=None)
    assert "sycl-example used OpenCL, which zeprof does not record." in run.stderr
    assert run.messages[-1].endswith(f"export {SELECTOR} (it is now opencl:*)")


def test_a_clue_and_a_missing_gpu_are_both_told(lab, static_program):
    run = lab.record([static_program], NoGpu(), env={"ZE_ENABLE_ALT_DRIVERS": "/nowhere.so"}, status=7)
    assert "nothing could" in run.messages[0] and "lonely is linked statically" in run.stderr


def test_with_no_clue_the_possible_causes_are_listed(lab):
    run = lab.record(["true"])
    assert all(cause in run.stderr for cause in ["OpenCL", "statically", "LD_PRELOAD", SELECTOR])


def test_the_first_rank_tells_its_clues(lab):
    run = lab.record([*WAYS_TO_LOSE_THE_PRELOAD["sh"], program("programs/launch-loop")],
                     env={"PMI_RANK": 0, "PMI_SIZE": 2})
    assert "sh started launch-loop without libzeprof.so in LD_PRELOAD." in run.stderr


def test_a_report_with_no_kernel_names_the_selector(lab):
    """SYCL starts Level Zero to list its devices, even when it then runs its kernels through OpenCL."""
    starts_level_zero = ("import ctypes; loader = ctypes.CDLL('libze_loader.so.1'); loader.zeInit(0); "
                         "loader.zeDriverGet(ctypes.byref(ctypes.c_uint32()), None)")
    run = lab.run([ZEPROF, "--", sys.executable, "-c", starts_level_zero], Simulator())
    assert "No kernel was launched" in run.stderr and SELECTOR in run.stderr
