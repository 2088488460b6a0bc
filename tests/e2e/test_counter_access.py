"""When the counters cannot be had or must be shared: the program runs on, and one warning says why."""
import os
import signal
from pathlib import Path

import pytest

from beds import ZEPROF, IntelDriver, Simulator
from ledger import assert_report_matches_ledger
from samples import Samples, actions, proceed, script, wait_for_streamer, wait_until, warnings


def on_machine(lab, scenario=""):
    """A bed whose GPUs all its runs share."""
    return Simulator(scenario, options=("--machine", lab.folder / "machine"))


@pytest.mark.parametrize("scenario, options, cause, remedy", [
    ("library=false", [], "libigdmd.so.1", "apt install"),
    ("library=false\nstalls=false", [], "libigdmd.so.1", "apt install"),
    ("permission=false", [], "denies permission", "sysctl dev.xe.observation_paranoid=0"),
    ("held=true", [], "another process holds them", "end the other profiler"),
    ("enumeration_fails=true", [], "failed to list its metric groups (ZE_RESULT_ERROR_UNKNOWN)", "PrintL0MetricLogs"),
    ("enable_function=none", ["--metrics-enable", "runtime"], "cannot enable metrics at run time", "25.13"),
    ("", ["--group", "ComputeBasik"], "no metric group 'ComputeBasik'", "did you mean ComputeBasic?"),
], ids=["no library", "no source", "permission", "held", "no groups", "old driver", "misspelt group"])
def test_timing_goes_on_and_one_warning_names_the_cause_and_the_remedy(lab, scenario, options, cause, remedy):
    run = lab.record(script("launch alpha 5", "device 1", "launch beta 3", "nap 30"),
                     Simulator(f"[metrics]\n{scenario}", tiles=2), options)
    assert run.stdout == "done\n"
    assert_report_matches_ledger(run)
    [warning] = warnings(run)
    assert cause in warning and remedy in run.messages[run.messages.index(warning) + 1]
    assert not any(kernel.get("metrics") for kernel in run.kernels.values()), "not collected is not zero"


@pytest.mark.parametrize("scenario, value", [
    ("", ""), ("enable_function=intel", ""), ("enable_function=none", "1"), ("enable_function=none\nlibrary=false", ""),
    ("enable_function=none\nlibrary=true;false\nstalls=false", "")
], ids=["today's driver", "Intel's function", "old driver", "only stalls", "one device has nothing"])
@pytest.mark.parametrize("collect", ["query", "stream"])
def test_the_variable_is_set_only_where_it_is_needed_and_cannot_stop_the_driver(lab, scenario, value, collect):
    run = lab.record(["sh", "-c", 'echo "$ZET_ENABLE_METRICS"; "$0"', *script()],
                     Simulator(f"[device]\ncount=2\n[metrics]\n{scenario}"), ["--collect", collect])
    assert run.stdout == f"{value}\ndone\n"


def test_intels_driver_names_a_denied_stall_stream(lab):
    run = lab.record(script("launch alpha 5"), IntelDriver(), ["--collect", "stalls"], env={"XE_PARANOID": 1})
    [warning] = warnings(run)
    assert "denies permission" in warning and run.counts == {"alpha": 5}


def test_a_device_that_lacks_a_group_or_stall_sampling_does_not_stop_the_other(lab):
    scenario = "[device]\ncount=2\nprofile=pvc;bmg\n[metrics]\nstalls=false;true\n[kernel *]\nduration=1ms"
    run = lab.record(script("launch alpha 30", "device 1", "launch beta 30"), Simulator(scenario),
                     ["--group", "MemoryProfile,ComputeBasic", "--query-count", 30])
    samples = Samples(run)
    [warning] = warnings(run)
    assert "Max 1550 has no metric group 'MemoryProfile'" in warning
    assert {(samples.symbol(query), samples.groups[query["group"]]["name"]) for query in samples["query"]} == \
        {("alpha", "ComputeBasic"), ("beta", "ComputeBasic"), ("beta", "MemoryProfile")}
    assert {record["device"] for record in samples["stalls"]} == {2}


def test_a_streamer_that_fails_to_open_is_tried_again(lab):
    run = lab.record(script("launch alpha 1", "hold"), Simulator("[fault f]\nfunction=zetMetricStreamerOpen\ncount=6"),
                     ["--collect", "stream"], wait=False)
    wait_for_streamer(run)
    assert Samples(run.finish(stdin="\n"))["row"] and len(warnings(run)) == 1


@pytest.mark.parametrize("before", [[], ["launch alpha 1"], ["launch alpha 1", "hold"]],
                         ids=["at once", "while we query", "while we stream"])
def test_a_program_that_collects_metrics_itself_gets_the_counters(lab, before):
    run = lab.record(script(*before, "own-stream", "launch beta 3", "nap 50", "own-rows"),
                     env={"ZET_ENABLE_METRICS": 1}, wait=False)
    if "hold" in before:
        wait_for_streamer(run)
        proceed(run)
    assert run.finish().stdout == "own rows\ndone\n"
    assert_report_matches_ledger(run)
    [warning] = warnings(run)
    assert "the program collects metrics itself" in warning
    assert actions(run, "activate")[-1]["groups"] == ["ComputeBasic"]
    assert Samples(run).holders[-1] == "program"


