"""ZEPROF_LOG: enough to find a fault, no secrets, and no harm to the program."""
import os
import re

import pytest

from beds import ZEPROF, IntelDriver, Simulator, program
from ledger import assert_launches_match_ledger, assert_launches_match_stand_in

LINE = re.compile(r"\d+\.\d{6} \S+ \d+/\d+ \S.*")


def loop(count=10):
    return [program("programs/launch-loop"), count]


def failing(function):
    return Simulator(f"[fault f]\nfunction={function}\ncaller=libzeprof.so\ncount=0\nresult=NOT_AVAILABLE")


def logged(lab, name="log"):
    text = (lab.folder / name).read_text()
    assert [line for line in text.splitlines() if not LINE.fullmatch(line)] == []
    return text


@pytest.mark.threads
@pytest.mark.parametrize("way", ["record", "preload"])
def test_the_log_tells_the_machine_the_device_and_the_decisions(lab, way):
    run = getattr(lab, way)(loop(), env={"ZEPROF_LOG": "log", "ZE_FLAT_DEVICE_HIERARCHY": "FLAT"})
    assert_launches_match_ledger(run)
    text = logged(lab)
    for fact in [f"Linux {os.uname().release}, {os.confstr('CS_GNU_LIBC_VERSION')}", "program launch-loop",
                 "variable ZE_FLAT_DEVICE_HIERARCHY=FLAT", "libze_loader.so.1", f"recording pass 0 in {run.trace}",
                 'name="Simulated Max 1550"', "driver_version=", 'name="ComputeBasic"', "record holder:",
                 "record exit:"]:
        assert fact in text


def test_calls_through_the_log_reach_intels_driver_unchanged(lab):
    run = lab.record(loop(), IntelDriver(), env={"ZEPROF_LOG": "log"})
    assert_launches_match_stand_in(run)
    assert "Max 1550" in logged(lab)


@pytest.mark.parametrize("function", ["zetMetricGroupGet", "zesDeviceEnumPowerDomains", "zeKernelGetProperties",
                                      "zexKernelGetBaseAddress"])
def test_a_failed_call_of_any_part_is_logged_with_its_result(lab, function):
    lab.record(loop(), failing(function), env={"ZEPROF_LOG": "log"})
    assert re.search(rf"call failed: {function} gave ZE_RESULT_ERROR_NOT_AVAILABLE, errno \d+, at \+0x", logged(lab))


def test_the_kernels_reason_and_the_warning_are_logged(lab):
    lab.record(loop(), Simulator("[metrics]\npermission=false"), env={"ZEPROF_LOG": "log"})
    assert re.search(r"call failed: zet\w+ gave \w+, errno 13,(.|\n)* warning: .*denies permission", logged(lab))


def test_a_failure_at_every_launch_does_not_fill_the_log(lab):
    lab.record(loop(5000), failing("zeEventQueryKernelTimestamp"), ["--collect", "timing"], env={"ZEPROF_LOG": "log"})
    text = logged(lab)
    assert 64 < text.count("call failed: zeEventQueryKernelTimestamp") < 300
    assert "(4096 such lines so far) call failed: zeEventQueryKernelTimestamp" in text


def test_arguments_and_other_variables_stay_out(lab):
    secrets = {"HF_TOKEN": "hush1", "DATABASE": "hush2", "ZEPROF_UPLOAD_TOKEN": "hush3", "SYCL_API_KEY": "hush4"}
    lab.run([ZEPROF, "--", "sh", "-c", '"$0" 10; env -i true hush5', loop()[0], "hush6"],
            env={"ZEPROF_LOG": "log"} | secrets)
    lab.zeprof("hush7", "--hush8", env={"ZEPROF_LOG": "log"}, status=2)
    text = logged(lab)
    assert "program launch-loop" in text and "hush" not in text


def test_processes_in_other_folders_append_whole_lines_to_one_file(lab):
    (lab.folder / "elsewhere").mkdir()
    (lab.folder / "log").write_text("1.000000 earlier 1/1 run\n")
    lab.record(["sh", "-c", 'cd elsewhere; for i in 1 2 3 4; do "$0" 10 & done; wait', loop()[0]],
               env={"ZEPROF_LOG": "log", "SYCL_ODD": "two\nlines\033[2J"})
    text = logged(lab)
    assert text.startswith("1.000000 earlier") and text.count("record exit:") == 4 and "\033" not in text
    assert list((lab.folder / "elsewhere").iterdir()) == []


def test_the_program_has_the_same_descriptors(lab):
    listing = ["sh", "-c", "ls /proc/$$/fd"]
    assert lab.record(listing, env={"ZEPROF_LOG": "log"}).stdout == lab.run(listing).stdout
    assert "is loaded" in logged(lab)


@pytest.mark.parametrize("way", ["record", "preload"])
@pytest.mark.parametrize("name", ["missing/log", ".", "pipe", "full"])
def test_a_log_that_cannot_be_written_costs_one_warning(lab, way, name):
    os.mkfifo(lab.folder / "pipe")
    with open(lab.folder / "full", "w") as full:
        full.truncate(64 << 20)
    run = getattr(lab, way)(["sh", "-c", '"$0" 10; true', loop()[0]], env={"ZEPROF_LOG": name})
    assert run.stderr.count("there will be no log") == 1
    assert run.counts == run.ledger.counts


def test_a_full_disk_does_not_harm_the_program(lab):
    assert_launches_match_ledger(lab.record(loop(), env={"ZEPROF_LOG": "/dev/full"}))


def test_a_limit_on_file_size_does_not_kill_the_program(lab):
    (lab.folder / "log").write_text("x" * 4096)
    assert lab.record(["sh", "-c", "ulimit -f 1; exec /bin/echo alive"], env={"ZEPROF_LOG": "log"}).stdout == "alive\n"


def test_the_log_ends_at_its_limit(lab):
    with open(lab.folder / "log", "w") as log:
        log.truncate((64 << 20) - 1000)
    lab.record(loop(), env={"ZEPROF_LOG": "log"})
    with open(lab.folder / "log") as log:
        log.seek((64 << 20) - 1000)
        end = log.read()
    assert len(end) < 3000 and end.endswith("The log ends here, at its limit of 64 MiB.\n")