def test_a_job_with_timing_only_gets_counters_an_hour_later_and_gives_them_back(lab):
    bed = Simulator("[device]\nclock_bits=32", options=("--time-scale", 3000))
    run = lab.record(script("replay alpha 1", "nap 1200", *3 * ["hold", "replay beta 2"], "hold"), bed,
                     ["--collect", "timing"], wait=False)
    for turn, collect in enumerate(["query", "timing", "query"]):
        assert run.hear() == "holding"
        lab.zeprof("ctl", run.trace, "collect", collect)
        assert (len(actions(run, "enable")), len(actions(run, "disable"))) == [(1, 0), (1, 1), (2, 1)][turn]
        run.tell()
    proceed(run)
    run.finish().ledger.assert_clean()
    assert actions(run, "enable")[0]["time_ns"] - run.ledger["kernel"][0]["end_ns"] >= 3600e9
    assert [line["queried"] for line in run.ledger["kernel"]] == [False, True, True, False, False, True, True]
    assert Samples(run).queried == {"beta": 4}


def test_a_pause_frees_the_counters_and_a_resume_takes_them_back(lab):
    bed = on_machine(lab)
    run = lab.record(script("launch alpha 1", "hold", "launch beta 1"), bed, ["--query-count", 1], wait=False)
    assert run.hear() == "holding"
    lab.zeprof("ctl", run.trace, "pause")
    other = lab.record(script("launch gamma 1"), bed)
    assert (Samples(other).queried, warnings(other)) == ({"gamma": 1}, [])
    lab.zeprof("ctl", run.trace, "resume")
    assert Samples(run.finish(stdin="\n")).queried == {"alpha": 1, "beta": 1}


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_another_run_is_told_who_holds_the_counters_and_takes_over(lab, ending):
    bed = on_machine(lab, "[kernel *]\nduration=5ms")
    first = lab.record(script("launch alpha 1", "pid", "hold"), bed, wait=False)
    pid = first.hear()
    second = lab.record(script("launch alpha 1", "hold", "launch beta 1"), bed, wait=False)
    assert second.hear() == "holding"
    assert actions(second, "enable", function="zetDeviceEnableMetricsExp") == [], "not before the election is won"
    if ending == "kill":
        os.kill(int(pid), signal.SIGKILL)
    first.finish(None, stdin="\n")
    wait_for_streamer(second)
    samples = Samples(second.finish(stdin="\n"))
    [warning] = warnings(second)
    assert f"another process holds them (zeprof, pid {pid})" in warning
    assert samples.holders[0] == "other process" and samples.queried == {"beta": 1} and samples["stalls"]


def test_processes_of_one_run_elect_one_collector_per_tile_without_a_warning(lab):
    """The collectors hold on until the third process has launched on both tiles."""
    line = """mkfifo said0 said1 go0 go1
        exec 3<>go0 4<>go1 5<>said0 6<>said1
        ZE_AFFINITY_MASK=0 "$0" "launch alpha 1" hold <&3 >&5 &
        ZE_AFFINITY_MASK=1 "$0" "launch beta 1" hold <&4 >&6 &
        read holding <&5; read holding <&6
        "$0" pid "launch gamma 1" "device 1" "launch gamma 1"
        echo >&3; echo >&4; wait"""
    run = lab.record(["sh", "-c", line, *script()], Simulator(tiles=2))
    third = int(run.stdout.split()[0])
    assert warnings(run) == []
    assert sorted((line["tile"], line["kernels"]) for line in run.ledger["query"]) == [(0, ["alpha"]), (1, ["beta"])]
    assert Samples(run, third).holders[:2] == ["other process"] * 2


@pytest.mark.parametrize("plant", ["symbolic link", "hard link", "pipe"])
def test_a_planted_lock_file_is_neither_followed_nor_written(lab, plant):
    domain = 0xf000 + os.getpid() % 0xfff
    bed = Simulator(f"[device]\npci_domain={domain}")
    address = lab.run(script(), bed).ledger["device"][0]["pci"]
    lock, victim = (Path(f"/dev/shm/zeprof-{name}-{address}-0.lock") for name in ("counters", "victim"))
    lock.unlink(missing_ok=True)
    try:
        victim.write_text("precious")
        victim.chmod(0o600)
        {"symbolic link": lambda: lock.symlink_to(victim), "hard link": lambda: lock.hardlink_to(victim),
         "pipe": lambda: os.mkfifo(lock)}[plant]()
        run = lab.record(script("launch alpha 1", "pid", "hold"), bed, wait=False)
        folder = Path(f"/proc/{run.hear()}/fd")
        assert not {str(lock), str(victim)} & {os.path.realpath(link) for link in folder.iterdir()}
        assert Samples(run.finish(stdin="\n")).queried == {"alpha": 1}
        assert (victim.read_text(), victim.stat().st_mode & 0o777) == ("precious", 0o600)
    finally:
        for path in lock, victim, Path("/tmp") / lock.name:
            path.unlink(missing_ok=True)


def test_doctor_and_list_name_the_zeprof_that_holds_the_counters(lab):
    bed = on_machine(lab)
    run = lab.record(script("launch alpha 1", "pid", "hold"), bed, wait=False)
    pid = run.hear()
    wait_until(lambda: actions(run, "streamer", group="EuStallSampling"), "the stall stream")
    assert f"(zeprof, pid {pid})" in lab.run([ZEPROF, "doctor"], bed, status=1).stdout
    listing = lab.run([ZEPROF, "list"], bed).stdout
    assert f"(zeprof, pid {pid})" in listing and f"{pid} script" in listing and "ComputeBasic" in listing
    run.finish(stdin="\n")
